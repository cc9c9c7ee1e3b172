/*
 * The wavenumber of each sample, from mirrors or a clock. With its best straight line taken out, a
 * fringe's phase is depth * chirp + side * dispersion, where side is 1 or -1. Two mirrors give both
 * curves.
 */
#include "client/cli/messages.h"
#include "client/ctl/calibrate/methods.h"
#include "client/ctl/calibrate/positions.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define LEAST_SPREAD 8 /* bins between signed depths: nearer mirrors leave the chirp to noise */
#define SAME_BEND_RADIANS 0.1    /* RMS: what noise may put between two fringes of one mirror */
#define SAME_BEND_SHARE 0.1      /* of their bend: what a drift within LEAST_SPREAD may */
#define DEPTHS_THAT_SHOW_SIDES 3 /* any sides fit two mirrors exactly */

struct problem {
    struct mirror mirrors[MAX_MIRRORS];
    size_t count;
    struct basis basis;
    double depths[MAX_MIRRORS];              /* radians for one sample */
    double bends[MAX_MIRRORS][FRINGE_TERMS]; /* each phase's share of the terms from 2 up */
};

struct solution {
    unsigned sides; /* a bit for each mirror on the other side than the first */
    double chirp[FRINGE_TERMS];
    double dispersion[FRINGE_TERMS];
    double misfit;
};

static double side_of(unsigned sides, size_t mirror)
{
    return sides >> mirror & 1 ? -1 : 1;
}

/* All phases are taken apart in one basis, since a mirror's own light tilts its straight line. */
static void pose(struct problem *problem, size_t length)
{
    double *light = arena_alloc(length, sizeof *light);

    for (size_t m = 0; m < problem->count; m++) {
        double most = 0;

        for (size_t i = 0; i < length; i++)
            most = fmax(most, problem->mirrors[m].light[i]);
        for (size_t i = 0; i < length; i++)
            light[i] += problem->mirrors[m].light[i] / most;
    }
    problem->basis = basis_for(light, length, FRINGE_TERMS);
    for (size_t m = 0; m < problem->count; m++) {
        double *phase = arena_copy(problem->mirrors[m].phase, length, sizeof *phase);

        problem->depths[m] = basis_straighten(&problem->basis, phase);
        for (size_t term = 2; term < FRINGE_TERMS; term++)
            problem->bends[m][term] = basis_share(&problem->basis, term, phase);
    }
}

/* At one depth on opposite sides, dispersion would bend the two phases apart. */
static bool is_same_fringe(const struct problem *problem, size_t a, size_t b)
{
    double apart = 0;
    double bend = 0;

    for (size_t term = 2; term < FRINGE_TERMS; term++) {
        apart = hypot(apart, problem->bends[a][term] - problem->bends[b][term]);
        bend = hypot(bend, problem->bends[a][term]);
    }
    return fabs(problem->mirrors[a].depth - problem->mirrors[b].depth) < LEAST_SPREAD &&
           apart < fmax(SAME_BEND_RADIANS, SAME_BEND_SHARE * bend);
}

/* A fringe that comes twice does no harm among enough others to show its side. */
static int refuse_repeats(const struct problem *problem, struct error *error)
{
    size_t distinct = 0;
    size_t first = 0;
    size_t again = 0;

    for (size_t m = 0; m < problem->count; m++) {
        size_t earlier = 0;

        while (earlier < m && !is_same_fringe(problem, earlier, m))
            earlier++;
        if (earlier == m) {
            distinct++;
        } else {
            first = earlier;
            again = m;
        }
    }
    if (distinct == problem->count || distinct >= DEPTHS_THAT_SHOW_SIDES)
        return 0;
    return error_set(error, -EDOM,
                     "mirror %zu (%s) has the same depth and the same fringe as mirror %zu (%s), "
                     "at bin %.0f; move the mirror, best to another depth on the other side of "
                     "zero delay, and record again",
                     again + 1, problem->mirrors[again].recording->name, first + 1,
                     problem->mirrors[first].recording->name, problem->mirrors[again].depth);
}

/* A straight line through the mirrors' signed bends, against their signed depths. */
static struct solution solve(const struct problem *problem, unsigned sides)
{
    struct solution solution = {.sides = sides};
    double count = (double)problem->count;
    double least = LEAST_SPREAD * 2 * M_PI / (double)problem->basis.length;
    double middle = 0;
    double spread = 0;

    for (size_t m = 0; m < problem->count; m++)
        middle += side_of(sides, m) * problem->depths[m] / count;
    for (size_t m = 0; m < problem->count; m++)
        spread += pow(side_of(sides, m) * problem->depths[m] - middle, 2);
    if (spread < least * least / 2)
        return (struct solution){.misfit = INFINITY};
    for (size_t term = 2; term < FRINGE_TERMS; term++) {
        double mean = 0;

        for (size_t m = 0; m < problem->count; m++) {
            double bend = side_of(sides, m) * problem->bends[m][term];

            mean += bend / count;
            solution.chirp[term] +=
                bend * (side_of(sides, m) * problem->depths[m] - middle) / spread;
        }
        solution.dispersion[term] = mean - solution.chirp[term] * middle;
        for (size_t m = 0; m < problem->count; m++)
            solution.misfit +=
                pow(problem->bends[m][term] - solution.chirp[term] * problem->depths[m] -
                        side_of(sides, m) * solution.dispersion[term],
                    2);
    }
    return solution;
}

