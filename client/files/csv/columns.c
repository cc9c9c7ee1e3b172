/* Chooses a text's columns of samples, and its column of times, by their names and values. */
#include "client/files/csv/columns.h"

#include "client/files/csv/clock.h"
#include "client/files/csv/headers.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TIME_WORDS "time times timestamp elapsed seconds second"
#define INDEX_WORDS "index sample samples sequence no n count"
#define OTHER_AXES "wavelength wavenumber frequency position distance pixel"
#define MOST_LIKELY_SECONDS 1e11
#define LEAST_RAMP_ROWS 4
#define MOST_AXES 2 /* an index and a time */
#define LISTED_COLUMNS 12
#define FIRST_LIKELY_DAY 30000
#define LAST_LIKELY_DAY 60000

struct trend {
    bool rises; /* and never falls */
    bool is_even;
    bool is_whole;
    bool counts;         /* by one */
    bool may_be_seconds; /* and not a spreadsheet's days, or milliseconds since 1970 */
};

static struct trend find_trend(const struct csv_layout *layout, size_t column)
{
    struct row_clock clock = {0};
    struct cell_number number;
    bool is_whole = true;

    for (struct rows rows = layout->data;
         rows_next(&rows) &&
         cell_to_number(csv_cell(rows.row, layout->separator, column), &number);) {
        clock_add(&clock, number.real, rows.line);
        is_whole &= number.real == floor(number.real);
    }
    bool rises = clock.rows >= LEAST_RAMP_ROWS && clock.least_step >= 0 && clock.most_step > 0;

    return (struct trend){rises, rises && !clock_find_uneven(&clock), is_whole,
                          rises && clock.least_step == 1 && is_whole,
                          (clock.first < FIRST_LIKELY_DAY || clock.last > LAST_LIKELY_DAY) &&
                              clock.first < MOST_LIKELY_SECONDS};
}

/* A time with no unit is in seconds, unless its numbers suggest another count. */
static double find_unit(const struct csv_layout *layout, size_t column, struct trend trend)
{
    double unit_s = csv_time_unit(layout, column);

    if (unit_s != 0)
        return fmax(unit_s, 0);
    return !trend.is_whole && trend.may_be_seconds &&
           (!layout->header_count || csv_header_has(layout, column, TIME_WORDS " t x"));
}

/* Whether the column is an axis, and no channel. The one that says most of time is noted. */
static bool take_axis(const struct csv_layout *layout, size_t column, bool is_leading,
                      struct csv_columns *columns)
{
    bool is_time = csv_header_has(layout, column, TIME_WORDS);

    if (!is_leading && !is_time)
        return false;
    struct trend trend = find_trend(layout, column);
    bool has_unit = columns->unit_s == 0 &&
                    (csv_time_unit(layout, column) > 0 || csv_header_has(layout, column, "t"));
    bool is_index = trend.counts && (trend.is_even || csv_header_has(layout, column, INDEX_WORDS));
    bool is_first = column == layout->first &&
                    (trend.is_even || (trend.rises && csv_header_has(layout, column, OTHER_AXES)));

    if (!(is_time && (is_leading || trend.rises)) && !is_index && !is_first &&
        !(has_unit && trend.rises))
        return false;
    double unit_s = find_unit(layout, column, trend);

    if (columns->time == NO_TIME || (columns->unit_s == 0 && (unit_s != 0 || is_time))) {
        columns->time = column;
        columns->unit_s = unit_s;
        columns->shows_gaps = is_time || is_index || unit_s != 0;
    }
    return true;
}

/* Some loggers give whole seconds, and their thousandths in the next column. */
static void take_stamps(const struct csv_layout *layout, struct csv_columns *columns)
{
    for (size_t i = layout->first; i < layout->width && columns->time == NO_TIME; i++) {
        if (layout->kinds[i] != CELL_STAMP)
            continue;
        columns->time = i;
        columns->unit_s = 1;
        columns->shows_gaps = true;
        columns->has_milliseconds =
            layout->header_count && layout->kinds[i + 1] == CELL_NUMBER &&
            text_is(csv_header_cell(layout, layout->header_count - 1, i + 1), "ms");
    }
}

