/* The dispersion phase: a mirror's own, or the one that makes a sample sharpest, if either helps.
 */
#include "client/ctl/calibrate/methods.h"
#include "client/ctl/calibrate/sharpness.h"

#include <errno.h>
#include <math.h>

#define SAMPLE_TERMS 5       /* speckle cannot tell more than the fourth order */
#define SAMPLE_LINES 256     /* spread over the recording; fewer are fitted to their own speckle */
#define SCAN_LINES 64        /* of those, for the first scan */
#define SAMPLE_LEAST_LINES 4 /* a recording of fewer must show a mirror */
#define MOST_RADIANS 48      /* root mean square: the second order is scanned this far each way */
#define COARSE_STEP 0.5      /* radians, of that scan */
#define REFINING_STEP 0.125  /* radians, from a phase that is nearly right */
#define FINE_STEP 0.01       /* radians: the search ends at steps too small to blur a peak */
#define LEAST_GAIN 0.002     /* in sharpness: a smaller one is not worth a new table */
#define MOST_ROUNDS 400      /* or after so many rounds, which bounds its time */

/* What the recordings show. */
struct evidence {
    struct mirror mirrors[MAX_MIRRORS];
    size_t mirror_count;
    struct echoes echoes[MAX_RECORDINGS]; /* to fit a sample to, and to judge by */
    size_t count;
};

enum part {
    PART_FITTED,
    PART_HELD_OUT,
    PART_ALL,
};

struct search {
    struct lines fringes;
    struct basis basis;
    struct scores scores;
    double *phase;
    double best;
};

struct candidate {
    double *phase;
    struct scores scores;
    const struct mirror *mirror; /* or NULL, for the sample's */
};

static double sharpness(struct search *search)
{
    search->scores.count = 0;
    scores_add(&search->scores, &search->fringes, search->phase, 1);
    return scores_sum(&search->scores);
}

/* Keeps the step if it helps. */
static bool try_step(struct search *search, size_t term, double step)
{
    basis_add(&search->basis, term, step, search->phase);
    double tried = sharpness(search);

    if (tried > search->best) {
        search->best = tried;
        return true;
    }
    basis_add(&search->basis, term, -step, search->phase);
    return false;
}

static void scan_second_order(struct search *search)
{
    double chosen = 0;

    search->best = sharpness(search);
    for (int i = -(int)(MOST_RADIANS / COARSE_STEP); i <= MOST_RADIANS / COARSE_STEP; i++)
        if (try_step(search, 2, i * COARSE_STEP - chosen))
            chosen = i * COARSE_STEP;
}

static void climb(struct search *search, double step)
{
    search->best = sharpness(search);
    for (int round = 0; step > FINE_STEP && round < MOST_ROUNDS; round++) {
        bool moved = false;

        for (size_t term = 2; term < SAMPLE_TERMS; term++)
            moved |= try_step(search, term, step) || try_step(search, term, -step);
        if (!moved)
            step /= 2;
    }
}

/* At most `most` of those lines, spread over the recordings. */
static struct lines pick_fringes(const struct evidence *evidence, enum part part, size_t most)
{
    struct lines fringes = fringes_alloc(most, evidence->echoes[0].spectra.length);

    for (const struct echoes *echoes = evidence->echoes;
         echoes < evidence->echoes + evidence->count; echoes++) {
        size_t *lines = arena_alloc(echoes->spectra.count, sizeof *lines);
        size_t count = 0;

        for (size_t line = 0; line < echoes->spectra.count; line++)
            if (part == PART_ALL ||
                is_held_out(line, echoes->spectra.count) == (part == PART_HELD_OUT))
                lines[count++] = line;
        size_t taken = min_u64(count, most / evidence->count);

        for (size_t k = 0; k < taken; k++)
            fringes_add(&fringes, echoes, lines[k * count / taken]);
    }
    return fringes;
}

static double *light_of(const struct lines *fringes)
{
    double complex *amplitude = arena_alloc(fringes->length, sizeof *amplitude);

    for (size_t line = 0; line < fringes->count; line++)
        for (size_t i = 0; i < fringes->length; i++)
            amplitude[i] += cabs(lines_at(fringes, line)[i]) / taper(i, fringes->length);
    return smooth_amplitude(amplitude, fringes->length);
}

static struct search search_from(const struct evidence *evidence, enum part part, double *phase)
{
    struct lines fringes = pick_fringes(evidence, part, SAMPLE_LINES);

    return (struct search){
        .fringes = fringes,
        .basis = basis_for(light_of(&fringes), fringes.length, SAMPLE_TERMS),
        .scores = scores_alloc(fringes.count),
        .phase = phase,
    };
}

/* A scan of the second order, which dominates, and then a search in ever smaller steps. */
static double *fit_sample(const struct evidence *evidence)
{
    struct lines few = pick_fringes(evidence, PART_FITTED, SCAN_LINES);
    struct search search =
        search_from(evidence, PART_FITTED, arena_alloc(few.length, sizeof(double)));
    struct search scan = search;

    scan.fringes = few;
    scan_second_order(&scan);
    climb(&search, 2 * COARSE_STEP);
    return search.phase;
}

