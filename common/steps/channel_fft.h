/* The transform across the channels of each bin, which gives an array's angles. */
#pragma once

#include "common/steps/line_fft.h"

struct channel_fft_settings {
    uint32_t size; /* 0: none */
};

/* The channels, followed by zeros, are transformed. Channel c is bin centred_index(size, c). */
struct channel_fft_step {
    uint32_t size; /* 0: off */
    float gain;
};

STEP_DECLARE(channel_fft);
