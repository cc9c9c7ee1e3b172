/* Sorts a recording's lines by the depth of the mirror in them, and fits each fringe's phase. */
#include "client/ctl/calibrate/fringe.h"

#include <errno.h>
#include <math.h>

#define SAME_DEPTH_LIKENESS 0.6  /* the correlation of two lines that show one mirror, at least */
#define LEAST_SHARE_OF_LINES 0.2 /* of the commonest depth's: fewer are the mirror on its way */
#define DISTINCT_DEPTHS 0.05     /* of the depth: a recording's mirrors that are nearer are one */
#define BAND_FLOOR 1e-3  /* of the peak's power: a weaker bin is outside the fringe's band */
#define BAND_CONTRAST 10 /* as is one under this many times the noise, unless as near the peak */
#define BAND_MARGIN 4    /* bins: so many weak ones end a band, and are added to each side */
#define REFINEMENTS 4    /* steps from the unwrapped phase towards the least squares */
#define LEAST_DEPTH 6    /* bins past twice the skirt, for a fringe whose band touches it */
#define LEAST_PURITY 0.6 /* the share of all echoes' power that is one clean fringe */

struct cluster {
    double complex *sum; /* of its lines' spectra, each turned to the same phase */
    size_t lines;
    size_t first_line;
    struct spare_lines spare;
};

static double complex overlap(const struct echoes *echoes, const double complex *a,
                              const double complex *b)
{
    double complex sum = 0;

    for (size_t bin = echoes->first_bin; bin < echoes->spectra.length / 2; bin++)
        sum += a[bin] * conj(b[bin]);
    return sum;
}

/* A line that is held out is fitted only where no other shows its mirror. */
static void sort_line(const struct echoes *echoes, size_t line, struct cluster *clusters,
                      size_t *count)
{
    const double complex *spectrum = lines_at(&echoes->spectra, line);
    double power = creal(overlap(echoes, spectrum, spectrum));
    struct cluster *cluster = clusters;
    double complex turn = 1;

    for (; cluster < clusters + *count; cluster++) {
        turn = overlap(echoes, cluster->sum, spectrum);
        if (cabs(turn) >
            SAME_DEPTH_LIKENESS * sqrt(power * creal(overlap(echoes, cluster->sum, cluster->sum))))
            break;
    }
    if (cluster == clusters + *count) {
        *cluster = (struct cluster){.sum = arena_alloc(echoes->spectra.length, sizeof *spectrum),
                                    .first_line = line};
        turn = 1;
        ++*count;
    }
    if (cluster->lines++ && is_held_out(line, echoes->spectra.count)) {
        if (cluster->spare.count < MAX_SPARE_LINES)
            cluster->spare.lines[cluster->spare.count++] = line;
        return;
    }
    for (size_t bin = echoes->first_bin; bin < echoes->spectra.length / 2; bin++)
        cluster->sum[bin] += spectrum[bin] * turn / cabs(turn);
}

/* The bins around the strongest in which the fringe stands out, noise between them or not. */
static void find_band(const struct echoes *echoes, size_t *first, size_t *end)
{
    const double complex *spectrum = echoes->spectra.values;
    size_t bins = echoes->spectra.length / 2;
    size_t peak = echoes->first_bin;
    double noise = 0;

    for (size_t bin = peak; bin < bins; bin++) {
        noise += log(echoes_power(spectrum, bin, 2 * bins) + 1e-300);
        if (echoes_power(spectrum, bin, 2 * bins) > echoes_power(spectrum, peak, 2 * bins))
            peak = bin;
    }
    double top = echoes_power(spectrum, peak, 2 * bins);
    double level =
        fmax(BAND_FLOOR * top, fmin(BAND_CONTRAST * exp(noise / (double)(bins - echoes->first_bin)),
                                    top / BAND_CONTRAST));
    size_t low = peak;
    size_t high = peak;

    for (size_t bin = peak; bin > echoes->first_bin && bin + BAND_MARGIN > low; bin--)
        if (echoes_power(spectrum, bin, 2 * bins) > level)
            low = bin;
    for (size_t bin = peak; bin < bins && bin < high + BAND_MARGIN; bin++)
        if (echoes_power(spectrum, bin, 2 * bins) > level)
            high = bin;
    /* The window hid the ends of the line, where a chirp goes furthest. */
    size_t margin = BAND_MARGIN + (high - low) / 3;

    *first = max_u64(low - min_u64(margin, low), echoes->first_bin);
    *end = min_u64(high + margin + 1, bins);
}

/* Unwrapped steps go astray only where there is no light, which the fit gives no weight. */
static void guess_phase(const struct basis *basis, const double complex *samples, double *phase)
{
    double *unwrapped = arena_alloc(basis->length, sizeof *unwrapped);

    unwrapped[0] = carg(samples[0]);
    for (size_t i = 1; i < basis->length; i++)
        unwrapped[i] = unwrapped[i - 1] + carg(samples[i] * conj(samples[i - 1]));
    for (size_t term = 0; term < basis->terms; term++)
        basis_add(basis, term, basis_share(basis, term, unwrapped), phase);
}

