/*
 * Answers a request for an en-face image: one band of a pipeline, with a line for each B-scan of
 * the volume. Nothing where there is nothing new.
 */
#include "client/cli/members.h"
#include "client/tools/view/picture.h"
#include "client/tools/view/shelf.h"
#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>

/* Where the size or the band is another, every row has to be read again. */
static int fit_image(const struct request *request, const struct shelf *shelf, struct tap *tap,
                     struct error *error)
{
    const struct geometry *geometry = &shelf->follower.values.geometry;
    struct enface *image = &tap->enface;
    struct enface wanted = {
        .rows = shelf->row_count,
        .lines = geometry->lines,
        .channel = request_count(request, "channel", 0, geometry->channels - 1),
        .band = request_count(request, "band", 0, geometry->samples - 1),
    };

    if (image->values && wanted.rows == image->rows && wanted.lines == image->lines &&
        wanted.channel == image->channel && wanted.band == image->band)
        return 0;
    wanted.values = malloc((size_t)wanted.rows * wanted.lines * sizeof(float));
    if (!wanted.values)
        return error_set(error, -ENOMEM, "out of memory");
    free(image->values);
    *image = wanted;
    tap->stamp = 0;
    return 0;
}

static void read_rows(const struct shelf *shelf, struct enface *image, uint64_t since)
{
    image->filled = 0;
    image->newest = shelf->newest;
    for (uint32_t index = 0; index < image->rows; index++) {
        const struct shelf_row *row = &shelf->rows[index];
        float *out = image->values + (size_t)index * image->lines;
        uint32_t line = 0;

        image->filled += row->stamp != 0;
        if (row->stamp && row->stamp <= since)
            continue;
        for (; row->stamp && line < min_u64(row->frame.lines, image->lines); line++)
            values_read(&shelf->follower.values, row->frame.data,
                        (struct stretch){line, image->channel, 0, image->band, 1}, out + line);
        for (; line < image->lines; line++)
            out[line] = NAN;
    }
}

static int copy_image(const struct request *request, struct shelf *shelf, struct tap *tap,
                      struct error *error)
{
    uint64_t deadline = clock_now_ns() + request_wait_ms(request) * NS_PER_MS;

    while ((shelf->follower.stamp == tap->stamp || !shelf->rows[shelf->newest].stamp) &&
           follower_await(&shelf->follower, deadline))
        continue;
    const struct shelf_row *newest = &shelf->rows[shelf->newest];

    if (shelf->follower.values.is_list || !shelf->keeps_all)
        return error_set(error, -EINVAL, "%s makes no en-face image that fits in --volume-mib",
                         shelf->follower.stream);
    int result = newest->stamp ? fit_image(request, shelf, tap, error) : -ETIMEDOUT;

    if (result < 0 || shelf->follower.stamp == tap->stamp)
        return result < 0 ? result : -ETIMEDOUT;
    read_rows(shelf, &tap->enface, tap->stamp);
    tap->stamp = shelf->follower.stamp;
    return latest_frame_adopt(&tap->latest, &newest->frame, shelf->follower.description, error);
}

static int take(const struct request *request, struct tap *tap, struct error *error)
{
    struct followers *followers = &request->viewer->followers;
    struct shelf *shelf;

    /* The stream of B-scans is kept from now on, for a click that may come. */
    if (shelf_borrow(followers, request_text(request, "bscans"), &shelf, error) == 0)
        shelf_return(followers, shelf);
    int result = shelf_borrow(followers, tap->latest.stream, &shelf, error);

    if (result < 0)
        return result;
    result = copy_image(request, shelf, tap, error);
    shelf_return(followers, shelf);
    return result;
}

static int draw(const struct request *request, const struct tap *tap, FILE *body,
                struct error *error)
{
    const struct enface *image = &tap->enface;
    struct sheet sheet = {SHEET_ENFACE, &tap->latest, image->values, image->rows, 1,
                          image->lines, .grain = 1};

    return picture_write(request, &sheet,
                         json_pack("{sI sI sI}", "newest", (json_int_t)image->newest, "filled",
                                   (json_int_t)image->filled, "band", (json_int_t)image->band),
                         body, error);
}

int answer_enface(const struct request *request, FILE *body, struct error *error)
{
    struct tap *tap;
    int result = request_borrow_tap(request, &tap, error);

    if (result < 0)
        return result;
    if (!request_flag(request, "paused") || !tap->enface.values)
        result = take(request, tap, error);
    if (result == 0 || (result == -ETIMEDOUT && request_flag(request, "again")))
        result = tap->enface.values && tap->latest.taken ? draw(request, tap, body, error) : 0;
    taps_return(&request->viewer->taps, tap);
    return result == -ETIMEDOUT ? 0 : result;
}
