/* Joins the channels: adds their power. */
#pragma once

#include "common/steps/step.h"

enum combine {
    COMBINE_NONE,
    COMBINE_SUM,
};

struct combine_settings {
    enum combine kind;
};

struct combine_step {
    enum combine kind;
};

STEP_DECLARE(combine);
