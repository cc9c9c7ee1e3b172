/* Carries bounds through `average`: means, extremes, pulse pairs and kurtosis. */
#include "common/reference/runs.h"

#include "common/reference/fft.h"
#include "common/reference/products.h"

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

static void pair_numbers(const struct reference *reference, struct series lines,
                         struct interval *numbers, size_t step)
{
    struct disc sum = pair_sum(reference, lines);
    struct disc first = disc_stored(series_at(lines, 0).disc);
    struct disc last = disc_stored(series_at(lines, lines.count - 1).disc);

    for (uint32_t i = 0; i < 2; i++) {
        numbers[(PAIR_SUM + i) * step] = disc_component(sum, i);
        numbers[(PAIR_FIRST + i) * step] = disc_component(first, i);
        numbers[(PAIR_LAST + i) * step] = disc_component(last, i);
    }
}

static struct interval joined_power(const struct recipe *recipe, struct series lines)
{
    if (recipe->average.mode == AVERAGE_MIN)
        return series_power(lines, MERGE_MIN);
    return series_power(lines, recipe->average.mode == AVERAGE_MAX ? MERGE_MAX : MERGE_SUM);
}

static void kurtosis_numbers(const struct reference *reference, struct series lines,
                             struct interval *numbers, size_t step)
{
    double rounding = sum_rounding(&reference->job, lines.count) + ROUNDING;
    struct interval squares = {0, 0};

    for (uint64_t i = 0; i < series_distinct(lines); i++) {
        struct interval power = series_at(lines, i).power;

        if (interval_is_known(power))
            power = (struct interval){power.low * power.low, power.high * power.high};
        squares = power_joined(squares, power, series_weight(lines, i), MERGE_SUM);
    }
    numbers[0] = interval_widened(series_power(lines, MERGE_SUM), rounding, 0);
    numbers[step] = interval_widened(squares, rounding, 0);
}

/*
 * The run's powers are a vector, and M sum(P^2) / sum(P)^2 - 1 is the squared tangent of its angle
 * to one of equal powers. The most is that of one line among zeros.
 */
static struct interval kurtosis(const struct reference *reference, struct series lines)
{
    struct interval sum = series_power(lines, MERGE_SUM);
    double count = (double)lines.count;
    double mean = (sum.low + sum.high) / 2 / count;
    double across = 0;
    double moves = 0;

    if (!interval_is_known(sum))
        return sum;
    for (uint64_t i = 0; i < series_distinct(lines); i++) {
        struct interval power = series_at(lines, i).power;
        double off = (power.low + power.high) / 2 - mean;
        double move = (power.high - power.low) / 2;

        across += series_weight(lines, i) * off * off / count;
        moves += series_weight(lines, i) * move * move / count;
    }

    struct interval angle =
        angle_moved(atan2(sqrt(across), mean), sqrt(moves / (across + mean * mean)));
    double low = tan(angle.low) * tan(angle.low);
    double high = fmin(tan(angle.high) * tan(angle.high), count - 1);
    /* Of three sums, before 1 is subtracted. */
    double rounding = 3 * ratio_rounding(&reference->job, lines.count);

    return power_finished(
        (struct interval){fmax(low - rounding * (1 + low), 0), high + rounding * (1 + high)},
        (count + 1) / (count - 1), 0);
}

void run_numbers(const struct reference *reference, struct series lines, uint32_t channel,
                 struct interval *numbers, size_t step)
{
    if (lines.count == 0)
        return;
    switch (reference->recipe->average.statistic) {
    case STATISTIC_POWER:
        *numbers = joined_power(reference->recipe, series_of_channel(lines, channel));
        break;
    case STATISTIC_KURTOSIS:
        kurtosis_numbers(reference, series_of_channel(lines, channel), numbers, step);
        break;
    case STATISTIC_PAIRS:
        pair_numbers(reference, series_of_channel(lines, channel), numbers, step);
        break;
    default:
        product_numbers(reference, lines, channel, numbers, step);
    }
}

union cell run_result(const struct reference *reference, struct series lines, uint32_t channel)
{
    const struct average_step *step = &reference->recipe->average;
    double count = (double)lines.count;
    union cell run;

    if (statistic_is_cross(step->statistic))
        return product_result(reference, lines, channel);
    lines = series_of_channel(lines, channel);
    if (lines.count == 1)
        return series_at(lines, 0);
    if (step->mode == AVERAGE_KURTOSIS)
        return (union cell){.power = kurtosis(reference, lines)};
    if (step->mode == AVERAGE_PULSE_PAIR) {
        run.disc = pair_sum(reference, lines);
        return (union cell){.disc = {run.disc.centre / (count - 1), run.disc.slack / (count - 1)}};
    }
    run.power = joined_power(reference->recipe, lines);
    if (step->mode == AVERAGE_MEAN)
        run.power = (struct interval){run.power.low / count, run.power.high / count};
    return run;
}
