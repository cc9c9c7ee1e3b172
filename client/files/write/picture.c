/* Chooses between bare pixels and a plot, and which way up the bins go. */
#include "client/files/write/picture.h"

#include "client/cli/paths.h"
#include "client/files/description.h"
#include "client/files/write/picture_pixels.h"
#include "client/files/write/picture_plot.h"
#include "common/base/locate.h"

#include <stdlib.h>

/* It has one of the two. */
struct picture {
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

int picture_new(const struct outfile *file, const struct picture_options *options,
                json_t *description, const struct geometry *geometry, uint64_t lines,
                struct picture **picture, struct error *error)
{
    const char *container = picture_container(file->name);
    bool needs_plot = options->axes || strcmp(container, "png") != 0;
    bool bins_upward = options->orientation == ORIENTATION_AUTO
                           ? description_is_spectrogram(description)
                           : options->orientation == ORIENTATION_UP;
    char tool[PATH_MAX];
    bool can_plot = locate_program(PROGRAM_PLOT, tool, error) == 0;

    if (geometry->format.is_complex)
        return error_set(
            error, -EINVAL,
            "a picture cannot show complex results; choose another --scale, or a .npy");
    if (needs_plot && !can_plot)
        return error_set(error, -ENOENT, "%s; this build lacks cairo, which draws plots",
                         error->text);
    struct picture *made = *picture = calloc(1, sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    if (!needs_plot && !(can_plot && is_lone_curve(description, geometry, lines)))
        return pixels_new(file, geometry, lines, bins_upward, &made->pixels, error);
    const struct plot_content content = {container, description, *geometry, lines, bins_upward};

    return plot_new(file, &content, &made->plot, error);
}

int picture_add(struct picture *picture, const struct sigpipe_frame *frame, struct error *error)
{
    if (picture->pixels)
        return pixels_add(picture->pixels, frame->data, frame->lines, error);
    plot_add(picture->plot, frame);
    return 0;
}

int picture_write(struct picture *picture, json_t **shown, struct error *error)
{
    return picture->pixels ? pixels_write(picture->pixels, shown, error)
                           : plot_write(picture->plot, shown, error);
}

void picture_free(struct picture *picture)
{
    if (!picture)
        return;
    pixels_free(picture->pixels);
    plot_free(picture->plot);
    free(picture);
}
