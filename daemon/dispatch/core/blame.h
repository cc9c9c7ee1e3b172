/* What is held against jobs, pipelines and results when engines go down. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STRIKES_THAT_FAIL 2
#define FAILURES_THAT_DISABLE 3

/* A job's. */
struct strikes {
    uint32_t count;     /* engines that went down with this job alone in them */
    uint32_t struck_by; /* the last of them */
    uint32_t recalls;   /* engines that went down with it, alone or not */
    uint32_t recalled_from;
};

/* A stretch of published frames that no self-test has verified. */
struct doubt {
    uint64_t frames;
    uint64_t from_sequence;
    uint64_t from_timestamp_ns;
    uint64_t from_turn; /* see struct dispatch */
};

/* A pipeline's. */
struct blame {
    uint32_t failures_in_a_row;
    bool disabled;
    uint64_t verify_until; /* engines test themselves at once for what they did before this turn */
    struct doubt doubt;    /* from engines that then computed wrongly */
    bool doubt_is_new;     /* it has grown since the last reload */
};

static inline void strikes_add(struct strikes *strikes, uint32_t engine, bool was_alone)
{
    strikes->recalls++;
    strikes->recalled_from = engine;
    if (was_alone) {
        strikes->count++;
        strikes->struck_by = engine;
    }
}

/* Takes back what was added for an engine that turns out to have been killed from outside. */
static inline void strikes_excuse(struct strikes *strikes, uint32_t engine)
{
    strikes->count -= strikes->struck_by == engine;
    strikes->recalls -= strikes->recalled_from == engine;
}

/* Counts a job that failed. True if that disables the pipeline. */
static inline bool blame_add_failure(struct blame *blame)
{
    if (++blame->failures_in_a_row != FAILURES_THAT_DISABLE)
        return false;
    blame->disabled = true;
    return true;
}

static inline void doubt_extend(struct doubt *doubt, struct doubt more)
{
    uint64_t frames = doubt->frames + more.frames;

    /* The second of two engines to fail may have been the first to go wrong. */
    if (!doubt->frames || (more.frames && more.from_turn < doubt->from_turn))
        *doubt = more;
    doubt->frames = frames;
}

static inline bool doubt_begins_before(const struct doubt *doubt, uint64_t turn)
{
    return doubt->frames && doubt->from_turn < turn;
}