static int parse_sides(const char *text, size_t count, unsigned *sides, struct error *error)
{
    if (strcmp(text, "same") == 0)
        return 0;
    if (strlen(text) != count || text[strspn(text, "+-")])
        return error_set(error, -EINVAL,
                         "--sides takes `same`, or a + or - for each of the %zu depths, such as +-",
                         count);
    for (size_t m = 0; m < count; m++)
        *sides |= (unsigned)(text[m] != text[0]) << m;
    return 0;
}

/* Any sides fit two mirrors exactly. From three on, only the true ones do. */
static int choose_solution(const struct problem *problem, const char *told, struct solution *best,
                           struct error *error)
{
    unsigned sides = told || problem->count > 2 ? 0 : 2;

    if (told && parse_sides(told, problem->count, &sides, error) < 0)
        return -EINVAL;
    *best = solve(problem, sides);
    for (sides = 2; !told && problem->count > 2 && sides < 1U << problem->count; sides += 2) {
        struct solution other = solve(problem, sides);

        if (other.misfit < best->misfit)
            *best = other;
    }
    if (isinf(best->misfit))
        return error_set(error, -EDOM, "the mirrors stand at nearly the same depth; move one");
    if (!told && problem->count == 2)
        print_message(
            "taking the two mirrors to be on opposite sides of zero delay. If they are not, give "
            "--sides same, or a third depth");
    return 0;
}

static double *chirp_of(const struct basis *basis, const struct solution *solution)
{
    double *curve = arena_alloc(basis->length, sizeof *curve);

    for (size_t term = 2; term < FRINGE_TERMS; term++)
        basis_add(basis, term, solution->chirp[term], curve);
    return curve;
}

/* Where the wavenumber takes `count` even steps, from the first sample to the last. */
static int invert(const double *chirp, size_t length, struct table *positions, struct error *error)
{
    double span = (double)(length - 1) + chirp[length - 1] - chirp[0];
    size_t below = 0;

    for (size_t i = 1; i < length; i++)
        if (!(1 + chirp[i] - chirp[i - 1] > 0))
            return error_set(error, -EDOM,
                             "the fringes give a wavenumber that turns back at sample %zu; use "
                             "stronger fringes, further apart, or check --sides",
                             i);
    for (size_t j = 0; j < positions->count; j++) {
        double wanted = chirp[0] + span * (double)j / (double)(positions->count - 1);

        while (below + 2 < length && (double)(below + 1) + chirp[below + 1] <= wanted)
            below++;
        positions->values[j] = (double)below + (wanted - (double)below - chirp[below]) /
                                                   (1 + chirp[below + 1] - chirp[below]);
    }
    return 0;
}

/* A clock has no dispersion, so all that bends its phase is chirp. */
static struct solution solve_clock(const struct problem *problem)
{
    struct solution solution = {0};
    double squares = 0;

    for (size_t m = 0; m < problem->count; m++)
        squares += problem->depths[m] * problem->depths[m];
    for (size_t m = 0; m < problem->count; m++)
        for (size_t term = 2; term < FRINGE_TERMS; term++)
            solution.chirp[term] += problem->bends[m][term] * problem->depths[m] / squares;
    return solution;
}

static int solve_mirrors(const struct problem *problem, const char *sides,
                         struct solution *solution, struct error *error)
{
    if (problem->count < 2)
        return error_set(error, -EDOM,
                         "there is a mirror at one depth only, where chirp and dispersion look "
                         "alike; add a recording from the other side of zero delay, or give "
                         "--method clock if this fringe has no dispersion");
    int result = refuse_repeats(problem, error);

    return result < 0 ? result : choose_solution(problem, sides, solution, error);
}

int calibrate_resample(struct calibration *calibration, struct error *error)
{
    const struct recipe *recipe = calibration->chain->recipe;
    struct problem *problem = arena_alloc(1, sizeof *problem);
    struct solution solution;
    int result = 0;

    for (size_t i = 0; result == 0 && i < calibration->count; i++) {
        struct echoes echoes;

        result = echoes_find(calibration->chain, &calibration->recordings[i], false, NULL, &echoes,
                             error);
        if (result == 0 && problem->count < MAX_MIRRORS)
            result = echoes_find_mirrors(&echoes, problem->mirrors, &problem->count, error);
    }
    if (result < 0)
        return result;
    pose(problem, recipe->contract.length);
    calibration->table =
        (struct table){.values = arena_alloc(recipe->resample.length, sizeof(double)),
                       .count = recipe->resample.length};
    if (calibration->method == FIT_CLOCK)
        solution = solve_clock(problem);
    else if ((result = solve_mirrors(problem, calibration->sides, &solution, error)) < 0)
        return result;
    for (size_t m = 0; m < problem->count; m++)
        problem->mirrors[m].side = side_of(solution.sides, m);
    result = invert(chirp_of(&problem->basis, &solution), recipe->contract.length,
                    &calibration->table, error);
    return result < 0 ? result
                      : positions_judge(calibration->chain, problem->mirrors, problem->count,
                                        &calibration->table, error);
}
