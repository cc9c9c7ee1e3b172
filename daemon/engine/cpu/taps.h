/* What a filter bank's taps work on, for a few lines of one channel. */
#pragma once

#include "daemon/engine/cpu/filter_bank.h"
#include "daemon/engine/cpu/vector.h"

#define sum_taps OF_VARIANT(sum_taps)

/* For I and Q, or twice the same. */
struct pair {
    float parts[2];
};

SHARED_INLINE floats pair_in_turn(const struct pair *pair)
{
    uint64_t bits;
    uint64_t none __attribute__((vector_size(sizeof(floats)))) = {0};

    memcpy(&bits, pair, sizeof(bits));
    return (floats)(none + bits);
}

/* What is taken from each item before it is weighted. */
enum origins {
    NO_ORIGIN,
    COMMON_ORIGIN,
    OWN_ORIGINS,
};

/* The sums start from these products, since a small term would be lost to rounding later. */
struct shifts {
    size_t count;
    const struct pair *factors; /* [count][SLIDING_LINES] */
    const float *weights;       /* for each tile of a segment, those of each shift */
};

struct filter {
    const struct filter_bank *bank;
    /* In their order. Of a gapless ring: for each tap, that of each line. */
    const char *const *segments;
    enum origins kind;
    const floats *origins; /* of each line */
    float scale;           /* of short codes */
    struct shifts shifts;
    float *sums;
    size_t pitch; /* from one line's to the next */
};

/* Of `count` lines, each followed by a row of zeros. It may do more, up to the bank's `lines`. */
void sum_taps(const struct filter *filter, size_t count);
