/* Chooses between bare pixels and a plot, and which way up the bins go. */
#include "client/files/write/picture.h"

#include "client/cli/members.h"
#include "client/cli/paths.h"
#include "client/files/description.h"
#include "client/files/write/picture_en_face.h"
#include "client/files/write/picture_pixels.h"
#include "client/files/write/picture_plot.h"
#include "common/base/locate.h"

#include <stdlib.h>

struct picture {
    const struct outfile *file;
    struct plot_content content;
    bool needs_plot;
    bool can_plot;
    bool gathers; /* its frames wait in `en_face`, and it has neither of the others until the end */
    struct en_face en_face;
    struct pixels *pixels;
    struct plot *plot;
};

const char *picture_container(const char *path)
{
    static const char *const suffixes[] = {".png", ".svg", ".pdf"};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (path_ends_with(path, suffixes[i]))
            return suffixes[i] + 1;
    return NULL;
}

int picture_read_flags(const char *path, bool axes, const char *orientation,
                       struct picture_options *options, struct error *error)
{
    *options = (struct picture_options){.axes = axes};
    if (axes && !picture_container(path))
        return error_set(error, -EINVAL,
                         "--axes is for a picture, and %s is not a .png, .svg or .pdf", path);
    if (!orientation)
        return 0;
    if (strcmp(orientation, "up") != 0 && strcmp(orientation, "down") != 0)
        return error_set(error, -EINVAL, "--orientation takes up or down, not '%s'", orientation);
    options->orientation = strcmp(orientation, "up") == 0 ? ORIENTATION_UP : ORIENTATION_DOWN;
    return 0;
}

/* One line of floats would be a PNG one pixel wide. Integers are asked for as exact pixels. */
static bool is_lone_curve(const json_t *description, const struct geometry *geometry,
                          uint64_t lines)
{
    return geometry->format.type == SAMPLE_F32 &&
           (lines == 1 || description_whole_run(description) == UINT64_MAX);
}

static int begin_drawing(struct picture *picture, struct error *error)
{
    const struct plot_content *content = &picture->content;

    picture->gathers = false;
    if (picture->needs_plot ||
        (picture->can_plot &&
         is_lone_curve(content->description, &content->geometry, content->lines)))
        return plot_new(picture->file, content, &picture->plot, error);
    return pixels_new(picture->file, &content->geometry, content->lines, content->style,
                      &picture->pixels, error);
}

/* Which of the results' channels the others are compared with. */
static uint32_t find_reference(const json_t *chain)
{
    const json_t *reference = json_array_get(json_object_get(chain, "reference_channel"), 0);
    const json_t *channel;
    size_t i;

    json_array_foreach (json_object_get(chain, "channel"), i, channel)
        if (json_equal(channel, reference))
            return (uint32_t)i;
    return (uint32_t)json_integer_value(reference);
}

static struct picture_style choose_style(const struct picture_options *options,
                                         const json_t *description, const struct geometry *geometry)
{
    const json_t *chain = json_object_get(description, "settings");
    const char *quantity = member_text(description, "quantity");
    const char *combine = member_text(chain, "combine");

    return (struct picture_style){
        .kind = description_is_doppler(description) && geometry->lines > 1 ? PICTURE_MAP
                                                                           : PICTURE_LINES,
        .bins_upward = options->orientation == ORIENTATION_AUTO
                           ? description_is_spectrogram(description)
                           : options->orientation == ORIENTATION_UP,
        .is_phase = strcmp(quantity, "phase") == 0,
        .is_signed = strcmp(quantity, "stokes") == 0 && geometry->format.type == SAMPLE_F32,
        .has_phases = geometry->format.is_complex && description_is_product(description),
        .hides_reference = strcmp(combine, "h1") == 0 || strcmp(combine, "coherence") == 0,
        .reference = find_reference(chain),
    };
}

int picture_new(const struct outfile *file, const struct picture_options *options,
                json_t *description, const struct geometry *geometry, uint64_t lines,
                struct picture **picture, struct error *error)
{
    const char *container = picture_container(file->name);
    const struct picture_style style = choose_style(options, description, geometry);
    bool needs_plot = options->axes || strcmp(container, "png") != 0 || style.has_phases;
    char tool[PATH_MAX];
    bool can_plot = locate_program(PROGRAM_PLOT, tool, error) == 0;

    if (geometry->format.is_complex && !style.has_phases)
        return error_set(
            error, -EINVAL,
            "a picture cannot show complex results; choose another --scale, or a .npy");
    if (needs_plot && !can_plot)
        return error_set(error, -ENOENT, "%s; this build lacks cairo, which draws plots",
                         error->text);
    struct picture *made = *picture = malloc(sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    *made = (struct picture){
        .file = file,
        .content = {container, description, *geometry,
                    needs_plot && style.kind == PICTURE_MAP ? geometry->lines : lines, style},
        .needs_plot = needs_plot,
        .can_plot = can_plot,
        .gathers = options->has_frames && !style.has_phases && description_is_en_face(description),
        .en_face = {*geometry, description_group(description)},
    };
    return made->gathers ? 0 : begin_drawing(made, error);
}

int picture_add(struct picture *picture, const struct sigpipe_frame *frame, struct error *error)
{
    if (picture->gathers)
        return en_face_add(&picture->en_face, frame, error);
    if (picture->pixels)
        return pixels_add(picture->pixels, frame->data, frame->lines, error);
    plot_add(picture->plot, frame);
    return 0;
}

/* A single frame is no picture from above, and is shown as other lines are. */
static int draw_gathered(struct picture *picture, struct error *error)
{
    const struct en_face *en_face = &picture->en_face;
    struct plot_content *content = &picture->content;
    struct sigpipe_frame frame = {.data = en_face->values, .lines = en_face->columns};

    content->lines = en_face->columns;
    if (en_face->rows > 1) {
        content->geometry = en_face_geometry(en_face);
        content->style.kind = PICTURE_EN_FACE;
        content->style.hides_reference = false;
        picture->can_plot = picture->needs_plot;
    }
    int result = begin_drawing(picture, error);

    if (result < 0 || en_face->rows < 2)
        return result < 0 ? result : picture_add(picture, &frame, error);
    void *line = malloc(geometry_bytes(&content->geometry, 1));

    if (!line)
        return error_set(error, -ENOMEM, "out of memory");
    for (uint32_t column = 0; column < en_face->columns && result == 0; column++) {
        en_face_column(en_face, column, line);
        result = picture_add(picture, &(struct sigpipe_frame){.data = line, .lines = 1}, error);
    }
    free(line);
    return result;
}

int picture_write(struct picture *picture, json_t **shown, struct error *error)
{
    int result = picture->gathers ? draw_gathered(picture, error) : 0;

    if (result < 0)
        return result;
    return picture->pixels ? pixels_write(picture->pixels, shown, error)
                           : plot_write(picture->plot, shown, error);
}

void picture_free(struct picture *picture)
{
    if (!picture)
        return;
    pixels_free(picture->pixels);
    plot_free(picture->plot);
    free(picture->en_face.values);
    free(picture);
}
