/* Draws the settings of the steps that work across lines, channels and frames. */
#include "tests/unit/dsp/draw_stage.h"

#include <math.h>
#include <stdlib.h>

/* A divisor of `count`, which is 1 only where there is no other. */
static uint32_t draw_divisor(struct dice *dice, uint32_t count)
{
    uint32_t divisor =
        roll_between(dice, min_u64(count, 2), one_in(dice, 2) ? min_u64(count, 6) : count);

    while (count % divisor)
        divisor++;
    return divisor;
}

static uint32_t draw_padded(struct dice *dice, uint32_t count, uint32_t large)
{
    static const uint32_t primes[] = {2, 3, 7, 17, 37, 131, 257, 1031, 4099};

    switch (roll_between(dice, 0, 7)) {
    case 0:
        return count + roll_between(dice, 1, count);
    case 1:
    case 2:
        return 2U << (uint32_t)log2(count);
    case 3:
        for (size_t i = 0; i < COUNT_OF(primes); i++)
            if (primes[i] >= count)
                return primes[i];
        return count;
    case 4:
        return (uint32_t)max_u64(count, large);
    default:
        return count;
    }
}

/* Returns the lines of a frame afterwards. */
static uint32_t draw_line_fft(struct dice *dice, struct draft *draft, struct spectra spectra)
{
    static const uint32_t large[] = {64, 128, 255, 512, 1000, 1024, 2048, 4099, 8192, 20000};
    uint32_t size = draw_padded(dice, spectra.lines, PICK(dice, large));

    if (size == spectra.lines)
        draft_set(draft, "line_fft=auto");
    else
        draft_set(draft, "line_fft=%u", size);
    draw_window(dice, draft, "line_window", spectra.lines);
    if (one_in(dice, 2))
        draft_set(draft, "transmitters=%u", draw_divisor(dice, spectra.channels));
    return size;
}

static void draw_scan(struct dice *dice, struct draft *draft, bool is_sinusoid)
{
    if (is_sinusoid)
        draft_set(draft, "scan=sinusoid");
    if (!is_sinusoid || one_in(dice, 2))
        draft_set(draft, "flip=%s", one_in(dice, 2) ? "odd" : "even");
}

static void draw_repeats(struct dice *dice, struct draft *draft)
{
    static const char *const modes[] = {"mean", "max", "speckle", "decorrelation"};

    draft_set(draft, "repeats=%u repeat_mode=%s",
              roll_between(dice, 2, one_in(dice, 8) ? MOST_REPEATS : 5), PICK(dice, modes));
}

/* In bins from the spectrum's first, with ends inside bins and on their edges. */
static void draw_bands(struct dice *dice, struct draft *draft, struct spectra spectra)
{
    static const char *const modes[] = {"sum", "mean", "max"};
    const struct axis *axis = &spectra.axis;
    uint32_t count = roll_between(dice, 1, one_in(dice, 4) ? 20 : 3);
    bool has_max = draft->pipeline.combine.kind != COMBINE_CROSS &&
                   draft->pipeline.combine.kind != COMBINE_STOKES;
    double edge = axis->first - (axis->step == 1 ? 0 : axis->step / 2);
    double bins = axis->wrap_index ? axis->wrap_index : spectra.bins;
    char text[sizeof(draft->text) / 2] = "";

    draft_set(draft, "band_mode=%s", modes[roll_between(dice, 0, 1 + has_max)]);
    if (axis_is_in(axis, "Hz") && one_in(dice, 4))
        return draft_set(draft, "bands=%s", one_in(dice, 2) ? "octave" : "third-octave");
    /* These bands may go round from a line's last bin to its first. */
    if (axis->wrap_index && one_in(dice, 2)) {
        edge += axis->wrap_first - axis->first;
        bins = spectra.bins - (spectra.is_whole ? 0 : axis->wrap_index);
    }
    for (uint32_t i = 0, used = 0; i < count; i++) {
        double low = roll_real(dice, 0, bins);
        double high = roll_real(dice, low, one_in(dice, 3) ? fmin(low + 3, bins) : bins);

        if (one_in(dice, 2)) {
            low = floor(low);
            high = ceil(high);
        }
        used += snprintf(text + used, sizeof(text) - used, "%s%.13g:%.13g", i ? "," : "",
                         edge + low * axis->step, edge + high * axis->step);
    }
    draft_set(draft, "bands=%s", text);
}

/* aim_detection() gives a level or a mask its values. */
static void draw_detection(struct dice *dice, struct draft *draft, uint32_t values)
{
    static const uint32_t limits[] = {1, 2, 5, 31, 256, 256, 1025, 5000, 65536};

    if (one_in(dice, 2))
        draft_set(draft, "detect=cfar:%u,%u,%g", roll_between(dice, 0, min_u64(values / 2, 3)),
                  roll_between(dice, 1, one_in(dice, 6) ? 61 : 6), roll_real(dice, -2, 9));
    else if (one_in(dice, 2))
        draft_set(draft, "detect=above:1");
    else
        draw_table(dice, draft, "detect", "mask", (struct table){.count = values},
                   (double[]){-1, 0, 2});
    draft_set(draft, "max_detections=%u output=f32", PICK(dice, limits));
}

