/* Cuts text into rows and cells, and reads the number in a cell. */
#include "common/settings/sheet.h"

#include "common/base/numbers.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_CELL 128

bool cell_is_placeholder(struct text cell)
{
    static const char *const words[] = {
        "nan",   "inf",   "infinity", "na",      "n/a",    "null",    "none",   "#N/A",
        "#NUM!", "#REF!", "#DIV/0!",  "#VALUE!", "#NAME?", "#SPILL!", "#NULL!", "",
    };

    if (text_is_empty(cell))
        return false;
    if (!text_skip(&cell, "-"))
        text_skip(&cell, "+");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_is(cell, words[i]))
            return true;
    return false;
}

/* Where a line's comment starts, or its end. A spreadsheet's "#N/A" is a value gone wrong. */
static const char *find_comment(struct text line)
{
    struct text start = text_trim(line);
    const char *hash = text_find(line, "#");
    struct text tail;

    if (text_skip(&start, "%") || text_skip(&start, "//"))
        return line.start;
    if (!hash || (hash > line.start && isalnum((unsigned char)hash[-1])))
        return line.end;
    tail = (struct text){hash, line.end};
    return cell_is_placeholder(text_take(&tail, ";,\t \"")) ? line.end : hash;
}

static struct text without_empty_end(struct text row)
{
    /* That is how a CSV writer tells a missing value in a single column from an empty row. */
    if (text_is(row, "\"\""))
        return row;
    for (;;) {
        row.end = text_is_empty(text_trim(row)) ? row.start : text_trim(row).end;
        if (!text_is_empty(row) && strchr(";,|", row.end[-1]))
            row.end--;
        else if (text_length(row) >= 2 && memcmp(row.end - 2, "\"\"", 2) == 0)
            row.end -= 2;
        else
            return row;
    }
}

bool rows_next(struct rows *rows)
{
    while (!text_is_empty(rows->rest)) {
        struct text line = text_take_line(&rows->rest);
        struct text comment = {find_comment(line), line.end};

        rows->line++;
        rows->row = without_empty_end((struct text){line.start, comment.start});
        if (!text_is_empty(rows->row))
            return true;
        while (!text_is_empty(comment) && strchr("#%/ ", *comment.start))
            comment.start++;
        if (!text_is_empty(comment))
            rows->comment = comment;
    }
    return false;
}

struct text cell_take(struct text *rest, char separator)
{
    bool quoted = false;
    struct text cell;

    if (separator == SEPARATOR_SPACES)
        *rest = text_trim(*rest);
    cell = (struct text){rest->start, rest->start};
    for (; cell.end < rest->end && (quoted || *cell.end != separator); cell.end++)
        quoted ^= *cell.end == '"';
    rest->start = cell.end < rest->end ? cell.end + 1 : cell.end;
    cell = text_trim(cell);
    if (text_length(cell) >= 2 && *cell.start == '"' && cell.end[-1] == '"')
        cell = text_trim((struct text){cell.start + 1, cell.end - 1});
    return cell;
}

size_t cells_count(struct text row, char separator, size_t *indent)
{
    size_t count = 0;

    *indent = 0;
    while (!text_is_empty(row)) {
        if (text_is_empty(cell_take(&row, separator)) && count == 0)
            ++*indent;
        else
            count++;
    }
    return count;
}

/* Spells the cell's minus signs and decimal mark as C does. */
static struct text respell(struct text cell, char buffer[LONGEST_CELL])
{
    char *at = buffer;

    while (!text_is_empty(cell)) {
        if (text_skip(&cell, UNICODE_MINUS))
            *at++ = '-';
        else if (text_skip(&cell, ","))
            *at++ = '.';
        else
            *at++ = *cell.start++;
    }
    return (struct text){buffer, at};
}

/* "1+2", "1e-3-2e-3" or "2", which came before a 'j'. Older NumPy writes "1+-2". */
static bool read_complex(struct text text, struct cell_number *number)
{
    const char *sign = text.start + 1;
    struct text imag;

    while (sign < text.end && ((*sign != '+' && *sign != '-') || tolower(sign[-1]) == 'e'))
        sign++;
    number->is_complex = true;
    if (sign >= text.end)
        return text_to_number(text, &number->imag);
    imag = (struct text){sign, text.end};
    text_skip(&imag, "+");
    return text_to_number((struct text){text.start, sign}, &number->real) &&
           text_to_number(imag, &number->imag);
}

bool cell_to_number(struct text cell, struct cell_number *number)
{
    char buffer[LONGEST_CELL];
    bool bracketed;

    *number = (struct cell_number){0};
    if (text_length(cell) > sizeof buffer)
        return false;
    cell = respell(cell, buffer);
    /* Only a complex number may be in brackets: to an accountant (5) is negative. */
    bracketed = text_length(cell) > 2 && *cell.start == '(' && cell.end[-1] == ')';
    if (bracketed)
        cell = (struct text){cell.start + 1, cell.end - 1};
    if (text_length(cell) > 1 && (cell.end[-1] == 'j' || cell.end[-1] == 'i'))
        return read_complex((struct text){cell.start, cell.end - 1}, number);
    return !bracketed && text_to_number(cell, &number->real);
}
