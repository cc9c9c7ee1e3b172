/* Carries bounds through sums, extremes, speckle and decorrelation. */
#include "common/reference/joins.h"

/* A back end must split a longer sum, to keep the accuracy. */
#define MOST_NARROW_TERMS 1024

double sum_rounding(const struct reference_job *job, uint64_t terms)
{
    /* The promised accuracy has no allowance for it. */
    if (job->loudness > 0)
        return 0;
    return (double)min_u64(terms, MOST_NARROW_TERMS) * FLT_EPSILON / 2;
}

double ratio_rounding(const struct reference_job *job, uint64_t terms)
{
    return fmax(sum_rounding(job, terms), REFERENCE_TOLERANCE);
}

struct interval power_joined(struct interval total, struct interval more, double weight,
                             enum merge rule)
{
    if (interval_is_open(total) || interval_is_open(more))
        return ANY_VALUE;
    if (rule == MERGE_MAX && !isnan(total.low + more.low))
        return (struct interval){fmax(total.low, more.low), fmax(total.high, more.high)};
    if (rule == MERGE_MIN && !isnan(total.low + more.low))
        return (struct interval){fmin(total.low, more.low), fmin(total.high, more.high)};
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

struct interval series_power(struct series series, enum merge rule)
{
    struct interval sum = rule == MERGE_MIN ? series_at(series, 0).power : (struct interval){0, 0};

    for (uint64_t i = 0; i < series_distinct(series); i++)
        sum = power_joined(sum, series_at(series, i).power, series_weight(series, i), rule);
    return sum;
}

struct interval angle_moved(double angle, double share)
{
    double turn = share < 1 ? asin(share) : M_PI_2;

    return (struct interval){fmax(angle - turn, 0), fmin(angle + turn, M_PI_2)};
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
    struct interval sum = series_power(frames, mode == REPEAT_MAX ? MERGE_MAX : MERGE_SUM);

    if (mode == REPEAT_MAX || !interval_is_known(sum))
        return sum;
    if (mode == REPEAT_MEAN) {
        sum = (struct interval){sum.low / (double)frames.count, sum.high / (double)frames.count};
        return power_finished(sum, 1, rounding);
    }
    return power_finished(
        mode == REPEAT_SPECKLE ? speckle(frames, rounding) : decorrelation(frames), 1, rounding);
}
