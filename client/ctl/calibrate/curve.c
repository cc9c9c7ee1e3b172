/* Smooth curves along a line: polynomials where there is light, and straight beyond. */
#include "client/ctl/calibrate/curve.h"

#include "client/ctl/calibrate/arena.h"
#include "common/base/numbers.h"

#include <math.h>

#define DARK_SHARE 0.05    /* of the most light: below it, a polynomial would only follow noise */
#define LIGHT_SMOOTHING 64 /* the amplitude is averaged over one part in this many of a line */

double taper(size_t index, size_t length)
{
    double root = sin(M_PI * ((double)index + 0.5) / (double)length);

    return root * root;
}

double *smooth_amplitude(const double complex *samples, size_t length)
{
    double *light = arena_alloc(length, sizeof *light);
    double *below = arena_alloc(length + 1, sizeof *below);
    size_t half = length / LIGHT_SMOOTHING / 2;

    for (size_t i = 0; i < length; i++)
        below[i + 1] = below[i] + cabs(samples[i]);
    for (size_t i = 0; i < length; i++) {
        size_t from = i - min_u64(half, i);
        size_t to = min_u64(i + half + 1, length);

        light[i] = (below[to] - below[from]) / (double)(to - from);
    }
    return light;
}

/* Legendre's polynomial from -1 to 1, continued along its tangents. */
static double legendre(size_t degree, double x)
{
    double inside = fmax(-1, fmin(1, x));
    double before = 0;
    double value = 1;

    for (size_t k = 0; k < degree; k++) {
        double next = ((double)(2 * k + 1) * inside * value - (double)k * before) / (double)(k + 1);

        before = value;
        value = next;
    }
    return value * (1 + (fabs(x) - fabs(inside)) * (double)(degree * (degree + 1)) / 2);
}

static void orthonormalise(struct basis *basis, size_t term)
{
    double *values = basis->values[term];

    /* Twice, since narrow light makes the terms nearly alike. */
    for (size_t k = 0; k < 2 * term; k++)
        basis_add(basis, k % term, -basis_share(basis, k % term, values), values);
    double norm = sqrt(basis_share(basis, term, values));

    for (size_t i = 0; i < basis->length; i++)
        values[i] /= norm;
}

struct basis basis_for(const double *light, size_t length, size_t terms)
{
    double *weights = arena_alloc(length, sizeof *weights);
    struct basis basis = {.length = length, .terms = terms, .weights = weights};
    double most = 0;
    double total = 0;
    size_t first = 0;
    size_t last = length - 1;

    for (size_t i = 0; i < length; i++) {
        most = fmax(most, light[i]);
        total += weights[i] = light[i] * light[i] * taper(i, length);
    }
    for (size_t i = 0; i < length; i++)
        weights[i] /= total;
    while (light[first] < DARK_SHARE * most)
        first++;
    while (light[last] < DARK_SHARE * most)
        last--;
    for (size_t term = 0; term < terms; term++) {
        basis.values[term] = arena_alloc(length, sizeof(double));
        for (size_t i = 0; i < length; i++)
            basis.values[term][i] = legendre(term, (2 * (double)i - (double)(first + last)) /
                                                       (double)(last - first + 1));
        orthonormalise(&basis, term);
    }
    return basis;
}

double basis_share(const struct basis *basis, size_t term, const double *curve)
{
    double sum = 0;

    for (size_t i = 0; i < basis->length; i++)
        sum += basis->weights[i] * basis->values[term][i] * curve[i];
    return sum;
}

void basis_add(const struct basis *basis, size_t term, double amount, double *curve)
{
    for (size_t i = 0; i < basis->length; i++)
        curve[i] += amount * basis->values[term][i];
}

double basis_straighten(const struct basis *basis, double *curve)
{
    double tilt = basis_share(basis, 1, curve);

    basis_add(basis, 0, -basis_share(basis, 0, curve), curve);
    basis_add(basis, 1, -tilt, curve);
    return tilt * (basis->values[1][1] - basis->values[1][0]);
}
