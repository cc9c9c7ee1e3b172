/* Cuts text into rows and cells, and reads the number in a cell. */
#include "common/tables/cells.h"

#include "common/base/numbers.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_CELL 128
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LEAST_HASHES 3         /* that a spreadsheet shows for a number too wide for its column */
#define LONGEST_ABBREVIATION 5 /* in bytes: two letters of any alphabet around a slash */
#define FIRST_ERROR_CODE 501   /* of LibreOffice's */
#define LAST_ERROR_CODE 540

static bool is_hashes(struct text cell)
{
    size_t length = text_length(cell);

    while (text_skip(&cell, "#"))
        continue;
    return length >= LEAST_HASHES && text_is_empty(cell);
}

/* What follows the '#' of a spreadsheet's error in any language, or else nothing. */
static struct text error_name(struct text cell)
{
    bool is_name = text_skip(&cell, "#") && text_length(cell) > 1 &&
                   (strchr(CAPITALS, *cell.start) || !isascii(*cell.start)) &&
                   !text_find(cell, SMALL_LETTERS "#=:");

    return (struct text){cell.start, is_name ? cell.end : cell.start};
}

/* Such as #WERT! and #N/D, which no remark looks like. */
static bool is_punctuated_error(struct text cell)
{
    struct text name = error_name(cell);

    if (text_is_empty(name))
        return text_is(cell, "#N/A");
    return strchr("!?", name.end[-1]) ||
           (text_find(name, "/") && text_length(name) <= LONGEST_ABBREVIATION);
}

/* Such as #NV and ####, which a remark may also begin with. */
static bool is_bare_error(struct text cell)
{
    struct text name = error_name(cell);

    return is_hashes(cell) ||
           (!text_is_empty(name) && isascii(*name.start) && !text_find(name, "0123456789.()[]-"));
}

/* LibreOffice's Err:502, whose word is translated. */
static bool is_error_code(struct text cell)
{
    struct text word = text_trim(text_take(&cell, ":"));
    double code;

    return !text_is_empty(word) && !text_find(word, " ") && text_is_digits(cell) &&
           text_to_number(cell, &code) && code >= FIRST_ERROR_CODE && code <= LAST_ERROR_CODE;
}

bool cell_is_error(struct text cell)
{
    return is_punctuated_error(cell) || is_bare_error(cell) || is_error_code(cell);
}

bool cell_is_placeholder(struct text cell)
{
    static const char *const words[] = {"nan", "inf", "infinity", "na", "n/a", "null", "none", ""};

    if (text_is_empty(cell))
        return false;
    if (!text_skip(&cell, "-"))
        text_skip(&cell, "+");
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (text_is(cell, words[i]))
            return true;
    return cell_is_error(cell);
}

/* Whether `cell` stands in `line` as a value would, and not as in "1.5 #OK" or "#SIZE 1024". */
static bool stands_as_a_value(struct text line, struct text cell)
{
    struct text before = {line.start, cell.start};
    struct text after = {cell.end, line.end};
    struct text next = {cell.end, cell.end};
    struct cell_number number;

    while (!text_is_empty(before) && before.end[-1] == ' ')
        before.end--;
    while (text_is_empty(next) && !text_is_empty(after))
        next = text_take(&after, ANY_SEPARATOR);
    if (text_is_empty(next))
        return text_is_empty(before) || strchr(ANY_SEPARATOR, before.end[-1]);
    if (text_is_empty(before) && *cell.end == ' ')
        return false;
    return cell_is_error(next) || cell_to_number(next, &number);
}

/* Where a line's comment starts, or its end. A spreadsheet's "#N/A" is a value gone wrong. */
static const char *find_comment(struct text line)
{
    struct text start = text_trim(line);
    const char *hash = text_find(line, "#");
    struct text tail = {hash, line.end};

    if (text_skip(&start, "%") || text_skip(&start, "//"))
        return line.start;
    if (!hash || (hash > line.start && isalnum((unsigned char)hash[-1])))
        return line.end;
    struct text cell = text_take(&tail, ANY_SEPARATOR);

    if (is_punctuated_error(cell) || (is_bare_error(cell) && stands_as_a_value(line, cell)))
        return line.end;
    return hash;
}

/* A line of hashes beside a comment is a part of it, and anywhere else a number that did not fit.
 */
static bool is_border(struct text line, bool after_comment, struct text rest)
{
    if (!is_hashes(text_trim(line)))
        return false;
    struct text next = text_trim(text_take_line(&rest));

    return after_comment || (!text_is_empty(next) && find_comment(next) == next.start);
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
    bool after_comment = false;

    while (!text_is_empty(rows->rest)) {
        struct text line = text_take_line(&rows->rest);
        struct text comment = {
            is_border(line, after_comment, rows->rest) ? line.start : find_comment(line), line.end};

        rows->line++;
        rows->row = without_empty_end((struct text){line.start, comment.start});
        if (!text_is_empty(rows->row))
            return true;
        after_comment = !text_is_empty(comment);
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

struct row_shape row_shape_of(struct text row, char separator)
{
    struct row_shape shape = {0};

    for (; !text_is_empty(row); shape.width++)
        shape.indent += text_is_empty(cell_take(&row, separator)) && shape.indent == shape.width;
    return shape;
}

struct text row_cut(struct text row, char separator, size_t width)
{
    struct text rest = row;

    for (size_t i = 0; i < width; i++)
        cell_take(&rest, separator);
    return without_empty_end((struct text){row.start, rest.start});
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
