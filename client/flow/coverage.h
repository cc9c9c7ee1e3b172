/* Which frames of its input a frame of a stream is made from. */
#pragma once

#include "common/base/error.h"
#include "common/base/numbers.h"

#include <jansson.h>
#include <sigpipe.h>

struct coverage {
    uint64_t frames; /* whole ones of the input, from one frame of the stream to the next */
    uint64_t shared; /* that it may have in common with the frame before it */
    double
        overlap; /* by so many steps from line to line, a line reaches past the next one's start */
};

/* -EINVAL where a frame takes the whole signal. It changes nothing where settings are missing. */
int coverage_read(const json_t *description, struct coverage *coverage, struct error *error);

static inline uint64_t sequence_before(uint64_t sequence, uint64_t frames)
{
    return sequence - min_u64(sequence, frames);
}

/* The first. `position` is what sigpipe_consumer_position() gave before the frame came. */
static inline uint64_t coverage_first(struct coverage coverage, uint64_t position,
                                      const struct sigpipe_frame *frame)
{
    return min_u64(sequence_before(position + frame->missed, coverage.shared), frame->sequence);
}
