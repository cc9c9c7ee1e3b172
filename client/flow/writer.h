/* Moves frames from a consumer into a sink, and releases each only once it is written. */
#pragma once

#include "client/files/write/sink.h"
#include "client/flow/doubt_tracker.h"
#include "client/flow/pretrigger.h"
#include "client/flow/split.h"

enum writer_state {
    WRITER_BUSY,
    WRITER_IDLE, /* nothing came in time */
    WRITER_FINISHED,
    WRITER_ABORTED,
    WRITER_LIMIT,      /* it has written as many frames as were asked for */
    WRITER_FULL,       /* `next` belongs in another file: see writer_begin_file() */
    WRITER_CHANGED,    /* `next` may have new settings: clear `next_differs` to let it in */
    WRITER_BURST_OVER, /* the next frame, if any comes, belongs in another file */
};

/* Frames before it are passed over. It is cleared once one has come. */
struct start {
    uint32_t session;
    uint64_t sequence; /* in that session */
    bool has_tag;
    uint64_t tag;
};

/* Give the first six, and zero the rest. */
struct writer {
    struct sink *sink;             /* NULL between bursts */
    struct pretrigger *pretrigger; /* NULL: it writes every frame */
    uint64_t limit;                /* of frames; 0: none */
    struct start start;
    struct split split;
    bool renews; /* it follows changes, and begins a file with no frame yet again for one */

    struct sigpipe_consumer *consumer;
    bool is_latest;
    struct sigpipe_stream_info shape;
    uint64_t missed;             /* in all */
    uint64_t missed_at_end;      /* after the last frame */
    uint64_t first_gap;          /* the sequence number of the first frame after a gap */
    uint64_t taken;              /* frames, those passed over too */
    _Atomic uint64_t written;    /* other threads may look */
    uint32_t session;            /* of the last frame, and so of all in hand */
    struct doubt_tracker doubts; /* about the frames that were written; the caller frees it */

    /* Of the file being written. */
    uint64_t file_frames;
    uint64_t file_bytes;
    uint64_t period_began_ns; /* for a split by time; 0 before the first frame */

    uint32_t generation; /* of the last frame, or as the stream was described */
    bool has_next;
    bool next_differs; /* it may have other settings than the frames before it */
    struct sigpipe_frame next;
    struct line_times next_times;
    size_t batch_frames;
    struct sigpipe_frame frames[BATCH_FRAMES];
    struct line_times times[BATCH_FRAMES];
};

static inline bool writer_numbers_files(const struct writer *writer)
{
    return writer->pretrigger || split_is_set(&writer->split);
}

/* Attaches, and gives the shape of the stream's frames. */
int writer_attach(struct writer *writer, const char *stream,
                  const struct sigpipe_consumer_options *options, struct geometry *geometry,
                  struct error *error);

/* Waits for one frame, and writes all that are ready by then. Returns an enum writer_state. */
int writer_step(struct writer *writer, int timeout_ms, struct error *error);

/* For a lossless consumer that is interrupted: fails if no daemon runs, to tell what it missed. */
int writer_check_daemon(const char *runtime_dir, struct error *error);

/* After WRITER_FULL: gives the shape of the new file, whose sink the caller has planned. */
int writer_begin_file(struct writer *writer, struct geometry *geometry, struct error *error);
