/* Carries bounds through sums, maxima, pulse pairs, speckle and decorrelation. */
#include "common/reference/joins.h"

#include "common/reference/fft.h"

/* A back end must split a longer sum, to keep the accuracy. */
#define MOST_NARROW_TERMS 1024

double sum_rounding(const struct reference_job *job, uint64_t terms)
{
    /* The promised accuracy has no allowance for it. */
    if (job->loudness > 0)
        return 0;
    return (double)min_u64(terms, MOST_NARROW_TERMS) * FLT_EPSILON / 2;
}

struct interval power_joined(struct interval total, struct interval more, double weight,
                             bool is_max)
{
    if (interval_is_open(total) || interval_is_open(more))
        return ANY_VALUE;
    if (is_max && !isnan(total.low + more.low))
        return (struct interval){fmax(total.low, more.low), fmax(total.high, more.high)};
    return (struct interval){total.low + weight * more.low, total.high + weight * more.high};
}

struct disc disc_joined(struct disc total, struct disc more, double weight, double rounding)
{
    double size = disc_size(more);

    if (isinf(total.slack) || isinf(more.slack))
        return ANY_DISC;
    total.centre += weight * more.centre;
    total.slack += isnan(size) ? 0 : weight * (more.slack + rounding * size);
    return total;
}

struct interval power_finished(struct interval sum, double gain, double rounding)
{
    /* The gain may come before the sum is stored, or after. */
    if (gain != 1)
        sum = power_stored(sum);
    if (!interval_is_known(sum))
        return sum;
    return power_stored(
        (struct interval){sum.low * gain * (1 - rounding), sum.high * gain * (1 + rounding)});
}

/* later times the conjugate of earlier. */
static struct disc pair_of(struct disc earlier, struct disc later)
{
    earlier = disc_stored(earlier);
    later = disc_stored(later);
    if (isinf(earlier.slack) || isinf(later.slack))
        return ANY_DISC;

    double complex product = reference_times(later.centre, conj(earlier.centre));
    double slack = disc_size(later) * earlier.slack + disc_size(earlier) * later.slack +
                   earlier.slack * later.slack;

    return (struct disc){product, isnan(slack) ? 0 : slack};
}

static struct disc pair_sum(const struct reference *reference, struct series lines)
{
    uint64_t pairs = lines.count - 1;
    double rounding = sum_rounding(&reference->job, pairs);
    struct disc sum = {0, 0};

    /* A lone line may be paired with a zero. */
    if (pairs == 0 && !interval_is_known(disc_power(series_at(lines, 0).disc)))
        return ANY_DISC;
    for (uint64_t i = 0; i < min_u64(pairs, lines.period); i++)
        sum = disc_joined(sum, pair_of(series_at(lines, i).disc, series_at(lines, i + 1).disc),
                          (double)divide_up(pairs - i, lines.period), rounding);
    return sum;
}

static struct interval power_sum(struct series series, bool is_max)
{
    struct interval sum = {0, 0};

    for (uint64_t i = 0; i < min_u64(series.count, series.period); i++)
        sum = power_joined(sum, series_at(series, i).power,
                           (double)divide_up(series.count - i, series.period), is_max);
    return sum;
}

union cell run_sum(const struct reference *reference, struct series lines)
{
    enum average_mode mode = reference->recipe->average.mode;

    if (mode == AVERAGE_PULSE_PAIR)
        return (union cell){.disc = pair_sum(reference, lines)};
    return (union cell){.power = power_sum(lines, mode == AVERAGE_MAX)};
}

union cell run_result(const struct reference *reference, struct series lines)
{
    enum average_mode mode = reference->recipe->average.mode;

    if (lines.count == 1)
        return series_at(lines, 0);

    union cell run = run_sum(reference, lines);

    if (mode == AVERAGE_PULSE_PAIR) {
        run.disc.centre /= (double)(lines.count - 1);
        run.disc.slack /= (double)(lines.count - 1);
    } else if (mode == AVERAGE_MEAN) {
        run.power.low /= (double)lines.count;
        run.power.high /= (double)lines.count;
    }
    return run;
}

static struct interval magnitude_at(struct series frames, uint64_t i, double rounding)
{
    struct interval power = series_at(frames, i).power;

    return (struct interval){sqrt(power.low) * (1 - rounding), sqrt(power.high) * (1 + rounding)};
}

/* Moving the magnitudes moves their deviation by no more than the deviation of the moves. */
static struct interval speckle(struct series frames, double rounding)
{
    double count = (double)frames.count;
    struct interval mean = {0, 0};
    double squares = 0;
    double moves = 0;

    for (uint64_t i = 0; i < frames.count; i++) {
        struct interval one = magnitude_at(frames, i, rounding);

        mean = (struct interval){mean.low + one.low / count, mean.high + one.high / count};
    }
    for (uint64_t i = 0; i < frames.count; i++) {
        struct interval one = magnitude_at(frames, i, rounding);
        double off = (one.low + one.high - mean.low - mean.high) / 2;

        squares += off * off;
        moves += (one.high - one.low) * (one.high - one.low) / 4;
    }

    struct interval deviation =
        interval_around(sqrt(squares / (count - 1)), sqrt(moves / (count - 1)));

    /* The most is that of one frame among zeros. */
    return (struct interval){fmax(deviation.low, 0) / mean.high,
                             fmin(deviation.high / mean.low, sqrt(count))};
}

/* `larger` is over 0. */
static double unlikeness(double smaller, double larger)
{
    double ratio = smaller / larger;

    return 1 - 2 * ratio / (1 + ratio * ratio);
}

static struct interval decorrelation(struct series frames)
{
    struct interval sum = {0, 0};

    for (uint64_t i = 1; i < frames.count; i++) {
        struct interval a = magnitude_at(frames, i - 1, 0);
        struct interval b = magnitude_at(frames, i, 0);
        struct interval gap = {fmin(a.high, b.high), fmax(a.low, b.low)};

        sum.low += gap.low < gap.high ? unlikeness(gap.low, gap.high) : 0;
        sum.high += fmax(unlikeness(a.low, b.high), unlikeness(b.low, a.high));
    }
    /* As the formula is written, it subtracts from 1. */
    return (struct interval){fmax(sum.low / (double)(frames.count - 1) - FLT_EPSILON, 0),
                             sum.high / (double)(frames.count - 1) + FLT_EPSILON};
}

struct interval group_result(const struct reference *reference, struct series frames)
{
    enum repeat_mode mode = reference->recipe->repeats.mode;
    double rounding = sum_rounding(&reference->job, frames.count);
    struct interval sum = power_sum(frames, mode == REPEAT_MAX);

    if (mode == REPEAT_MAX || !interval_is_known(sum))
        return sum;
    if (mode == REPEAT_MEAN) {
        sum = (struct interval){sum.low / (double)frames.count, sum.high / (double)frames.count};
        return power_finished(sum, 1, rounding);
    }
    return power_finished(
        mode == REPEAT_SPECKLE ? speckle(frames, rounding) : decorrelation(frames), 1, rounding);
}
