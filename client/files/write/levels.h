/* Chooses the values that a picture shows as black and white, from a sample of fixed size. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LEVELS_SAMPLE 65536

/* Start from all zeros. */
struct levels {
    uint64_t seen;
    uint64_t random;
    float kept[LEVELS_SAMPLE];
};

struct contrast {
    double black;
    double white; /* above black */
};

void levels_add(struct levels *levels, const float *values, size_t count);
struct contrast levels_choose(struct levels *levels);