/* Where a run must stay within a frame, one that divides it. */
static void draw_runs(struct dice *dice, struct draft *draft, uint32_t lines)
{
    const struct pipeline_settings *pipeline = &draft->pipeline;
    bool is_within = pipeline->line_fft.size.kind != LINE_FFT_NONE || pipeline->repeats.frames > 1;
    bool needs_run =
        pipeline->combine.kind == COMBINE_COHERENCE ||
        (pipeline->average.mode != AVERAGE_MEAN && pipeline->average.mode != AVERAGE_MAX);

    if (is_within && (needs_run || pipeline->average.lines != 1))
        draft_set(draft, "average=%u", draw_divisor(dice, lines));
    else if (needs_run && pipeline->average.lines == 1)
        draft_set(draft, "average=%u", roll_between(dice, 2, 9));
}

static void draw_scale(struct dice *dice, struct draft *draft)
{
    const struct pipeline_settings *pipeline = &draft->pipeline;
    enum repeat_mode mode = pipeline->repeats.mode;
    enum combine combine = pipeline->combine.kind;
    bool is_complex = pipeline->average.mode == AVERAGE_PULSE_PAIR || combine == COMBINE_CROSS ||
                      combine == COMBINE_H1;

    if (mode == REPEAT_SPECKLE || mode == REPEAT_DECORRELATION || combine == COMBINE_COHERENCE)
        draft_set(draft, "scale=auto range=0:0.8");
    else if (pipeline->average.mode == AVERAGE_KURTOSIS)
        draft_set(draft, "scale=auto range=0:2");
    else if (combine == COMBINE_STOKES && pipeline->scale.kind != SCALE_DB)
        draft_set(draft, "scale=auto range=%g:1e9", -pow(10, roll_real(dice, 6, 10)));
    else if (combine != COMBINE_STOKES && one_in(dice, is_complex ? 4 : 8))
        draft_set(draft, "scale=phase range=-3.2:3");
    else if (is_complex && one_in(dice, 4))
        draft_set(draft, "scale=complex output=f32");
}

static void draw_products(struct dice *dice, struct draft *draft, uint32_t channels)
{
    static const char *const kinds[] = {"cross", "h1", "coherence"};
    const struct index_list *selection = &draft->pipeline.decode.channel;
    uint32_t reference = roll_between(dice, 0, channels - 1);
    bool is_stokes = channels == 2 && one_in(dice, 2);

    draft_set(draft, "average_mode=mean combine=%s",
              is_stokes ? "stokes" : kinds[channels > 1 ? roll_between(dice, 0, 2) : 0]);
    if (!is_stokes && !one_in(dice, 3))
        draft_set(draft, "reference_channel=%u",
                  selection->count ? selection->items[reference] : reference);
    if (draft->pipeline.average.lines == 1 && one_in(dice, 2))
        draft_set(draft, "average=%u", roll_between(dice, 2, 40));
}

/* The steps that join channels and lines, where there are no products. */
static void draw_joins(struct dice *dice, struct draft *draft, uint32_t channels)
{
    static const char *const modes[] = {"min", "kurtosis", "pulse-pair", "pulse-pair"};

    if (one_in(dice, 4))
        draft_set(draft, "channel_fft=%u", draw_padded(dice, channels, one_in(dice, 4) ? 180 : 64));
    if (one_in(dice, 2))
        draft_set(draft, "average_mode=%s",
                  modes[draft->pipeline.repeats.frames > 1 ? 0 : roll_between(dice, 0, 3)]);
    if (draft->pipeline.average.mode != AVERAGE_PULSE_PAIR && one_in(dice, 2))
        draft_set(draft, "combine=sum");
}

void draw_frame_stage(struct dice *dice, struct draft *draft, struct spectra spectra)
{
    bool has_products = one_in(dice, spectra.channels > 1 ? 2 : 30);
    uint32_t lines = spectra.lines;

    if (!spectra.is_continuous && (!has_products || one_in(dice, 2))) {
        if (one_in(dice, 2))
            lines = draw_line_fft(dice, draft, spectra);
        else if (!one_in(dice, 4))
            draw_scan(dice, draft, !has_products && !one_in(dice, 3));
        if (!has_products && one_in(dice, 3))
            draw_repeats(dice, draft);
    }
    if (has_products)
        draw_products(dice, draft, spectra.channels);
    else
        draw_joins(dice, draft, spectra.channels);
    draw_runs(dice, draft, lines);
    if (draft->pipeline.combine.kind != COMBINE_H1 && one_in(dice, 4))
        draw_bands(dice, draft, spectra);
    draw_scale(dice, draft);
    if (draft->pipeline.combine.kind != COMBINE_STOKES && one_in(dice, 3))
        draw_detection(dice, draft,
                       draft->pipeline.bands.method.kind == BANDS_NONE
                           ? spectra.bins
                           : (uint32_t)max_u64(draft->pipeline.bands.method.numbers.count / 2, 1));
}
