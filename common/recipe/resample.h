/* Turns the positions at which a line is read into taps. */
#pragma once

#include "common/settings/settings.h"

/* The polynomial of `coefficients`, lowest power first, at t = j / (length - 1). */
double polynomial_at(const struct table *coefficients, uint32_t j, uint32_t length);

uint32_t resample_taps(enum interpolation interpolation);

/* Checks that a table of k or of wavelengths rises or falls all the way. */
int resample_check_axis(const struct method *resample, struct error *error);

/* Fills a recipe's `tap_first` and `tap_weights` for `count` positions in a line of `length`. */
void resample_fill(const struct pipeline_settings *pipeline, uint32_t length, uint32_t count,
                   int32_t *first, float *weights);
