/* Watches the points and commas in the numbers of a text. */
#include "common/tables/marks.h"

#include "common/tables/cells.h"

#include <errno.h>
#include <stdio.h>

#define GROUP_DIGITS 3 /* between marks of thousands */

static struct text without_sign(struct text number)
{
    if (!text_skip(&number, "-") && !text_skip(&number, UNICODE_MINUS))
        text_skip(&number, "+");
    return number;
}

static bool could_group_thousands(struct text cell, const char *mark)
{
    struct text before = without_sign((struct text){cell.start, mark});
    struct text after = {mark + 1, cell.end};

    return text_is_digits(before) && *before.start != '0' && text_length(before) <= GROUP_DIGITS &&
           text_is_digits(after) && text_length(after) == GROUP_DIGITS;
}

void marks_note(struct marks *marks, struct text cell, size_t line)
{
    const char *mark = text_find(cell, ".,");
    struct mark_use *use;

    if (!mark) {
        cell = without_sign(cell);
        marks->has_hundreds |= text_length(cell) == GROUP_DIGITS && text_is_digits(cell);
        return;
    }
    use = *mark == '.' ? &marks->point : &marks->comma;
    if (!use->line) {
        use->line = line;
        snprintf(use->cell, sizeof use->cell, "%.*s", TEXT_QUOTED(cell));
    }
    use->surely_decimal = use->surely_decimal || !could_group_thousands(cell, mark);
}

/*
 * A mark that could always be setting thousands apart is in doubt beside values such as 998. A
 * comma is even without them, except between semicolons, which come from places that write decimals
 * so.
 */
int marks_check(const struct marks *marks, char separator, struct error *error)
{
    const struct mark_use *use = marks->comma.line ? &marks->comma : &marks->point;
    bool is_usual = use == &marks->point || separator == ';';

    if (marks->point.line && marks->comma.line)
        return error_set(error, -EINVAL,
                         "line %zu has '%s' and line %zu has '%s'; use one decimal mark, and "
                         "none for thousands",
                         marks->comma.line, marks->comma.cell, marks->point.line,
                         marks->point.cell);
    if (use->line && !use->surely_decimal && (!is_usual || marks->has_hundreds))
        return error_set(error, -EINVAL,
                         "line %zu: the mark in '%s' could set apart decimals or thousands; "
                         "write no mark for thousands, or a fourth decimal",
                         use->line, use->cell);
    return 0;
}
