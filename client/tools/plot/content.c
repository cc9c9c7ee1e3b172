/* Draws what is inside a panel: a channel's image, or its curves. */
#include "client/tools/plot/content.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* In pixels. */
#define CURVE_WIDTH 2.0
#define DOT_WIDTH 8.0
#define DOT_SPACING 16 /* bins that are this far apart get a dot each */

#define BAR_SHARE 0.8 /* of a band's width, for the bars of all lines */
#define OVERLAID_OPACITY 0.75

int content_draw_image(const struct canvas *canvas, struct box box, struct grid *grid,
                       uint32_t channel, const struct levels *levels, const struct palette *palette,
                       struct error *error)
{
    size_t columns = grid->lines.count;
    size_t rows = grid->bins.count;
    uint8_t *shades = malloc(columns * rows);

    if (!shades)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++) {
            float value = grid_column(grid, column, channel)[row];

            shades[(grid->style.bins_upward ? rows - 1 - row : row) * columns + column] =
                value == -INFINITY ? SHADE_OF_NAN
                                   : (uint8_t)lrint(levels_share(levels, value) * TOP_SHADE);
        }
    int result = canvas_image(canvas, box, shades, (int)columns, (int)rows, palette, error);

    free(shades);
    return result;
}

struct curve {
    cairo_t *cairo;
    struct box box;
    const struct levels *levels;
    const struct grid_point *points;
    size_t count;
};

/* In quarters of a pixel, which take fewer digits in a file. */
static void go_to(const struct curve *curve, size_t index, float value)
{
    const struct box *box = &curve->box;
    double x = box->left + ((double)index + 0.5) / (double)curve->count * box->width;
    double y = box->top + (1 - levels_share(curve->levels, value)) * box->height;

    cairo_line_to(curve->cairo, round(4 * x) / 4, round(4 * y) / 4);
}

static void draw_dots(const struct curve *curve, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        cairo_new_sub_path(curve->cairo);
        go_to(curve, i, curve->points[i].most);
        cairo_close_path(curve->cairo);
    }
    cairo_set_line_width(curve->cairo, DOT_WIDTH);
    cairo_stroke(curve->cairo);
}

/* Where points merge bins, the line goes to both extremes of each, the nearer one first. */
static void draw_stretch(const struct curve *curve, size_t first, size_t end)
{
    float last = curve->points[first].most;

    for (size_t i = first; i < end; i++) {
        struct grid_point point = curve->points[i];
        bool rises = last - point.least < point.most - last;

        if (point.least < point.most)
            go_to(curve, i, rises ? point.least : point.most);
        last = rises ? point.most : point.least;
        go_to(curve, i, last);
    }
    cairo_set_line_width(curve->cairo, CURVE_WIDTH);
    cairo_stroke(curve->cairo);
    if (end - first == 1 || curve->box.width >= DOT_SPACING * (double)curve->count)
        draw_dots(curve, first, end);
}

static void draw_bars(const struct curve *curve, uint32_t line, uint64_t lines)
{
    const struct box *box = &curve->box;
    double band = box->width / (double)curve->count;
    double width = band * BAR_SHARE / (double)lines;
    double foot = curve->levels->foot;

    for (size_t i = 0; i < curve->count; i++)
        if (curve->points[i].most != -INFINITY)
            cairo_rectangle(
                curve->cairo, box->left + ((double)i + (1 - BAR_SHARE) / 2) * band + line * width,
                box->top + (1 - foot) * box->height, width,
                (foot - levels_share(curve->levels, curve->points[i].most)) * box->height);
    cairo_fill(curve->cairo);
}

void content_draw_curves(const struct canvas *canvas, struct box box, struct grid *grid,
                         uint32_t channel, const struct levels *levels)
{
    cairo_t *cairo = canvas->cairo;

    cairo_save(cairo);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    for (uint32_t line = 0; line < grid->lines.indices; line++) {
        const struct curve curve = {cairo, box, levels, grid_curve(grid, line, channel),
                                    grid->points.count};
        struct colour colour = curve_colour(line);
        size_t first = 0;

        cairo_set_source_rgba(cairo, colour.red / 255.0, colour.green / 255.0, colour.blue / 255.0,
                              line && !levels->has_bars ? OVERLAID_OPACITY : 1);
        if (levels->has_bars) {
            draw_bars(&curve, line, grid->lines.indices);
            continue;
        }
        /* It breaks off where there is no number. */
        for (size_t i = 0; i <= curve.count; i++) {
            if (i < curve.count && curve.points[i].most != -INFINITY)
                continue;
            if (i > first)
                draw_stretch(&curve, first, i);
            first = i + 1;
        }
    }
    cairo_restore(cairo);
}
