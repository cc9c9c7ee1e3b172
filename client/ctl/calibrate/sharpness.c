/* The one measure by which tables of resampling and of dispersion are fitted and judged. */
#include "client/ctl/calibrate/sharpness.h"

#include "client/cli/messages.h"
#include "common/reference/fft.h"

#include <errno.h>
#include <float.h>
#include <math.h>

#define PADDING 2           /* so that no peak hides between bins */
#define SURE_GAIN 0.25      /* a greater one stands, though lines beyond zero delay lose by it */
#define HARMLESS_SPREAD 0.1 /* a table that changes each line by less is near the one in force */
#define STANDARD_ERRORS 2   /* by which any other must gain, since speckle favours some by chance */

struct lines fringes_alloc(size_t most, size_t length)
{
    return (struct lines){arena_alloc(most * length, sizeof(double complex)), 0, length};
}

void fringes_add(struct lines *fringes, const struct echoes *echoes, size_t line)
{
    size_t length = fringes->length;
    double complex *fringe = lines_at(fringes, fringes->count++);
    double power = DBL_MIN;

    echoes_analytic(echoes, line, echoes->first_bin, length / 2, fringe);
    for (size_t i = 0; i < length; i++) {
        fringe[i] = (echoes->spans_zero ? creal(fringe[i]) : fringe[i]) * taper(i, length);
        power += power_of(fringe[i]) / (echoes->spans_zero ? 2 : 1);
    }
    for (size_t i = 0; i < length; i++)
        fringe[i] /= sqrt(power);
}

struct scores scores_alloc(size_t most)
{
    return (struct scores){arena_alloc(most, sizeof(double)), 0};
}

void scores_add(struct scores *scores, const struct lines *fringes, const double *phase,
                double weight)
{
    size_t length = fringes->length;
    struct arena_block *mark = arena_mark();
    double complex *turns = arena_alloc(length, sizeof *turns);
    double complex *spectrum = arena_alloc(PADDING * length, sizeof *spectrum);

    for (size_t i = 0; i < length; i++)
        turns[i] = cexp(-I * phase[i]);
    for (size_t line = 0; line < fringes->count; line++) {
        double sum = 0;

        for (size_t i = 0; i < PADDING * length; i++)
            spectrum[i] = i < length ? reference_times(lines_at(fringes, line)[i], turns[i]) : 0;
        arena_fft(spectrum, PADDING * length);
        for (size_t bin = 0; bin < PADDING * length / 2; bin++)
            sum += power_of(spectrum[bin]) * power_of(spectrum[bin]);
        scores->values[scores->count++] = weight * sum;
    }
    arena_free_since(mark);
}

double scores_sum(const struct scores *scores)
{
    double sum = DBL_MIN;

    for (size_t i = 0; i < scores->count; i++)
        sum += scores->values[i];
    return sum;
}

double sharpness_limit(const double *light, size_t length)
{
    struct lines fringe = fringes_alloc(1, length);
    struct scores score = scores_alloc(1);
    double *ramp = arena_alloc(length, sizeof *ramp);
    double power = DBL_MIN;

    fringe.count = 1;
    for (size_t i = 0; i < length; i++) {
        fringe.values[i] = light[i] * taper(i, length);
        power += power_of(fringe.values[i]);
        ramp[i] = -M_PI / 2 * (double)i; /* to the middle of the positive depths */
    }
    scores_add(&score, &fringe, ramp, 1 / power / power);
    return scores_sum(&score);
}

void sharpness_print_heading(size_t lines, bool are_held_out)
{
    printf("sharpness on %zu line%s %s:\n  1.000 as it is\n", lines, plural(lines),
           are_held_out ? "that no fit used" : "of the fit itself, for want of others");
}

int sharpness_confirm(const struct scores *present, const struct scores *tried, double least_gain,
                      const char *key, struct error *error)
{
    double count = (double)present->count;
    double mean = scores_sum(present) / count;
    double gain = scores_sum(tried) / scores_sum(present) - 1;
    double spread = 0;

    for (size_t i = 0; i < present->count; i++)
        spread =
            hypot(spread, ((tried->values[i] - present->values[i]) / mean - gain) / sqrt(count));
    if (gain > (spread < HARMLESS_SPREAD
                    ? least_gain
                    : fmax(least_gain, fmin(STANDARD_ERRORS * spread / sqrt(count), SURE_GAIN))))
        return 0;
    return error_set(error, -EDOM,
                     "no table is clearly sharper than the %s in force, so nothing is saved or "
                     "changed",
                     key);
}
