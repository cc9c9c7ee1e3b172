/* Draws recipes at random, from a seed. */
#include "tests/unit/dsp/draw.h"

#include "tests/unit/dsp/draw_stage.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>

#define FRAME_SAMPLES 24000 /* of all channels, unless two lines are more */
#define LARGE_FRAME_SAMPLES 300000
#define GROUP_POINTS 140000
#define MOST_LINES 110
#define ALIGNED_SAMPLES 16    /* fill whole vectors in most formats */
#define MOST_SPANNED_FRAMES 8 /* by a line of a filter bank */

/* Up to `most` and over half of it, with no prime factor over 31. */
static uint32_t draw_smooth_length(struct dice *dice, uint32_t most)
{
    static const uint32_t factors[] = {2, 2, 2, 2, 3, 3, 3, 5, 5, 7, 7, 11, 13, 17, 19, 23, 29, 31};
    uint32_t length = 1;

    while (2 * length <= most) {
        uint32_t factor = PICK(dice, factors);

        if (length * factor <= most)
            length *= factor;
    }
    return length;
}

static uint32_t draw_length(struct dice *dice)
{
    static const uint32_t awkward[] = {1, 2, 35, 37, 1023, 1025, 4094, 4099};
    static const uint32_t instruments[] = {1000, 1152, 1536, 1664, 1920, 2000, 3840};
    /* About the most that one block of a GPU transforms, complex and real. */
    static const uint32_t longest[] = {16383, 16384, 16385, 16400, 32768, 32770, 40000, 65536};

    switch (roll_between(dice, 0, 11)) {
    case 0:
        return one_in(dice, 3) ? PICK(dice, longest) : PICK(dice, awkward);
    case 1:
        return PICK(dice, instruments);
    case 2:
        return 256U << roll_between(dice, 0, 2);
    case 3:
        return 1U << roll_between(dice, 3, 14);
    case 4:
    case 5:
    case 6:
        return draw_smooth_length(dice, 1U << roll_between(dice, 5, 15));
    case 7:
        return roll_between(dice, 1, 600);
    default:
        return roll_between(dice, 1, 70);
    }
}

static uint32_t draw_channels(struct dice *dice, bool has_frame_stage)
{
    static const uint32_t many[] = {7, 8, 16, 24, 33, 64, 130};

    if (one_in(dice, 3) == has_frame_stage)
        return 1;
    return one_in(dice, 3) ? PICK(dice, many) : roll_between(dice, 2, 5);
}

static uint32_t draw_lines(struct dice *dice, uint32_t most, bool has_frame_stage)
{
    /* Chirps in a frame, and A-scans in a B-scan. */
    if (has_frame_stage && most >= 16 && one_in(dice, 4))
        return 1U << roll_between(dice, 4, min_u64((uint64_t)log2(most), 9));
    return roll_between(dice, 1, clamp_u64(most, 2, MOST_LINES));
}

/* A pipeline's results, in any scale that another can take as bins. */
static void draw_source(struct dice *dice, struct draft *draft)
{
    static const enum scale scales[] = {SCALE_MAGNITUDE, SCALE_POWER, SCALE_DB, SCALE_COMPLEX};
    struct spectrum_source source = {
        .axis = {.unit = "Hz", .step = 12.5},
        .scale = PICK(dice, scales),
        .db_reference = one_in(dice, 2) ? 1 : pow(10, roll_real(dice, -6, 6)),
        .band_gain = 0.75,
    };

    draft_set_source(draft, &source);
}

