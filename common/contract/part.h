/* A part of a job: the stretch of its lines that one worker computes, and where they go. */
#pragma once

#include "common/contract/contract.h"

#define PART_MAX_PIECES 513 /* the frames of a job, and what was carried over */
#define PIECE_ALIGNMENT 256
#define PIECE_SLACK 16

struct backend_memory;

/*
 * Whole lines that lie together: a frame in its slot, as a rule. `data` is aligned to
 * PIECE_ALIGNMENT, and PIECE_SLACK bytes past its last line can be read. What those bytes, or a
 * line's padding, hold never reaches a result, and nothing is written past an output's last line.
 */
struct piece {
    void *data;
    uint32_t lines;
    uint32_t skipped; /* lines at `data` that come before these. 0 in an output */
    const struct backend_memory *memory; /* what backend_share() gave for the memory around it */
    bool is_odd;                         /* an input whose frame has an odd sequence number */
    bool is_on_gpu;                      /* so `data` is an address there */
};

/* Where a line of the piece starts, in bits from `data`. */
SHARED_INLINE uint64_t piece_line_bit(const struct piece *piece, uint64_t line_bits, uint64_t line)
{
    return (piece->skipped + line) * line_bits;
}

/* What a piece of so many bytes takes, where the next one follows it. */
SHARED_INLINE uint64_t piece_room(uint64_t bytes)
{
    return round_up(bytes + PIECE_SLACK, PIECE_ALIGNMENT);
}

/*
 * The kept samples of the inputs, joined, are one signal, and the job's line j is its `length`
 * samples from start + j * hop. `start` is a multiple of contract_page(). Unless the recipe is
 * continuous, it is 0 and each input is one frame.
 *
 * Line j belongs to run (phase + j) / average, and run r is line r of the outputs, joined. Without
 * averaging that is line j. A run that lies whole inside the part is written there. The part's
 * lines before the first whole run and after the last leave their sum (or maximum) of normalised
 * power in `head` and `tail`, for the daemon to fold.
 *
 * Where the recipe needs whole frames or gives lists, a part is all of its job's lines.
 *
 * With transformed_lines, frame_run or group_frames, the inputs are whole groups of frames, and
 * group g gives output g, which has contract_result_lines(). `lines` still counts the inputs'
 * lines.
 *
 * The `lines` of an output that is a list are the result lines to search for it, at least 1, and
 * a detection's line counts from the first of them. Every output gets its list_found(). A run that
 * began before the part keeps its line's number, but is left out: the daemon merges its detections.
 */
struct part {
    const struct piece *inputs;
    uint32_t input_count;
    const struct piece *outputs;
    uint32_t output_count;
    uint64_t start;
    uint64_t phase;      /* lines already in the open run when the job starts; under `average` */
    uint64_t first_line; /* of the job's lines */
    uint64_t lines;      /* at least 1 */
    struct piece head;   /* as contract.sums says */
    struct piece tail;
    bool alone; /* nothing else was in the engine when this was sent: favour latency over rate */
};

/* How a part's lines fall into runs. */
struct runs {
    uint64_t head_lines; /* belong to a run that began before the part */
    uint64_t first;      /* the first run that begins in the part */
    uint64_t whole;      /* runs from `first` that also end in it */
    uint64_t tail_lines; /* begin a run that ends after the part */
};

/* `position` is phase + first_line. */
SHARED_INLINE struct runs runs_of(uint64_t average, uint64_t position, uint64_t lines)
{
    struct runs runs;

    runs.first = divide_up(position, average);
    runs.head_lines = min_u64(runs.first * average - position, lines);
    runs.whole = (lines - runs.head_lines) / average;
    runs.tail_lines = (lines - runs.head_lines) % average;
    return runs;
}
