/* Where frames come from: a file of any kind, a pipe, or the synthetic scene. */
#pragma once

#include "client/files/read/reader.h"
#include "client/files/sidecar/format.h"
#include "common/settings/settings.h"

#include <sys/stat.h>

#define SOURCE_SYNTHETIC "synthetic"

enum framing {
    FRAMING_SIGNAL, /* no lines of its own */
    FRAMING_LINES,  /* one frame, which may be cut between any two lines */
    FRAMING_FRAMES, /* frames of its own */
};

/* What a source says of itself. Zero: it does not say. */
struct metadata {
    enum framing framing;
    bool has_format;
    struct format format;
    uint32_t channels;
    bool has_layout;
    bool planar;
    uint32_t samples;
    uint32_t frame_lines; /* of its longest frame */
    uint64_t line_stride;
    double sample_rate;
    double center_frequency;
    json_t *decode;       /* how it is meant to be decoded, as keys that a user may override */
    uint32_t format_bits; /* that a name such as S24_LE implies, where `decode` keeps all bits */
    bool is_stack;        /* an array with an axis of frames */
    bool is_synthetic;
    bool can_rewind;
};

/* How much there is, once it is known how the source is cut. SIZE_UNKNOWN where it is not. */
struct extent {
    uint64_t lines;
    uint64_t frames;
    uint64_t shortest_frame; /* in lines */
};

/* What a source is read into. */
struct destination {
    const struct input_settings *input;
    const char *name;   /* of a running daemon's input; NULL where the settings come from flags */
    bool padded_frames; /* each bit-packed frame of a raw source begins on a byte */
};

struct source;

/*
 * `path` is a file, "-" or SOURCE_SYNTHETIC. The keys given in `wanted` decide what a file leaves
 * open, such as which axis of an array holds its channels. -EINVAL: they cannot apply to this file.
 */
int source_open(const char *path, const struct input_settings *wanted, struct source **source,
                struct error *error);

/* Accepts NULL. */
void source_close(struct source *source);

const char *source_name(const struct source *source);
const struct metadata *source_metadata(const struct source *source);

/* Whether this is one of the files that the source reads. */
bool source_reads(const struct source *source, const struct stat *file);

/*
 * Checks that the source fits, and works out how to cut it. It may be called again, with other
 * settings, until the first read. -EINVAL names the field that differs.
 */
int source_fit(struct source *source, const struct destination *destination, struct extent *extent,
               struct error *error);

/* After a fit: the lines it holds if frames have no padding between them, or SIZE_UNKNOWN. */
uint64_t source_most_lines(const struct source *source);

/* Has `on_idle` done while a read waits for a pipe. */
void source_on_idle(struct source *source, struct idle_callback on_idle);

/* Fills `data` with the next frame, and returns 1. Returns 0 at the end. */
int source_read(struct source *source, void *data, struct frame_entry *entry, struct error *error);

/* True where it is known, without reading, that no frame is left. */
bool source_is_drained(const struct source *source);

/* The frames that a recording missed after its last one. */
uint64_t source_missed_at_end(const struct source *source);

/* How many of the frames read so far had a single line. */
uint64_t source_one_line_frames(const struct source *source);

int source_rewind(struct source *source, struct error *error);

/* Says how many samples after the last whole line were left out, if any were. */
void source_report_left_out(const struct source *source);
