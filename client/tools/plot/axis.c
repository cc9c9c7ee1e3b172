/* Chooses ticks, and writes numbers as a report would. */
#include "client/tools/plot/axis.h"

#include "client/tools/plot/canvas.h"
#include "common/base/numbers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MINUS "−"
#define SLACK 1e-9 /* of a step: a round value at an axis's very end still gets its tick */

/* In pixels. */
#define LEAST_SPACING_ACROSS 100
#define LEAST_SPACING_UPRIGHT 56
#define LABEL_GAP 24

#define MOST_TRIES 12
#define NARROW_SPAN 1e-5 /* of its values: such an axis counts from a round one among them */

/* Numbers with no prefix are written out between these. */
#define LEAST_PLAIN 1e-3
#define MOST_PLAIN 1e5

static const char *const prefixes[] = {"a", "f", "p", "n", "µ", "m", "",
                                       "k", "M", "G", "T", "P", "E"};
#define NO_PREFIX 6

/* How values are written: less `origin`, in multiples of 10^exponent. */
struct notation {
    double origin;
    int exponent;
};

void axis_span(struct plot_axis *axis, double low, double high)
{
    axis->piece_count = 1;
    axis->pieces[0] = (struct axis_piece){0, 1, low, high};
}

static void append(char *text, size_t bytes, const char *more)
{
    snprintf(text + strlen(text), bytes - strlen(text), "%s", more);
}

