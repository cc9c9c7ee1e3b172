/*
 * A signal for any recipe: a few frames that come round and round. They are the same quiet noise,
 * but for their marks: loud bursts in the middle of some lines. For a recipe that detects, the
 * noise has echoes in it.
 */
#pragma once

#include "common/recipe/recipe.h"

#define CYCLE_MARKED_LINES 8
#define CYCLE_MARKED_CHANNELS 3

struct cycle {
    const struct recipe *recipe;
    uint32_t frames;
    uint64_t pitch; /* from one of them to the next, in bytes */
    unsigned char *data;
    uint32_t marked_lines;    /* so many of those kept, as reference_spread() picks them */
    uint32_t marked_channels; /* likewise */
    struct mark {
        uint64_t offset;
        uint64_t bytes;
    } marks[CYCLE_MARKED_LINES * CYCLE_MARKED_CHANNELS];
};

/* Settles all but the samples. */
struct cycle cycle_outline(const struct recipe *recipe);

/* Where `is_constant`, all samples are the same. False without memory. Release `data` with free().
 */
bool cycle_draw(struct cycle *cycle, bool is_constant);

/* The first byte of the first mark is not 0. */
static inline unsigned char *cycle_frame(const struct cycle *cycle, uint64_t sequence)
{
    return cycle->data + sequence % cycle->frames * cycle->pitch;
}

/* Makes any of its frames number `sequence`. */
void cycle_mark(const struct cycle *cycle, void *frame, uint64_t sequence);
