/*
 * Finds where a driver has put 10- to 14-bit codes in their 16 bits. The feeder refuses codes that
 * overflow the input's. This sees what that cannot: a wrong `shift` in the dark, and one too large.
 */
#pragma once

#include "client/tools/camera/v4l2_setup.h"

/* Give the first two, and zero the rest. */
struct code_place {
    const struct v4l2_device *device;
    const struct feeder *input;

    struct code_fit wanted; /* the settings that these two are about: */
    bool is_settled;
    uint32_t low_frames; /* whose codes stood lower than the input reads */
    uint32_t shift;      /* where they stand, by all that it has read */
    /* Bits that were, in any word so far: */
    uint32_t set, clear, unlike_top;
};

/*
 * Call it for every frame: it reads a few lines until it is sure, and again after a change of
 * settings. -EINVAL: they do not fit.
 */
int code_place_check(struct code_place *place, const void *frame, struct error *error);

/* Remarks on a `shift` that is too large for all that it has seen, unless it already has. */
void code_place_settle(struct code_place *place);
