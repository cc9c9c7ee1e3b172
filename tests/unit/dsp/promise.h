/* The accuracy that the manual promises, as the reference's slack. */
#pragma once

#include "common/reference/reference.h"

/* The largest magnitudes, that the tolerance is a share of. */
struct loudness {
    double of_lines;
    double transformed; /* after line_fft and channel_fft */
};

struct loudness promised_loudness(const struct recipe *recipe, const struct part *part);

/* With no loudness, it allows for any input. Release it with reference_free(). */
struct reference promised_reference(const struct recipe *recipe, const struct part *part,
                                    struct loudness loudness);
