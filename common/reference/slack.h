/* How far a sound back end's bins may lie from the reference's. */
#pragma once

#include "common/reference/reference.h"

/* Of the window's magnitudes. */
struct window_norms {
    double sum;
    double squares;
};

/* What a line's rounding errors grow with. */
struct line_sizes {
    double raw; /* of the largest sample, or the largest value subtracted from one */
    /* The same without a constant that the background takes off, and which so costs no digits. */
    double amplitude;
    double peak; /* the largest magnitude of all bins; infinite where it is not known */
};

/* Infinite where the line may leave float32's range. */
double reference_slack(const struct recipe *recipe, const struct reference_job *job,
                       const struct step_decoder *channel, struct window_norms window,
                       struct line_sizes line);
