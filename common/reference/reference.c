/* The chain in float64, up to the normalised bins. It shares no code with the back ends. */
#include "common/reference/reference.h"

#include "common/reference/codes.h"
#include "common/reference/fft.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A short transform whose size is a power of two costs as little as the sums of so many bins. */
#define QUICK_FFT_BINS 8
#define QUICK_FFT_SIZE (64 * KIB)

/* The least and the greatest of some samples, in I and in Q. */
struct extent {
    double low[2];
    double high[2];
};

static const struct extent no_extent = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};

/* The work on one channel of one frame; without steps across lines, of the whole job. */
struct chain {
    const struct recipe *recipe;
    const struct reference_job *job;
    struct reference *reference;
    struct reference_fft *fft;
    double complex *x;    /* N */
    double complex *mean; /* N + 1: of the frame, or running sums of the line */
    double complex *y;    /* M, or fft_size for `fft` if that is more */
    struct window_norms window;

    uint32_t checked;  /* which of the reference's channels */
    uint32_t selected; /* which of the line stage's */
    const struct step_decoder *channel;
    uint64_t first_line;
    uint64_t first_row;
    uint64_t rows;
    uint64_t lines;
    struct extent frame; /* for frame-mean */
    double frame_raw;
    double complex pivot; /* its first sample, which `mean` is kept without */
};

/* At least the magnitude, and under 1.5 times it. */
static double size_of(double complex value)
{
    return fabs(creal(value)) + fabs(cimag(value));
}

/* Takes in the line, passing over a NaN. */
static void extend(struct extent *extent, const struct chain *chain)
{
    for (size_t j = 0; j < chain->recipe->contract.length; j++) {
        const double parts[2] = {creal(chain->x[j]), cimag(chain->x[j])};

        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            extent->low[i] = parts[i] < extent->low[i] ? parts[i] : extent->low[i];
            extent->high[i] = parts[i] > extent->high[i] ? parts[i] : extent->high[i];
        }
    }
}

static double span_of(struct extent extent)
{
    return fmax(extent.high[0] - extent.low[0], 0) + fmax(extent.high[1] - extent.low[1], 0);
}

static double complex table_value(const struct recipe *recipe, recipe_table table, bool is_complex,
                                  size_t index)
{
    const float *values = recipe_at(recipe, table);

    return is_complex ? __builtin_complex((double)values[2 * index], (double)values[2 * index + 1])
                      : values[index];
}

static double decode_value(const struct chain *chain, const void *data, struct code_place place)
{
    uint64_t code = reference_get_code(&chain->recipe->contract.input, data, place);

    return (reference_code_value(chain->recipe, code) - chain->channel->offset) *
           chain->channel->scale;
}

/* What a source's power or decibels were made from. Other samples stay as they are. */
static double magnitude_of(const struct bypass_step *source, double sample)
{
    /* An infinite sample may give anything, even in decibels. */
    if (source->scale == SCALE_DB && !isinf(sample))
        return source->db_reference * pow(10, sample / 20);
    return source->scale == SCALE_POWER ? sqrt(sample) : sample;
}

/* Fills `x` from sample `from` on. */
static void decode_samples(const struct chain *chain, uint64_t line, size_t from)
{
    const struct contract *contract = &chain->recipe->contract;
    const struct frame_region *kept = &contract->kept;
    const struct piece *piece = chain->job->inputs;
    uint64_t first = chain->job->start + line * contract->hop + from;
    uint64_t line_in_piece = first / kept->samples;
    uint32_t sample = (uint32_t)(first % kept->samples);

    for (size_t j = from; j < contract->length; j++) {
        for (; line_in_piece >= piece->lines; piece++)
            line_in_piece -= piece->lines;

        struct code_place place = {.line = piece->skipped + line_in_piece,
                                   .sample = kept->first_sample + sample,
                                   .channel = chain->channel->channel,
                                   .component = chain->recipe->decode.swap_iq};
        double in_phase =
            magnitude_of(&chain->recipe->bypass, decode_value(chain, piece->data, place));

        place.component ^= 1;
        chain->x[j] = __builtin_complex(in_phase, contract->input.format.is_complex
                                                      ? decode_value(chain, piece->data, place)
                                                      : 0);
        if (++sample == kept->samples) {
            sample = 0;
            line_in_piece++;
        }
    }
}

