/*
 * The plan of a filter bank. A segment is the stretch of a line that one tap takes. The signal goes
 * into a ring in chunks, and the segments of several lines are read from there.
 *
 * Where a few hops make a segment, a chunk is a whole segment, and lines slide over those. In a
 * gapless ring a chunk is a hop, so a segment can begin anywhere. A line may then end inside a
 * chunk, whose head and rest are therefore taken apart. A line's bits must not depend on its
 * neighbours, so chunks begin where lines do.
 *
 * Under highpass, lines share only what lies a width or more from their edges. So the chunks begin
 * a width later, and each line puts its own edges around them.
 */
#pragma once

#include "common/recipe/recipe.h"
#include "daemon/engine/cpu/block.h"
#include "daemon/engine/cpu/origin.h"

/*
 * A tile is the sums that are in registers together. Its lines share each load of a weight. Lines
 * that slide share samples too, and their tile is one vector wide. That of a gapless ring is wider,
 * or a cache line of samples would be gone before its second use.
 */
#define SLIDING_LINES 8
#define GAPLESS_LINES 2
#define GAPLESS_VECTORS 4
#define EXACT_OFFSET_STEP 0x1p-6

struct filter_bank {
    /*
     * What the other loops work by. The window is one segment of ones, and a line is the most that
     * is fetched at once. NULL without a bank.
     */
    struct recipe *recipe;
    uint32_t taps;
    uint32_t floats; /* of a segment */
    size_t pitch;    /* floats from the sums of one line to those of the next */
    uint32_t lines;  /* that are filtered at once. 0 where each is decoded whole, with no ring */
    uint32_t phases; /* hops in a segment, so every so many lines share theirs; or else 1 */
    bool takes_mean;

    bool is_gapless;
    bool holds_codes;     /* and not decoded samples, which under line-mean lose their chunk's */
    uint32_t item_bytes;  /* 4 for floats, or else they are short codes with a sign */
    uint32_t chunk_step;  /* samples from the start of one to that of the next */
    uint32_t halves[2];   /* the samples in a chunk's head, and in its rest */
    uint32_t line_chunks; /* from a line's first to its last whole one */
    uint32_t ring_chunks;
    uint32_t mirrored;  /* items at the ring's start that follow its end too, so no segment wraps */
    size_t chunk_pitch; /* in items */
    size_t segment_pitch; /* likewise */

    float *weights;       /* for each tile of a segment, those of each tap */
    float *weight_totals; /* over the taps, where codes lose their mean */
    float *backgrounds;   /* for each channel, `pitch` apart: what its table takes from the sums */
    void *memory;
};

/* What a channel keeps, where the bank has `lines`. */
struct bank_state {
    char *ring;
    struct origin *means; /* of both halves of each chunk, for line-mean */
    float *sums;          /* of each of those lines */
};

static inline size_t ring_items(const struct filter_bank *bank)
{
    return bank->ring_chunks * bank->chunk_pitch;
}

/* For a recipe with `polyphase`. False for want of memory. */
bool filter_bank_make(struct filter_bank *bank, const struct recipe *recipe, uint32_t lanes);
void filter_bank_free(struct filter_bank *bank);
void bank_state_lay_out(const struct filter_bank *bank, struct bank_state *state,
                        struct block *block);
