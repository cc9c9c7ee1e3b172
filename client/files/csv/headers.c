/* Reads what the lines above a text's samples say: names, units and rates. */
#include "client/files/csv/headers.h"

#include "client/files/csv/clock.h"
#include "common/base/numbers.h"

#include <string.h>
#include <strings.h>

#define BETWEEN_WORDS " _-/,()[]<>."
#define BETWEEN_FIELDS ",;\t=\"" /* of a preamble, which need not have the samples' separator */

struct text csv_header_cell(const struct csv_layout *layout, size_t row, size_t column)
{
    struct text rest = layout->headers[row];

    for (;; column--) {
        struct text cell = cell_take(&rest, layout->separator);
        struct text next = text_trim(rest);

        /* Between spaces, a unit in brackets goes with the name before it. */
        if (layout->separator == SEPARATOR_SPACES &&
            (text_skip(&next, "(") || text_skip(&next, "["))) {
            text_take(&rest, ")]");
            cell.end = rest.start;
        }
        if (!column)
            return cell;
    }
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

static size_t first_near_row(const struct csv_layout *layout)
{
    return layout->header_count > 2 ? layout->header_count - 2 : 0;
}

bool csv_header_has(const struct csv_layout *layout, size_t column, const char *words)
{
    for (size_t row = first_near_row(layout); row < layout->header_count; row++)
        for (struct text cell = csv_header_cell(layout, row, column); !text_is_empty(cell);)
            if (is_one_of(text_take(&cell, BETWEEN_WORDS), words))
                return true;
    return false;
}

static double seconds_of(struct text unit)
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
        {"days", 86400},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (is_one_of(text_trim(unit), units[i].words))
            return units[i].seconds;
    return 0;
}

/* The field after the first in the preamble that has one of these names; or an empty one. */
static struct text find_field(const struct csv_layout *layout, const char *names)
{
    bool is_next = false;

    for (struct text lines = layout->preamble; !text_is_empty(lines); is_next = false) {
        for (struct text line = text_take_line(&lines); !text_is_empty(line);) {
            struct text field = text_trim(text_take(&line, BETWEEN_FIELDS));

            if (is_next && !text_is_empty(field))
                return field;
            for (struct text rest = text_of(names); !text_is_empty(rest) && !is_next;)
                is_next = text_is_like(field, text_take(&rest, " "));
        }
    }
    return text_of("");
}

double csv_time_unit(const struct csv_layout *layout, size_t column)
{
    struct text stated = find_field(layout, "HorizontalUnits HUnit XUnit XUnits TimeUnit");

    for (size_t row = layout->header_count; row-- > first_near_row(layout);) {
        struct text cell = csv_header_cell(layout, row, column);
        struct text name = text_take(&cell, "([");
        double seconds = seconds_of(text_take(&cell, ")]"));

        if (name.end < cell.end)
            return seconds != 0 ? seconds : -1;
        while (!text_is_empty(name))
            if ((seconds = seconds_of(text_take(&name, BETWEEN_WORDS))) != 0)
                return seconds;
    }
    if (text_is_empty(stated) || column != layout->first)
        return 0;
    return seconds_of(stated) != 0 ? seconds_of(stated) : -1;
}

static double rate_of_step(struct text step)
{
    struct cell_number number;

    if (!cell_to_number(step, &number) || number.real <= 0)
        return 0;
    return clock_rate(&(struct row_clock){2, .last = number.real}, 1);
}

double csv_stated_rate(const struct csv_layout *layout)
{
    struct cell_number rate;

    /* Rigol's have the time between rows under a header of its own. */
    for (size_t row = 0; row + 1 < layout->header_count; row++) {
        struct text values = layout->headers[row + 1];

        for (struct text names = layout->headers[row]; !text_is_empty(names);) {
            struct text value = cell_take(&values, layout->separator);

            if (text_is(cell_take(&names, layout->separator), "Increment"))
                return rate_of_step(value);
        }
    }
    if (cell_to_number(find_field(layout, "SampleRate SamplingRate"), &rate) && rate.real > 0)
        return rate.real;
    return rate_of_step(find_field(layout, "Delta_X tInc SampleInterval"));
}
