/* Chooses a text's columns of samples, and its column of times, by their names and values. */
#include "client/files/csv/columns.h"

#include "client/files/csv/clock.h"
#include "common/base/numbers.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define BETWEEN_WORDS " _-/,()[]<>"
#define TIME_WORDS "time times timestamp elapsed seconds second"
#define LEAST_RAMP_ROWS 4
#define MOST_AXES 2 /* an index and a time */
#define LISTED_COLUMNS 12
#define FIRST_LIKELY_DAY 30000
#define LAST_LIKELY_DAY 60000

static struct text header_cell(const struct csv_layout *layout, size_t row, size_t column)
{
    return csv_cell(layout->headers[row], layout->separator, column);
}

static bool is_one_of(struct text word, const char *words)
{
    for (struct text rest = text_of(words); !text_is_empty(rest);) {
        struct text known = text_take(&rest, " ");

        if (text_length(word) == text_length(known) &&
            strncasecmp(word.start, known.start, text_length(word)) == 0)
            return true;
    }
    return false;
}

/* Whether the column's nearest two headers have one of these words. */
static bool has_word(const struct csv_layout *layout, size_t column, const char *words)
{
    for (size_t row = layout->header_count > 2 ? 1 : 0; row < layout->header_count; row++)
        for (struct text cell = header_cell(layout, row, column); !text_is_empty(cell);)
            if (is_one_of(text_take(&cell, BETWEEN_WORDS), words))
                return true;
    return false;
}

/* In seconds, or 0. */
static double find_unit(const struct csv_layout *layout, size_t column)
{
    static const struct {
        const char *words;
        double seconds;
    } units[] = {
        {"ps", 1e-12},
        {"ns nsec nanos nanoseconds", 1e-9},
        {"us usec micros microseconds \xc2\xb5s \xce\xbcs \xb5s", 1e-6},
        {"ms msec millis milliseconds", 1e-3},
        {"s sec secs second seconds", 1},
        {"min minutes", 60},
        {"h hours", 3600},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (has_word(layout, column, units[i].words))
            return units[i].seconds;
    return 0;
}

struct trend {
    bool rises; /* and never falls */
    bool is_even;
    bool is_whole;
    bool counts;      /* by one */
    bool may_be_days; /* as a spreadsheet counts them */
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
                          clock.first > FIRST_LIKELY_DAY && clock.last < LAST_LIKELY_DAY};
}

/* Whether the column is an axis. One of times is noted. */
static bool take_axis(const struct csv_layout *layout, size_t column, struct csv_columns *columns)
{
    struct trend trend = find_trend(layout, column);
    double unit_s = find_unit(layout, column);
    bool is_time = has_word(layout, column, TIME_WORDS);
    bool is_first = column == layout->first;
    bool is_index = trend.counts && trend.is_even;

    if (!is_time && !is_index && !(is_first && trend.is_even) &&
        !(trend.rises && columns->unit_s == 0 && (unit_s != 0 || has_word(layout, column, "t"))))
        return false;
    /* Whole numbers with no unit could count anything. Other axes, such as frequencies, have one.
     */
    if (unit_s == 0 && !trend.is_whole && !trend.may_be_days &&
        (!layout->header_count || is_time || has_word(layout, column, "t x")))
        unit_s = 1;
    if (columns->time == NO_TIME || (columns->unit_s == 0 && (unit_s != 0 || is_time))) {
        columns->time = column;
        columns->unit_s = unit_s;
    }
    return true;
}

/* Rigol's have a column of indices, and the time between them under a header of its own. */
static double find_stated_rate(const struct csv_layout *layout)
{
    struct cell_number number;

    for (size_t row = 0; row + 1 < layout->header_count; row++) {
        struct text names = layout->headers[row];
        struct text values = layout->headers[row + 1];

        while (!text_is_empty(names)) {
            struct text value = cell_take(&values, layout->separator);

            if (text_is(cell_take(&names, layout->separator), "Increment") &&
                cell_to_number(value, &number) && number.real > 0)
                return clock_rate(&(struct row_clock){2, .last = number.real}, 1);
        }
    }
    return 0;
}

/* The header's name may have a unit after it. */
static bool is_named(const struct csv_layout *layout, size_t column, struct text name, bool exactly)
{
    for (size_t row = 0; row < layout->header_count; row++) {
        struct text cell = header_cell(layout, row, column);

        if (text_is_like(exactly ? cell : text_trim(text_take(&cell, "([")), name))
            return true;
    }
    return false;
}

static int refuse_name(const struct csv_layout *layout, struct text name, size_t matches,
                       struct error *error)
{
    /* The row above one of units has the names. */
    size_t row = layout->header_count - 1 -
                 (layout->header_count > 1 &&
                  (find_unit(layout, layout->first) != 0 || find_stated_rate(layout) != 0) &&
                  !text_find(header_cell(layout, layout->header_count - 2, layout->first), ":"));
    struct error list = {""};
    size_t listed = 0;

    for (size_t i = 0; i < layout->width && listed < LISTED_COLUMNS; i++) {
        struct text own = layout->header_count ? header_cell(layout, row, i) : text_of("");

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
    size_t begin = layout->first;

    *columns = (struct csv_columns){NO_TIME, .rate = find_stated_rate(layout),
                                    .places = calloc(layout->width, sizeof(size_t))};
    if (!columns->places)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = begin; i < layout->width && columns->time == NO_TIME; i++) {
        if (layout->kinds[i] == CELL_STAMP) {
            columns->time = i;
            columns->unit_s = 1;
        }
    }
    for (; begin + 1 < layout->width && axes < MOST_AXES; begin++) {
        if (layout->kinds[begin] != CELL_NUMBER)
            continue;
        if (axes + 1 == layout->numbers || !take_axis(layout, begin, columns))
            break;
        axes++;
    }
    for (size_t i = begin + 1; i < layout->width && columns->unit_s == 0; i++)
        if (layout->kinds[i] == CELL_NUMBER && has_word(layout, i, TIME_WORDS) &&
            find_trend(layout, i).rises)
            take_axis(layout, i, columns);
    columns->are_named = names || layout->header_count || columns->time != NO_TIME;
    if (names)
        return choose_named(layout, names, columns, error);
    for (size_t i = begin; i < layout->width; i++)
        if (layout->kinds[i] == CELL_NUMBER && i != columns->time)
            columns->places[i] = ++columns->count;
    return 0;
}