/* A line's samples, and its bytes of padding, are multiples of `step`. */
static void draw_geometry(struct dice *dice, struct draft *draft, bool has_frame_stage,
                          uint32_t step)
{
    static const char *const formats[] = {
        "u8",           "s8",           "u16",      "s16",    "s24",    "s32",     "u32",
        "f32",          "f64",          "cu8",      "cs8",    "cu16",   "cs16",    "cu32",
        "cs32",         "cf32",         "cf64",     "u16be",  "s16be",  "s24be",   "s32be",
        "u32be",        "f32be",        "f64be",    "cs16be", "cs32be", "cf32be",  "cf64be",
        "mono10packed", "mono12packed", "raw10",    "raw12",  "raw14",  "mono10p", "mono12p",
        "mono14p",      "msb12",        "mono12p",  "u16",    "cs24",   "cs24be",  "cs12",
        "cs12",         "cs16iiqq",     "cs16iiqq",
    };
    bool has_source = draft->input.source.axis.unit;

    if (!has_source)
        draft_set(draft, "format=%s sample_rate=48000", PICK(dice, formats));

    struct format format = draft->input.format;
    uint32_t channels = draw_channels(dice, has_frame_stage);
    uint32_t frame = one_in(dice, 10) ? LARGE_FRAME_SAMPLES : FRAME_SAMPLES;
    uint32_t samples = (uint32_t)round_up(draw_length(dice), step);

    while (samples * channels % format_group_samples(format))
        samples++;
    draft_set(draft, "samples=%u channels=%u layout=%s lines=%u", samples, channels,
              has_source || one_in(dice, 2) ? "planar" : "interleaved",
              draw_lines(dice, frame / (samples * channels), has_frame_stage));
    if (!has_source && one_in(dice, 3)) {
        uint64_t bytes = divide_up((uint64_t)samples * channels * format_sample_bits(format), 8);

        draft_set(draft, "line_stride=%u", (uint32_t)bytes + roll_between(dice, 0, 19) * step);
    }
}

static void draw_decoding(struct dice *dice, struct draft *draft)
{
    uint32_t width = format_value_bits(draft->input.format);
    bool is_float = format_is_float(draft->input.format);

    if (!is_float && one_in(dice, 3)) {
        uint32_t shift = roll_between(dice, 0, width / 2);

        draft_set(draft, "shift=%u", shift);
        if (one_in(dice, 2))
            draft_set(draft, "bits=%u", roll_between(dice, 1, width - shift));
    }
    if (one_in(dice, 3))
        draft_set(draft, "offset=%.17g",
                  ldexp(roll_real(dice, -0.2, 1), is_float ? 10 : (int)input_bits(&draft->input)));
    if (one_in(dice, 4))
        draft_set(draft, "full_scale=%s", one_in(dice, 2) ? "auto" : "2.5");
    if (draft->input.format.is_complex && one_in(dice, 3))
        draft_set(draft, "swap_iq=yes");
    if (one_in(dice, 8))
        draft_set(draft, "gain=%g", pow(10, roll_real(dice, -24, 18)));
    else if (draft->input.channels == 2)
        draft_set(draft, "gain=%g,%g", roll_real(dice, -4, -1), roll_real(dice, 1, 4));
}

/* Cuts up to a half from `count` at each end, and returns what is left. */
static uint32_t draw_slice(struct dice *dice, struct draft *draft, const char *key, uint32_t count)
{
    uint32_t first = roll_between(dice, 0, (count - 1) / 2);
    uint32_t end = roll_between(dice, count / 2 + 1, count);

    if (!one_in(dice, 4))
        return count;
    /* Sizes that have kernels of their own. */
    if (count > 256 && one_in(dice, 2))
        end = (first = roll_between(dice, 0, count - 256)) + 256;
    draft_set(draft, "%s=%u:%u", key, first, end);
    return end - first;
}

/* Returns the samples of a line with all its taps. */
static uint32_t draw_taps(struct dice *dice, struct draft *draft, uint32_t length, uint64_t frame)
{
    static const uint32_t usual[] = {2, 3, 4, 4, 5, 8, 8, 12, 16, 33, 256};
    uint32_t taps = PICK(dice, usual);

    taps = (uint32_t)clamp_u64(MOST_SPANNED_FRAMES * frame / length, 2, taps);
    draft_set(draft, "polyphase=%u", taps);
    return taps * length;
}

static bool is_bypassed(const struct draft *draft)
{
    return draft->pipeline.bypass.kind == TRANSFORM_NONE;
}

