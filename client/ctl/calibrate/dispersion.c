/* The dispersion phase: a mirror's own, or the one that makes an ordinary sample sharpest. */
#include "client/ctl/calibrate/fringe.h"
#include "client/ctl/calibrate/methods.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define SAMPLE_TERMS 5       /* speckle cannot tell more than the fourth order */
#define SAMPLE_LINES 256     /* spread over the recording; fewer are fitted to their own speckle */
#define SAMPLE_LEAST_LINES 4 /* a recording of fewer must show a mirror */
#define MOST_RADIANS 48      /* root mean square: the second order is scanned this far each way */
#define COARSE_STEP 0.5      /* radians, of that scan */
#define FINE_STEP 0.01       /* radians: the search ends at steps too small to blur a peak */
#define MOST_ROUNDS 400      /* or after so many rounds, which bounds its time */

struct sample {
    struct lines fringes; /* analytic and windowed */
    struct basis basis;
    double complex *turns;
    double complex *spectrum; /* padded to twice a line, so that no peak hides between bins */
};

/* The fourth moment of the depth profiles. Their power does not depend on the phase. */
static double sharpness(const struct sample *sample, const double *phase)
{
    size_t length = sample->fringes.length;
    double sum = 0;

    for (size_t i = 0; i < length; i++)
        sample->turns[i] = cexp(-I * phase[i]);
    for (size_t line = 0; line < sample->fringes.count; line++) {
        for (size_t i = 0; i < length; i++) {
            sample->spectrum[i] = lines_at(&sample->fringes, line)[i] * sample->turns[i];
            sample->spectrum[length + i] = 0;
        }
        arena_fft(sample->spectrum, 2 * length);
        for (size_t bin = 0; bin < 2 * length; bin++)
            sum += power_of(sample->spectrum[bin]) * power_of(sample->spectrum[bin]);
    }
    return sum;
}

/* Keeps the step if it helps. */
static bool try_step(const struct sample *sample, size_t term, double step, double *phase,
                     double *best)
{
    basis_add(&sample->basis, term, step, phase);
    double tried = sharpness(sample, phase);

    if (tried > *best) {
        *best = tried;
        return true;
    }
    basis_add(&sample->basis, term, -step, phase);
    return false;
}

/* A scan of the second order, which dominates, and then a search in ever smaller steps. */
static double sharpen(const struct sample *sample, double *phase)
{
    double best = sharpness(sample, phase);
    double chosen = 0;
    double step = 2 * COARSE_STEP;

    for (int i = -(int)(MOST_RADIANS / COARSE_STEP); i <= MOST_RADIANS / COARSE_STEP; i++)
        if (try_step(sample, 2, i * COARSE_STEP - chosen, phase, &best))
            chosen = i * COARSE_STEP;
    for (int round = 0; step > FINE_STEP && round < MOST_ROUNDS; round++) {
        bool moved = false;

        for (size_t term = 2; term < SAMPLE_TERMS; term++)
            moved |= try_step(sample, term, step, phase, &best) ||
                     try_step(sample, term, -step, phase, &best);
        if (!moved)
            step /= 2;
    }
    return best;
}

/* Each line counts alike, so that one glint does not decide. */
static void add_lines(struct sample *sample, const struct echoes *echoes, size_t count,
                      double *light)
{
    size_t length = sample->fringes.length;

    count = min_u64(count, echoes->spectra.count);
    for (size_t k = 0; k < count; k++) {
        double complex *fringe = lines_at(&sample->fringes, sample->fringes.count++);
        double power = 1e-300;

        echoes_analytic(echoes, k * echoes->spectra.count / count, echoes->first_bin, length / 2,
                        fringe);
        for (size_t i = 0; i < length; i++)
            power += power_of(fringe[i] * taper(i, length));
        for (size_t i = 0; i < length; i++) {
            light[i] = hypot(light[i], cabs(fringe[i]) / sqrt(power));
            fringe[i] *= taper(i, length) / sqrt(power);
        }
    }
}

static double *phase_in_force(const struct chain *chain)
{
    const struct method *dispersion = &chain->pipeline.window.dispersion;
    size_t length = chain->recipe->resample.length;
    double *phase = arena_alloc(length, sizeof *phase);

    if (dispersion->kind == DISPERSION_TABLE)
        return dispersion->numbers.values;
    for (size_t i = 0; dispersion->kind == DISPERSION_POLY && i < length; i++)
        phase[i] = polynomial_at(&dispersion->numbers, (uint32_t)i, (uint32_t)length);
    return phase;
}

static int from_sample(struct calibration *calibration, struct error *error)
{
    size_t length = calibration->table.count;
    double *light = arena_alloc(length, sizeof *light);
    struct sample sample = {
        .fringes = {arena_alloc(SAMPLE_LINES * length, sizeof(double complex)), 0, length},
        .turns = arena_alloc(length, sizeof(double complex)),
        .spectrum = arena_alloc(2 * length, sizeof(double complex)),
    };

    for (size_t i = 0; i < calibration->count; i++) {
        struct echoes echoes;
        int result =
            echoes_find_sample(calibration->chain, &calibration->recordings[i], &echoes, error);

        if (result < 0)
            return result;
        add_lines(&sample, &echoes, SAMPLE_LINES / calibration->count, light);
    }
    sample.basis = basis_for(light, length, SAMPLE_TERMS);
    double before = sharpness(&sample, phase_in_force(calibration->chain));
    double after = sharpen(&sample, calibration->table.values);

    printf("sharpness of the sample: 1.00 before, %.2f after\n", after / before);
    return 0;
}

/* One table cannot serve both sides of zero delay, so the first mirror's side is the one served. */
static int from_mirrors(struct calibration *calibration, const struct mirror *mirrors, size_t count,
                        struct error *error)
{
    struct table *table = &calibration->table;
    struct basis basis = basis_for(mirrors[0].light, table->count, 2);
    int result = 0;

    memcpy(table->values, mirrors[0].phase, table->count * sizeof *table->values);
    basis_straighten(&basis, table->values);
    for (size_t m = 0; result == 0 && m < count; m++) {
        double before, after;

        result = mirror_width(calibration->chain, &mirrors[m], NULL, NULL, &before, error);
        if (result == 0)
            result = mirror_width(calibration->chain, &mirrors[m], NULL, table, &after, error);
        if (result == 0)
            printf("mirror at bin %.1f: %.2f bins wide before, %.2f after%s\n", mirrors[m].depth,
                   before, after, m ? " (not used; the table is for the first one's side)" : "");
    }
    return result;
}

int calibrate_dispersion(struct calibration *calibration, struct error *error)
{
    size_t length = calibration->chain->recipe->resample.length;
    struct mirror *mirrors = arena_alloc(MAX_MIRRORS, sizeof *mirrors);
    size_t count = 0;

    calibration->table = (struct table){
        .values = arena_alloc(length, sizeof(double)), .count = length, .is_complex = false};
    for (size_t i = 0; i < calibration->count && count < MAX_MIRRORS; i++) {
        struct echoes echoes;
        int result =
            echoes_find(calibration->chain, &calibration->recordings[i], true, &echoes, error);

        if (result < 0)
            return result;
        if (echoes_find_mirrors(&echoes, mirrors, &count, error) == 0)
            continue;
        /* A line or two of anything but a mirror would only be fitted to their own speckle. */
        if (calibration->recordings[i].lines.count < SAMPLE_LEAST_LINES)
            return -EDOM;
        return from_sample(calibration, error);
    }
    return from_mirrors(calibration, mirrors, count, error);
}