/* The header's name may have a unit after it. */
static bool is_named(const struct csv_layout *layout, size_t column, struct text name, bool exactly)
{
    for (size_t row = 0; row < layout->header_count; row++) {
        struct text cell = csv_header_cell(layout, row, column);

        if (text_is_like(exactly ? cell : text_trim(text_take(&cell, "([")), name))
            return true;
    }
    return false;
}

static int refuse_name(const struct csv_layout *layout, struct text name, size_t matches,
                       struct error *error)
{
    /* The row above one of units has the names. */
    size_t row =
        layout->header_count - 1 -
        (layout->header_count > 1 &&
         (csv_time_unit(layout, layout->first) > 0 || csv_stated_rate(layout) != 0) &&
         !text_find(csv_header_cell(layout, layout->header_count - 2, layout->first), ":"));
    struct error list = {""};
    size_t listed = 0;

    for (size_t i = 0; i < layout->width && listed < LISTED_COLUMNS; i++) {
        struct text own = layout->header_count ? csv_header_cell(layout, row, i) : text_of("");

        if (layout->kinds[i] == CELL_NUMBER)
            error_format(&list, "%s%s%zu%s%.*s", list.text, listed++ ? ", " : "", i + 1,
                         text_is_empty(own) ? "" : " ", TEXT_QUOTED(own));
    }
    return error_set(error, -EINVAL,
                     "%s column of numbers is called '%.*s'; give a name or a number from: %s",
                     matches ? "more than one" : "no", TEXT_QUOTED(name), list.text);
}

static int find_column(const struct csv_layout *layout, struct text name, size_t *column,
                       struct error *error)
{
    size_t matches = 0;
    double number;

    for (int exactly = 1; exactly >= 0 && !matches; exactly--)
        for (size_t i = 0; i < layout->width; i++)
            if (layout->kinds[i] == CELL_NUMBER && is_named(layout, i, name, exactly) && !matches++)
                *column = i;
    if (!matches && text_is_digits(name) && text_to_number(name, &number) && number >= 1 &&
        number <= (double)layout->width && layout->kinds[(size_t)number - 1] == CELL_NUMBER) {
        *column = (size_t)number - 1;
        matches = 1;
    }
    return matches == 1 ? 0 : refuse_name(layout, name, matches, error);
}

static int choose_named(const struct csv_layout *layout, const char *names,
                        struct csv_columns *columns, struct error *error)
{
    for (struct text rest = text_of(names); !text_is_empty(rest);) {
        struct text name = text_trim(text_take(&rest, ","));
        size_t column = 0;

        if (find_column(layout, name, &column, error) < 0)
            return -EINVAL;
        if (columns->places[column])
            return error_set(error, -EINVAL, "--variable has '%.*s' twice", TEXT_QUOTED(name));
        columns->places[column] = ++columns->count;
    }
    return 0;
}

int csv_choose_columns(const struct csv_layout *layout, const char *names,
                       struct csv_columns *columns, struct error *error)
{
    size_t axes = 0;

    *columns = (struct csv_columns){NO_TIME, .places = calloc(layout->width, sizeof(size_t))};
    if (!columns->places)
        return error_set(error, -ENOMEM, "out of memory");
    take_stamps(layout, columns);
    for (size_t i = layout->first; i < layout->width; i++) {
        bool is_leading = !columns->count && axes < MOST_AXES;

        if (layout->kinds[i] != CELL_NUMBER ||
            (columns->has_milliseconds && i == columns->time + 1))
            continue;
        if (axes + 1 < layout->numbers && take_axis(layout, i, is_leading, columns))
            axes++;
        else
            columns->places[i] = ++columns->count;
    }
    columns->rate = columns->unit_s == 0 ? csv_stated_rate(layout) : 0;
    columns->are_named = names || layout->header_count || columns->time != NO_TIME;
    if (!names)
        return columns->count ? 0 : error_set(error, -EBADMSG, "it has no column but its times");
    memset(columns->places, 0, layout->width * sizeof *columns->places);
    columns->count = 0;
    return choose_named(layout, names, columns, error);
}
