/* Finds where the samples of an oscilloscope's or logger's text begin, and in which columns. */
#include "client/files/csv/layout.h"

#include "client/files/csv/clock.h"
#include "common/tables/remarks.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLED_ROWS 9
#define MANY_ROWS 200

struct text csv_cell(struct text row, char separator, size_t column)
{
    while (column--)
        cell_take(&row, separator);
    return cell_take(&row, separator);
}

enum cell_kind csv_cell_kind(struct text cell)
{
    struct cell_number number;
    double seconds;
    bool has_date;

    if (cell_to_number(cell, &number))
        return CELL_NUMBER;
    return clock_read_stamp(cell, &seconds, &has_date) ? CELL_STAMP : CELL_OTHER;
}

struct fit {
    size_t numbers;
    size_t others; /* that have a digit, and so may be numbers cut wrongly */
};

static struct fit fit_of(struct text row, char separator)
{
    struct fit fit = {0};

    while (!text_is_empty(row)) {
        struct text cell = cell_take(&row, separator);
        enum cell_kind kind = csv_cell_kind(cell);

        fit.numbers += kind == CELL_NUMBER;
        fit.others += kind == CELL_OTHER && text_find(cell, "0123456789");
    }
    return fit;
}

static size_t count_rows(struct text head)
{
    size_t count = 0;

    for (struct rows rows = {.rest = head}; rows_next(&rows);)
        count++;
    return count;
}

/*
 * Tries some rows of the last half, which are past any preamble, with each separator. A comma comes
 * late, since beside another separator it is a decimal mark.
 */
static struct text find_usual_row(struct text head, char *separator)
{
    static const char separators[] = {'\t', ';', '|', SEPARATOR_SPACES, ','};
    size_t count = count_rows(head);
    size_t step = count / 2 / SAMPLED_ROWS + 1;
    struct text best = {head.start, head.start};
    double best_score = -INFINITY;
    size_t index = 0;

    for (struct rows rows = {.rest = head}; rows_next(&rows); index++) {
        for (size_t i = 0; index >= count / 2 && index % step == 0 && i < sizeof separators; i++) {
            struct fit fit = fit_of(rows.row, separators[i]);
            bool cuts = text_find(text_trim(rows.row), (char[]){separators[i], '\0'});
            /* "1, 2" is cut at its comma, and "1,5 2,5" at its space. */
            double score = (double)fit.numbers - (fit.numbers > 2 ? 2 : 1.5) * (double)fit.others;

            if (separators[i] == SEPARATOR_SPACES &&
                memmem(rows.row.start, text_length(rows.row), ", ", 2))
                continue;
            if (separators[i] == ',' && cuts && text_find(rows.row, "\t;|") && fit.others)
                continue;
            if (fit.numbers && (cuts || i == 0) && score > best_score) {
                best = rows.row;
                best_score = score;
                *separator = (char)(cuts ? separators[i] : SEPARATOR_NONE);
            }
        }
    }
    return best;
}

/* Such as "3 V" or "1 250", whose column must not be passed over as one of words or dates is. */
static bool is_faulty_number(struct text cell)
{
    size_t marks = 0;

    for (const char *at = cell.start + 1; at < cell.end; at++)
        marks += *at == ':' ? 2 : *at == '/' || *at == '-' || *at == '.';
    return (cell_starts_like_a_number(cell) && marks < 2) ||
           (!text_is_empty(cell) && cell_is_placeholder(cell));
}

static int read_kinds(struct text row, struct csv_layout *layout, struct error *error)
{
    size_t cells = row_shape_of(row, layout->separator).width;

    free(layout->kinds);
    layout->kinds = calloc(cells + 1, 1);
    layout->width = layout->numbers = 0;
    layout->has_labels = text_is_empty(csv_cell(row, layout->separator, 0)) &&
                         !text_is_empty(csv_cell(row, layout->separator, 1));
    if (!layout->kinds)
        return error_set(error, -ENOMEM, "out of memory");
    for (size_t i = 0; i < cells; i++) {
        struct text cell = cell_take(&row, layout->separator);

        layout->kinds[i] = csv_cell_kind(cell);
        if (layout->kinds[i] == CELL_OTHER && is_faulty_number(cell))
            layout->kinds[i] = CELL_NUMBER;
        layout->numbers += layout->kinds[i] == CELL_NUMBER;
        if (layout->kinds[i] != CELL_OTHER && !layout->width)
            layout->first = i;
        if (layout->kinds[i] != CELL_OTHER)
            layout->width = i + 1;
    }
    return 0;
}

/* Whether it has the usual cells. Some may be missing or failed, as in no header. */
static bool is_like_samples(struct text row, const struct csv_layout *layout)
{
    for (size_t i = 0; i < layout->width; i++) {
        struct text cell = cell_take(&row, layout->separator);
        bool is_gap = cell_is_placeholder(cell) || (text_is_empty(cell) && i > layout->first);

        if (layout->kinds[i] != CELL_OTHER && csv_cell_kind(cell) != layout->kinds[i] && !is_gap)
            return false;
    }
    return true;
}

