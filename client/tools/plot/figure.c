/* The panels share their axes, which are labelled at the left and at the bottom. */
#include "client/tools/plot/figure.h"

#include "client/tools/plot/content.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* In pixels. */
#define EDGE 16  /* around everything */
#define ROW 40   /* for a line of text */
#define SPACE 8  /* between things that belong together */
#define APART 32 /* between others */
#define RULE 2
#define TICK 8
#define BAR_WIDTH 28
#define TALLEST_BAR 1200
#define SWATCH 32

/* What panels of one kind share: those of the values, or those of their phases. */
struct scale_of_panels {
    struct levels levels;
    struct palette palette;
    struct ruler upright;
    struct ruler bar;
};

struct figure {
    const struct subject *subject;
    struct grid *grid;
    bool has_curves;
    struct scale_of_panels scales[2];
    uint32_t scale_count;
    struct plot_axis bins;
    struct ruler across;
    double upright_distance; /* as title_distance() has it, for all scales */
    double bar_distance;
    char remark[LABEL_BYTES];
    double legend_step; /* from one entry to the next */
    uint32_t legend_columns;
    double gap_below; /* a panel */
    double gap_beside;
    struct box panels; /* around them all */
    struct canvas canvas;
};

static double widest_label(const struct ruler *ruler)
{
    double widest = 0;

    for (size_t i = 0; i < ruler->count; i++)
        widest = fmax(widest, text_width(ruler->ticks[i].label));
    return ceil(widest);
}

/* From a box's side to the middle of the title that stands beside its labels. */
static double title_distance(const struct ruler *ruler)
{
    return RULE + TICK + SPACE + widest_label(ruler) + SPACE + ROW / 2.0;
}

/* Merged cells make noise look higher than it is, so the figure says that they are. */
static void write_remark(struct figure *figure)
{
    const struct grid *grid = figure->grid;
    const char *bins = figure->subject->values->decoding     ? "samples"
                       : grid->style.kind == PICTURE_EN_FACE ? "frames"
                                                             : "bins";
    const struct {
        uint64_t count;
        const char *name;
    } merged[] = {{grid->style.kind == PICTURE_MAP ? grid->frames : 1, "frames"},
                  {grid->lines.each, "lines"},
                  {grid->bins.each, bins}};
    const char *lead = grid->style.is_phase    ? "first of every"
                       : grid->style.is_signed ? "extremes over"
                                               : "maxima over";

    for (size_t i = 0; i < COUNT_OF(merged); i++) {
        size_t length = strlen(figure->remark);

        if (merged[i].count > 1)
            snprintf(figure->remark + length, sizeof figure->remark - length, "%s %" PRIu64 " %s",
                     length ? " ×" : lead, merged[i].count, merged[i].name);
    }
}

/* The legend names the curves, or the colour of what is not a number. */
static uint32_t legend_entries(const struct figure *figure)
{
    uint32_t lines = (uint32_t)figure->grid->lines.indices;

    return !figure->has_curves ? figure->scales->levels.has_nan : lines > 1 ? lines : 0;
}

static struct colour legend_entry(const struct figure *figure, uint32_t index,
                                  char label[LABEL_BYTES])
{
    if (figure->has_curves) {
        name_line(figure->subject, index, label);
        return curve_colour(index);
    }
    snprintf(label, LABEL_BYTES, "not a number");
    return figure->scales->palette.colours[SHADE_OF_NAN];
}

static uint32_t plan_legend_rows(struct figure *figure)
{
    uint32_t entries = legend_entries(figure);
    char label[LABEL_BYTES];
    double room = figure->panels.width - text_width(figure->remark);

    if (!entries)
        return *figure->remark != '\0';
    for (uint32_t i = 0; i < entries; i++) {
        legend_entry(figure, i, label);
        figure->legend_step = fmax(figure->legend_step, SWATCH + SPACE + text_width(label) + APART);
    }
    uint64_t rows = divide_up(entries, (uint64_t)fmax(room / figure->legend_step, 1));

    figure->legend_columns = (uint32_t)divide_up(entries, rows);
    return (uint32_t)rows;
}

