/* Multiplies each line by one table: the window, turned by the dispersion's phase. */
#pragma once

#include "common/steps/step.h"

enum window {
    WINDOW_RECT,
    WINDOW_HANN,
    WINDOW_HAMMING,
    WINDOW_BLACKMAN,
    WINDOW_BLACKMANHARRIS,
    WINDOW_FLATTOP,
    WINDOW_KAISER,
    WINDOW_TUKEY,
    WINDOW_GAUSSIAN,
    WINDOW_TABLE,
};

enum dispersion {
    DISPERSION_NONE,
    DISPERSION_POLY,
    DISPERSION_TABLE,
};

struct window_settings {
    struct method method;
    struct method dispersion;
};

struct window_step {
    bool is_complex;
    bool may_be_flat;   /* or nearly so. Any table may, lest its values choose the kernels */
    recipe_table table; /* a float, or two, for each sample of the resampled line */
};

STEP_DECLARE(window);

extern const struct choice window_choices[];

/* Sample `j` of a window of `length`, periodic as scipy.signal.get_window() gives it. */
double window_at(enum window kind, const double *numbers, uint32_t j, uint32_t length);

void window_add(struct window_sums *sums, double weight);
