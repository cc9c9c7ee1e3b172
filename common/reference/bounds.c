/* The rest of the chain in float64, as the bounds that a part's results must lie within. */
#include "common/reference/bounds.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define POWER_FLOOR 1e-30
#define ROUNDING (4 * (double)FLT_EPSILON) /* of the last few float32 operations, relative */
#define LOGARITHM_ERROR 2e-5               /* dB */

/* Both NaN where the result must be NaN. From -infinity to infinity, a NaN passes too. */
struct interval {
    double low;
    double high;
};

static const struct interval anything = {-INFINITY, INFINITY};

struct bounds {
    const struct recipe *recipe;
    struct reference_job job; /* for its channels and bins */
    uint32_t components;
    struct runs runs;
    uint64_t period;           /* of the whole runs */
    struct interval *head;     /* [channels][bins] */
    struct interval *tail;     /* the same */
    struct interval results[]; /* [period][channels][bins][components] */
};

static struct interval around(double value, double slack)
{
    return isinf(slack) ? anything : (struct interval){value - slack, value + slack};
}

static struct interval widened(struct interval interval, double absolute)
{
    interval.low -= ROUNDING * fabs(interval.low) + absolute;
    interval.high += ROUNDING * fabs(interval.high) + absolute;
    return interval;
}

/* Of the sum or maximum of the power of `lines` lines from `first`, at one place of a row. */
static struct interval run_power(const struct reference *reference, size_t place, uint64_t first,
                                 uint64_t lines)
{
    size_t row_size = (size_t)reference->job.channels * reference->job.bins;
    struct interval run = {0, 0};

    for (uint64_t i = 0; i < min_u64(lines, reference->job.period); i++) {
        size_t at = (first + i) % reference->job.period * row_size + place;
        double complex value = reference->values[at];
        double magnitude = sqrt(creal(value) * creal(value) + cimag(value) * cimag(value));
        struct interval one = widened(around(magnitude, reference->slack[at]), FLT_MIN);
        double repeats = (double)divide_up(lines - i, reference->job.period);

        if (isinf(reference->slack[at]))
            return anything;
        if (isnan(magnitude))
            return one;
        one.low = one.low > 0 ? one.low * one.low : 0;
        one.high *= one.high;
        if (reference->recipe->average.mode == AVERAGE_MAX)
            run = (struct interval){fmax(run.low, one.low), fmax(run.high, one.high)};
        else
            run = (struct interval){run.low + repeats * one.low, run.high + repeats * one.high};
    }
    return run;
}

static double scale_power(const struct recipe *recipe, double power)
{
    if (recipe->average.mode == AVERAGE_MEAN)
        power /= (double)recipe->contract.run_lines;
    if (recipe->scale.kind == SCALE_MAGNITUDE)
        return sqrt(power);
    if (recipe->scale.kind == SCALE_POWER)
        return power;
    return 10 * log10(fmax(power / recipe->scale.db_reference / recipe->scale.db_reference,
                           POWER_FLOOR));
}

static struct interval scaled(const struct recipe *recipe, struct interval power)
{
    if (isnan(power.low) || power.low == -INFINITY)
        return power;

    struct interval value =
        widened((struct interval){scale_power(recipe, power.low), scale_power(recipe, power.high)},
                recipe->scale.kind == SCALE_DB ? LOGARITHM_ERROR : 2 * (double)FLT_MIN);

    if (value.high > FLT_MAX)
        value.high = INFINITY;
    return value;
}

static struct interval encoded(const struct recipe *recipe, struct interval value)
{
    double top = recipe->contract.output.format.type == SAMPLE_U8 ? UINT8_MAX : UINT16_MAX;
    double low = recipe->encode.range_low;
    double factor = top / (recipe->encode.range_high - low);
    double blur = ROUNDING * (top + fabs(low * factor)) + FLT_MIN * fabs(factor);
    double one = (value.low - low) * factor;
    double other = (value.high - low) * factor;

    if (isnan(value.low))
        return (struct interval){0, 0};
    if (fabs(factor) > FLT_MAX || fabs(factor) < FLT_MIN || fabs(low) > FLT_MAX / 2)
        return anything;
    return (struct interval){fmin(fmax(rint(fmin(one, other) - blur), 0), top),
                             fmin(fmax(rint(fmax(one, other) + blur), 0), top)};
}

/* Of the whole run that starts at line `first`. */
static void bound_run(const struct reference *reference, uint64_t first, struct interval *to)
{
    const struct recipe *recipe = reference->recipe;
    size_t row_size = (size_t)reference->job.channels * reference->job.bins;
    size_t row = first % reference->job.period * row_size;

    for (size_t place = 0; place < row_size; place++) {
        if (recipe->scale.kind == SCALE_COMPLEX) {
            double complex value = reference->values[row + place];
            double slack = reference->slack[row + place] + ROUNDING * cabs(value) + FLT_MIN;

            /* A sum that is NaN need not be so in both its parts. */
            *to++ = isnan(slack) ? anything : around(creal(value), slack);
            *to++ = isnan(slack) ? anything : around(cimag(value), slack);
            continue;
        }

        struct interval value =
            scaled(recipe, run_power(reference, place, first, recipe->contract.run_lines));

        *to++ = recipe->contract.output.format.type == SAMPLE_F32 ? value : encoded(recipe, value);
    }
}