/* Fills `x` with each of the frame's rows in turn, and returns the size of its largest sample. */
static double decode_row(const struct chain *chain, uint64_t row)
{
    size_t length = chain->recipe->contract.length;
    size_t shared = row ? reference_shared_samples(chain->recipe) : 0;
    double amplitude = 0;
    bool has_nan = false;

    memmove(chain->x, chain->x + length - shared, shared * sizeof(*chain->x));
    decode_samples(chain, chain->first_line + row, shared);
    for (size_t j = 0; j < length; j++) {
        double size = size_of(chain->x[j]);

        amplitude = size > amplitude ? size : amplitude;
        has_nan |= isnan(size);
    }
    return has_nan && chain->job->any_input ? INFINITY : amplitude;
}

/* How many of the frame's lines before line `end` are its row `row`. */
static double repeats_before(const struct chain *chain, uint64_t row, uint64_t end)
{
    return end > row ? (double)divide_up(end - row, chain->rows) : 0;
}

static void find_frame_mean(struct chain *chain)
{
    size_t length = chain->recipe->contract.length;

    memset(chain->mean, 0, length * sizeof(*chain->mean));
    for (uint64_t row = 0; row < chain->rows; row++) {
        double weight = repeats_before(chain, row, chain->lines) / (double)chain->lines;

        chain->frame_raw = fmax(chain->frame_raw, decode_row(chain, row));
        extend(&chain->frame, chain);
        if (row == 0)
            chain->pivot = chain->x[0];
        for (size_t j = 0; j < length; j++)
            chain->mean[j] += weight * (chain->x[j] - chain->pivot);
    }
}

static void subtract_line_mean(const struct chain *chain)
{
    size_t length = chain->recipe->contract.length;
    double complex sum = 0;

    for (size_t j = 0; j < length; j++)
        sum += chain->x[j];
    for (size_t j = 0; j < length; j++)
        chain->x[j] -= sum / (double)length;
}

static void subtract_means_within(const struct chain *chain, uint64_t width)
{
    size_t length = chain->recipe->contract.length;
    double complex *sums = chain->mean;

    /* Beside a large constant, even these sums would lose digits. */
    subtract_line_mean(chain);
    sums[0] = 0;
    for (size_t j = 0; j < length; j++)
        sums[j + 1] = sums[j] + chain->x[j];
    for (size_t j = 0; j < length; j++) {
        size_t low = j - min_u64(j, width);
        size_t high = min_u64(j + width + 1, length);

        chain->x[j] -= (sums[high] - sums[low]) / (double)(high - low);
    }
}

static void subtract_table(const struct chain *chain, struct line_sizes *sizes)
{
    const struct recipe *recipe = chain->recipe;
    const struct background_step *step = &recipe->background;
    double complex level = __builtin_complex(recipe_background_level(recipe, chain->selected, 0),
                                             recipe_background_level(recipe, chain->selected, 1));
    size_t row = step->rows > 1 ? (size_t)chain->selected * recipe->contract.length : 0;
    double largest_entry = 0;
    double largest_rest = 0;

    for (size_t j = 0; j < recipe->contract.length; j++) {
        double complex entry =
            table_value(recipe, step->table, recipe->contract.input.format.is_complex, row + j);

        chain->x[j] = chain->x[j] - level - entry;
        largest_entry = fmax(largest_entry, size_of(level + entry));
        largest_rest = fmax(largest_rest, size_of(chain->x[j]));
    }
    sizes->raw += largest_entry;
    sizes->amplitude += largest_rest;
}

/* `raw` is what decode_row() gave. */
static struct line_sizes subtract_background(const struct chain *chain, double raw)
{
    const struct recipe *recipe = chain->recipe;
    struct line_sizes sizes = {raw, raw, INFINITY};
    struct extent extent = chain->frame;

