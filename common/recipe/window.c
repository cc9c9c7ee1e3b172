/* The windows, periodic as scipy.signal.get_window() gives them. */
#include "common/recipe/window.h"

#include <float.h>
#include <math.h>

#define MOST_COSINES 5
/* From here on the asymptotic series of I0 reaches a double's precision before it diverges. */
#define BESSEL_ASYMPTOTIC_FROM 25

static const double cosine_weights[][MOST_COSINES] = {
    [WINDOW_RECT] = {1},
    [WINDOW_HANN] = {0.5, -0.5},
    [WINDOW_HAMMING] = {0.54, -0.46},
    [WINDOW_BLACKMAN] = {0.42, -0.5, 0.08},
    [WINDOW_BLACKMANHARRIS] = {0.35875, -0.48829, 0.14128, -0.01168},
    [WINDOW_FLATTOP] = {0.21557895, -0.41663158, 0.277263158, -0.083578947, 0.006947368},
};

static double sum_of_cosines(const double weights[MOST_COSINES], double turn)
{
    double sum = weights[0];

    for (int k = 1; k < MOST_COSINES && weights[k] != 0; k++)
        sum += weights[k] * cos(2 * M_PI * k * turn);
    return sum;
}

/* I0(x) / exp(x), which stays finite where I0 itself overflows. */
static double scaled_bessel(double x)
{
    bool asymptotic = x >= BESSEL_ASYMPTOTIC_FROM;
    double term = 1;
    double sum = 1;

    for (int k = 1; term > DBL_EPSILON * sum; k++) {
        term *= asymptotic ? (2 * k - 1) * (2 * k - 1) / (8 * k * x) : x * x / (4 * k * k);
        sum += term;
    }
    return asymptotic ? sum / sqrt(2 * M_PI * x) : sum * exp(-x);
}

static double kaiser(double beta, double turn)
{
    double x = beta * 2 * sqrt(turn * (1 - turn));

    return exp(x - beta) * scaled_bessel(x) / scaled_bessel(beta);
}

static double tukey(double alpha, double turn)
{
    double from_end = fmin(turn, 1 - turn);

    return 2 * from_end >= alpha ? 1 : 0.5 - 0.5 * cos(2 * M_PI * from_end / alpha);
}

static double gaussian(double sigma, double from_middle)
{
    return exp(-from_middle * from_middle / (2 * sigma * sigma));
}

double window_at(const struct method *window, uint32_t j, uint32_t length)
{
    const double *numbers = window->numbers.values;
    double turn = (double)j / length;

    if (window->kind == WINDOW_TABLE)
        return numbers[j];
    if (length == 1)
        return 1;
    switch (window->kind) {
    case WINDOW_KAISER:
        return kaiser(numbers[0], turn);
    case WINDOW_TUKEY:
        return tukey(numbers[0], turn);
    case WINDOW_GAUSSIAN:
        return gaussian(numbers[0], j - length / 2.0);
    default:
        return sum_of_cosines(cosine_weights[window->kind], turn);
    }
}
