/* What is taken from a channel's codes before they are rounded to float32. */
#pragma once

#include <stddef.h>

/* For I and Q, or twice the same. */
struct origin {
    double code[2];
    double fraction[2]; /* more of it, which a float64 beside a large code could not hold */
    /* Both, and a bias that the codes carry, as the sum of two float32. */
    float high[2];
    float low[2];
};

static inline double origin_past_high(const struct origin *origin, double bias, size_t i)
{
    return origin->code[i] - (origin->high[i] - bias) + origin->fraction[i];
}

static inline void origin_round(struct origin *origin, double bias)
{
    for (size_t i = 0; i < 2; i++) {
        /* Without `volatile`, gcc 12 drops the rounding as it vectorises this. */
        volatile float high = (float)(origin->code[i] + origin->fraction[i] + bias);

        origin->high[i] = high;
        origin->low[i] = (float)origin_past_high(origin, bias, i);
    }
}