/* Returns the samples of a line. */
static uint32_t draw_selection(struct dice *dice, struct draft *draft)
{
    uint32_t channels = draft->input.channels;
    uint32_t first = roll_between(dice, 0, channels - 1);
    uint32_t samples = draw_slice(dice, draft, "crop", draft->input.samples);
    uint64_t frame = (uint64_t)samples * draw_slice(dice, draft, "keep_lines", draft->input.lines);

    if (channels > 1 && one_in(dice, 3))
        draft_set(draft, "channel=%u,%u", first, (first + channels - 1) % channels);
    else if (one_in(dice, 4))
        draft_set(draft, "channel=%u", first);
    if (is_bypassed(draft))
        return samples;
    if (!one_in(dice, 4))
        return one_in(dice, 5) ? draw_taps(dice, draft, samples, frame) : samples;

    uint32_t length = (uint32_t)min_u64(draw_length(dice), 4 * frame);
    uint64_t hop = roll_between(dice, length / 4, 2 * (uint64_t)length);

    /* As a filter bank that oversamples has it. */
    if (one_in(dice, 2))
        hop = round_up(hop, divide_up(length, one_in(dice, 2) ? 4 : 32));
    draft_set(draft, "length=%u hop=%u", length, (uint32_t)max_u64(hop, divide_up(frame, 200)));
    return one_in(dice, 5) ? draw_taps(dice, draft, length, frame) : length;
}

/* The same for filter banks and windows of round sizes, which a GPU reads in whole vectors. */
static uint32_t draw_aligned_selection(struct dice *dice, struct draft *draft)
{
    uint64_t frame = (uint64_t)draft->input.samples * draft->input.lines;
    uint32_t length = (one_in(dice, 3) ? 3 * ALIGNED_SAMPLES : ALIGNED_SAMPLES)
                      << roll_between(dice, 0, 8);
    uint64_t hop = one_in(dice, 2) ? length : length / 4 * roll_between(dice, 1, 8);

    while (length > ALIGNED_SAMPLES && length > frame) {
        length /= 2;
        hop /= 2;
    }
    if (one_in(dice, 5))
        draft_set(draft, "channel=%u", roll_between(dice, 0, draft->input.channels - 1));
    draft_set(draft, "length=%u hop=%u", length, (uint32_t)(hop * divide_up(frame, 200 * hop)));
    return one_in(dice, 4) ? length : draw_taps(dice, draft, length, frame);
}

/* What one code of the first channel adds to x. */
static double code_size(const struct draft *draft)
{
    const struct input_settings *input = &draft->input;
    double gain = input->gain.count ? input->gain.values[0] : 1;

    if (input->full_scale != 0)
        return gain / input->full_scale;
    return format_is_float(input->format) ? gain : ldexp(gain, 1 - (int)input_bits(input));
}

/* So small that no table drowns the signal that the tolerance rests on. */
static double table_size(const struct draft *draft)
{
    return fabs(code_size(draft)) / 3;
}

/* 0, or a constant that draw_signal() will give the input too. */
static double draw_table_level(struct dice *dice, const struct draft *draft)
{
    const struct input_settings *input = &draft->input;
    int bits = format_is_float(input->format) ? 20 : (int)input_bits(input);
    double code = ldexp(roll_real(dice, 0.1, 0.45), bits);

    if (one_in(dice, 3))
        return 0;
    return (code - (input->offset.count ? input->offset.values[0] : 0)) * code_size(draft);
}

static void draw_background(struct dice *dice, struct draft *draft, uint32_t length)
{
    size_t rows = one_in(dice, 2) ? draft->input.channels : 0;
    struct table table = {.count = length * max_u64(rows, 1),
                          .rows = rows,
                          .is_complex = draft->input.format.is_complex};

    switch (roll_between(dice, 0, 7)) {
    case 0:
        return draft_set(draft, "background=line-mean");
    case 1:
        return draft_set(draft, "background=frame-mean");
    case 2:
        return draft_set(draft, "background=highpass:%u", roll_between(dice, 1, length + 2));
    case 3:
        return draw_table(dice, draft, "background", "table", table,
                          (double[]){draw_table_level(dice, draft),
                                     rows ? table_size(draft) / (double)table.count : 0,
                                     table_size(draft)});
    default:
        break;
    }
}

