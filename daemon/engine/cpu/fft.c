/* Chooses a transform's passes, and makes their tables. */
#include "daemon/engine/cpu/fft.h"

#include <math.h>
#include <stdlib.h>

#define LISTED(radix) radix,
static const uint32_t radices[] = {FFT_RADICES(LISTED) 0};
static const uint32_t column_counts[] = {FFT_COLUMNS(LISTED) 0};

/* The first of the list that divides `count` and is at most `most`, or 0. */
static uint32_t first_divisor(const uint32_t *list, uint32_t count, uint32_t most)
{
    while (*list && (*list > most || count % *list))
        list++;
    return *list;
}

/* Or 0. A pass of 2 costs nearly as much as one of 4, so this leaves no single factor of 2. */
static uint32_t best_radix(uint32_t rows)
{
    return rows % 32 == 16 || rows % 8 == 4 ? 4 : first_divisor(radices, rows, FFT_MAX_RADIX);
}

/* Leaves no pass where the rows have a factor that no butterfly has. `fill` is a radix, or 0. */
static void choose_passes(struct fft *fft, uint32_t fill)
{
    uint32_t left = fft->rows;
    uint32_t count = 0;

    fft->starts_in_fill = fill;
    if (fill) {
        left /= fill;
        fft->passes[count++] = (struct fft_pass){.radix = fill, .stride = left};
    }

    /* Before a last pass of 4, a pass would have too few rows in a stride to get up to speed. */
    uint32_t last = left % 8 == 0 ? 8 : best_radix(left);

    while (last && left > last) {
        uint32_t radix = best_radix(left / last);

        if (radix == 0)
            return;
        left /= radix;
        fft->passes[count++] = (struct fft_pass){.radix = radix, .stride = left};
    }
    fft->passes[count++] = (struct fft_pass){.radix = last, .stride = 1};
    fft->pass_count = last ? count : 0;
}

void fft_choose_no_passes(struct fft *fft, uint32_t points, uint32_t lanes)
{
    *fft = (struct fft){
        .points = points, .columns = lanes, .rows = (uint32_t)divide_up(points, lanes)};
}

static bool can_fill(const struct fft *fft, uint32_t radix)
{
    return fft->rows > radix && fft->rows % radix == 0;
}

static void choose_fill(struct fft *fft)
{
    struct fft wide = *fft;

    choose_passes(fft, FFT_FILL_RADIX);
    if (can_fill(fft, FFT_WIDE_FILL_RADIX))
        choose_passes(&wide, FFT_WIDE_FILL_RADIX);
    if (fft_has_passes(&wide) && wide.pass_count < fft->pass_count)
        *fft = wide;
}

void fft_choose(struct fft *fft, uint32_t points, uint32_t lanes, bool may_start_in_fill)
{
    uint32_t columns = first_divisor(column_counts, points, (uint32_t)min_u64(lanes, points / 2));

    *fft = (struct fft){.points = points, .columns = columns};
    if (columns) {
        fft->rows = points / columns;
        if (may_start_in_fill && columns == lanes && can_fill(fft, FFT_FILL_RADIX))
            choose_fill(fft);
        else
            choose_passes(fft, 0);
    }
    if (!fft_has_passes(fft))
        fft_choose_no_passes(fft, points, lanes);
}

void fft_choose_in_lanes(struct fft *fft, uint32_t points)
{
    *fft = (struct fft){.points = points, .rows = points, .is_in_lanes = true};
    choose_passes(fft, 0);
}

static void lay_out(struct fft *fft, uint32_t lanes, struct block *block)
{
    struct fft_pass *pass = fft->passes;

    for (; pass->stride > 1; pass++)
        pass->twiddles =
            block_take(block, true, (uint64_t)pass->stride * (pass->radix - 1), 2 * sizeof(float));
    pass->twiddles =
        block_take(block, true, fft->is_in_lanes ? pass->radix : (uint64_t)fft->rows * lanes,
                   2 * sizeof(float));
    fft->row_starts = block_take(block, true, round_up(fft->rows, lanes), sizeof(*fft->row_starts));
}

void fft_twiddle(uint64_t turns, uint64_t size, float *re, float *im)
{
    double angle = -2 * M_PI * (double)turns / (double)size;

    *re = (float)cos(angle);
    /* sin(M_PI) is not quite 0, and the last bin of a real signal is real. */
    *im = 2 * turns == size ? 0 : (float)sin(angle);
}

static void fill_pass(const struct fft_pass *pass)
{
    float *to = pass->twiddles;

    for (uint64_t row = 0; row < pass->stride; row++)
        for (uint32_t point = 1; point < pass->radix; point++, to += 2)
            fft_twiddle(row * point, (uint64_t)pass->stride * pass->radix, to, to + 1);
}

/* The passes leave a column's bins with their digits reversed. */
static uint32_t row_of_bin(const struct fft *fft, uint32_t bin)
{
    uint32_t row = 0;

    for (uint32_t i = 0; i < fft->pass_count; i++) {
        row += bin % fft->passes[i].radix * fft->passes[i].stride;
        bin /= fft->passes[i].radix;
    }
    return row;
}

static void fill_tables(const struct fft *fft, size_t lanes)
{
    const struct fft_pass *pass = fft->passes;

    for (; pass->stride > 1; pass++)
        fill_pass(pass);
    for (uint32_t bin = 0; bin < fft->rows; bin++)
        fft->row_starts[bin] = row_of_bin(fft, bin) * 2 * (uint32_t)lanes;
    if (fft->is_in_lanes)
        return fill_pass(pass);
    for (uint32_t bin = 0; bin < fft->rows; bin++) {
        float *to = pass->twiddles + fft->row_starts[bin];

        for (uint64_t column = 0; column < fft->columns; column++, to++)
            fft_twiddle(bin * column, fft->points, to, to + lanes);
    }
}

bool fft_prepare(struct fft *fft, uint32_t lanes, float *in, float *out)
{
    struct block block = {0};

    if (!fft_has_passes(fft)) {
        /* A plan chosen by timing, or by earlier plans, would round differently next time. */
        fftwf_forget_wisdom();
        fft->fftw = fftwf_plan_dft_1d((int)fft->points, (fftwf_complex *)in, (fftwf_complex *)out,
                                      FFTW_FORWARD, FFTW_ESTIMATE);
        return fft->fftw;
    }
    lay_out(fft, lanes, &block);
    if (!block_allocate(&block))
        return false;
    fft->memory = block.memory;
    lay_out(fft, lanes, &block);
    fill_tables(fft, lanes);
    return true;
}

void fft_free(struct fft *fft)
{
    if (fft->fftw)
        fftwf_destroy_plan(fft->fftw);
    free(fft->memory);
}