/* Where there are two, they share the height. */
static double bar_height(const struct figure *figure)
{
    return (fmin(figure->panels.height, TALLEST_BAR) + figure->gap_below) / figure->scale_count -
           figure->gap_below;
}

static void plan_scale(struct figure *figure, struct scale_of_panels *scale, uint32_t panel)
{
    const struct grid *grid = figure->grid;
    struct plot_axis values = meaning_of_values(figure->subject, panel);

    scale->levels = levels_choose(figure->subject, panel, &values);
    axis_rule(figure->has_curves ? &values : &figure->bins, grid->panel_height, false,
              &scale->upright);
    figure->upright_distance = fmax(figure->upright_distance, title_distance(&scale->upright));
    if (figure->has_curves)
        return;
    palette_init(&scale->palette, grid_is_phase(grid, panel) || grid->style.is_signed
                                      ? PALETTE_SIGNED
                                  : grid->style.bins_upward ? PALETTE_WARM
                                                            : PALETTE_GREY);
    axis_rule(&values, bar_height(figure), false, &scale->bar);
    figure->bar_distance = fmax(figure->bar_distance, title_distance(&scale->bar));
}

static void plan(struct figure *figure)
{
    const struct subject *subject = figure->subject;
    const struct grid *grid = figure->grid;
    uint32_t rows = grid_panel_rows(grid);
    struct plot_axis lines = meaning_of_lines(subject);
    char name[LABEL_BYTES];

    figure->bins = meaning_of_bins(subject, figure->has_curves ? grid->points : grid->bins);
    axis_rule(figure->has_curves ? &figure->bins : &lines, grid->panel_width, true,
              &figure->across);
    name_panel(subject, 0, name);
    figure->gap_below = ROW + SPACE;
    figure->gap_beside = fmax(widest_label(&figure->across) + SPACE, APART);
    figure->panels.width =
        grid->panel_columns * (grid->panel_width + figure->gap_beside) - figure->gap_beside;
    figure->panels.height = rows * (grid->panel_height + figure->gap_below) - figure->gap_below;
    figure->scale_count = grid->style.has_phases ? 2 : 1;
    for (uint32_t i = 0; i < figure->scale_count; i++)
        plan_scale(figure, &figure->scales[i], i * grid_first_panels(grid));
    if (!figure->has_curves)
        write_remark(figure);
    else if (figure->scales->levels.has_nan)
        snprintf(figure->remark, sizeof figure->remark, "left out: not a number");
    figure->panels.left = EDGE + ROW / 2.0 + figure->upright_distance;
    figure->panels.top = EDGE + SPACE + ROW * (plan_legend_rows(figure) + (*name != '\0'));
}

static void fill(const struct figure *figure, struct colour colour, struct box box)
{
    canvas_colour(&figure->canvas, colour);
    cairo_rectangle(figure->canvas.cairo, box.left, box.top, box.width, box.height);
    cairo_fill(figure->canvas.cairo);
}

/* Around the box, so that it hides nothing. */
static void draw_frame(const struct figure *figure, struct box box)
{
    cairo_t *cairo = figure->canvas.cairo;

    canvas_colour(&figure->canvas, COLOUR_INK);
    cairo_set_line_width(cairo, RULE);
    cairo_rectangle(cairo, box.left - RULE / 2.0, box.top - RULE / 2.0, box.width + RULE,
                    box.height + RULE);
    cairo_stroke(cairo);
}

static double x_of(struct box box, double share)
{
    return round(box.left + share * box.width);
}

static double y_of(struct box box, double share, bool upward)
{
    return round(box.top + (upward ? 1 - share : share) * box.height);
}

