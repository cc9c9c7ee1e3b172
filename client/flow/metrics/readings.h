/* What a stream of bands or detections has shown: its newest values, and their recent peaks. */
#pragma once

#include "client/files/write/dimension.h"
#include "client/flow/values.h"

#define LIMIT_BAND_LEVELS 4096 /* of all a stream's channels */

/* Peaks are kept for a minute, whoever scrapes, so that several servers see the same ones. */
#define PEAK_SPAN_S 10
#define PEAK_SPANS 7 /* with the one that has just begun */

struct band {
    char center[24]; /* as labels */
    char low[24];
    char high[24];
    bool is_repeat; /* of an earlier one, whose series it would double */
};

struct level {
    float newest;
    float peaks[PEAK_SPANS]; /* NaN: none */
};

struct finding {
    uint64_t most; /* detections in one list */
    double level;  /* the rest is of the strongest, where there was any */
    double position;
    uint32_t channel;
};

struct readings {
    json_t *description;
    struct values values;
    struct dimension bins;
    const json_t *channels; /* those that `channel` chose, or NULL */
    uint64_t span;          /* the newest that has a frame, counted on the clock */

    uint32_t band_count; /* 0 for detections */
    struct band *bands;
    struct level *levels; /* each channel's bands in turn */
    float *line;

    uint64_t detected;
    struct finding findings[PEAK_SPANS];
};

/* Refuses a stream that is neither bands nor detections, or has too many values. */
int readings_create(json_t *description, struct readings **readings, struct error *error);

/* Accepts NULL. */
void readings_free(struct readings *readings);

/* Takes over those peaks from before a change of settings that still mean the same. */
void readings_inherit(struct readings *readings, const struct readings *former);

void readings_add(struct readings *readings, const void *frame, uint32_t lines, uint32_t omitted,
                  uint64_t now_ns);

/* Over the last minute. NaN where that had no value. */
float readings_peak(const struct readings *readings, const struct level *level, uint64_t now_ns);

/* Over the last minute. False where that had no list. */
bool readings_finding(const struct readings *readings, uint64_t now_ns, struct finding *finding);

/* The number that a channel of the results has in the stream that they are made from. */
uint32_t readings_channel(const struct readings *readings, uint32_t index);

const char *readings_unit(const struct readings *readings);
const char *readings_quantity(const struct readings *readings);
