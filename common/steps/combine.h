/* Joins the channels: adds their power, or multiplies them. statistic.h has the products. */
#pragma once

#include "common/steps/step.h"

enum combine {
    COMBINE_NONE,
    COMBINE_SUM,
    COMBINE_CROSS,
    COMBINE_H1,
    COMBINE_COHERENCE,
    COMBINE_STOKES,
};

struct combine_settings {
    enum combine kind;
    struct index_list reference; /* one of the input's channels; empty: the first selected */
};

struct combine_step {
    enum combine kind;
    uint32_t reference; /* among the selected channels */
};

STEP_DECLARE(combine);
