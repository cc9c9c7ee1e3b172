/* What a source says of itself, and whether that fits what it is read into. */
#pragma once

#include "common/settings/settings.h"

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
    double line_rate;
    double chirp_slope;
    char wavelengths[2 * NUMBER_TEXT_BYTES];
    uint64_t volume;
    bool has_sequences;     /* its frames have the numbers that a producer gave them */
    json_t *decode;         /* how it is meant to be decoded, as keys that a user may override */
    uint32_t format_bits;   /* that a name such as S24_LE implies, where `decode` keeps all bits */
    uint64_t missed_at_end; /* frames that a recording lost after its last */
    bool is_stack;          /* an array with an axis of frames */
    bool is_array;          /* only its shape says what its axes are */
    uint64_t stack_frames;  /* of an array: the axis before a frame's lines, or 0 */
    uint64_t names_digest;  /* of its channels' names, where it has any */
    bool is_synthetic;
    bool can_rewind;
};

/* How much there is, once it is known how the source is cut. SIZE_UNKNOWN where it is not. */
struct extent {
    uint64_t lines;
    uint64_t frames;
    uint64_t shortest_frame; /* in lines */
    /* With no padding between frames; 0 where a sidecar lists them. Of 2-D arrays: the first's. */
    uint64_t most_lines;
};

/* What a source is read into. */
struct destination {
    const struct input_settings *input;
    const char *name;  /* of a running daemon's input; NULL where the settings come from flags */
    bool is_config;    /* they come from flags and a config */
    bool frame_a_file; /* `lines` is that of the first of several 2-D arrays */
    uint32_t least_last_samples; /* a last line with so many is filled up; 0: it is left out */
};

/* Notes that integers are fractions of full scale, as in WAV and SigMF. */
void metadata_set_full_scale(struct metadata *metadata);

/* Whether the user asks for the values of a real format to be read in pairs, as I and Q. */
bool metadata_wanted_as_pairs(const struct metadata *metadata, const struct input_settings *wanted);

/* The key in which a file differs from the one that it is to follow, or NULL. */
const char *metadata_difference(const struct metadata *first, const struct metadata *next);

/* Checks the metadata against a destination of this geometry. -EINVAL names the field. */
int metadata_check(const struct metadata *metadata, const struct destination *destination,
                   const struct geometry *geometry, struct error *error);
