/* Multiplies each line by one table: the window, turned by the dispersion's phase. */
#include "common/steps/window.h"

#include "common/steps/polyphase.h"

#include "common/steps/dither.h"

#include <float.h>
#include <math.h>

#define MOST_COSINES 5
#define FLAT_BANDWIDTH 1.25 /* for noise, in bins: that of tukey:0.5 is just under it */
/* From here on the asymptotic series of I0 reaches a double's precision before it diverges. */
#define BESSEL_ASYMPTOTIC_FROM 25

/* clang-format off */
const struct choice window_choices[] = {
    [WINDOW_RECT] = {.name = "rect"},
    [WINDOW_HANN] = {.name = "hann"},
    [WINDOW_HAMMING] = {.name = "hamming"},
    [WINDOW_BLACKMAN] = {.name = "blackman"},
    [WINDOW_BLACKMANHARRIS] = {.name = "blackmanharris"},
    [WINDOW_FLATTOP] = {.name = "flattop"},
    [WINDOW_KAISER] = {.name = "kaiser", ARGUMENT_REAL, "BETA", 0, LARGEST_FACTOR},
    [WINDOW_TUKEY] = {.name = "tukey", ARGUMENT_REAL, "ALPHA", 0, 1},
    [WINDOW_GAUSSIAN] = {.name = "gaussian", ARGUMENT_REAL, "SIGMA", SMALLEST_FACTOR, LARGEST_FACTOR},
    [WINDOW_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice dispersions[] = {
    [DISPERSION_NONE] = {.name = "none"},
    [DISPERSION_POLY] = {.name = "poly", ARGUMENT_REALS, "D0,D1,...", -FLT_MAX, FLT_MAX},
    [DISPERSION_TABLE] = {.name = CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};

const struct key window_keys[] = {
    {STEP_KEY("window", window, method), METHOD(window_choices), .preset = "hann",
     .help = "The window, periodic as scipy.signal.get_window gives it"},
    {STEP_KEY("dispersion", window, dispersion), METHOD(dispersions), .preset = "none",
     .help = "The phase to take off each sample, in radians"},
    {0}};
/* clang-format on */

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

double window_at(enum window kind, const double *numbers, uint32_t j, uint32_t length)
{
    double turn = (double)j / length;

    if (kind == WINDOW_TABLE)
        return numbers[j];
    if (length == 1)
        return 1;
    switch (kind) {
    case WINDOW_KAISER:
        return kaiser(numbers[0], turn);
    case WINDOW_TUKEY:
        return tukey(numbers[0], turn);
    case WINDOW_GAUSSIAN:
        return gaussian(numbers[0], j - length / 2.0);
    default:
        return sum_of_cosines(cosine_weights[kind], turn);
    }
}

void window_add(struct window_sums *sums, double weight)
{
    sums->plain += weight;
    sums->absolute += fabs(weight);
    sums->squares += weight * weight;
}

static double phase_at(const struct method *dispersion, uint32_t j, uint32_t length)
{
    if (dispersion->kind == DISPERSION_TABLE)
        return dispersion->numbers.values[j];
    return polynomial_at(&dispersion->numbers, j, length);
}

static int check_window(const struct window_settings *settings, struct compilation *c)
{
    const struct method *dispersion = &settings->dispersion;
    enum window kind = settings->method.kind;

    if (step_need_transform(c, "window", kind != WINDOW_HANN && kind != WINDOW_RECT) < 0 ||
        step_need_transform(c, "dispersion", dispersion->kind != DISPERSION_NONE) < 0)
        return -EINVAL;
    if (c->contract->taps > 1 && dispersion->kind != DISPERSION_NONE)
        return step_refuse(c, "dispersion",
                           "dispersion belongs to one sweep, and polyphase joins several lines; "
                           "remove one of them");
    if (kind == WINDOW_TABLE && step_check_table(c, "window", &settings->method.numbers) < 0)
        return -EINVAL;
    if (dispersion->kind == DISPERSION_TABLE)
        return step_check_table(c, "dispersion", &dispersion->numbers);
    return 0;
}

static float rounded_weight(double exact, bool dithers, uint32_t index)
{
    if (dithers)
        exact += (double)(dither_unit((float)exact) * dither_at(DITHER_WEIGHTS_INDEX + index));
    return (float)fmin(fmax(exact, -FLT_MAX), FLT_MAX);
}

int window_compile(const struct window_settings *settings, struct window_step *step,
                   struct compilation *c)
{
    const struct method *dispersion = &settings->dispersion;
    enum window kind = c->is_bypassed ? WINDOW_RECT : settings->method.kind;
    uint32_t length = c->shape.values;

    if (check_window(settings, c) < 0)
        return -EINVAL;
    for (size_t i = 0; i < dispersion->numbers.count; i++)
        step->is_complex |= dispersion->numbers.values[i] != 0;
    c->shape.is_complex |= step->is_complex;
    step->is_complex |= c->is_bypassed;

    float *table = step_table(c, &step->table, length, (step->is_complex ? 2 : 1) * sizeof *table);
    bool dithers = !c->is_bypassed && length >= DITHER_WEIGHTS_FROM &&
                   (step->is_complex || settings->method.kind == WINDOW_TABLE);

    for (uint32_t j = 0; (table || c->needs_sums) && j < length; j++) {
        double weight = window_at(kind, settings->method.numbers.values, j, length) *
                        polyphase_weight(c->contract->taps, j, length);

        window_add(&c->window, weight);
        if (table && step->is_complex) {
            double phase = phase_at(dispersion, j, length);

            *table++ = rounded_weight(weight * cos(phase), dithers, 2 * j);
            *table++ = rounded_weight(-weight * sin(phase), dithers, 2 * j + 1);
        } else if (table) {
            *table++ = rounded_weight(weight, dithers, j);
        }
    }
    step->may_be_flat = !c->is_bypassed && (kind == WINDOW_TABLE ||
                                            length * c->window.squares <
                                                FLAT_BANDWIDTH * c->window.plain * c->window.plain);
    c->shape.values /= c->contract->taps;
    return STEP_ACTIVE;
}
