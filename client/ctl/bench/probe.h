/* Some results of a cycle of frames, worked out in float64, to hold a pipeline's against. */
#pragma once

#include "client/ctl/bench/cycle.h"
#include "client/ctl/bench/pattern.h"
#include "common/reference/bounds.h"

/* In samples that the reference reads: of all probes together, unless that would leave none. */
#define AFFORDABLE_COST 12e6

struct probe {
    const struct cycle *cycle;
    const struct recipe *recipe; /* the cycle's, or one that differs in the length of its runs */
    uint64_t signal_period;      /* in lines of the signal */
    uint64_t line;               /* of the output */
    uint32_t lines;              /* from there. Under a frame stage, all that a frame of it has */

    struct part part;
    struct bounds *bounds;
    struct detection *list; /* room for a copy of one */
};

double probe_cost(const struct probe *probe);

/* Fills in the last members. False without memory. Close it in either case. */
bool probe_open(struct probe *probe);
void probe_close(struct probe *probe);

/* The probe's lines are those of `frame` from `line` on. -EBADMSG names the first wrong value. */
int probe_check(const struct probe *probe, const struct result_frame *frame, uint64_t line,
                struct error *error);
