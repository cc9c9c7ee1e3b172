/*
 * Keeps the raw lines in which a continuous signal's next window begins. Holding their slots
 * instead would stop the stream whenever a window spans more frames than there are slots.
 */
#include "daemon/dispatch/rules.h"

/* Least significant bit first, as the only formats whose lines start inside a byte have it. */
static void copy_bits(unsigned char *to, uint64_t to_bit, const unsigned char *from,
                      uint64_t from_bit, uint64_t bits)
{
    if (to_bit % 8 == 0 && from_bit % 8 == 0) {
        memcpy(to + to_bit / 8, from + from_bit / 8, divide_up(bits, 8));
        return;
    }
    while (bits) {
        unsigned kept = to_bit % 8;
        unsigned taken = (unsigned)min_u64(8 - kept, bits);
        unsigned pair = from[from_bit / 8] | from[from_bit / 8 + 1] << 8; /* within PIECE_SLACK */

        to[to_bit / 8] =
            (unsigned char)((to[to_bit / 8] & ((1U << kept) - 1)) | pair >> from_bit % 8 << kept);
        to_bit += taken;
        from_bit += taken;
        bits -= taken;
    }
}

/* Appends the lines of one piece that lie past the `*passed` still to be left behind. */
static void append(struct pipeline *pipeline, const void *piece, uint32_t lines, uint64_t *passed)
{
    struct cursor *cursor = &pipeline->cursor;
    uint64_t line_bits = pipeline->recipe->input.line_bits;
    uint32_t left_behind = (uint32_t)min_u64(*passed, lines);

    copy_bits(pool_slot(&pipeline->edition->carry, cursor->carry_slot),
              cursor->carry_lines * line_bits, piece, left_behind * line_bits,
              (lines - left_behind) * line_bits);
    cursor->carry_lines += lines - left_behind;
    cursor->start -= (uint64_t)left_behind * pipeline->recipe->input.samples;
    *passed -= left_behind;
}

/* Moves the cursor past a job that was just planned. */
void carry_forward(struct pipeline *pipeline, const struct job *job)
{
    struct cursor *cursor = &pipeline->cursor;

    cursor->start += job->lines * pipeline->recipe->hop;
    uint64_t passed = cursor->start / pipeline->recipe->input.samples;

    /* A job with lines reads the old carry until it is retired. Else that just grows. */
    if (job->lines) {
        cursor->carry_slot = (cursor->carry_slot + 1) % pipeline->edition->carry.shape.count;
        cursor->carry_lines = 0;
        append(pipeline, pool_slot(&pipeline->edition->carry, job->carry_slot), job->carry_lines,
               &passed);
    }
    for (uint32_t i = 0; i < job->frames; i++) {
        const struct job_frame *frame = pipeline_frame(pipeline, job->first + i);

        append(pipeline, pool_slot(&pipeline->input->pool, frame->input_slot), frame->input_lines,
               &passed);
    }
}
