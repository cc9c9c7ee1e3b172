/* How far a sound back end's bins may lie from the reference's. */
#pragma once

#include "common/recipe/recipe.h"

/* How far a back end may be off, as a share of the largest magnitude. */
#define REFERENCE_TOLERANCE 2e-6
/* How much a transform's inner values may outgrow its results, for each of its points. */
#define TRANSFORM_HEADROOM 16

/* What is known of the input, as in struct reference_job. */
struct slack_terms {
    double loudness;
    bool is_noisy;
    bool any_input;
};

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
double reference_slack(const struct recipe *recipe, const struct slack_terms *terms,
                       const struct step_decoder *channel, struct window_norms window,
                       struct line_sizes line);
