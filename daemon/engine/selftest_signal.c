/* The self-test's known input: noise, in stretches of three loudnesses, written in any format. */
#include "daemon/engine/selftest_signal.h"

#include "common/reference/codes.h"

#include <math.h>
#include <string.h>

#define QUIET_CODES 4.0
#define QUIET_FLOAT 1e-3
#define FLOAT_EXTREME 1e30
#define WHOLE_BYTE_LINES 4 /* so many lines of any format end on a byte's border */

/*
 * A line's tolerance follows its loudness. So noise over all codes shows faults in the high bits
 * and the sign, noise of a few codes about the offset those in the low bits, and noise sized to
 * land inside `range` those that clamping would hide.
 */
enum loudness {
    LOUD,
    QUIET,
    IN_RANGE,
    LOUDNESSES,
};

struct level {
    double centre;
    double amplitude;
};

/* One channel of one piece, being written. */
struct writer {
    const struct recipe *recipe;
    const struct reference_job *job;
    struct geometry geometry;
    uint32_t samples; /* that each of its lines adds to the signal */
    struct level levels[LOUDNESSES];
    void *data;
    uint32_t channel;
};

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* Roughly the amplitude of x at which noise comes out in the middle of `range`. */
static double amplitude_in_range(const struct recipe *recipe)
{
    double middle = (recipe->encode.range_low + recipe->encode.range_high) / 2;
    double magnitude = fabs(middle);

    if (recipe->scale.kind == SCALE_POWER)
        magnitude = sqrt(magnitude);
    else if (recipe->scale.kind == SCALE_DB)
        magnitude = recipe->scale.db_reference * pow(10, middle / 20);
    return 3 * magnitude / (recipe->normalize.gain * sqrt(recipe->resample.length));
}

static struct level level_of(const struct recipe *recipe, const struct step_decoder *channel,
                             enum loudness loudness)
{
    bool aimed = loudness == IN_RANGE && recipe->contract.output.format.type != SAMPLE_F32;
    double amplitude = (aimed ? amplitude_in_range(recipe) : 1) / fabs(channel->scale);
    double low;
    double high;

    if (format_is_float(recipe->contract.input.format)) {
        amplitude = fmin(fmax(amplitude, 1 / FLOAT_EXTREME), FLOAT_EXTREME);
        return (struct level){channel->offset, amplitude * (loudness == QUIET ? QUIET_FLOAT : 1)};
    }
    reference_code_range(recipe, &low, &high);
    if (!aimed)
        amplitude = loudness == LOUD    ? INFINITY
                    : loudness == QUIET ? QUIET_CODES
                                        : sqrt(high - low);
    amplitude = fmin(fmax(amplitude, 1), (high - low) / 2);
    return (struct level){fmin(fmax(channel->offset, low + amplitude), high - amplitude),
                          amplitude};
}

/* The samples after which the signal repeats, or else ends. */
static uint64_t signal_period(const struct contract *contract, const struct reference_job *job)
{
    return job->period < job->lines ? job->period * contract->hop
                                    : job->start + contract_samples(contract, job->lines);
}

static void write_sample(const struct writer *writer, struct code_place place, uint64_t position,
                         struct level level)
{
    place.sample += writer->recipe->contract.kept.first_sample;
    for (; place.component <= writer->geometry.format.is_complex; place.component++) {
        uint64_t noise =
            scramble(scramble(position + 1) + 2 * (uint64_t)place.channel + place.component);
        double value = level.centre + level.amplitude * (double)(int64_t)noise / (double)INT64_MAX;

        reference_put_code(&writer->geometry, writer->data, place,
                           reference_code_near(writer->recipe, value, noise));
    }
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
        struct level level = writer->levels[position / contract->hop % LOUDNESSES];
        struct code_place place = {.line = done / writer->samples,
                                   .sample = (uint32_t)(done % writer->samples),
                                   .channel = writer->channel};

        for (uint64_t i = 0; i < used; i++) {
            write_sample(writer, place, position + i, level);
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
static void write_piece(const struct recipe *recipe, const struct reference_job *job,
                        const struct piece *piece, uint64_t first)
{
    const struct contract *contract = &recipe->contract;
    uint32_t kept = contract->kept.samples;
    struct geometry geometry = shortest_lines(contract->input, kept);
    struct writer writer = {recipe, job, geometry, (uint32_t)min_u64(geometry.samples, kept),
                            .data = piece->data};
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
            recipe_decoder(recipe, reference_spread(i, job->channels, contract->output.channels));

        writer.channel = channel->channel;
        for (int loudness = 0; loudness < LOUDNESSES; loudness++)
            writer.levels[loudness] = level_of(recipe, channel, loudness);
        write_samples(&writer, first, min_u64(distinct, lines) * writer.samples);
    }
    for (; written < bytes; written *= 2)
        memcpy((char *)piece->data + written, piece->data, min_u64(written, bytes - written));
    memset((char *)piece->data + bytes, 0xff, PIECE_SLACK);
}

void selftest_write_signal(const struct recipe *recipe, const struct reference_job *job,
                           uint32_t count)
{
    uint64_t first = 0;

    for (uint32_t i = 0; i < count; i++) {
        write_piece(recipe, job, &job->inputs[i], first);
        first += (uint64_t)job->inputs[i].lines * recipe->contract.kept.samples;
    }
}
