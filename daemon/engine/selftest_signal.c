/* The self-test's known input: noise and a tone, in stretches of three loudnesses, in any format.
 */
#include "daemon/engine/selftest_signal.h"

#include "common/reference/codes.h"
#include "common/reference/fft.h"
#include "daemon/engine/selftest_tone.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define QUIET_CODES 4.0
#define QUIET_FLOAT 1e-3
#define TONE_SHARE 0.6 /* of the amplitude, where there is a tone */
#define FEW_VALUES 32
#define FLOAT_EXTREME 1e30
#define CHANNEL_TURN 0.3   /* of the tone, from one channel to the next: an angle */
#define WHOLE_BYTE_LINES 4 /* so many lines of any format end on a byte's border */

/*
 * A line's tolerance follows its loudness. So noise over all codes shows faults in the high bits
 * and the sign, noise of a few codes about the offset those in the low bits, and noise sized to
 * land inside `range` those that clamping would hide. The loud line has the tone too.
 */
enum loudness {
    LOUD,
    QUIET,
    IN_RANGE,
    LOUDNESSES,
};

/* In codes. */
struct level {
    double centre[2]; /* I and Q */
    double noise;
    double tone;
};

struct signal {
    const struct recipe *recipe;
    const struct reference_job *job;
    struct selftest_tone tone;
    double magnitude;   /* that lands in range */
    enum loudness even; /* of every line, or LOUDNESSES where they take turns */
    uint32_t frame;     /* where the job has a frame_period: the one being written */
};

/* One channel of one piece, being written. */
struct writer {
    const struct recipe *recipe;
    const struct reference_job *job;
    const float complex *tone;
    struct geometry geometry;
    uint32_t samples; /* that each of its lines adds to the signal */
    struct level levels[LOUDNESSES];
    void *data;
    uint32_t channel;
    uint32_t frame;
};

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static bool is_h1(const struct recipe *recipe)
{
    return recipe->average.statistic == STATISTIC_H1;
}

/* Whether results are of use only near some level, which the signal's loudness can bring about. */
static bool has_level(const struct recipe *recipe)
{
    bool is_ratio =
        recipe->repeats.mode == REPEAT_SPECKLE || recipe->repeats.mode == REPEAT_DECORRELATION ||
        recipe->average.statistic == STATISTIC_COHERENCE ||
        recipe->average.statistic == STATISTIC_KURTOSIS || recipe->scale.kind == SCALE_PHASE;

    return !is_ratio && (recipe->contract.output.format.type != SAMPLE_F32 ||
                         recipe->detect.kind == DETECT_ABOVE || recipe->detect.kind == DETECT_MASK);
}

static enum loudness even_loudness(const struct recipe *recipe)
{
    /* An integer output would clamp the loud lines, and every run that has one. */
    if (has_level(recipe))
        return IN_RANGE;
    /* Every line of a filter bank would have a loud tap, which hides faults in the low bits. */
    if (recipe->contract.taps > 1)
        return QUIET;
    /* Only quiet lines would make a minimum, and only loud ones a kurtosis. */
    if (recipe->average.mode == AVERAGE_MIN || recipe->average.mode == AVERAGE_KURTOSIS)
        return IN_RANGE;
    return LOUDNESSES;
}

/* The middle of `range`, or what a detection must pass. */
static double wanted_level(const struct recipe *recipe)
{
    const float *mask = recipe_at(recipe, recipe->detect.mask);

    if (recipe->detect.kind == DETECT_MASK)
        return mask[recipe->frame_stage.result_values / 2];
    if (recipe->detect.kind == DETECT_ABOVE)
        return recipe->detect.level;
    /* The middle of a range for signed values may be 0. */
    if (recipe->average.statistic == STATISTIC_STOKES && recipe->scale.kind == SCALE_POWER)
        return fmax(fabs(recipe->encode.range_low), fabs(recipe->encode.range_high)) / 4;
    return (recipe->encode.range_low + recipe->encode.range_high) / 2;
}

/* Roughly what the frame stage multiplies the magnitude of noise by. */
static double stage_gain(const struct recipe *recipe, const struct reference_job *job)
{
    const float *weights = recipe_at(recipe, recipe->line_fft.weights);
    const struct bin_band *band = recipe_at(recipe, recipe->bands.table);
    double channels = recipe->frame_stage.channels;
    double power = !recipe->line_fft.size;

    /* Lines that repeat gather their noise in fewer Doppler bins. */
    for (uint32_t j = 0; recipe->line_fft.size && j < recipe->contract.kept.lines; j++)
        power +=
            (double)weights[j] * weights[j] * recipe->contract.kept.lines / (double)job->period;
    if (recipe->channel_fft.size)
        power *= channels * recipe->channel_fft.gain * recipe->channel_fft.gain;
    if (recipe->combine.kind == COMBINE_SUM)
        power *= recipe->contract.channels;
    if (recipe->bands.count && recipe->bands.mode != BAND_MAX)
        power *= band->count * band->gain;
    return sqrt(power);
}