/* Steps towards the least squares against all depths, so the band's edges leave no mark. */
static void refine_phase(const struct basis *basis, const double complex *samples,
                         struct mirror *mirror)
{
    double *residual = arena_alloc(basis->length, sizeof *residual);

    for (int round = 0; round < REFINEMENTS; round++) {
        for (size_t i = 0; i < basis->length; i++)
            residual[i] = cimag(samples[i] * cexp(-I * mirror->phase[i])) / mirror->light[i];
        for (size_t term = 0; term < basis->terms; term++)
            basis_add(basis, term, basis_share(basis, term, residual), mirror->phase);
    }
}

static double purity(const double complex *samples, size_t length, const struct mirror *mirror)
{
    double matched = 0;
    double model = 0;
    double all = 0;

    for (size_t i = 0; i < length; i++) {
        double weight = taper(i, length);

        matched += weight * mirror->light[i] * creal(samples[i] * cexp(-I * mirror->phase[i]));
        model += weight * mirror->light[i] * mirror->light[i];
        all += weight * power_of(samples[i]);
    }
    return matched * matched / (model * all);
}

static int fit_mirror(const struct echoes *all, const struct cluster *cluster,
                      struct mirror *mirror, struct error *error)
{
    size_t length = all->spectra.length;
    struct echoes echoes = {all->recording, {cluster->sum, 1, length}, .first_bin = all->first_bin};
    double complex *samples = arena_alloc(length, sizeof *samples);
    size_t first, end;

    find_band(&echoes, &first, &end);
    echoes_analytic(&echoes, 0, first, end, samples);
    *mirror = (struct mirror){
        .recording = all->recording,
        .line = cluster->first_line,
        .spare = cluster->spare,
        .first_bin = all->first_bin,
        .phase = arena_alloc(length, sizeof(double)),
        .light = smooth_amplitude(samples, length),
    };
    struct basis basis = basis_for(mirror->light, length, FRINGE_TERMS);

    guess_phase(&basis, samples, mirror->phase);
    echoes_analytic(&echoes, 0, echoes.first_bin, length / 2, samples);
    refine_phase(&basis, samples, mirror);
    double *straight = arena_copy(mirror->phase, length, sizeof *straight);

    mirror->depth = basis_straighten(&basis, straight) * (double)length / (2 * M_PI);

    if (!(purity(samples, length, mirror) >= LEAST_PURITY))
        return error_set(error, -EDOM,
                         "%s has no usable fringe: it does not show one clear reflector; put a "
                         "mirror in the sample arm",
                         all->recording->name);
    if (first == all->first_bin && mirror->depth < LEAST_DEPTH + 2 * (double)all->first_bin)
        return error_set(error, -EDOM,
                         "%s has no usable fringe: at bin %.0f it runs into zero delay; move the "
                         "mirror further out",
                         all->recording->name, mirror->depth);
    return 0;
}

static bool is_known(const struct mirror *mirrors, size_t count, const struct mirror *mirror)
{
    for (size_t i = 0; i < count; i++)
        if (mirrors[i].recording == mirror->recording &&
            fabs(mirrors[i].depth - mirror->depth) < DISTINCT_DEPTHS * mirror->depth + BAND_MARGIN)
            return true;
    return false;
}

int echoes_find_mirrors(const struct echoes *echoes, struct mirror *mirrors, size_t *count,
                        struct error *error)
{
    struct cluster *clusters = arena_alloc(echoes->spectra.count, sizeof *clusters);
    size_t cluster_count = 0;
    size_t most_lines = 0;
    size_t tried = 0;
    size_t mirror_lines = 0;
    int result = echoes_check(echoes, error);

    for (int held_out = 0; result == 0 && held_out <= 1; held_out++)
        for (size_t line = 0; line < echoes->spectra.count; line++)
            if (is_held_out(line, echoes->spectra.count) == held_out)
                sort_line(echoes, line, clusters, &cluster_count);
    for (size_t i = 0; i < cluster_count; i++)
        most_lines = max_u64(most_lines, clusters[i].lines);
    for (size_t i = 0; i < cluster_count && *count < MAX_MIRRORS; i++) {
        if ((double)clusters[i].lines < LEAST_SHARE_OF_LINES * (double)most_lines)
            continue;
        tried += clusters[i].lines;
        if (fit_mirror(echoes, &clusters[i], &mirrors[*count], error) < 0)
            continue;
        mirror_lines += clusters[i].lines;
        *count += !is_known(mirrors, *count, &mirrors[*count]);
    }
    /* In a sample's speckle, a line here and there looks like a mirror. */
    return result == 0 && 2 * mirror_lines > tried ? 0 : -EDOM;
}
