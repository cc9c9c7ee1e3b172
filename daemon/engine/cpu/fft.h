/*
 * The plan of a complex transform. Point n lies in row n / columns and lane n % columns of a matrix
 * whose rows are vectors. Passes of butterflies transform all columns at once, in place and with no
 * shuffles, and the last of them gives each value the twiddle of its row and column. Then the
 * matrix is transposed and its rows are transformed, which leaves the bins in their natural order.
 * A chirp or FFTW takes the sizes that these butterflies cannot make.
 */
#pragma once

#include "daemon/engine/cpu/block.h"

#include <fftw3.h>

#define FFT_MAX_RADIX 16
#define FFT_MAX_PASSES 16
#define FFT_FILL_RADIX 4
#define FFT_WIDE_FILL_RADIX 8 /* where that saves a pass */

/* Best first. A larger butterfly than 8 runs out of registers, and is slower than two passes. */
/* clang-format off */
#define FFT_RADICES(RADIX) \
    RADIX(8) RADIX(6) RADIX(7) RADIX(5) RADIX(4) RADIX(3) RADIX(13) RADIX(11) RADIX(2)
#define FFT_COLUMNS(RADIX) \
    RADIX(16) RADIX(15) RADIX(13) RADIX(12) RADIX(11) RADIX(10) RADIX(9) RADIX(8) RADIX(7) \
    RADIX(6) RADIX(5) RADIX(4) RADIX(3)
/* clang-format on */

struct fft_pass {
    uint32_t radix;
    uint32_t stride; /* rows between the points of a butterfly; 1 in the last pass */
    float *twiddles; /* complex [stride][radix - 1]; in the last pass, a row for each row */
};

struct fft {
    uint32_t points;
    uint32_t columns; /* the lanes that are used */
    uint32_t rows;
    bool is_in_lanes; /* each lane is a transform of its own, which the passes complete */
    uint32_t pass_count;
    bool starts_in_fill; /* what fills the rows does the first pass too */
    struct fft_pass passes[FFT_MAX_PASSES];
    uint32_t *row_starts; /* where the passes leave each bin of the columns, in floats */
    fftwf_plan fftw;
    void *memory;
};

/* Chooses the passes, and so the shape of the matrix. */
void fft_choose(struct fft *fft, uint32_t points, uint32_t lanes, bool may_start_in_fill);

/* Only a matrix whose rows are full, with the points in their order. */
void fft_choose_no_passes(struct fft *fft, uint32_t points, uint32_t lanes);

/* The same for a transform in each lane, with a row for each point. */
void fft_choose_in_lanes(struct fft *fft, uint32_t points);

static inline bool fft_has_passes(const struct fft *fft)
{
    return fft->pass_count > 0;
}

/* Makes the tables, or FFTW's plan for arrays aligned like these. False for want of memory. */
bool fft_prepare(struct fft *fft, uint32_t lanes, float *in, float *out);
void fft_free(struct fft *fft);

/* exp(-2 pi i turns / size) */
void fft_twiddle(uint64_t turns, uint64_t size, float *re, float *im);
