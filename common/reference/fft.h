/* The reference's own float64 Fourier transform, of any size. */
#pragma once

#include <complex.h>
#include <stddef.h>

struct reference_fft;

/* NULL without memory. */
struct reference_fft *reference_fft_open(size_t size);
void reference_fft_close(struct reference_fft *fft);

/* Forward, unnormalised, in place. */
void reference_fft_run(struct reference_fft *fft, double complex *values);

/* a * b. C's own product calls a slow function to sort out infinities. */
static inline double complex reference_times(double complex a, double complex b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}