/* Returns M. */
static uint32_t draw_resampling(struct dice *dice, struct draft *draft, uint32_t length)
{
    static const char *const interpolations[] = {"linear", "cubic", "lanczos"};
    uint32_t count = draw_length(dice);

    if (draft->pipeline.polyphase.taps > 1 || !one_in(dice, 3))
        return length;
    draft_set(draft, "interpolation=%s", PICK(dice, interpolations));
    switch (roll_between(dice, 0, 2)) {
    case 0:
        draft_set(draft, "resample=poly:%g,%g,%g", roll_real(dice, -0.5, 0.5), (length - 1) * 0.8,
                  (length - 1) * roll_real(dice, -0.2, 0.2));
        return length;
    case 1:
        draw_table(dice, draft, "resample", "wavelength", (struct table){.count = length},
                   (double[]){800, 100.0 / length, 10.0 / length});
        return length;
    default: {
        double spread = one_in(dice, 2) ? length - 1 : 0;

        draw_table(dice, draft, "resample", "table", (struct table){.count = count},
                   (double[]){0, (length - 1 - spread) / count, spread});
        return count;
    }
    }
}

/* Returns fft_size. */
static uint32_t draw_transform(struct dice *dice, struct draft *draft, uint32_t length)
{
    uint32_t taps = draft->pipeline.polyphase.taps;
    uint32_t size = length / taps;

    draw_window(dice, draft, "window", length);
    if (taps == 1 && one_in(dice, 4))
        draft_set(draft, "dispersion=poly:0.3,%g,%g", roll_real(dice, -9, 9),
                  roll_real(dice, -40, 40));
    if (one_in(dice, 4)) {
        size = one_in(dice, 2) ? size + roll_between(dice, 1, size) : 2U << (uint32_t)log2(size);
        draft_set(draft, "fft_size=%u", size);
    }
    return size;
}

/* A table has zeros and both signs, and at times gains whose squares leave float32. */
static void draw_weighting(struct dice *dice, struct draft *draft, uint32_t count)
{
    static const char *const curves[] = {"a", "c", "velocity", "displacement"};
    double decades = one_in(dice, 3) ? 18 : 1;

    if (one_in(dice, 2))
        return draft_set(draft, "weighting=%s", PICK(dice, curves));

    struct table table = {.values = calloc(count, sizeof(double)), .count = count};

    ck_assert_ptr_nonnull(table.values);
    for (uint32_t i = 0; i < count; i++)
        if (!one_in(dice, 16))
            table.values[i] =
                roll_real(dice, -0.5, 1) * pow(10, roll_real(dice, -decades, decades));
    draft_set_table(draft, "weighting", "table", &table);
    free(table.values);
}

static void draw_bins(struct dice *dice, struct draft *draft, uint32_t size)
{
    bool half = !draft->input.format.is_complex && !is_bypassed(draft) && !one_in(dice, 3);
    uint32_t count = half ? size / 2 + 1 : size;

    if (!is_bypassed(draft))
        draft_set(draft, "spectrum=%s", half ? "half" : one_in(dice, 2) ? "full" : "centered");
    if (one_in(dice, 3)) {
        uint32_t first = roll_between(dice, 0, count - 1);

        draft_set(draft, "bins=%u:%u", first, roll_between(dice, first + 1, count));
    }
    if (one_in(dice, 8))
        draw_table(dice, draft, "fixed_pattern", "table",
                   (struct table){.count = count, .is_complex = true},
                   (double[]){0, 0, table_size(draft)});
    else if (draft->pipeline.polyphase.taps == 1 && one_in(dice, 4))
        draft_set(draft, "fixed_pattern=min-variance");
    if (one_in(dice, 5))
        draw_weighting(dice, draft, count);
}

