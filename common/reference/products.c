/* Carries bounds through cross-spectra, H1, coherence and Stokes parameters. */
#include "common/reference/products.h"

#include "common/reference/fft.h"

enum stokes {
    STOKES_I,
    STOKES_Q,
    STOKES_U,
    STOKES_V,
};

/* One channel's bins over a run. */
struct vector {
    double length;
    double move; /* how far a back end's may lie from it; infinite where it may be anything */
};

/* Sums over a run, for two channels a and b. */
struct products {
    struct vector a;
    struct vector b;
    struct disc cross; /* of conj(a) b */
    double rounding;
};

static struct products products_of(const struct reference *reference, struct series lines,
                                   uint32_t channel)
{
    const struct combine_step *step = &reference->recipe->combine;
    bool is_stokes = step->kind == COMBINE_STOKES;
    struct series of_a = series_of_channel(lines, is_stokes ? 0 : step->reference);
    struct series of_b = series_of_channel(lines, is_stokes ? 1 : channel);
    struct products sums = {.rounding = sum_rounding(&reference->job, lines.count)};

    for (uint64_t i = 0; i < series_distinct(lines); i++) {
        struct disc a = disc_stored(series_at(of_a, i).disc);
        struct disc b = disc_stored(series_at(of_b, i).disc);
        double weight = series_weight(lines, i);
        double size_a = disc_size(a);
        double size_b = disc_size(b);

        sums.a.length += weight * size_a * size_a;
        sums.b.length += weight * size_b * size_b;
        sums.a.move += weight * a.slack * a.slack;
        sums.b.move += weight * b.slack * b.slack;
        sums.cross.centre += weight * reference_times(conj(a.centre), b.centre);
        sums.cross.slack += weight * (size_a * b.slack + size_b * a.slack + a.slack * b.slack +
                                      sums.rounding * size_a * size_b);
    }
    sums.a = (struct vector){sqrt(sums.a.length), sqrt(sums.a.move)};
    sums.b = (struct vector){sqrt(sums.b.length), sqrt(sums.b.move)};
    sums.cross.slack += FLUSHED_SHARE * sums.a.length * sums.b.length;
    if (isinf(sums.a.move + sums.b.move))
        sums.cross = ANY_DISC;
    else if (isnan(sums.cross.slack))
        sums.cross.slack = 0;
    return sums;
}

/* Whether the sums are sure to be numbers. Otherwise `cross` says what becomes of a result. */
static bool are_known(const struct products *sums)
{
    return !isnan(disc_size(sums->cross) + sums->a.length + sums->b.length) &&
           isfinite(sums->cross.slack);
}

static struct interval power_of(struct vector vector, double rounding)
{
    return interval_widened(disc_power((struct disc){vector.length, vector.move}), rounding, 0);
}

/* As a disc about a real number, which keeps its sign through `bands`. */
static struct disc stokes_sum(const struct products *sums, enum stokes parameter)
{
    if (!are_known(sums))
        return sums->cross;
    if (parameter == STOKES_U || parameter == STOKES_V)
        return (struct disc){
            2 * (parameter == STOKES_U ? creal(sums->cross.centre) : cimag(sums->cross.centre)),
            2 * sums->cross.slack};

    struct interval a = power_of(sums->a, sums->rounding);
    struct interval b = power_of(sums->b, sums->rounding);

    return (struct disc){(a.low + a.high + (parameter == STOKES_I ? 1 : -1) * (b.low + b.high)) / 2,
                         (a.high - a.low + b.high - b.low) / 2};
}

/* Anything, where the reference's bins may all be next to nothing. */
static struct disc transfer(const struct products *sums)
{
    struct interval under = power_of(sums->a, sums->rounding);

    if (!are_known(sums))
        return sums->cross;
    if (under.low <= 0)
        return ANY_DISC;

    double middle = (1 / under.low + 1 / under.high) / 2;
    struct disc ratio = disc_stored((struct disc){
        sums->cross.centre * middle,
        disc_size(sums->cross) * (1 / under.low - middle) + sums->cross.slack / under.low});

    return disc_size(ratio) + ratio.slack > FLT_MAX ? ANY_DISC : ratio;
}

/* It is the squared cosine of the angle between the two vectors. */
static struct interval coherence(const struct products *sums, double rounding)
{
    struct interval angle = {0, M_PI_2};

    if (!are_known(sums))
        return interval_around(NAN, sums->cross.slack);
    if (sums->a.length > 0 && sums->b.length > 0) {
        double cosine = disc_size(sums->cross) / sums->a.length / sums->b.length;
        double share = sums->b.move / sums->b.length;

        angle = angle_moved(acos(fmin(cosine, 1)), sums->a.move / sums->a.length);
        angle = (struct interval){angle_moved(angle.low, share).low,
                                  angle_moved(angle.high, share).high};
    }

    double low = fmax(cos(angle.high) - 2 * rounding, 0);
    double high = fmin(cos(angle.low) + 2 * rounding, 1);

    return power_stored((struct interval){low * low, high * high});
}

void product_numbers(const struct reference *reference, struct series lines, uint32_t channel,
                     struct interval *numbers, size_t step)
{
    enum combine kind = reference->recipe->combine.kind;
    struct products sums = products_of(reference, lines, channel);

    if (kind == COMBINE_STOKES) {
        struct disc sum = stokes_sum(&sums, channel);

        *numbers = interval_around(creal(sum.centre), sum.slack);
        return;
    }
    numbers[CROSS_RE * step] = disc_component(sums.cross, 0);
    numbers[CROSS_IM * step] = disc_component(sums.cross, 1);
    if (kind != COMBINE_CROSS)
        numbers[CROSS_REFERENCE * step] = power_of(sums.a, sums.rounding);
    if (kind == COMBINE_COHERENCE)
        numbers[CROSS_OWN * step] = power_of(sums.b, sums.rounding);
}

union cell product_result(const struct reference *reference, struct series lines, uint32_t channel)
{
    enum combine kind = reference->recipe->combine.kind;
    struct products sums = products_of(reference, lines, channel);

    if (kind == COMBINE_COHERENCE)
        return (union cell){.power =
                                coherence(&sums, ratio_rounding(&reference->job, lines.count))};
    if (kind == COMBINE_H1)
        return (union cell){.disc = transfer(&sums)};

    struct disc sum = kind == COMBINE_STOKES ? stokes_sum(&sums, channel) : sums.cross;

    return (union cell){
        .disc = {sum.centre / (double)lines.count, sum.slack / (double)lines.count}};
}