    if (recipe->background.kind == BACKGROUND_NONE)
        return sizes;
    extend(&extent, chain);
    sizes.amplitude = span_of(extent);
    switch (recipe->background.kind) {
    case BACKGROUND_LINE_MEAN:
        subtract_means_within(chain, recipe->contract.length);
        break;
    case BACKGROUND_HIGHPASS:
        subtract_means_within(chain, recipe->background.width);
        break;
    case BACKGROUND_FRAME_MEAN:
        for (size_t j = 0; j < recipe->contract.length; j++)
            chain->x[j] = chain->x[j] - chain->pivot - chain->mean[j];
        sizes.raw += chain->frame_raw;
        break;
    default:
        subtract_table(chain, &sizes);
    }
    return sizes;
}

static double complex resampled_value(const struct chain *chain, size_t j)
{
    const struct recipe *recipe = chain->recipe;
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    const float *weights = recipe_at(recipe, recipe->resample.weights);
    double complex sum = 0;

    if (recipe->resample.taps == 0)
        return chain->x[j];
    for (size_t tap = 0; tap < recipe->resample.taps; tap++) {
        int64_t at = first[j] + (int64_t)tap;

        sum += (double)weights[tap * recipe->resample.length + j] *
               chain->x[at < 0 ? 0 : min_u64((uint64_t)at, recipe->contract.length - 1)];
    }
    return sum;
}

static uint32_t kept_bin(const struct chain *chain, uint32_t which)
{
    return reference_bin(chain->recipe, chain->job, which);
}

static uint32_t transform_index(const struct chain *chain, uint32_t which)
{
    uint32_t index = chain->recipe->bins.first + kept_bin(chain, which);

    return index >= chain->recipe->transform.size ? index - chain->recipe->transform.size : index;
}

/* Horner's rule, for all bins in one pass. */
static void sum_bins(const struct chain *chain, size_t length, double complex *bins)
{
    double complex turns[REFERENCE_DIRECT_BINS];
    uint32_t count = chain->job->bins;

    for (uint32_t i = 0; i < count; i++) {
        turns[i] =
            cexp(-I * (2 * M_PI * transform_index(chain, i) / chain->recipe->transform.size));
        bins[i] = 0;
    }
    for (size_t j = length; j-- > 0;)
        for (uint32_t i = 0; i < count; i++)
            bins[i] = reference_times(bins[i], turns[i]) + chain->y[j];
}

static void transform(const struct chain *chain, double complex *bins)
{
    const struct recipe *recipe = chain->recipe;
    size_t length = recipe->resample.length / recipe->contract.taps;

    for (size_t j = 0; j < recipe->resample.length; j++)
        chain->y[j] =
            reference_times(resampled_value(chain, j), table_value(recipe, recipe->window.table,
                                                                   recipe->window.is_complex, j));
    for (size_t tap = 1; tap < recipe->contract.taps; tap++)
        for (size_t j = 0; j < length; j++)
            chain->y[j] += chain->y[tap * length + j];
    if (!chain->fft) {
        sum_bins(chain, length, bins);
        return;
    }
    for (size_t j = length; j < recipe->transform.size; j++)
        chain->y[j] = 0;
    reference_fft_run(chain->fft, chain->y);
    for (uint32_t i = 0; i < chain->job->bins; i++)
        bins[i] = chain->y[transform_index(chain, i)];
}

/* In place of the transform. False where a mean may have spread a NaN to other bins, or not. */
static bool take_bins(const struct chain *chain, double complex *bins)
{
    enum background kind = chain->recipe->background.kind;

    for (uint32_t i = 0; i < chain->job->bins; i++)
        bins[i] = chain->x[transform_index(chain, i)];
    if (kind == BACKGROUND_NONE || kind == BACKGROUND_TABLE)
        return true;
    for (size_t j = 0; j < chain->recipe->contract.length; j++)
        if (isnan(size_of(chain->x[j])))
            return false;
    return true;
}

/* Of all bins, once transform() has left them in `y`. */
static double largest_magnitude(const struct chain *chain)
{
    double largest = 0;

    for (size_t j = 0; j < chain->recipe->transform.size; j++) {
        double power = creal(reference_times(chain->y[j], conj(chain->y[j])));

        largest = power > largest ? power : largest;
    }
    return sqrt(largest);
}

