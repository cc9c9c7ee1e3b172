/* What each stream of the chaos run must hold, worked out from a frame's tag. */
#pragma once

#include <sigpipe.h>

#include <stdbool.h>

struct expectation {
    const char *stream;
    bool (*is_right)(const struct sigpipe_frame *frame, double gain);
    unsigned frames; /* of the producer's, in each of its own; 0: as many as its runs cover */
};

/* NULL for a stream that is not known. */
const struct expectation *expectation_of(const char *stream);

uint64_t frames_covered(const struct expectation *expected, const struct sigpipe_frame *frame);