/* The geometric mean of the checked bins' weights, but for zeros. */
static double usual_weight(const struct recipe *recipe, const struct reference_job *job)
{
    const float *gains = recipe_at(recipe, recipe->weighting.gains);
    double logarithms = 0;
    double count = 0;

    for (uint32_t i = 0; recipe->weighting.gains && i < job->bins; i++) {
        double gain = fabsf(gains[reference_bin(recipe, job, i)]);

        logarithms += gain > 0 ? log(gain) : 0;
        count += gain > 0;
    }
    return exp(logarithms / fmax(count, 1));
}

/*
 * Before it is normalised, the magnitude that comes out at that level. For H1, that of a channel
 * over the reference's.
 */
static double magnitude_in_range(const struct recipe *recipe, const struct reference_job *job)
{
    double middle = wanted_level(recipe);
    double magnitude = fabs(middle);

    if (recipe->scale.kind == SCALE_POWER)
        magnitude = sqrt(magnitude);
    else if (recipe->scale.kind == SCALE_DB)
        magnitude = recipe->scale.db_reference * pow(10, middle / 20);
    /* The products of unrelated noise partly cancel. */
    if (is_h1(recipe))
        return magnitude * sqrt((double)min_u64(recipe->average.lines, job->period));
    return magnitude / fabs((double)recipe->normalize.gain) / usual_weight(recipe, job) /
           stage_gain(recipe, job);
}

/* In codes, the amplitude that lands in the middle of `range`, where 1 gives bins of `height`. */
static double amplitude_in_range(const struct signal *signal, const struct step_decoder *channel,
                                 double height)
{
    return signal->magnitude / height / fabs(channel->scale);
}

/*
 * A small error moves few of an integer output's codes, and noise gives many that it could move. A
 * tone shows more where few bins are checked, or codes are fine, if it fits inside `range`.
 */
static bool has_tone(const struct signal *signal, const struct step_decoder *channel,
                     enum loudness loudness)
{
    const struct recipe *recipe = signal->recipe;

    if (signal->even != IN_RANGE)
        return loudness == LOUD;
    if (recipe_has_frame_stage(recipe) || reference_takes_bins(recipe))
        return false;
    return (signal->job->bins <= FEW_VALUES || recipe->contract.output.format.type == SAMPLE_U16) &&
           (format_is_float(recipe->contract.input.format) ||
            amplitude_in_range(signal, channel, TONE_SHARE * signal->tone.height) >= 1);
}

/* For H1, in codes. The louder of the channel and the reference is as loud as it can be. */
static double amplitude_in_ratio(const struct signal *signal, const struct step_decoder *channel)
{
    const struct recipe *recipe = signal->recipe;
    const struct step_decoder *reference = recipe_decoder(recipe, recipe->combine.reference);
    double low = -1;
    double high = 1;

    if (!format_is_float(recipe->contract.input.format))
        reference_code_range(recipe, &low, &high);

    double amplitude = (high - low) / 2 / fmax(signal->magnitude, 1);

    return channel == reference
               ? amplitude
               : amplitude * signal->magnitude * fabs(reference->scale / channel->scale);
}

/* Roughly the magnitude of a bin, for noise with an amplitude of 1. */
static double noise_height(const struct recipe *recipe)
{
    if (reference_takes_bins(recipe))
        return 1.0 / 2;
    return sqrt((double)recipe->resample.length / recipe->contract.taps) /
           (recipe->contract.taps > 1 ? 2 : 3);
}

/* In codes. It may be more than the format holds. */
static double amplitude_of(const struct signal *signal, const struct step_decoder *channel,
                           enum loudness loudness)
{
    const struct recipe *recipe = signal->recipe;
    double low;
    double high;

    if (loudness == IN_RANGE && has_level(recipe) && is_h1(recipe))
        return amplitude_in_ratio(signal, channel);
    if (loudness == IN_RANGE && has_level(recipe))
        return amplitude_in_range(signal, channel,
                                  has_tone(signal, channel, loudness)
                                      ? TONE_SHARE * signal->tone.height
                                      : noise_height(recipe));
    if (format_is_float(recipe->contract.input.format))
        return (loudness == QUIET ? QUIET_FLOAT : 1) / fabs(channel->scale);
    reference_code_range(recipe, &low, &high);
    return loudness == LOUD ? INFINITY : loudness == QUIET ? QUIET_CODES : sqrt(high - low);
}

