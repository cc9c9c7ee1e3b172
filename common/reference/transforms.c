/* The transforms across lines and across channels in float64, and the slack that they carry. */
#include "common/reference/transforms.h"

#include "common/reference/fft.h"

#include <stdlib.h>

struct transforms {
    const struct reference *reference;
    struct reference_fft *across_lines;
    struct reference_fft *across_channels;
    uint64_t weighted_lines; /* of the frame that `weights` are for */
    double *weights;
    double complex *turns; /* [transmitters][line_fft] */
    double complex *work;
};

/* What is known of the terms of one transform. */
struct terms {
    double size; /* the sum of their magnitudes, at least */
    double slack;
    double slack_squares;
};

static void make_turns(const struct line_fft_step *step, double complex *turns)
{
    int64_t size = step->size;

    for (int64_t group = 0; group < step->transmitters; group++)
        for (int64_t bin = -(size / 2); bin < size - size / 2; bin++)
            *turns++ =
                cexp(-I * (2 * M_PI * (double)(bin * group) / (double)(size * step->transmitters)));
}

struct transforms *transforms_open(const struct reference *reference)
{
    const struct recipe *recipe = reference->recipe;
    size_t lines = max_u64(recipe->line_fft.size, 1);
    size_t channels = max_u64(recipe->channel_fft.size, 1);
    struct transforms *made = malloc(sizeof(*made));

    if (!made)
        return NULL;
    *made = (struct transforms){
        .reference = reference,
        .across_lines = reference_fft_open(lines),
        .across_channels = reference_fft_open(channels),
        .weights = calloc(lines, sizeof(double)),
        .turns = calloc(lines * max_u64(recipe->line_fft.transmitters, 1), sizeof(double complex)),
        .work = calloc(max_u64(lines, channels), sizeof(double complex)),
    };
    if (!made->across_lines || !made->across_channels || !made->weights || !made->turns ||
        !made->work) {
        transforms_close(made);
        return NULL;
    }
    make_turns(&recipe->line_fft, made->turns);
    return made;
}

void transforms_close(struct transforms *transforms)
{
    if (!transforms)
        return;
    reference_fft_close(transforms->across_lines);
    reference_fft_close(transforms->across_channels);
    free(transforms->weights);
    free(transforms->turns);
    free(transforms->work);
    free(transforms);
}

static void make_weights(struct transforms *transforms, uint32_t lines)
{
    const struct recipe *recipe = transforms->reference->recipe;
    const struct line_fft_step *step = &recipe->line_fft;
    const float *table = recipe_at(recipe, step->weights);
    bool is_table = step->window == WINDOW_TABLE;
    double *weights = transforms->weights;
    double sum = 0;
    double squares = 0;

    for (uint32_t j = 0; j < lines; j++) {
        weights[j] =
            is_table ? table[j] : window_at(step->window, &step->window_parameter, j, lines);
        sum += weights[j];
        squares += weights[j] * weights[j];
    }
    for (uint32_t j = 0; !is_table && step->normalize != NORMALIZE_NONE && j < lines; j++)
        weights[j] /= step->normalize == NORMALIZE_DENSITY ? sqrt(squares) : fabs(sum);
    transforms->weighted_lines = lines;
}

static double complex take_term(struct terms *terms, struct disc disc, double weight)
{
    double size = fabs(creal(disc.centre)) + fabs(cimag(disc.centre));
    double slack = fabs(weight) * disc.slack;

    /* A weight that float32 cannot hold is taken as 0. */
    if (fabs(weight) < FLT_MIN && !isnan(size))
        slack += fabs(weight) * size;
    terms->size += isnan(size) ? 0 : fabs(weight) * size;
    terms->slack += slack;
    terms->slack_squares += slack * slack;
    return weight * disc.centre;
}

static double slack_after(const struct reference_job *job, struct terms terms, uint32_t size)
{
    double headroom = TRANSFORM_HEADROOM * (double)size;

    /* Written so that a NaN counts too. */
    if (!((terms.size + terms.slack) * headroom <= FLT_MAX))
        return INFINITY;
    if (job->transformed_loudness > 0)
        return sqrt(terms.slack_squares) + headroom * FLT_MIN;
    return terms.slack + REFERENCE_TOLERANCE * terms.size + headroom * FLT_MIN;
}

/* Puts the negative bins first. */
static void store_centred(const double complex *bins, uint32_t size, const double complex *turns,
                          double slack, union cell *cells, uint64_t step)
{
    for (uint32_t place = 0, bin = (size + 1) / 2; place < size; place++, bin++) {
        double complex value = bins[bin < size ? bin : bin - size];

        cells[place * step].disc = (struct disc){
            isinf(slack) ? 0 : reference_times(value, turns ? turns[place] : 1), slack};
    }
}

static void transform_lines(const struct transforms *transforms, uint32_t channel,
                            union cell *cells, uint64_t step, uint64_t period)
{
    const struct reference *reference = transforms->reference;
    const struct recipe *recipe = reference->recipe;
    uint32_t size = recipe->line_fft.size;
    uint32_t receivers = recipe->frame_stage.channels / recipe->line_fft.transmitters;
    size_t group = reference_channel(recipe, &reference->job, channel) / receivers;
    struct terms terms = {0};

    for (uint64_t line = 0, row = 0; line < size; line++, row = row + 1 < period ? row + 1 : 0)
        transforms->work[line] =
            line < transforms->weighted_lines
                ? take_term(&terms, cells[row * step + channel].disc, transforms->weights[line])
                : 0;
    reference_fft_run(transforms->across_lines, transforms->work);
    store_centred(transforms->work, size, transforms->turns + group * size,
                  slack_after(&reference->job, terms, size), cells + channel, step);
}

static void transform_channels(const struct transforms *transforms, union cell *line)
{
    const struct reference_job *job = &transforms->reference->job;
    const struct channel_fft_step *step = &transforms->reference->recipe->channel_fft;
    struct terms terms = {0};

    for (uint32_t i = 0; i < step->size; i++)
        transforms->work[i] = i < job->channels ? take_term(&terms, line[i].disc, step->gain) : 0;
    reference_fft_run(transforms->across_channels, transforms->work);
    store_centred(transforms->work, step->size, NULL, slack_after(job, terms, step->size), line, 1);
}

uint64_t transforms_run(struct transforms *transforms, union cell *cells, uint64_t step,
                        uint64_t period, uint64_t lines)
{
    const struct recipe *recipe = transforms->reference->recipe;
    const struct reference_job *job = &transforms->reference->job;
    /* The tolerance grows as the loudness does, and keeps the gain of this bin. */
    double promised = job->transformed_loudness > 0
                          ? cells->disc.slack * job->transformed_loudness / job->loudness
                          : 0;

    if (!recipe->line_fft.size && !recipe->channel_fft.size)
        return period;
    if (recipe->line_fft.size) {
        if (lines != transforms->weighted_lines)
            make_weights(transforms, (uint32_t)lines);
        for (uint32_t channel = 0; channel < job->channels; channel++)
            transform_lines(transforms, channel, cells, step, period);
        period = recipe->line_fft.size;
    }
    for (uint64_t line = 0; recipe->channel_fft.size && line < period; line++)
        transform_channels(transforms, cells + line * step);
    for (uint64_t i = 0; promised > 0 && i < period * step; i++)
        cells[i].disc.slack = fmax(cells[i].disc.slack, promised);
    return period;
}
