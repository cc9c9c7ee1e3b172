/* Judges whether an input's samples fit its `bits` and `shift`, and names a setting that does. */
#pragma once

#include "common/format/format.h"

/* What the bits above a code hold. Decoding drops them in every case. */
enum high_bits {
    HIGH_BITS_AUTO,  /* anything but the top of the signal */
    HIGH_BITS_ZERO,  /* nothing, or a signed code's sign */
    HIGH_BITS_FLAGS, /* anything */
};

struct code_fit_manner {
    uint32_t depth;     /* of a camera's format that has only zeros above its codes; else 0 */
    bool looks_at_each; /* frame, since dark ones fit any `bits` */
    bool needs_proof;   /* beyond how the samples behave: what hardware filled in under the codes */
};

struct code_fit {
    struct geometry geometry;
    uint32_t shift;
    uint32_t bits;
    enum high_bits high_bits;
    struct code_fit_manner manner;

    uint64_t looks; /* taken so far. One covers some consecutive codes of one channel */
    uint64_t codes; /* in all frames */
    int32_t trust;  /* that the bits above the codes have earned as markers */
};

/* Those settings in one word, which is never 0. */
uint64_t code_fit_rule(struct format format, uint32_t shift, uint32_t bits,
                       enum high_bits high_bits);

/* It takes the format from the rule. */
struct code_fit code_fit_by_rule(uint64_t rule, struct geometry geometry);

/*
 * Call it for every frame. It looks at the first ones closely, and then at so small a share that it
 * costs no time. -EINVAL: they do not fit. See load_bits() on `frame`.
 */
int code_fit_check(struct code_fit *fit, const void *frame, uint32_t lines, struct error *error);

/*
 * How many low bits, up to `most`, hardware has filled in under codes that it moved up: with a
 * constant, or as NVIDIA's does, with the code's own highest bits. Give the bits that in any word
 * were unlike the one, and unlike the other.
 */
uint32_t code_fit_filled_bits(uint32_t unlike_constant, uint32_t unlike_top, uint32_t most);
