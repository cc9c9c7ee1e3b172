/* Reads the plainest numbers several times faster than strtod(), and as exactly. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#define PLAIN_DIGITS 19 /* fit 64 bits */
#define PLAIN_POWERS 23 /* of ten, are exact in a double */

static inline const char *take_digits(const char *at, uint64_t *value)
{
    for (; (unsigned)(*at - '0') < 10; at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

/*
 * Such as -12.5e-3, with `mark` for its point. Returns its end, or NULL for anything else. The text
 * must have a byte after it that is no part of a number.
 */
static inline const char *take_plain_number(const char *start, char mark, double *number)
{
    static const double powers[PLAIN_POWERS] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    const char *first = start + (*start == '-' || *start == '+');
    uint64_t digits = 0;
    uint64_t exponent = 0;
    const char *point = take_digits(first, &digits);
    const char *at = *point == mark ? take_digits(point + 1, &digits) : point;
    int64_t power = at > point ? point + 1 - at : 0;
    int64_t count = point - first - power;

    if (!count)
        return NULL;
    if ((*at | ' ') == 'e') {
        const char *begin = at + 1 + (at[1] == '-' || at[1] == '+');
        const char *end = take_digits(begin, &exponent);

        if (end == begin || end - begin > 3)
            return NULL;
        power += at[1] == '-' ? -(int64_t)exponent : (int64_t)exponent;
        at = end;
    }
    /* Two exact doubles give a product or quotient that is rounded once. */
    if (count > PLAIN_DIGITS || digits >> 53 || llabs(power) >= PLAIN_POWERS) {
        *number = strtod(start, NULL);
        return mark == '.' && isfinite(*number) ? at : NULL;
    }
    *number = power < 0 ? (double)digits / powers[-power] : (double)digits * powers[power];
    *number = *start == '-' ? -*number : *number;
    return at;
}