static void draw_ticks_below(const struct figure *figure, struct box box, bool labelled)
{
    double top = box.top + box.height + RULE;

    for (size_t i = 0; i < figure->across.count; i++) {
        const struct tick *tick = &figure->across.ticks[i];
        double x = x_of(box, tick->share);

        fill(figure, COLOUR_INK, (struct box){x - RULE / 2.0, top, RULE, TICK});
        if (figure->has_curves)
            fill(figure, COLOUR_GRID, (struct box){x - RULE / 2.0, box.top, RULE, box.height});
        if (labelled)
            canvas_text(&figure->canvas, x, top + TICK + ROW / 2.0, ANCHOR_MIDDLE, tick->label);
    }
}

/* The colour bar's stand at its right, and a panel's at its left. */
static void draw_ticks_beside(const struct figure *figure, const struct ruler *ruler,
                              struct box box, bool is_bar, bool labelled)
{
    double edge = is_bar ? box.left + box.width + RULE : box.left - RULE;
    double side = is_bar ? 1 : -1;

    for (size_t i = 0; i < ruler->count; i++) {
        const struct tick *tick = &ruler->ticks[i];
        double y =
            y_of(box, tick->share, is_bar || figure->has_curves || figure->grid->style.bins_upward);

        fill(figure, COLOUR_INK,
             (struct box){edge, y - RULE / 2.0, side * (*tick->label ? TICK : TICK / 2.0), RULE});
        if (figure->has_curves && *tick->label)
            fill(figure, COLOUR_GRID, (struct box){box.left, y - RULE / 2.0, box.width, RULE});
        if (labelled)
            canvas_text(&figure->canvas, edge + side * (TICK + SPACE), y,
                        is_bar ? ANCHOR_START : ANCHOR_END, tick->label);
    }
}

/* Where the axis jumps: a line behind a curve, and a mark at each side of an image. */
static void draw_wrap(const struct figure *figure, struct box box)
{
    double share = figure->bins.pieces[0].to;
    double y = y_of(box, share, figure->grid->style.bins_upward);

    fill(figure, COLOUR_INK,
         figure->has_curves
             ? (struct box){x_of(box, share) - 0.5, box.top, 1, box.height}
             : (struct box){box.left - TICK, y - RULE, box.width + 2 * TICK, 2 * RULE});
}

/* Whether rows of panels differ in what their upright axes show. */
static bool has_title_each(const struct figure *figure)
{
    return figure->has_curves && figure->scale_count > 1;
}

static int draw_panel(const struct figure *figure, uint32_t panel, struct error *error)
{
    struct grid *grid = figure->grid;
    uint32_t part = panel / grid_first_panels(grid);
    uint32_t place = panel % grid_first_panels(grid);
    const struct scale_of_panels *scale = &figure->scales[part];
    uint32_t column = place % grid->panel_columns;
    uint32_t row = place / grid->panel_columns * figure->scale_count + part;
    const struct box box = {figure->panels.left + column * (grid->panel_width + figure->gap_beside),
                            figure->panels.top + row * (grid->panel_height + figure->gap_below),
                            grid->panel_width, grid->panel_height};
    char name[LABEL_BYTES];
    int result = 0;

    name_panel(figure->subject, panel, name);
    if (!part)
        canvas_text(&figure->canvas, box.left, box.top - ROW / 2.0, ANCHOR_START, name);
    draw_ticks_below(figure, box,
                     part + 1 == figure->scale_count &&
                         place + grid->panel_columns >= grid_first_panels(grid));
    draw_ticks_beside(figure, &scale->upright, box, false, column == 0);
    if (column == 0 && has_title_each(figure))
        canvas_text(&figure->canvas, box.left - figure->upright_distance, box.top + box.height / 2,
                    ANCHOR_UPRIGHT, scale->upright.title);
    if (figure->bins.piece_count > 1)
        draw_wrap(figure, box);
    if (figure->has_curves)
        content_draw_curves(&figure->canvas, box, grid, panel, &scale->levels);
    else
        result = content_draw_image(&figure->canvas, box, grid, panel, &scale->levels,
                                    &scale->palette, error);
    draw_frame(figure, box);
    return result;
}

