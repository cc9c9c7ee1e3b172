/* The frames that open pages look at: one copy for each page and stream. */
#include "client/tools/view/taps.h"

#include "common/base/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DETACH_NS NS_PER_S
#define FORGET_NS (3600 * NS_PER_S) /* until then a paused page can zoom into its frame */

static void vacate(struct tap *tap)
{
    latest_frame_free(&tap->latest);
    latest_frame_free(&tap->marks);
    free(tap->enface.values);
    rows_free(&tap->waterfall);
    *tap = (struct tap){0};
}

/* The page's own; else a new one, in place of the one that has been detached for longest. */
static struct tap *find(struct taps *taps, uint32_t page, const char *stream)
{
    struct tap *oldest = NULL;

    for (struct tap *tap = taps->all; tap < taps->all + MOST_TAPS; tap++) {
        if (tap->used_ns && tap->page == page && strcmp(tap->latest.stream, stream) == 0)
            return tap->borrowed ? NULL : tap;
        if (!tap->borrowed && !tap->latest.consumer && (!oldest || tap->used_ns < oldest->used_ns))
            oldest = tap;
    }
    if (oldest) {
        vacate(oldest);
        oldest->page = page;
        oldest->latest.runtime_dir = taps->runtime_dir;
        oldest->latest.name = "view";
        snprintf(oldest->latest.stream, sizeof oldest->latest.stream, "%s", stream);
    }
    return oldest;
}

int taps_borrow(struct taps *taps, uint32_t page, const char *stream, struct tap **tap,
                struct error *error)
{
    if (name_check(stream, error) < 0)
        return -EINVAL;
    pthread_mutex_lock(&taps->lock);
    *tap = find(taps, page, stream);
    if (*tap) {
        (*tap)->borrowed = true;
        (*tap)->used_ns = clock_now_ns();
    }
    pthread_mutex_unlock(&taps->lock);
    return *tap ? 0 : error_set(error, -EBUSY, "too many pages are open; close one");
}

void taps_return(struct taps *taps, struct tap *tap)
{
    pthread_mutex_lock(&taps->lock);
    tap->borrowed = false;
    tap->used_ns = clock_now_ns();
    pthread_mutex_unlock(&taps->lock);
}

void taps_sweep(struct taps *taps)
{
    pthread_mutex_lock(&taps->lock);
    uint64_t now = clock_now_ns();

    for (struct tap *tap = taps->all; tap < taps->all + MOST_TAPS; tap++) {
        if (tap->borrowed || !tap->used_ns)
            continue;
        if (now - tap->used_ns > FORGET_NS)
            vacate(tap);
        else if (now - tap->used_ns > DETACH_NS)
            latest_frame_detach(&tap->latest);
    }
    pthread_mutex_unlock(&taps->lock);
}

void taps_free(struct taps *taps)
{
    for (size_t i = 0; i < MOST_TAPS; i++)
        vacate(&taps->all[i]);
}
