/* Feeds the frames of a source: at a pace, in a loop, and with a recording's numbers and times. */
#pragma once

#include "client/files/read/source.h"
#include "client/flow/feeder.h"

/* Give the first group, and zero the rest. */
struct playback {
    struct feeder feeder;
    struct source *source;
    double rate; /* frames a second; 0: as fast as they are taken */
    bool loop;
    bool never_aborts;     /* its caller tells of a source that fails, so the daemon need not */
    uint64_t period;       /* a recording's frames keep their sequence numbers, modulo this; or 0 */
    bool keeps_sequences;  /* and keep them whole, as long as they rise */
    uint64_t needed_lines; /* a frame with fewer counts as short */

    _Atomic uint64_t lines; /* other threads may watch it */
    uint64_t unrecorded;    /* numbers that were spent to keep a recording's own */
    uint64_t one_line_frames;
    uint64_t short_frames;
    uint64_t short_lines; /* of the latest of them */
    bool ends_short;
    bool reached_end;
};

/* Notes the length of one more frame of the source. */
void playback_count_lines(struct playback *playback, uint64_t lines);

/* Feeds `source` until it ends or no more is wanted, and then ends the feeder's session. */
int playback_run(struct playback *playback, struct error *error);