/* Where a row of the frame starts in `values` and `slack`. */
static size_t row_start(const struct chain *chain, uint64_t row)
{
    return ((chain->first_row + row) * chain->job->channels + chain->checked) * chain->job->bins;
}

static void transform_rows(const struct chain *chain)
{
    struct slack_terms terms = {chain->job->loudness, chain->job->is_noisy, chain->job->any_input};

    for (uint64_t row = 0; row < chain->rows; row++) {
        size_t start = row_start(chain, row);
        struct line_sizes sizes = subtract_background(chain, decode_row(chain, row));
        bool is_known = true;

        if (reference_takes_bins(chain->recipe))
            is_known = take_bins(chain, chain->reference->values + start);
        else
            transform(chain, chain->reference->values + start);
        if (chain->fft && chain->job->is_noisy)
            sizes.peak = largest_magnitude(chain);

        double slack = reference_slack(chain->recipe, &terms, chain->channel, chain->window, sizes);

        for (uint32_t i = 0; i < chain->job->bins; i++)
            chain->reference->slack[start + i] = is_known ? slack : INFINITY;
    }
}

struct run_statistics {
    double complex mean;
    double deviation;
};

static struct run_statistics study_run(const struct chain *chain, uint32_t bin, uint64_t run)
{
    const double complex *values = chain->reference->values + bin;
    uint64_t lines = chain->lines / FIXED_PATTERN_RUNS;
    uint64_t rows = min_u64(lines, chain->rows);
    double complex mean = 0;
    double variance = 0;

    /* Line i of the run stands for those a whole number of periods after it. */
    for (uint64_t i = 0; i < rows; i++)
        mean += values[row_start(chain, (run * lines + i) % chain->rows)] *
                (repeats_before(chain, i, lines) / (double)lines);
    for (uint64_t i = 0; i < rows; i++) {
        double complex off = values[row_start(chain, (run * lines + i) % chain->rows)] - mean;

        variance += creal(reference_times(off, conj(off))) * repeats_before(chain, i, lines);
    }
    return (struct run_statistics){mean, sqrt(variance / (double)lines)};
}

/*
 * NaN where no run's deviation is finite. Rounding may pick any run that varies nearly as little as
 * the least, so `*slack` covers them.
 */
static double complex least_varying_mean(const struct chain *chain, uint32_t bin, double *slack)
{
    struct run_statistics runs[FIXED_PATTERN_RUNS];
    struct run_statistics best = {__builtin_complex((double)NAN, (double)NAN), INFINITY};
    double noise = 0;
    double doubt = 0;

    for (uint64_t row = 0; row < chain->rows; row++)
        noise = fmax(noise, chain->reference->slack[row_start(chain, row) + bin]);
    for (size_t run = 0; run < FIXED_PATTERN_RUNS; run++) {
        runs[run] = study_run(chain, bin, run);
        if (runs[run].deviation < best.deviation)
            best = runs[run];
    }
    for (size_t run = 0; run < FIXED_PATTERN_RUNS; run++)
        if (runs[run].deviation <= best.deviation + 2 * noise)
            doubt = fmax(doubt, cabs(runs[run].mean - best.mean));
    *slack = noise + doubt;
    return best.mean;
}

static void amplify(double complex *value, double *slack, double gain)
{
    *value *= gain;
    *slack *= fabs(gain);
    if (isnan(*slack) || size_of(*value) + *slack > FLT_MAX)
        *slack = INFINITY;
}

/* A back end may store the bin before its weight, or multiply that by `gain` first. */
static void weigh(double complex *value, double *slack, double gain, double weight)
{
    bool may_vanish = fmin(fabs(gain), 1) * fabs(weight) < FLT_MIN && !isnan(size_of(*value));

    *slack += FLT_MIN + (may_vanish ? size_of(*value) : 0);
    amplify(value, slack, weight);
}

