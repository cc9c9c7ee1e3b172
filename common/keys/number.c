/* Reads one number of a value, and checks it against its limits. */
#include "common/keys/number.h"

#include <errno.h>

int value_check_range(struct text text, double number, double low, double high, struct error *error)
{
    char from[NUMBER_TEXT_BYTES];
    char to[NUMBER_TEXT_BYTES];

    if (number >= low && number <= high)
        return 0;
    return error_set(error, -EINVAL, "%.*s is out of range: the limits are %s and %s",
                     TEXT_QUOTED(text), number_to_text(low, from), number_to_text(high, to));
}

int value_parse_number(struct text text, bool whole, double low, double high, double *number,
                       struct error *error)
{
    text = text_trim(text);
    /* A whole number has no point, because 1.000 is a thousand to some. */
    if (whole && (text_find(text, ".eE") || !text_to_number(text, number)))
        return error_set(error, -EINVAL, "'%.*s' is not a whole number in plain digits",
                         TEXT_QUOTED(text));
    if (!text_to_number(text, number))
        return error_set(error, -EINVAL,
                         "'%.*s' is not a number; write it like 0.5 or 2.4e6, with no unit",
                         TEXT_QUOTED(text));
    if (*number == 0)
        *number = 0; /* -0 would not come back from JSON's integers */
    return value_check_range(text, *number, low, high, error);
}