/* A point on top says that some values lie higher. */
static void draw_point(const struct figure *figure, struct box bar)
{
    cairo_t *cairo = figure->canvas.cairo;

    cairo_move_to(cairo, bar.left - RULE / 2.0, bar.top - RULE / 2.0);
    cairo_line_to(cairo, bar.left + bar.width / 2, bar.top - 2 * SPACE);
    cairo_line_to(cairo, bar.left + bar.width + RULE / 2.0, bar.top - RULE / 2.0);
    canvas_colour(&figure->canvas, figure->scales->palette.colours[TOP_SHADE]);
    cairo_fill_preserve(cairo);
    canvas_colour(&figure->canvas, COLOUR_INK);
    cairo_stroke(cairo);
}

static int draw_bar(const struct figure *figure, uint32_t index, struct error *error)
{
    const struct scale_of_panels *scale = &figure->scales[index];
    const struct box *panels = &figure->panels;
    const struct box box = {panels->left + panels->width + APART,
                            panels->top + index * (bar_height(figure) + figure->gap_below),
                            BAR_WIDTH, bar_height(figure)};
    uint8_t shades[TOP_SHADE + 1];

    for (int i = 0; i <= TOP_SHADE; i++)
        shades[i] = (uint8_t)(TOP_SHADE - i);
    int result =
        canvas_image(&figure->canvas, box, shades, 1, TOP_SHADE + 1, &scale->palette, error);

    if (scale->levels.is_exceeded)
        draw_point(figure, box);
    draw_frame(figure, box);
    draw_ticks_beside(figure, &scale->bar, box, true, true);
    canvas_text(&figure->canvas, box.left + box.width + figure->bar_distance,
                box.top + box.height / 2, ANCHOR_UPRIGHT, scale->bar.title);
    return result;
}

static void draw_legend(const struct figure *figure)
{
    const struct box *panels = &figure->panels;
    double thickness = figure->has_curves ? 2 * RULE : 2 * SPACE;
    char label[LABEL_BYTES];

    for (uint32_t i = 0; i < legend_entries(figure); i++) {
        uint32_t row = i / figure->legend_columns;
        double x = round(panels->left + i % figure->legend_columns * figure->legend_step);
        double y = EDGE + ROW * (row + 0.5);

        fill(figure, legend_entry(figure, i, label),
             (struct box){x, y - thickness / 2, SWATCH, thickness});
        canvas_text(&figure->canvas, x + SWATCH + SPACE, y, ANCHOR_START, label);
    }
    canvas_text(&figure->canvas, panels->left + panels->width, EDGE + ROW / 2.0, ANCHOR_END,
                figure->remark);
}

int figure_draw(const struct subject *subject, const char *container, struct error *error)
{
    struct figure figure = {subject, subject->grid, .has_curves = grid_has_curves(subject->grid)};
    const struct box *panels = &figure.panels;

    plan(&figure);
    double beside = figure.has_curves ? widest_label(&figure.across) / 2
                                      : APART + BAR_WIDTH + figure.bar_distance + ROW / 2.0;
    double bottom = panels->top + panels->height + RULE + TICK + 2 * ROW;
    int result =
        canvas_open(&figure.canvas, container, (int)(panels->left + panels->width + beside + EDGE),
                    (int)(bottom + SPACE), error);

    if (result < 0)
        return result;
    for (uint32_t panel = 0; panel < figure.grid->channels && result == 0; panel++)
        result = draw_panel(&figure, panel, error);
    canvas_text(&figure.canvas, panels->left + panels->width / 2, bottom - ROW / 2.0, ANCHOR_MIDDLE,
                figure.across.title);
    if (!has_title_each(&figure))
        canvas_text(&figure.canvas, panels->left - figure.upright_distance,
                    panels->top + panels->height / 2, ANCHOR_UPRIGHT, figure.scales->upright.title);
    draw_legend(&figure);
    for (uint32_t i = 0; i < figure.scale_count && result == 0 && !figure.has_curves; i++)
        result = draw_bar(&figure, i, error);
    int closed = canvas_close(&figure.canvas, error);

    return result < 0 ? result : closed;
}
