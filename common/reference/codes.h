/* The reference's own knowledge of the formats: where each bit of each code lies. */
#pragma once

#include "common/recipe/recipe.h"

/* One value of the input: a real sample, or the first (0) or second (1) of a complex one. */
struct code_place {
    uint64_t line;
    uint32_t sample;
    uint32_t channel;
    uint32_t component;
};

/* Zero-extended; of a float, its bits. */
uint64_t reference_get_code(const struct geometry *input, const void *data,
                            struct code_place place);
void reference_put_code(const struct geometry *input, void *data, struct code_place place,
                        uint64_t code);

/* The number that a code stands for, before offset and scale. */
double reference_code_value(const struct recipe *recipe, uint64_t code);

/* The code nearest to `value`. Bits that decoding ignores come from `junk`. */
uint64_t reference_code_near(const struct recipe *recipe, double value, uint64_t junk);

/* What a source in power or dB gives for a bin of this size. In any other input, `value`. */
double reference_source_sample(const struct recipe *recipe, double value);

/* The least and the greatest value of an integer format's codes. */
void reference_code_range(const struct recipe *recipe, double *low, double *high);