static struct level level_of(const struct signal *signal, const struct step_decoder *channel,
                             enum loudness loudness)
{
    const struct recipe *recipe = signal->recipe;
    bool is_float = format_is_float(recipe->contract.input.format);
    double low = -FLT_MAX;
    double high = FLT_MAX;
    struct level level;

    if (!is_float)
        reference_code_range(recipe, &low, &high);

    double amplitude =
        fmin(fmax(amplitude_of(signal, channel, loudness), is_float ? 1 / FLOAT_EXTREME : 1),
             fmin((high - low) / 2, FLOAT_EXTREME));

    /* About the code that comes out as zero, so that no large DC bin widens the tolerance. */
    for (size_t i = 0; i < COUNT_OF(level.centre); i++) {
        double zero =
            channel->offset +
            (channel->scale == 0
                 ? 0
                 : recipe_background_level(recipe, (uint32_t)(channel - recipe_decoder(recipe, 0)),
                                           (uint32_t)i) /
                       channel->scale);

        level.centre[i] = fmin(fmax(zero, low + amplitude), high - amplitude);
    }
    level.tone = has_tone(signal, channel, loudness) ? TONE_SHARE * amplitude : 0;
    level.noise = amplitude - level.tone;
    return level;
}

/* The samples after which the signal repeats, or else ends. */
static uint64_t signal_period(const struct contract *contract, const struct reference_job *job)
{
    return job->period < job->lines ? job->period * contract->hop
                                    : job->start + contract_samples(contract, job->lines);
}

static void write_sample(const struct writer *writer, struct code_place place, uint64_t position,
                         const struct level *level, double complex turn)
{
    double complex tone =
        reference_times(writer->tone[position % writer->recipe->contract.length], turn);

    place.sample += writer->recipe->contract.kept.first_sample;
    for (; place.component <= writer->geometry.format.is_complex; place.component++) {
        uint64_t noise = scramble(scramble(position + 1) + ((uint64_t)writer->frame << 32) +
                                  2 * (uint64_t)place.channel + place.component);
        bool is_q = place.component != writer->recipe->decode.swap_iq;
        double value = level->centre[is_q] +
                       level->noise * (double)(int64_t)noise / (double)INT64_MAX +
                       level->tone * (is_q ? cimag(tone) : creal(tone));

        reference_put_code(&writer->geometry, writer->data, place,
                           reference_code_near(writer->recipe,
                                               reference_source_sample(writer->recipe, value),
                                               noise));
    }
}

/* For a frame stage, the tone moves and comes from one side. It turns whole times in a period. */
static double complex turn_of(const struct writer *writer, uint64_t line)
{
    uint64_t period = writer->job->period;
    uint64_t step = divide_up(period, 4);

    if (!recipe_has_frame_stage(writer->recipe))
        return 1;
    return cexp(
        I * (2 * M_PI * ((double)(line * step) / (double)period + CHANNEL_TURN * writer->channel)));
}

/* A transform across lines would drown the quiet ones, so there whole results are quiet. */
static enum loudness loudness_of(const struct writer *writer, uint64_t line)
{
    const struct contract *contract = &writer->recipe->contract;

    if (!contract->transformed_lines)
        return line % LOUDNESSES;
    return contract->group_frames == 1 ? writer->frame % LOUDNESSES : LOUD;
}

/* Writes `count` samples from the piece's start, which is sample `first` of the signal. */
static void write_samples(const struct writer *writer, uint64_t first, uint64_t count)
{
    const struct contract *contract = &writer->recipe->contract;
    uint64_t period = signal_period(contract, writer->job);
    /* Counted from the job's first line, so that each line starts a stretch of one loudness. */
    uint64_t position = (first + period - writer->job->start % period) % period;

    for (uint64_t done = 0; done < count;) {
        uint64_t into_hop = position % contract->hop;
        uint64_t stretch =
            min_u64(min_u64(contract->hop - into_hop, period - position), count - done);
        uint64_t used = min_u64(stretch, contract->length - min_u64(into_hop, contract->length));
        const struct level *level = &writer->levels[loudness_of(writer, position / contract->hop)];
        double complex turn = turn_of(writer, position / contract->hop);
        struct code_place place = {.line = done / writer->samples,
                                   .sample = (uint32_t)(done % writer->samples),
                                   .channel = writer->channel};

        for (uint64_t i = 0; i < used; i++) {
            write_sample(writer, place, position + i, level, turn);
            if (++place.sample == writer->samples) {
                place.sample = 0;
                place.line++;
            }
        }
        done += stretch;
        position = (position + stretch) % period;
    }
}