static void draw_levels(struct dice *dice, struct draft *draft)
{
    static const char *const normalizations[] = {"none", "none", "amplitude", "rms", "density"};
    static const char *const scales[] = {"magnitude", "magnitude", "power", "db", "db", "complex"};

    if (!is_bypassed(draft))
        draft_set(draft, "normalize=%s", PICK(dice, normalizations));
    draft_set(draft, "scale=%s", PICK(dice, scales));
    if (one_in(dice, 12))
        draft_set(draft, "average=all");
    else if (one_in(dice, 5))
        draft_set(draft, "average=%u", roll_between(dice, 2, one_in(dice, 2) ? 32 : 6));
    else if (one_in(dice, 6))
        draft_set(draft, "average=%u", roll_between(dice, 32, one_in(dice, 2) ? 34 : 100));
    if (one_in(dice, 3))
        draft_set(draft, "average_mode=max");
    if (one_in(dice, 3))
        draft_set(draft, "db_reference=%g", pow(10, roll_real(dice, -6, 6)));
    if (!one_in(dice, 4))
        return;
    draft_set(draft, "output=%s", one_in(dice, 2) ? "u8" : "u16");
    if (draft->pipeline.scale.kind == SCALE_DB)
        draft_set(draft, "range=%g:%g", roll_real(dice, -120, 20), roll_real(dice, 30, 200));
    else
        draft_set(draft, "range=0:%g", pow(10, roll_real(dice, 0, 7)));
}

/* Whether the least job that it can have is quick to check. */
static bool is_affordable(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    bool is_whole = contract_needs_whole_jobs(contract);
    uint64_t lines = is_whole ? contract_frame_lines(contract, contract->group_frames) : 1;

    return contract_line_points(contract) * lines <=
               (recipe_has_frame_stage(recipe) ? GROUP_POINTS : LARGE_FRAME_SAMPLES) &&
           (uint64_t)contract->input.samples * contract->input.channels * contract->group_frames <=
               LARGE_FRAME_SAMPLES / 2;
}

/* Adds a frame stage, to settings that may be at odds. False where the line stage's are. */
static bool add_frame_stage(struct dice *dice, struct draft *draft)
{
    struct outline outline;
    struct error error;
    const char *key;

    if (recipe_outline(&draft->input, &draft->pipeline, &outline, &key, &error) < 0)
        return false;

    const struct contract *contract = &outline.contract;

    draw_frame_stage(dice, draft,
                     (struct spectra){contract->kept.lines, contract->output.channels,
                                      contract->output.samples, outline.shape.axis,
                                      contract->output.samples == outline.fft_size,
                                      contract->continuous});
    return true;
}

static void draw_line_stage(struct dice *dice, struct draft *draft, bool has_frame_stage)
{
    bool takes_bins = one_in(dice, 5);
    bool has_source = takes_bins && !one_in(dice, 3);
    bool is_aligned = !takes_bins && one_in(dice, 5);

    if (takes_bins)
        draft_set(draft, "transform=none");
    if (has_source)
        draw_source(dice, draft);
    draw_geometry(dice, draft, has_frame_stage, is_aligned ? ALIGNED_SAMPLES : 1);
    if (!has_source)
        draw_decoding(dice, draft);

    uint32_t length =
        is_aligned ? draw_aligned_selection(dice, draft) : draw_selection(dice, draft);

    if (draft->input.source.scale != SCALE_POWER && draft->input.source.scale != SCALE_DB)
        draw_background(dice, draft, length);
    if (!takes_bins)
        length = draw_transform(dice, draft, draw_resampling(dice, draft, length));
    draw_bins(dice, draft, length);
}

struct recipe *draw_recipe(struct dice *dice, struct draft *draft, bool has_frame_stage)
{
    /* Some settings cannot go together, and recipe_compile() is the judge of that. */
    for (;;) {
        struct recipe *recipe;
        struct error error;
        const char *key;

        draft_init(draft);
        draw_line_stage(dice, draft, has_frame_stage);
        draw_levels(dice, draft);
        if ((!has_frame_stage || add_frame_stage(dice, draft)) &&
            recipe_compile(&draft->input, &draft->pipeline, &recipe, &key, &error) == 0) {
            if (recipe_has_frame_stage(recipe) == has_frame_stage && is_affordable(recipe))
                return recipe;
            free(recipe);
        }
        draft_free(draft);
    }
}
