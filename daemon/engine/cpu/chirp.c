/* Chooses the size of a chirp's convolution, and makes its tables. */
#include "daemon/engine/cpu/chirp.h"

#include <stdlib.h>

#define LEAST_POINTS 32        /* FFTW is as quick under this */
#define MOST_POINTS (1U << 20) /* and needs less memory and planning over this */

uint32_t chirp_size(uint32_t points, uint32_t unit)
{
    /* From 4 to 8 units. */
    while (8 * unit < 2 * points - 1)
        unit *= 2;
    return (uint32_t)round_up(2 * points - 1, unit);
}

void chirp_choose(struct chirp *chirp, uint32_t points, uint32_t lanes)
{
    if (points >= LEAST_POINTS && points <= MOST_POINTS)
        fft_choose(&chirp->fft, chirp_size(points, lanes), lanes, false);
}

static void lay_out(struct chirp *chirp, uint32_t points, struct block *block)
{
    chirp->factors = block_take_planes(block, true, points);
    chirp->response = block_take_planes(block, true, chirp->fft.points);
}

static bool fill_tables(const struct chirp *chirp, uint32_t points)
{
    uint32_t size = chirp->fft.points;
    struct planes response = chirp->response;

    for (uint64_t n = 0; n < points; n++) {
        float *re = &chirp->factors.re[n];
        float *im = &chirp->factors.im[n];

        fft_twiddle(n * n % (UINT64_C(2) * points), UINT64_C(2) * points, re, im);
        response.re[n] = response.re[(size - n) % size] = *re / (float)size;
        response.im[n] = response.im[(size - n) % size] = -*im / (float)size;
    }
    fftwf_forget_wisdom();

    fftwf_plan plan =
        fftwf_plan_guru_split_dft(1, &(fftwf_iodim){(int)size, 1, 1}, 0, NULL, response.re,
                                  response.im, response.re, response.im, FFTW_ESTIMATE);

    if (!plan)
        return false;
    fftwf_execute(plan);
    fftwf_destroy_plan(plan);
    return true;
}

bool chirp_prepare(struct chirp *chirp, uint32_t points, uint32_t lanes)
{
    struct block block = {0};

    lay_out(chirp, points, &block);
    if (!block_allocate(&block))
        return false;
    chirp->memory = block.memory;
    lay_out(chirp, points, &block);
    return fill_tables(chirp, points) && fft_prepare(&chirp->fft, lanes, NULL, NULL);
}

void chirp_free(struct chirp *chirp)
{
    fft_free(&chirp->fft);
    free(chirp->memory);
}
