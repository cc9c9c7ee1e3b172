/* The kernels as host code sees them: their one argument, and their addresses. */
#pragma once

#include "common/recipe/recipe.h"

#ifdef __cplusplus
extern "C" {
#endif

#define BLOCK_THREADS 256 /* of every kernel but the fused one */
#define THREAD_VALUES 4   /* that a thread of the general path makes */
#define VECTOR_BYTES 16   /* the widest load or store */
#define CACHE_LINE_BYTES 128
#define TAPS_TOGETHER 4 /* the resampling weights in one vector */

/* While the largest magnitude is between these, no square that matters leaves float32. */
#define PLAIN_MAGNITUDE_LOW 1e-9F
#define PLAIN_MAGNITUDE_HIGH 1e18F

#define FUSED_MIN_SIZE 256
#define FUSED_MAX_SIZE 8192
#define FUSED_MIN_THREADS 64 /* a block takes several short lines to reach this */
/* The points that a thread holds. More of them need fewer passes through shared memory. */
#define FUSED_HELD(points) ((points) < 1024 ? 16U : 32U)

/* The fused kernel's twiddles: of each, one complex float for each thread of a line. */
enum twiddle {
    TWIDDLE_SECOND_PASS,
    TWIDDLE_SECOND_PASS_4, /* its fourth power */
    TWIDDLE_THIRD_PASS,
    TWIDDLE_THIRD_PASS_4,
    TWIDDLE_UNPAIRING,
    TWIDDLE_COUNT,
};

/*
 * Lines that follow each other in memory, up to line `end`. Line j starts at the bit address
 * origin + j * line_bits, modulo 2^64: packed lines may start inside a byte.
 */
struct stretch {
    uint64_t origin;
    uint64_t end;
};

/* Where the lines of the joined inputs, or outputs, lie. */
struct stretches {
    struct stretch only;         /* where `count` is 1 */
    const struct stretch *table; /* otherwise */
    uint32_t count;
};

/* How the fused kernel brings a line's samples to its registers. Each gives the same bits. */
enum intake {
    INTAKE_SHORTS,    /* 16-bit codes, straight from memory */
    INTAKE_FLOATS,    /* f32, straight from memory */
    INTAKE_STAGED,    /* the line's bytes go to shared memory, and are decoded from there */
    INTAKE_SCATTERED, /* each sample is looked up by itself */
};

/* A 16-bit code c becomes the float ((c & mask) ^ flip), from which `bias` is subtracted. */
struct short_decoder {
    uint32_t mask;
    uint32_t flip;
    float bias;
    float scale;
};

struct fused_layout {
    enum intake intake;
    struct short_decoder shorts;
    bool is_plain; /* the decoded samples are the points, and lose their background in registers */
    bool is_bounded;  /* no input can make a power that leaves float32 */
    bool keeps_bytes; /* the staged bytes serve every channel of the line */
    /* The shared memory of one line. The first region, at 0, is also the transform's. */
    uint32_t second_at;
    uint32_t bytes_at;
    uint32_t sums_at;
    uint32_t line_bytes;
};

/* With each of the first `lines` lines, the fused kernel calls a later one into the cache. */
struct lookahead {
    uint32_t lines;
    uint32_t distance; /* in bytes */
    uint32_t bytes;
};

/* One launch of a kernel that reduces lines, a column at a time. */
struct reduction {
    double *sums;
    uint32_t lanes;     /* the threads that share a column: a power of two */
    uint32_t runs;      /* equal shares of the tile's lines */
    bool resumes;       /* `sums` holds the earlier lines of the run */
    bool finishes;      /* the run ends with this tile */
    bool is_first;      /* of the runs that compete to be the fixed pattern */
    uint64_t run_lines; /* in all its tiles */
};

/* A tile: some lines of some channels. In a buffer, its row is line * channels + channel. */
struct launch {
    /* The same for every tile of a plan. Pointers are the GPU's. */
    struct recipe recipe; /* its header alone */

    const struct step_decoder *decoders;
    const int32_t *tap_first;
    const float *tap_weights; /* [taps / 4, rounded up][M][4] */
    const float *window;      /* fft_size long, and halved where `paired` */
    const float *twiddles; /* fused: see enum twiddle; else exp(-2 pi i k / fft_size), if paired */
    bool paired;           /* real samples are transformed in pairs, as half as many points */
    bool dense;            /* a channel's samples are evenly spaced across the ends of lines */
    uint32_t points;       /* of the complex transform */
    uint32_t code_bits;
    uint32_t group_codes; /* codes that are packed together: 1, 2 or 4 */
    uint32_t value_bytes; /* of one value of the output */
    struct fused_layout fused;

    /* A table, or what was measured of this frame with a row for each channel, or NULL. */
    float *background;
    float *pattern;
    uint32_t background_pitch; /* in floats; 0 for a table */
    uint32_t pattern_pitch;

    /* The worker's buffers. */
    float *samples;    /* decoded lines; NULL where a sample is needed just once */
    double *line_sums; /* each row's sum, or for the high-pass its running sums */
    float *transforms;
    uint32_t transform_pitch; /* in points */
    float *spectra;           /* the kept bins, complex, for a reduction */

    struct stretches input;
    struct stretches output;
    uint64_t start;      /* the first sample of the job's line 0 */
    uint64_t first_line; /* of the job */
    uint64_t first_output;
    uint32_t lines;
    uint32_t first_channel; /* of the output */
    uint32_t channels;
    struct lookahead lookahead;
    struct reduction reduction;
};

/* Each takes one struct launch, by value. */
enum kernel {
    KERNEL_DECODE,
    KERNEL_LINE_SUMS,
    KERNEL_RUNNING_SUMS,
    KERNEL_PREPARE_INPUT,
    KERNEL_PREPARE_SAMPLES,
    KERNEL_FINISH,
    KERNEL_FRAME_MEAN,
    KERNEL_PATTERN,
    KERNEL_AVERAGE,
    KERNEL_COUNT,
};

const void *kernel_address(enum kernel kernel);
const void *fused_kernel_address(uint32_t points, bool paired);

/* Floats in one sample of the input. */
SHARED_INLINE uint32_t launch_components(const struct launch *launch)
{
    return launch->recipe.contract.input.format.is_complex ? 2 : 1;
}

/* Floats of the line in one point of the transform. */
SHARED_INLINE uint32_t launch_point_floats(const struct launch *launch)
{
    return launch->paired ? 2 : launch_components(launch);
}

SHARED_INLINE uint32_t threads_for_row(uint32_t width)
{
    return (width + THREAD_VALUES - 1) / THREAD_VALUES;
}

#ifdef __cplusplus
}
#endif
