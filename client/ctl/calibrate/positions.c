/*
 * Judges new positions for `resample` against those in force. Each gets the dispersion that suits
 * it best, since that is calibrated next, and the one in force belongs to the old positions.
 */
#include "client/ctl/calibrate/positions.h"

#include "client/ctl/calibrate/sharpness.h"

#include <math.h>
#include <string.h>

#define LEAST_GAIN 0.02 /* in sharpness: new positions undo the calibrations after them */

struct trial {
    const struct table *positions;
    double *dispersion; /* for the first mirror's side */
    struct scores scores;
};

static double *curve_at(const double *curve, size_t length, const struct table *positions)
{
    double *values = arena_alloc(positions->count, sizeof *values);

    for (size_t j = 0; j < positions->count; j++) {
        double position = fmin(fmax(positions->values[j], 0), (double)(length - 1));
        size_t below = min_u64((uint64_t)position, length - 2);

        values[j] = curve[below] + (position - (double)below) * (curve[below + 1] - curve[below]);
    }
    return values;
}

/* The middle of each position's taps, which serves every form of the key. */
static struct table positions_in_force(const struct recipe *recipe)
{
    const struct resample_step *step = &recipe->resample;
    const int32_t *first = recipe_at(recipe, step->first);
    const float *weights = recipe_at(recipe, step->weights);
    double *positions = arena_alloc(step->length, sizeof *positions);

    for (size_t j = 0; j < step->length; j++) {
        positions[j] = step->taps ? first[j] : (double)j;
        for (size_t t = 0; t < step->taps; t++)
            positions[j] += weights[t * step->length + j] * (double)t;
    }
    return (struct table){.values = positions, .count = step->length};
}

static struct trial prepare(const struct mirror *mirrors, size_t count,
                            const struct table *positions)
{
    size_t length = mirrors[0].recording->lines.length;
    struct basis basis =
        basis_for(curve_at(mirrors[0].light, length, positions), positions->count, 2);
    struct trial trial = {
        .positions = positions,
        .dispersion = arena_alloc(positions->count, sizeof(double)),
        .scores = scores_alloc(count * MAX_SPARE_LINES),
    };
    double slope =
        basis_straighten(&basis, arena_copy(positions->values, positions->count, sizeof(double)));

    for (size_t m = 0; m < count; m++) {
        const double *phase = curve_at(mirrors[m].phase, length, positions);
        /* Positions that run backwards exchange the sides. */
        double share = copysign(1, slope) * mirrors[m].side / (double)count;

        for (size_t j = 0; !mirrors[m].recording->is_clock && j < positions->count; j++)
            trial.dispersion[j] += share * phase[j];
    }
    basis_straighten(&basis, trial.dispersion);
    return trial;
}

static struct table dispersion_for(const struct trial *trial, const struct mirror *mirror)
{
    struct table table = {.values = arena_alloc(trial->positions->count, sizeof(double)),
                          .count = trial->positions->count};

    for (size_t j = 0; j < table.count; j++)
        table.values[j] = mirror->side * trial->dispersion[j];
    return table;
}

static struct recording excerpt(const struct recording *whole, const struct spare_lines *lines)
{
    struct recording part = *whole;

    part.lines = fringes_alloc(lines->count, whole->lines.length);
    for (size_t k = 0; k < lines->count; k++)
        memcpy(lines_at(&part.lines, part.lines.count++), lines_at(&whole->lines, lines->lines[k]),
               whole->lines.length * sizeof *whole->lines.values);
    return part;
}

/* As a share of its limit, which changes with the part of the spectrum that positions span. */
static int score(const struct chain *chain, const struct mirror *mirror, bool held_out,
                 struct trial *trial, struct error *error)
{
    const struct spare_lines own = {{mirror->line}, 1};
    struct recording recording = excerpt(mirror->recording, held_out ? &mirror->spare : &own);
    struct lines fringes = fringes_alloc(recording.lines.count, trial->positions->count);
    struct echoes echoes;

    if (recording.lines.count == 0)
        return 0;
    int result = echoes_find(chain, &recording, true, trial->positions, &echoes, error);

    if (result < 0)
        return result;
    const double *light = curve_at(mirror->light, recording.lines.length, trial->positions);

    echoes.first_bin = mirror->first_bin;
    for (size_t line = 0; line < recording.lines.count; line++)
        fringes_add(&fringes, &echoes, line);
    scores_add(&trial->scores, &fringes, dispersion_for(trial, mirror).values,
               1 / sharpness_limit(light, fringes.length));
    return 0;
}

static int print_widths(const struct chain *chain, const struct mirror *mirror,
                        const struct trial *trial, struct error *error)
{
    struct table dispersion = dispersion_for(trial, mirror);
    double before, after, best;
    int result = mirror_width(chain, mirror, NULL, NULL, &before, error);

    if (result == 0)
        result = mirror_width(chain, mirror, trial->positions, NULL, &after, error);
    if (result == 0)
        result = mirror_width(chain, mirror, trial->positions, &dispersion, &best, error);
    if (result == 0 && mirror->recording->is_clock)
        printf("clock at bin %.1f: %.2f bins wide before, %.2f after\n", mirror->depth, before,
               after);
    else if (result == 0)
        printf("mirror at bin %+.1f: %.2f bins wide before, %.2f after (%.2f once dispersion is "
               "calibrated)\n",
               mirror->side * mirror->depth, before, after, best);
    return result;
}

int positions_judge(const struct chain *chain, const struct mirror *mirrors, size_t count,
                    const struct table *positions, struct error *error)
{
    struct table in_force = positions_in_force(chain->recipe);
    struct trial present = prepare(mirrors, count, &in_force);
    struct trial tried = prepare(mirrors, count, positions);
    bool held_out = false;
    int result = 0;

    for (size_t m = 0; m < count; m++)
        held_out |= mirrors[m].spare.count > 0;
    for (size_t m = 0; result == 0 && m < count; m++) {
        result = score(chain, &mirrors[m], held_out, &present, error);
        if (result == 0)
            result = score(chain, &mirrors[m], held_out, &tried, error);
    }
    if (result < 0)
        return result;
    sharpness_print_heading(present.scores.count, held_out);
    printf("  %.3f with the new positions\n",
           scores_sum(&tried.scores) / scores_sum(&present.scores));
    result = sharpness_confirm(&present.scores, &tried.scores, LEAST_GAIN, "resample", error);
    for (size_t m = 0; result == 0 && m < count; m++)
        result = print_widths(chain, &mirrors[m], &tried, error);
    return result;
}
