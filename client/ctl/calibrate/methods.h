/* The four calibrations. Each works out a table, and prints its figure before and after. */
#pragma once

#include "client/ctl/calibrate/gather.h"

#define MAX_RECORDINGS 16 /* one for each mirror that a fit can take */

enum fit {
    FIT_AUTO,
    FIT_MIRROR,
    FIT_SAMPLE,
    FIT_CLOCK,
};

struct calibration {
    const struct chain *chain;
    struct recording recordings[MAX_RECORDINGS];
    size_t count;
    enum fit method;
    const char *sides; /* --sides, or NULL */

    struct table table; /* the result, in the arena */
};

/* Each returns -EDOM, with the reason, where the recordings will not do. */
int calibrate_background(struct calibration *calibration, struct error *error);
int calibrate_fixed_pattern(struct calibration *calibration, struct error *error);
int calibrate_resample(struct calibration *calibration, struct error *error);
int calibrate_dispersion(struct calibration *calibration, struct error *error);
