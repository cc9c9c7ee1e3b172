/* What the user says of how a source is to be read. */
#pragma once

#include "common/settings/settings.h"

struct source_request {
    /* Its given keys decide what a file leaves open, such as which axis holds the channels. */
    const struct input_settings *input;
    bool joins_lines;     /* `length` or `hop` will cut the samples anew */
    bool joins_channels;  /* a step works across channels, so there must be several */
    bool takes_bins;      /* transform = none will read the samples as magnitudes or complex bins */
    bool places_bins;     /* `span` or `bands` will name places among them */
    const char *variable; /* arrays or columns, with commas between them; or NULL */
    bool transpose;
    bool as_stored; /* a sidecar says what the axes are */

    bool raw; /* whatever the file seems to be */
    uint64_t skip;
    uint64_t frame_stride; /* 0: frames follow each other */
    bool padded_frames;    /* each bit-packed frame begins on a byte */
};

/* The rows of a command's table of flags that fill a request. */
/* clang-format off */
#define SOURCE_FLAGS(request) \
    {"variable", "NAME,...", "which arrays or CSV columns; a list makes channels", \
     .text = &(request).variable}, \
    {"transpose", NULL, "reverse an array's axes, where its lines are columns", \
     .on = &(request).transpose, .is_rare = true}, \
    {"raw", NULL, "read raw samples, whatever the file seems to be", .on = &(request).raw, \
     .is_rare = true}, \
    {"skip", "BYTES", "a header to pass over, in each raw file", .bytes = &(request).skip, \
     .is_rare = true}, \
    {"frame-stride", "BYTES", "from the start of one raw frame to the next", \
     .bytes = &(request).frame_stride, .is_rare = true}, \
    {"padded-frames", NULL, "each bit-packed frame of raw samples begins on a byte", \
     .on = &(request).padded_frames, .is_rare = true}
/* clang-format on */