struct bounds *bounds_of(const struct reference *reference, const struct part *part)
{
    const struct recipe *recipe = reference->recipe;
    const struct contract *contract = &recipe->contract;
    struct runs runs = runs_of(contract->run_lines, part->phase + part->first_line, part->lines);
    uint64_t period = min_u64(runs.whole, reference->job.period);
    uint32_t components = recipe->scale.kind == SCALE_COMPLEX ? 2 : 1;
    size_t row_size = (size_t)reference->job.channels * reference->job.bins;
    size_t results = period * row_size * components;
    size_t sums = contract_has_runs(contract) ? row_size : 0;
    struct bounds *bounds =
        malloc(sizeof(*bounds) + (results + 2 * sums) * sizeof(struct interval));

    if (!bounds)
        return NULL;
    *bounds = (struct bounds){
        .recipe = recipe,
        .job = reference->job,
        .components = components,
        .runs = runs,
        .period = period,
        .head = bounds->results + results,
        .tail = bounds->results + results + sums,
    };
    for (uint64_t run = 0; run < period; run++)
        bound_run(reference, part->first_line + runs.head_lines + run * contract->run_lines,
                  bounds->results + run * row_size * components);
    for (size_t place = 0; place < sums; place++) {
        bounds->head[place] = run_power(reference, place, part->first_line, runs.head_lines);
        bounds->tail[place] = run_power(
            reference, place, part->first_line + part->lines - runs.tail_lines, runs.tail_lines);
    }
    return bounds;
}

void bounds_free(struct bounds *bounds)
{
    free(bounds);
}

static bool within(struct interval interval, double value)
{
    if (value >= interval.low && value <= interval.high)
        return true;
    return isnan(value) && (isnan(interval.low) || interval.low == -INFINITY);
}

SHARED_INLINE double value_at(enum sample_type type, const void *line, size_t index)
{
    switch (type) {
    case SAMPLE_U8:
        return ((const uint8_t *)line)[index];
    case SAMPLE_U16:
        return ((const uint16_t *)line)[index];
    case SAMPLE_F32:
        return ((const float *)line)[index];
    default:
        return ((const double *)line)[index];
    }
}

static int check_line(const struct bounds *bounds, enum sample_type type, const void *line,
                      const struct interval *expected, struct error *error)
{
    const struct geometry *output = &bounds->recipe->contract.output;
    const struct reference_job *job = &bounds->job;
    uint32_t components = bounds->components;

    for (uint32_t i = 0; i < job->channels; i++) {
        uint32_t channel = reference_pick(job->first_channel, i, job->channels, output->channels);

        for (uint32_t j = 0; j < job->bins; j++) {
            uint32_t bin = reference_pick(job->first_bin, j, job->bins, output->samples);
            size_t index = ((size_t)channel * output->samples + bin) * components;

            for (size_t end = index + components; index < end; index++, expected++)
                if (!within(*expected, value_at(type, line, index)))
                    return error_set(error, -EBADMSG,
                                     "channel %u, bin %u is %.9g, and should be from %.9g to %.9g",
                                     channel, bin, value_at(type, line, index), expected->low,
                                     expected->high);
        }
    }
    return 0;
}

static int check_sums(const struct bounds *bounds, const char *name, const struct piece *sums,
                      const struct interval *expected, struct error *error)
{
    int result = check_line(bounds, SAMPLE_F64, sums->data, expected, error);

    if (result < 0)
        error_prefix(error, "the power of the %s lines of an average", name);
    return result;
}

int bounds_check(const struct bounds *bounds, const struct part *part, struct error *error)
{
    const struct geometry *output = &bounds->recipe->contract.output;
    size_t row_size = (size_t)bounds->job.channels * bounds->job.bins * bounds->components;
    const struct piece *piece = part->outputs;
    uint64_t line = bounds->runs.first;

    for (uint64_t run = 0; run < bounds->runs.whole; run++, line++) {
        for (; line >= piece->lines; piece++)
            line -= piece->lines;
        if (check_line(bounds, output->format.type,
                       (const char *)piece->data + geometry_bytes(output, line),
                       bounds->results + run % bounds->period * row_size, error) < 0) {
            error_prefix(error, "line %" PRIu64, bounds->runs.first + run);
            return -EBADMSG;
        }
    }
    if (bounds->runs.head_lines && check_sums(bounds, "last", &part->head, bounds->head, error) < 0)
        return -EBADMSG;
    if (bounds->runs.tail_lines)
        return check_sums(bounds, "first", &part->tail, bounds->tail, error);
    return 0;
}
