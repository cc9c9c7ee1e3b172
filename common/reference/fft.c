/* The reference's own Fourier transform: radix 2, and Bluestein's convolution for other sizes. */
#include "common/reference/fft.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

struct reference_fft {
    size_t size;
    size_t padded;         /* a power of two: the size, or room for the convolution */
    double complex *roots; /* exp(-2 pi i k / padded), for half a turn */
    /* Only where the size is no power of two: */
    double complex *chirp;  /* exp(-pi i k^2 / size) */
    double complex *filter; /* the transform of the conjugate chirp, over `padded` */
    double complex *work;
};

static void reverse_bit_order(double complex *values, size_t count)
{
    for (size_t i = 1, reversed = 0; i < count; i++) {
        size_t bit = count / 2;

        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            double complex held = values[i];

            values[i] = values[reversed];
            values[reversed] = held;
        }
    }
}

static void transform_padded(const struct reference_fft *fft, double complex *values)
{
    reverse_bit_order(values, fft->padded);
    for (size_t half = 1, step = fft->padded / 2; half < fft->padded; half *= 2, step /= 2)
        for (double complex *pair = values; pair < values + fft->padded; pair += 2 * half)
            for (size_t k = 0; k < half; k++) {
                double complex odd = reference_times(pair[half + k], fft->roots[k * step]);

                pair[half + k] = pair[k] - odd;
                pair[k] += odd;
            }
}

static void make_chirp(struct reference_fft *fft)
{
    for (uint64_t k = 0; k < fft->size; k++) {
        fft->chirp[k] = cexp(-I * M_PI * (double)(k * k % (2 * fft->size)) / (double)fft->size);
        fft->filter[k] = conj(fft->chirp[k]) / (double)fft->padded;
        fft->filter[(fft->padded - k) % fft->padded] = fft->filter[k];
    }
    transform_padded(fft, fft->filter);
}

struct reference_fft *reference_fft_open(size_t size)
{
    size_t least = size & (size - 1) ? 2 * size - 1 : size;
    size_t padded = 1;

    while (padded < least)
        padded *= 2;

    size_t count = padded / 2 + (padded == size ? 0 : size + 2 * padded);
    struct reference_fft *fft = calloc(1, sizeof(*fft) + count * sizeof(double complex));

    if (!fft)
        return NULL;
    fft->size = size;
    fft->padded = padded;
    fft->roots = (double complex *)(fft + 1);
    for (size_t k = 0; k < padded / 2; k++)
        fft->roots[k] = cexp(-I * (2 * M_PI * (double)k / (double)padded));
    if (padded != size) {
        fft->chirp = fft->roots + padded / 2;
        fft->filter = fft->chirp + size;
        fft->work = fft->filter + padded;
        make_chirp(fft);
    }
    return fft;
}

void reference_fft_close(struct reference_fft *fft)
{
    free(fft);
}

void reference_fft_run(struct reference_fft *fft, double complex *values)
{
    double complex *work = fft->work;

    if (!work) {
        transform_padded(fft, values);
        return;
    }
    for (size_t k = 0; k < fft->padded; k++)
        work[k] = k < fft->size ? reference_times(values[k], fft->chirp[k]) : 0;
    transform_padded(fft, work);
    /* Between two conjugations, the forward transform is the inverse. */
    for (size_t k = 0; k < fft->padded; k++)
        work[k] = conj(reference_times(work[k], fft->filter[k]));
    transform_padded(fft, work);
    for (size_t k = 0; k < fft->size; k++)
        values[k] = reference_times(conj(work[k]), fft->chirp[k]);
}