/* Where nothing marks the ends of lines, lines of one sample repeat much sooner. */
static struct geometry shortest_lines(struct geometry input, uint32_t kept_samples)
{
    uint64_t sample_bits = (uint64_t)format_sample_bits(input.format) * input.channels;

    if (!format_is_packed(input.format) && (input.channels == 1 || !input.planar) &&
        input.line_bits == sample_bits * kept_samples) {
        input.samples = 1;
        input.line_bits = sample_bits;
    }
    return input;
}

/* Writes the lines up to where they repeat, and copies the rest. */
static void write_piece(const struct signal *signal, const struct piece *piece, uint64_t first)
{
    const struct recipe *recipe = signal->recipe;
    const struct reference_job *job = signal->job;
    const struct contract *contract = &recipe->contract;
    uint32_t kept = contract->kept.samples;
    struct geometry geometry = shortest_lines(contract->input, kept);
    struct writer writer = {recipe,
                            job,
                            signal->tone.samples,
                            geometry,
                            (uint32_t)min_u64(geometry.samples, kept),
                            .data = piece->data,
                            .frame = signal->frame};
    uint64_t period = signal_period(contract, job);
    uint64_t lines = ((uint64_t)piece->skipped + piece->lines) * kept / writer.samples;
    uint64_t distinct = period / common_divisor(period, writer.samples) *
                        (writer.geometry.line_bits % 8 ? WHOLE_BYTE_LINES : 1);
    uint64_t bytes = geometry_bytes(&writer.geometry, lines);
    uint64_t written = geometry_bytes(&writer.geometry, min_u64(distinct, lines));

    /* Skipped lines get the signal too, as if it began in them. */
    first += period - (uint64_t)piece->skipped * kept % period;
    memset(piece->data, 0xff, written);
    for (uint32_t i = 0; i < job->channels; i++) {
        const struct step_decoder *channel =
            recipe_decoder(recipe, reference_channel(recipe, job, i));

        writer.channel = channel->channel;
        for (int loudness = 0; loudness < LOUDNESSES; loudness++)
            writer.levels[loudness] =
                level_of(signal, channel,
                         signal->even == LOUDNESSES ? (enum loudness)loudness : signal->even);
        write_samples(&writer, first, min_u64(distinct, lines) * writer.samples);
    }
    for (; written < bytes; written *= 2)
        memcpy((char *)piece->data + written, piece->data, min_u64(written, bytes - written));
    memset((char *)piece->data + bytes, 0xff, PIECE_SLACK);
}

/* An earlier input that holds the same samples as number `index`, or NULL. */
static const struct piece *find_twin(const struct signal *signal, uint32_t index)
{
    const struct contract *contract = &signal->recipe->contract;
    const struct piece *piece = &signal->job->inputs[index];
    uint64_t period = signal_period(contract, signal->job);
    uint64_t distance = 0;

    while (index-- > 0) {
        const struct piece *other = &signal->job->inputs[index];

        distance += (uint64_t)other->lines * contract->kept.samples;
        if (distance % period == 0 && other->lines == piece->lines &&
            other->skipped == piece->skipped)
            return other;
    }
    return NULL;
}

static void write_pieces(const struct signal *signal, uint32_t count)
{
    const struct contract *contract = &signal->recipe->contract;
    uint64_t first = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct piece *piece = &signal->job->inputs[i];
        const struct piece *twin = find_twin(signal, i);
        uint64_t bytes = geometry_bytes(&contract->input, piece->skipped + piece->lines);

        if (twin)
            memcpy(piece->data, twin->data, bytes + PIECE_SLACK);
        else
            write_piece(signal, piece, first);
        first += (uint64_t)piece->lines * contract->kept.samples;
    }
}

bool selftest_write_signal(const struct recipe *recipe, const struct reference_job *job,
                           uint32_t count, bool at_level)
{
    struct signal signal = {recipe,
                            job,
                            selftest_tone_make(recipe, job),
                            magnitude_in_range(recipe, job),
                            at_level ? even_loudness(recipe) : LOUDNESSES,
                            0};

    if (!signal.tone.samples)
        return false;
    for (; signal.frame < job->frame_period; signal.frame++)
        write_piece(&signal, &job->inputs[signal.frame], 0);
    if (!job->frame_period)
        write_pieces(&signal, count);
    free(signal.tone.samples);
    return true;
}
