/* Judges what came of a source, and says what its user may not expect. */
#pragma once

#include "client/ctl/process/setup.h"
#include "client/flow/playback.h"

struct outcome {
    const struct setup *setup;
    const struct playback *fed;
    uint64_t results; /* frames */
    uint64_t missed;
    uint64_t incomplete; /* frames in groups that were not whole */
    bool is_aborted;
};

void outcome_report_left_out(const struct outcome *outcome);

/* Fails where frames were lost, or no result came. */
int outcome_check(const struct outcome *outcome, struct error *error);

/* For a result that is kept. */
void outcome_report(const struct outcome *outcome);
