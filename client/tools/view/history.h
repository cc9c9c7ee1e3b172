/* Keeps the waterfalls of a stream at all speeds, so that a page can turn to any and look back. */
#pragma once

#include "client/tools/view/followers.h"
#include "client/tools/view/rows.h"

#define HISTORY_SPEEDS 8

/* How long the rows of each speed last together, the fastest first. */
extern const uint32_t history_seconds[HISTORY_SPEEDS];

struct waterfall {
    uint32_t channel;
    uint64_t wanted_ns;
    float *pending; /* the extremes of lines that are yet to join the rows */
    struct rows speeds[HISTORY_SPEEDS];
};

struct history {
    struct follower follower;
    struct sigpipe_frame frame; /* the last, without its data. No `info`: none has come */
    uint32_t channels;
    struct cells columns;
    float *line;   /* a value for each bin */
    float *pooled; /* and for each column */
    uint32_t waterfall_count;
    struct waterfall *waterfalls;

    bool has_pending;
    struct interval pending;
    uint64_t until_ns;    /* where the last frame's lines end */
    uint64_t interval_ns; /* between the last two frames */
};

/* As followers_borrow(). */
int history_borrow(struct followers *followers, const char *stream, struct history **history,
                   struct error *error);

/* Where not all channels can be kept, this one may begin now, in place of the least wanted. */
const struct rows *history_want(struct history *history, uint32_t channel, uint32_t speed);
