/* Joins stretches of each line's bins to one value each. */
#pragma once

#include "common/steps/step.h"

enum band_list {
    BANDS_NONE,
    BANDS_OCTAVE,
    BANDS_THIRD_OCTAVE,
    BANDS_LIST,
};

enum band_mode {
    BAND_SUM,
    BAND_MEAN,
    BAND_MAX,
};

struct bands_settings {
    struct method method;
    enum band_mode mode;
};

/* Its power is `gain` times the sum of its bins' power, each by its share; or their maximum. */
struct bin_band {
    uint32_t first;
    uint32_t count;    /* at least 1. After the last bin comes bin 0 */
    float first_share; /* over 0. A band of one bin has only this */
    float last_share;
    double gain;
    float root_gain;
};

struct bands_step {
    enum band_mode mode;
    uint32_t count;     /* 0: off */
    recipe_table table; /* struct bin_band[count] */
};

STEP_DECLARE(bands);

/* Which of a line's `bins` is number `i` of the band. */
SHARED_INLINE uint32_t band_bin(const struct bin_band *band, uint32_t bins, uint32_t i)
{
    return band->first + i < bins ? band->first + i : band->first + i - bins;
}

SHARED_INLINE float band_share(const struct bin_band *band, uint32_t i)
{
    if (i == 0)
        return band->first_share;
    return i + 1 == band->count ? band->last_share : 1;
}