static bool has_digits(struct text row, const struct csv_layout *layout)
{
    for (size_t i = 0; i < layout->width; i++) {
        struct text cell = cell_take(&row, layout->separator);

        if (layout->kinds[i] != CELL_OTHER && !cell_looks_mistyped(cell) && !text_is_empty(cell) &&
            csv_cell_kind(cell) == CELL_OTHER && !is_faulty_number(cell))
            return false;
    }
    return true;
}

/* Whether there are some such rows, and from the first on more of them than of others. */
static bool is_mostly_samples(struct text head, const struct csv_layout *layout)
{
    size_t all = 0;
    size_t alike = 0;
    size_t others = 0;

    for (struct rows rows = {.rest = head};
         layout->numbers && alike < MANY_ROWS && rows_next(&rows); all++) {
        bool is_alike = has_digits(rows.row, layout);

        alike += is_alike;
        others += alike && !is_alike;
    }
    return alike > others && (alike > 2 || all <= alike + MOST_HEADER_ROWS);
}

static bool is_header(struct text row, const struct csv_layout *layout)
{
    for (size_t i = 0; i < layout->width; i++)
        if (text_is_empty(cell_take(&row, layout->separator)) && layout->kinds[i] != CELL_OTHER &&
            (i > layout->first || i + 1 == layout->width))
            return false;
    return true;
}

static void note_header(struct text row, struct csv_layout *layout)
{
    if (!is_header(row, layout) ||
        (*row.start == ';' && layout->separator != ';')) { /* a comment */
        layout->header_count = 0;
        return;
    }
    if (layout->header_count == MOST_HEADER_ROWS)
        memmove(layout->headers, layout->headers + 1, --layout->header_count * sizeof row);
    layout->headers[layout->header_count++] = row;
}

/* Of the first cell of a row whose other cells are numbers, as some headers' are. */
static bool is_meant_as_a_number(struct text cell, struct text row)
{
    if (csv_cell_kind(cell) != CELL_OTHER || cell_ends_in_a_fraction(cell))
        return true;
    if (text_is_empty(cell) || !isascii(*cell.start))
        return text_find(row, ".") || text_is(row, "\"\"");
    return cell_looks_mistyped(cell) && text_find(cell, "0123456789Oo");
}

/* A lone row of numbers before the header is a preamble's. */
static bool begins_samples(struct rows rows, const struct csv_layout *layout)
{
    struct text first = csv_cell(rows.row, layout->separator, layout->first);

    /* Faults in the first rows must not make a header of them. */
    bool is_faulty = (csv_cell_kind(first) != CELL_OTHER && layout->width > layout->first + 1) ||
                     (fit_of(rows.row, layout->separator).numbers + 1 >= layout->numbers &&
                      is_meant_as_a_number(first, rows.row));

    if (layout->has_labels && !text_is_empty(csv_cell(rows.row, layout->separator, 0)))
        return false;
    if (!is_faulty && !is_like_samples(rows.row, layout))
        return false;
    if (!rows_next(&rows) || is_like_samples(rows.row, layout))
        return true;
    /* Or else a fault in the second row would make a preamble of the first. */
    return cell_starts_like_a_number(csv_cell(rows.row, layout->separator, layout->first));
}

static void find_start(struct text head, struct csv_layout *layout)
{
    struct rows rows = {.rest = head};

    layout->header_count = 0;
    for (layout->data = rows; rows_next(&rows) && !begins_samples(rows, layout);
         layout->data = rows)
        note_header(rows.row, layout);
    layout->preamble = (struct text){head.start, layout->data.rest.start};
    /* NumPy writes its header as a comment. */
    if (!layout->header_count && rows.comment.start &&
        row_shape_of(rows.comment, layout->separator).width == layout->width)
        note_header(rows.comment, layout);
}

/* "1,5" under a header of one cell is one value. */
static bool comma_is_decimal(const struct csv_layout *layout)
{
    struct rows rows = {.rest = layout->preamble};
    struct text last = {0};

    while (rows_next(&rows))
        last = rows.row;
    return layout->separator == ',' && layout->width == 2 && last.start && !text_find(last, ",");
}

int csv_find_layout(struct text head, struct csv_layout *layout, struct error *error)
{
    *layout = (struct csv_layout){0};
    struct text row = find_usual_row(head, &layout->separator);

    int result = read_kinds(row, layout, error);

    if (result == 0 && !is_mostly_samples(head, layout))
        return error_set(error, -EBADMSG, "this is plain text, with no columns of numbers");
    if (result == 0)
        find_start(head, layout);
    if (result == 0 && text_is_empty(text_trim(layout->data.rest)))
        return error_set(error, -EBADMSG,
                         "no line has plain numbers, with no units, in all its columns: '%.*s'",
                         TEXT_QUOTED(row));
    if (result < 0 || !comma_is_decimal(layout) || csv_cell_kind(row) != CELL_NUMBER)
        return result;
    layout->separator = SEPARATOR_NONE;
    result = read_kinds(row, layout, error);
    if (result == 0)
        find_start(head, layout);
    return result;
}