static void write_power_of_ten(char label[LABEL_BYTES], const char *before, int exponent)
{
    static const char *const raised[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char digits[LABEL_BYTES];

    snprintf(digits, sizeof digits, "%d", exponent);
    snprintf(label, LABEL_BYTES, "%s10", before);
    for (const char *digit = digits; *digit; digit++)
        append(label, LABEL_BYTES, *digit == '-' ? "⁻" : raised[*digit - '0']);
}

static void write_fixed(char label[LABEL_BYTES], double value, double resolution)
{
    int decimals = (int)fmin(fmax(ceil(-log10(resolution) - SLACK), 0), 20);

    snprintf(label, LABEL_BYTES, "%s%.*f", value < -resolution / 2 ? MINUS : "", decimals,
             fabs(value));
}

/* 1090 MHz rather than 1.09 GHz, but 6 s and not 6000 ms. Nor does anyone read kiloseconds. */
static int exponent_for(const struct plot_axis *axis, double size)
{
    if (axis->is_whole || size == 0)
        return 0;
    int thousands = (int)floor(log10(size < 1 ? size : fmax(size / 10, 1)) / 3);

    if (!axis->takes_prefix)
        return size >= LEAST_PLAIN && size < MOST_PLAIN ? 0 : 3 * (int)floor(log10(size) / 3);
    if (thousands == 1 && strcmp(axis->unit, "s") == 0)
        return 0;
    return 3 * (int)fmin(fmax(thousands, -NO_PREFIX), NO_PREFIX);
}

static const char *prefix_of(const struct plot_axis *axis, int exponent)
{
    return axis->takes_prefix ? prefixes[NO_PREFIX + exponent / 3] : "";
}

static void append_unit(const struct plot_axis *axis, int exponent, char label[LABEL_BYTES])
{
    char power[LABEL_BYTES] = "";

    if (exponent && !axis->takes_prefix)
        write_power_of_ten(power, "×", exponent);
    append(label, LABEL_BYTES, power);
    append(label, LABEL_BYTES, *label && *axis->unit ? " " : "");
    append(label, LABEL_BYTES, prefix_of(axis, exponent));
    append(label, LABEL_BYTES, axis->unit);
}

static void bounds_of(const struct plot_axis *axis, double *low, double *high)
{
    *low = fmin(axis->pieces[0].low, axis->pieces[axis->piece_count - 1].low);
    *high = fmax(axis->pieces[0].high, axis->pieces[axis->piece_count - 1].high);
}

void axis_name_value(const struct plot_axis *axis, double value, double resolution,
                     char label[LABEL_BYTES])
{
    double low;
    double high;

    bounds_of(axis, &low, &high);
    int exponent = exponent_for(axis, fmax(-low, high));

    write_fixed(label, value / pow(10, exponent), resolution / pow(10, exponent));
    append_unit(axis, exponent, label);
}

static struct notation write_title(const struct plot_axis *axis, struct ruler *ruler)
{
    struct notation notation = {0};
    char unit[LABEL_BYTES] = "";
    char origin[LABEL_BYTES] = "";
    double low;
    double high;

    bounds_of(axis, &low, &high);
    if (!axis->is_logarithmic && !axis->is_whole && high - low < NARROW_SPAN * fmax(-low, high)) {
        double decade = pow(10, floor(log10(high - low)));

        while (ceil(low / (10 * decade)) * 10 * decade <= high)
            decade *= 10;
        notation.origin = ceil(low / decade) * decade;
        axis_name_value(axis, notation.origin, decade, origin);
    }
    if (!axis->is_logarithmic)
        notation.exponent = exponent_for(axis, fmax(notation.origin - low, high - notation.origin));
    append_unit(axis, notation.exponent, unit);
    snprintf(ruler->title, sizeof ruler->title, "%s%s%s%s%s%s", axis->name, *origin ? " from " : "",
             origin, *unit ? " (" : "", unit, *unit ? ")" : "");
    return notation;
}

/* The least of 1, 2 or 5 times a power of ten that is not under `least`. */
static double round_step(double least)
{
    double decade = pow(10, floor(log10(least)));

    return decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
}

/* Returns its label, which is empty; or NULL where the value lies outside, or the ruler is full. */
static char *add_tick(struct ruler *ruler, const struct axis_piece *piece, double value)
{
    double share = (value - piece->low) / (piece->high - piece->low);

    if (share < -SLACK || share > 1 + SLACK || ruler->count == MOST_TICKS)
        return NULL;
    ruler->ticks[ruler->count] = (struct tick){piece->from + share * (piece->to - piece->from), ""};
    return ruler->ticks[ruler->count++].label;
}

static void tick_evenly(const struct plot_axis *axis, struct notation notation, double step,
                        struct ruler *ruler)
{
    double factor = pow(10, notation.exponent);

    ruler->count = 0;
    for (size_t i = 0; i < axis->piece_count; i++) {
        struct axis_piece piece = axis->pieces[i];

        piece.low -= notation.origin;
        piece.high -= notation.origin;
        for (int n = 0; n < MOST_TICKS; n++) {
            double value = (floor(piece.low / step) + n) * step;
            char *label = add_tick(ruler, &piece, value);
            double name = json_number_value(json_array_get(axis->names, (size_t)fmax(value, 0)));

            if (label && axis->names)
                snprintf(label, LABEL_BYTES, "%s%.10g", name < 0 ? MINUS : "", fabs(name));
            else if (label)
                write_fixed(label, value / factor, step / factor);
        }
    }
}

static double room_of_label(const struct ruler *ruler, bool side_by_side)
{
    double widest = 0;

    if (!side_by_side)
        return FONT_PIXELS;
    for (size_t i = 0; i < ruler->count; i++)
        widest = fmax(widest, text_width(ruler->ticks[i].label));
    return widest + LABEL_GAP;
}

static void rule_linear(const struct plot_axis *axis, struct notation notation, double pixels,
                        bool side_by_side, struct ruler *ruler)
{
    const struct axis_piece *first = axis->pieces;
    double span = (first->high - first->low) / (first->to - first->from);
    double spacing = fmin(side_by_side ? LEAST_SPACING_ACROSS : LEAST_SPACING_UPRIGHT, pixels / 5);
    double step = round_step(fmax(span * spacing / pixels, axis->is_whole));

    for (int tries = 0; tries < MOST_TRIES; tries++) {
        tick_evenly(axis, notation, step, ruler);
        if (step / span * pixels >= room_of_label(ruler, side_by_side))
            break;
        step = round_step(1.5 * step);
    }
    /* The ticks on the two sides of a wrap may be closer than a step. */
    for (size_t i = 1; i < ruler->count; i++)
        if ((ruler->ticks[i].share - ruler->ticks[i - 1].share) * pixels <
            room_of_label(ruler, side_by_side) * (1 - SLACK))
            *ruler->ticks[i].label = '\0';
}

/* Every so many decades are labelled. Where they are few, so are their 2 and 5. */
static void rule_logarithmic(const struct axis_piece *piece, double pixels, struct ruler *ruler)
{
    double decade_pixels = pixels / (piece->high - piece->low);
    int step = (int)round_step(fmax(fmin(LEAST_SPACING_UPRIGHT, pixels / 5) / decade_pixels, 1));
    bool is_plain = piece->low >= log10(LEAST_PLAIN) - 1 && piece->high < log10(MOST_PLAIN);
    bool labels_between = piece->high - piece->low < 2 && decade_pixels > 4 * FONT_PIXELS;
    int multiples = decade_pixels > 3 * FONT_PIXELS ? 9 : 1;

    for (int exponent = (int)floor(piece->low); exponent <= piece->high; exponent++)
        for (int multiple = 1; multiple <= multiples; multiple++) {
            char *label = add_tick(ruler, piece, exponent + log10(multiple));
            bool is_between = labels_between && (multiple == 2 || multiple == 5);

            if (!label || !(is_between || (multiple == 1 && exponent % step == 0)))
                continue;
            if (is_plain)
                write_fixed(label, multiple * pow(10, exponent), pow(10, exponent));
            else
                write_power_of_ten(label,
                                   multiple == 1   ? ""
                                   : multiple == 2 ? "2×"
                                                   : "5×",
                                   exponent);
        }
}

/* IEC 61260 calls them by the preferred numbers. */
static void write_nominal(char label[LABEL_BYTES], int third)
{
    static const double preferred[] = {1, 1.25, 1.6, 2, 2.5, 3.15, 4, 5, 6.3, 8};
    int decade = (int)floor(third / 10.0);
    int thousands = (int)fmin(fmax(floor(decade / 3.0) + 1, 0), NO_PREFIX);

    snprintf(label, LABEL_BYTES, "%g%s",
             preferred[third - 10 * decade] * pow(10, decade + 3 - 3 * thousands),
             prefixes[NO_PREFIX + thousands]);
}

/* Every band is named, or else every octave, or as many of those as fit. */
static void rule_bands(const struct plot_axis *axis, double pixels, bool side_by_side,
                       struct ruler *ruler)
{
    const struct axis_piece *piece = axis->pieces;
    double third_pixels = pixels / (piece->high - piece->low) / axis->thirds;

    for (int step = axis->thirds, tries = 0; tries < MOST_TRIES; tries++) {
        ruler->count = 0;
        for (int band = 0; band < piece->high; band++) {
            int third = axis->first_third + band * axis->thirds;
            char *label = third % step ? NULL : add_tick(ruler, piece, band);

            if (label)
                write_nominal(label, third);
        }
        if (step * third_pixels >= room_of_label(ruler, side_by_side))
            break;
        step = step == 1 ? 3 : 2 * step;
    }
}

void axis_rule(const struct plot_axis *axis, double pixels, bool side_by_side, struct ruler *ruler)
{
    struct notation notation = write_title(axis, ruler);

    ruler->count = 0;
    if (axis->is_logarithmic)
        rule_logarithmic(axis->pieces, pixels, ruler);
    else if (axis->thirds)
        rule_bands(axis, pixels, side_by_side, ruler);
    else
        rule_linear(axis, notation, pixels, side_by_side, ruler);
}
