/* Turns OCTproZ's settings into those of an input and a pipeline. */
#pragma once

#include "common/settings/settings.h"

struct conversion {
    /* From flags. Each is 0 where the file is to say it. */
    uint64_t samples;
    uint64_t lines;
    uint64_t bit_depth;

    struct input_settings input;
    struct pipeline_settings pipeline; /* without these two: */
    struct table window;               /* each is empty where there is none */
    struct table positions;
    FILE *notes; /* gets a line for each thing that is lost or differs */
};

/* The settings are initialised, and the caller frees them and the tables whatever this returns. */
int octproz_convert(const char *path, struct conversion *conversion, struct error *error);
