/* Each cell keeps its largest value, so that no peak or burst is lost however many are merged. */
#include "client/files/write/picture_plot.h"

#include "client/cli/subprocess.h"
#include "client/files/write/picture_pixels.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIMIT_PLOT_CHANNELS 256

/* In pixels. Panels share this room, and the figure grows where they would get too small. */
#define ROOM_WIDTH 1100
#define ROOM_HEIGHT 1040
#define TALLEST_PANEL 640
#define LEAST_PANEL_WIDTH 280
#define LEAST_PANEL_HEIGHT 150
#define STACKED_PANELS 4 /* more go in several columns */

/* Cells that merge more than this get two pixels, since a lone one is easily overlooked. */
#define FINE_CELL 4

#define VECTOR_FLOATS 8

struct plot {
    const struct outfile *file;
    struct plot_content content;
    int fd; /* of the grid */
    struct grid *grid;
    float *peaks; /* of each bin of each panel, over the lines of the open column */
    float *row;   /* for one part of a channel's complex bins */
};

static struct grid_cells cells_of(uint64_t indices, uint64_t each)
{
    return (struct grid_cells){indices, each, (uint32_t)divide_up(indices, each)};
}

static struct grid_cells cells_within(uint64_t indices, uint32_t pixels)
{
    return cells_of(indices, max_u64(divide_up(indices, pixels), 1));
}

static bool is_too_fine(struct grid_cells cells, uint32_t pixels)
{
    return cells.each > FINE_CELL && 3 * cells.count > 2 * pixels;
}

static struct grid plan_grid(const struct plot_content *content)
{
    uint32_t channels = content->geometry.channels - content->style.hides_reference;
    uint32_t parts = content->style.has_phases ? 2 : 1;
    uint32_t bins = content->geometry.samples;
    uint32_t columns =
        channels * parts <= STACKED_PANELS ? 1 : (uint32_t)ceil(sqrt(channels * parts / 2.0));
    /* The width is even, for columns that merge in pairs. */
    uint32_t width = (uint32_t)round_up(max_u64(ROOM_WIDTH / columns, LEAST_PANEL_WIDTH), 2);
    uint32_t height = (uint32_t)clamp_u64(ROOM_HEIGHT / (divide_up(channels, columns) * parts),
                                          LEAST_PANEL_HEIGHT, TALLEST_PANEL);
    struct grid grid = {
        .type = content->geometry.format.type,
        .channels = channels * parts,
        .panel_columns = columns,
        .panel_width = width,
        .panel_height = height,
        .style = content->style,
        .lines.each = cells_within(content->lines, width).each,
        .bins = cells_within(bins, height),
        .points = cells_within(bins, width),
    };

    if (is_too_fine(grid.bins, height))
        grid.bins = cells_within(bins, height / 2);
    grid.bytes =
        sizeof grid + width * grid_column_cells(&grid) * sizeof(float) +
        (size_t)GRID_CURVES * grid.channels * grid.points.count * sizeof(struct grid_point);
    return grid;
}

static void clear_peaks(struct plot *plot)
{
    for (size_t i = 0; i < plot->grid->channels * plot->grid->bins.indices; i++)
        plot->peaks[i] = -INFINITY;
}

int plot_new(const struct outfile *file, const struct plot_content *content, struct plot **plot,
             struct error *error)
{
    const struct geometry *geometry = &content->geometry;

