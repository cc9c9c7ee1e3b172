/* Smooth curves along a line: polynomials where there is light, and straight beyond. */
#pragma once

#include <complex.h>
#include <stddef.h>

#define CURVE_MAX_TERMS 12 /* more than any fit takes */

/* Functions that are orthonormal under `weights`. Term k has degree k. */
struct basis {
    size_t length;
    size_t terms;
    const double *weights; /* they sum to 1 */
    double *values[CURVE_MAX_TERMS];
};

/* `light` is the fringes' amplitude at each sample. */
struct basis basis_for(const double *light, size_t length, size_t terms);

/* How much of term `term` there is in `curve`. */
double basis_share(const struct basis *basis, size_t term, const double *curve);

void basis_add(const struct basis *basis, size_t term, double amount, double *curve);

/* Takes the best straight line out of `curve`, and returns its slope for one sample. */
double basis_straighten(const struct basis *basis, double *curve);

double *smooth_amplitude(const double complex *samples, size_t length);

/* A Hann window that is nowhere zero. */
double taper(size_t index, size_t length);