/* Once a sample's phase has won, the lines that judged it help to average out the speckle. */
static void refine(const struct evidence *evidence, double *phase)
{
    struct search search = search_from(evidence, PART_ALL, phase);

    climb(&search, REFINING_STEP);
}

static double *fit_mirror(const struct mirror *mirror, size_t length)
{
    struct basis basis = basis_for(mirror->light, length, 2);
    double *phase = arena_copy(mirror->phase, length, sizeof *phase);

    basis_straighten(&basis, phase);
    return phase;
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

static int examine(const struct calibration *calibration, const struct recording *recording,
                   struct evidence *evidence, struct error *error)
{
    struct echoes *echoes = &evidence->echoes[evidence->count++];
    struct echoes sample;
    size_t known = evidence->mirror_count;
    int as_mirror = echoes_find(calibration->chain, recording, true, NULL, echoes, error);

    if (as_mirror < 0)
        return as_mirror;
    if (calibration->method == FIT_SAMPLE)
        as_mirror = error_set(error, -EDOM, "%s has too few lines for a sample; give %d or more",
                              recording->name, SAMPLE_LEAST_LINES);
    else if (known < MAX_MIRRORS)
        as_mirror = echoes_find_mirrors(echoes, evidence->mirrors, &evidence->mirror_count, error);
    if (as_mirror < 0)
        evidence->mirror_count = known;
    /* A line or two of anything but a mirror would only be fitted to their own speckle. */
    if (calibration->method == FIT_MIRROR || recording->lines.count < SAMPLE_LEAST_LINES)
        return as_mirror;
    int as_sample = echoes_find_sample(calibration->chain, recording, &sample, error);

    if (as_sample == 0 &&
        (as_mirror < 0 || echoes_peak(&sample) > FAINTEST_SAMPLE * echoes_peak(echoes)))
        *echoes = sample;
    return as_mirror == 0 && as_sample == -EDOM ? 0 : as_sample;
}

static struct candidate judge(const struct lines *fringes, double *phase,
                              const struct mirror *mirror)
{
    struct candidate candidate = {phase, scores_alloc(fringes->count), mirror};

    scores_add(&candidate.scores, fringes, phase, 1);
    return candidate;
}

static void keep_sharper(struct candidate *best, struct candidate other)
{
    if (!best->phase || scores_sum(&other.scores) > scores_sum(&best->scores))
        *best = other;
}

static int print_widths(const struct calibration *calibration, const struct mirror *mirror,
                        struct error *error)
{
    double before, after;
    int result = mirror_width(calibration->chain, mirror, NULL, NULL, &before, error);

    if (result == 0)
        result = mirror_width(calibration->chain, mirror, NULL, &calibration->table, &after, error);
    if (result == 0)
        printf("mirror at bin %.1f: %.2f bins wide before, %.2f after\n", mirror->depth, before,
               after);
    return result;
}

static int choose(struct calibration *calibration, const struct evidence *evidence,
                  struct error *error)
{
    struct lines held_out = pick_fringes(evidence, PART_HELD_OUT, SAMPLE_LINES);
    struct lines fringes =
        held_out.count ? held_out : pick_fringes(evidence, PART_ALL, SAMPLE_LINES);
    struct candidate present = judge(&fringes, phase_in_force(calibration->chain), NULL);
    struct candidate best = {0};
    size_t most_lines = 0;

    sharpness_print_heading(fringes.count, held_out.count);
    for (const struct mirror *mirror = evidence->mirrors;
         mirror < evidence->mirrors + evidence->mirror_count; mirror++)
        if (!is_held_out(mirror->line, mirror->recording->lines.count))
            keep_sharper(&best, judge(&fringes, fit_mirror(mirror, fringes.length), mirror));
    if (best.phase)
        printf("  %.3f with the phase of the echo at bin %.1f\n",
               scores_sum(&best.scores) / scores_sum(&present.scores), best.mirror->depth);
    for (size_t i = 0; i < evidence->count; i++)
        most_lines = max_u64(most_lines, evidence->echoes[i].spectra.count);
    if (calibration->method != FIT_MIRROR && most_lines >= SAMPLE_LEAST_LINES) {
        struct candidate sample = judge(&fringes, fit_sample(evidence), NULL);

        printf("  %.3f with a phase fitted to the whole sample\n",
               scores_sum(&sample.scores) / scores_sum(&present.scores));
        keep_sharper(&best, sample);
    }
    int result = sharpness_confirm(&present.scores, best.phase ? &best.scores : &present.scores,
                                   LEAST_GAIN, "dispersion", error);

    calibration->table = (struct table){.values = best.phase, .count = fringes.length};
    if (result == 0 && !best.mirror)
        refine(evidence, best.phase);
    /* A recording with many may be of a sloping sample, whose layers have no one width. */
    if (result == 0 && best.mirror && evidence->mirror_count <= evidence->count)
        result = print_widths(calibration, best.mirror, error);
    return result;
}

int calibrate_dispersion(struct calibration *calibration, struct error *error)
{
    struct evidence *evidence = arena_alloc(1, sizeof *evidence);
    int result = 0;

    for (size_t i = 0; result == 0 && i < calibration->count; i++)
        result = examine(calibration, &calibration->recordings[i], evidence, error);
    return result < 0 ? result : choose(calibration, evidence, error);
}