    if (geometry->channels > LIMIT_PLOT_CHANNELS)
        return error_set(error, -EINVAL,
                         "a plot has a panel for each %s, and %" PRIu32 " are over the limit "
                         "of %d; keep fewer with --channel, or write a .npy",
                         content->style.kind == PICTURE_EN_FACE ? "band of each channel"
                                                                : "channel",
                         geometry->channels, LIMIT_PLOT_CHANNELS);
    const struct grid grid = plan_grid(content);
    struct plot *made = *plot = malloc(sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    *made = (struct plot){file, *content, memfd_create("plot", MFD_CLOEXEC), .grid = NULL};
    json_incref(content->description);
    made->peaks = malloc(grid.channels * grid.bins.indices * sizeof *made->peaks);
    made->row = malloc(grid.bins.indices * sizeof *made->row);
    void *mapped =
        made->peaks && made->row && made->fd >= 0 && ftruncate(made->fd, (off_t)grid.bytes) == 0
            ? mmap(NULL, grid.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, made->fd, 0)
            : MAP_FAILED;

    if (mapped == MAP_FAILED)
        return error_from_errno(error, "cannot make room for the plot");
    made->grid = memcpy(mapped, &grid, sizeof grid);
    clear_peaks(made);
    return 0;
}

void plot_free(struct plot *plot)
{
    if (!plot)
        return;
    if (plot->grid)
        munmap(plot->grid, plot->grid->bytes);
    if (plot->fd >= 0)
        close(plot->fd);
    json_decref(plot->content.description);
    free(plot->peaks);
    free(plot->row);
    free(plot);
}

/* A NaN leaves `peak` as it is. */
static float higher(float peak, float value)
{
    return value > peak ? value : peak;
}

/* Likewise, where `peak` is -INFINITY until there is one. */
static float further(float peak, float value)
{
    return (peak == -INFINITY ? !isnan(value) : isfinite(value) && fabsf(value) > fabsf(peak))
               ? value
               : peak;
}

static float merged(const struct grid *grid, uint32_t panel, float first, float second)
{
    if (grid_is_phase(grid, panel))
        return first;
    return grid->style.is_signed ? further(first, second) : higher(first, second);
}

/* A panel's values in a line of results, of the grid's type. */
static const void *row_of(const struct plot *plot, const char *line, uint32_t panel)
{
    const struct geometry *geometry = &plot->content.geometry;
    const void *row =
        line + grid_source(plot->grid, panel) * (geometry->line_bits / 8 / geometry->channels);
    const float *pairs = row;

    if (!geometry->format.is_complex)
        return row;
    for (size_t i = 0; i < geometry->samples; i++)
        plot->row[i] = grid_is_phase(plot->grid, panel) ? atan2f(pairs[2 * i + 1], pairs[2 * i])
                                                        : hypotf(pairs[2 * i], pairs[2 * i + 1]);
    return plot->row;
}

/* Every value passes here. The loop of fixed length becomes vector instructions. */
static void raise_peaks(float *restrict peaks, enum sample_type type, const void *restrict line,
                        size_t count)
{
    const float *floats = line;
    size_t done = 0;

    for (; type == SAMPLE_F32 && done + VECTOR_FLOATS <= count; done += VECTOR_FLOATS)
        for (size_t i = 0; i < VECTOR_FLOATS; i++)
            peaks[done + i] = higher(peaks[done + i], floats[done + i]);
    for (; done < count; done++)
        peaks[done] = higher(peaks[done], result_value(type, line, done));
}

static struct grid_point extremes(enum sample_type type, const void *row, struct grid_cells cells,
                                  uint32_t cell)
{
    struct grid_point point = {INFINITY, -INFINITY};
    uint64_t end = min_u64((cell + 1) * cells.each, cells.indices);

    for (uint64_t bin = cell * cells.each; bin < end; bin++) {
        float value = result_value(type, row, bin);

        point.least = value < point.least ? value : point.least;
        point.most = higher(point.most, value);
    }
    return point;
}

static void add_row(struct plot *plot, uint32_t panel, const void *row)
{
    struct grid *grid = plot->grid;
    float *peaks = plot->peaks + panel * grid->bins.indices;

    for (uint32_t i = 0; grid->lines.indices < GRID_CURVES && i < grid->points.count; i++)
        grid_curve(grid, grid->lines.indices, panel)[i] =
            extremes(grid->type, row, grid->points, i);
    if (grid->style.is_signed)
        for (size_t i = 0; i < grid->bins.indices; i++)
            peaks[i] = further(peaks[i], ((const float *)row)[i]);
    else if (!grid_is_phase(grid, panel) || grid->lines.indices % grid->lines.each == 0)
        raise_peaks(peaks, grid->type, row, grid->bins.indices);
}

static void close_column(struct plot *plot)
{
    struct grid *grid = plot->grid;
    bool is_laid_over = grid->style.kind == PICTURE_MAP && grid->frames;

    for (uint32_t panel = 0; panel < grid->channels; panel++) {
        const float *peaks = plot->peaks + panel * grid->bins.indices;

        for (uint32_t i = 0; i < grid->bins.count; i++) {
            float *cell = &grid_column(grid, grid->lines.count - 1, panel)[i];
            uint64_t bin = i * grid->bins.each;
            uint64_t end = min_u64(bin + grid->bins.each, grid->bins.indices);
            float value = peaks[bin];

            while (++bin < end)
                value = merged(grid, panel, value, peaks[bin]);
            *cell = is_laid_over ? merged(grid, panel, *cell, value) : value;
        }
    }
    clear_peaks(plot);
}

static void merge_columns(struct grid *grid)
{
    for (size_t column = 0; column < grid->lines.count; column++)
        for (uint32_t panel = 0; panel < grid->channels; panel++) {
            const float *from = grid_column(grid, column, panel);
            float *to = grid_column(grid, column / 2, panel);

            for (size_t i = 0; i < grid->bins.count; i++)
                to[i] = column % 2 ? merged(grid, panel, to[i], from[i]) : from[i];
        }
    grid->lines = cells_of(grid->lines.indices, 2 * grid->lines.each);
}

void plot_add(struct plot *plot, const struct sigpipe_frame *frame)
{
    struct grid *grid = plot->grid;

    grid->has_gaps |= frame->missed && grid->lines.indices;
    if (grid->style.kind == PICTURE_MAP)
        grid->lines.indices = 0;
    for (uint32_t i = 0; i < frame->lines; i++) {
        const char *line = (const char *)frame->data + geometry_bytes(&plot->content.geometry, i);

        if (grid->lines.indices == grid->lines.each * grid->panel_width)
            merge_columns(grid);
        for (uint32_t panel = 0; panel < grid->channels; panel++)
            add_row(plot, panel, row_of(plot, line, panel));
        grid->lines = cells_of(grid->lines.indices + 1, grid->lines.each);
        if (grid->lines.indices % grid->lines.each == 0)
            close_column(plot);
    }
    if (grid->style.kind == PICTURE_MAP && grid->lines.indices % grid->lines.each)
        close_column(plot);
    grid->frames++;
}

static int draw(struct plot *plot, struct error *error)
{
    const char *const words[] = {plot->content.container, NULL};
    struct subprocess tool;

    if (lseek(plot->fd, 0, SEEK_END) < 0 ||
        json_dumpfd(plot->content.description, plot->fd, JSON_COMPACT) < 0)
        return error_from_errno(error, "cannot hand over its description");
    int result = subprocess_start(PROGRAM_PLOT, words, plot->fd, plot->file->fd, &tool, error);

    return result < 0 ? result : subprocess_wait(&tool, error);
}

int plot_write(struct plot *plot, json_t **shown, struct error *error)
{
    struct grid *grid = plot->grid;

    if (grid->style.kind != PICTURE_MAP && grid->lines.indices % grid->lines.each)
        close_column(plot);
    if (is_too_fine(grid->lines, grid->panel_width))
        merge_columns(grid);
    if (draw(plot, error) < 0) {
        error_prefix(error, "cannot draw %s", plot->file->name);
        return -EIO;
    }
    *shown = json_pack("{sf sf ss}", "black", grid->black, "white", grid->white, "bins",
                       grid_has_curves(grid)     ? "right"
                       : grid->style.bins_upward ? "up"
                                                 : "down");
    return 0;
}