static void correct_bin(const struct chain *chain, uint32_t bin)
{
    const struct recipe *recipe = chain->recipe;
    uint32_t index = transform_index(chain, bin);
    bool edge =
        index == 0 || (recipe->transform.size % 2 == 0 && index == recipe->transform.size / 2);
    double gain = edge ? recipe->normalize.edge_gain : recipe->normalize.gain;
    double complex pattern = 0;
    double least_slack = 0;

    if (recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE)
        pattern = table_value(recipe, recipe->fixed_pattern.table, true, kept_bin(chain, bin));
    else if (recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE)
        pattern = least_varying_mean(chain, bin, &least_slack);
    for (uint64_t row = 0; row < chain->rows; row++) {
        double complex *value = chain->reference->values + row_start(chain, row) + bin;
        double *slack = chain->reference->slack + row_start(chain, row) + bin;

        *value -= pattern;
        *slack = *slack > least_slack ? *slack : least_slack;
        amplify(value, slack, gain);
        if (recipe->weighting.gains)
            weigh(value, slack, gain,
                  creal(table_value(recipe, recipe->weighting.gains, false, kept_bin(chain, bin))));
    }
}

static void run_frame(struct chain *chain)
{
    const struct recipe *recipe = chain->recipe;
    const struct reference_job *job = chain->job;

    for (chain->checked = 0; chain->checked < job->channels; chain->checked++) {
        chain->selected = reference_channel(recipe, job, chain->checked);
        chain->channel = recipe_decoder(recipe, chain->selected);
        chain->frame = no_extent;
        chain->frame_raw = 0;
        if (recipe->background.kind == BACKGROUND_FRAME_MEAN)
            find_frame_mean(chain);
        transform_rows(chain);
        for (uint32_t bin = 0; bin < job->bins; bin++)
            correct_bin(chain, bin);
    }
}

static void run_job(struct chain *chain)
{
    const struct recipe *recipe = chain->recipe;
    const struct piece *frame = chain->job->inputs;

    /* Without a transform, a bin is made of one sample. */
    for (size_t j = 0; j < (reference_takes_bins(recipe) ? 1 : recipe->resample.length); j++) {
        double complex weight =
            table_value(recipe, recipe->window.table, recipe->window.is_complex, j);
        double square = creal(reference_times(weight, conj(weight)));

        chain->window.sum += sqrt(square);
        chain->window.squares += square;
    }
    for (uint64_t rows = reference_rows(chain->job); chain->first_row < rows;) {
        chain->lines = recipe->contract.whole_frames ? frame++->lines : chain->job->lines;
        chain->rows = min_u64(min_u64(chain->lines, chain->job->period), rows - chain->first_row);
        run_frame(chain);
        chain->first_line += chain->lines;
        chain->first_row += chain->rows;
    }
}

int reference_compute(const struct recipe *recipe, const struct reference_job *job,
                      struct reference *reference)
{
    size_t count = reference_rows(job) * job->channels * job->bins;
    uint32_t size = recipe->transform.size;
    bool is_quick = size <= QUICK_FFT_SIZE && (size & (size - 1)) == 0;
    bool direct = reference_takes_bins(recipe) ||
                  job->bins <= (is_quick ? QUICK_FFT_BINS : REFERENCE_DIRECT_BINS);
    struct chain chain = {
        .recipe = recipe,
        .job = job,
        .reference = reference,
        .fft = direct ? NULL : reference_fft_open(recipe->transform.size),
        .x = calloc(recipe->contract.length, sizeof(double complex)),
        .mean = calloc((size_t)recipe->contract.length + 1, sizeof(double complex)),
        .y = calloc(max_u64(recipe->resample.length, direct ? 1 : size), sizeof(double complex)),
    };

    *reference = (struct reference){
        .recipe = recipe,
        .job = *job,
        .values = calloc(count, sizeof(double complex)),
        .slack = calloc(count, sizeof(double)),
    };

    bool ready = (direct || chain.fft) && chain.x && chain.mean && chain.y && reference->values &&
                 reference->slack;

    if (ready)
        run_job(&chain);
    reference_fft_close(chain.fft);
    free(chain.x);
    free(chain.mean);
    free(chain.y);
    return ready ? 0 : -ENOMEM;
}

void reference_free(struct reference *reference)
{
    free(reference->values);
    free(reference->slack);
}
