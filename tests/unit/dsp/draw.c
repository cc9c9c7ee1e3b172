/* Draws recipes and signals at random, from a seed. */
#include "tests/unit/dsp/draw.h"

#include "common/reference/codes.h"
#include "tests/unit/dsp/draw_stage.h"

#include <math.h>
#include <stdlib.h>

#define FRAME_SAMPLES 24000 /* of all channels, unless two lines are more */
#define LARGE_FRAME_SAMPLES 300000
#define GROUP_POINTS 140000
#define MOST_LINES 110
#define LEAST_SWING 1e-6 /* of a signal, against the constant under it */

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

static void draw_geometry(struct dice *dice, struct draft *draft, bool has_frame_stage)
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

    draft_set(draft, "format=%s sample_rate=48000", PICK(dice, formats));

    struct format format = draft->input.format;
    uint32_t channels = draw_channels(dice, has_frame_stage);
    uint32_t frame = one_in(dice, 10) ? LARGE_FRAME_SAMPLES : FRAME_SAMPLES;
    uint32_t samples = draw_length(dice);

    while (samples * channels % format_group_samples(format))
        samples++;
    draft_set(draft, "samples=%u channels=%u layout=%s lines=%u", samples, channels,
              one_in(dice, 2) ? "planar" : "interleaved",
              draw_lines(dice, frame / (samples * channels), has_frame_stage));
    if (one_in(dice, 3)) {
        uint64_t bytes = divide_up((uint64_t)samples * channels * format_sample_bits(format), 8);

        draft_set(draft, "line_stride=%u", roll_between(dice, bytes, bytes + 19));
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

/* Returns N. */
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
    if (!one_in(dice, 4))
        return samples;

    uint32_t length = (uint32_t)min_u64(draw_length(dice), 4 * frame);

    draft_set(draft, "length=%u hop=%u", length,
              roll_between(dice, max_u64(length / 4, divide_up(frame, 200)),
                           max_u64(2 * (uint64_t)length, divide_up(frame, 200))));
    return length;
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

    if (!one_in(dice, 3))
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
    uint32_t size = length;

    draw_window(dice, draft, "window", length);
    if (one_in(dice, 4))
        draft_set(draft, "dispersion=poly:0.3,%g,%g", roll_real(dice, -9, 9),
                  roll_real(dice, -40, 40));
    if (one_in(dice, 4)) {
        size =
            one_in(dice, 2) ? length + roll_between(dice, 1, length) : 2U << (uint32_t)log2(length);
        draft_set(draft, "fft_size=%u", size);
    }
    return size;
}

static void draw_bins(struct dice *dice, struct draft *draft, uint32_t size)
{
    bool half = !draft->input.format.is_complex && !one_in(dice, 3);
    uint32_t count = half ? size / 2 + 1 : size;

    draft_set(draft, "spectrum=%s", half ? "half" : one_in(dice, 2) ? "full" : "centered");
    if (one_in(dice, 3)) {
        uint32_t first = roll_between(dice, 0, count - 1);

        draft_set(draft, "bins=%u:%u", first, roll_between(dice, first + 1, count));
    }
    if (one_in(dice, 8))
        draw_table(dice, draft, "fixed_pattern", "table",
                   (struct table){.count = count, .is_complex = true},
                   (double[]){0, 0, table_size(draft)});
    else if (one_in(dice, 4))
        draft_set(draft, "fixed_pattern=min-variance");
}

static void draw_levels(struct dice *dice, struct draft *draft)
{
    static const char *const normalizations[] = {"none", "none", "amplitude", "rms", "density"};
    static const char *const scales[] = {"magnitude", "magnitude", "power", "db", "db", "complex"};

    draft_set(draft, "normalize=%s scale=%s", PICK(dice, normalizations), PICK(dice, scales));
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

struct recipe *draw_recipe(struct dice *dice, struct draft *draft, bool has_frame_stage)
{
    /* Some settings cannot go together, and recipe_compile() is the judge of that. */
    for (;;) {
        struct recipe *recipe;
        struct error error;
        const char *key;

        draft_init(draft);
        draw_geometry(dice, draft, has_frame_stage);
        draw_decoding(dice, draft);

        uint32_t length = draw_selection(dice, draft);

        draw_background(dice, draft, length);
        draw_bins(dice, draft, draw_transform(dice, draft, draw_resampling(dice, draft, length)));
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

static void draw_line(struct dice *dice, const struct recipe *recipe, void *data, uint64_t line,
                      double centre, double amplitude)
{
    const struct geometry *input = &recipe->contract.input;

    for (struct code_place place = {.line = line}; place.channel < input->channels;
         place.channel++) {
        double frequency = roll_real(dice, -M_PI, M_PI);

        for (place.sample = 0; place.sample < input->samples; place.sample++)
            for (place.component = 0; place.component <= input->format.is_complex;
                 place.component++) {
                double tone = cos(frequency * place.sample - M_PI_2 * place.component);
                double value = centre + amplitude * (0.4 * tone + roll_real(dice, -0.7, 0.7));

                reference_put_code(input, data, place,
                                   reference_code_near(recipe, value, roll(dice)));
            }
    }
}

void draw_signal(struct dice *dice, const struct recipe *recipe, const struct piece *pieces,
                 uint32_t count)
{
    const struct step_decoder *channel = recipe_decoder(recipe, 0);
    double centre = channel->offset;
    double amplitude = roll_real(dice, 3, 30);
    bool is_float = format_is_float(recipe->contract.input.format);
    double low = -1e6;
    double high = 1e6;

    if (!is_float)
        reference_code_range(recipe, &low, &high);
    if (recipe->background.kind != BACKGROUND_NONE && !one_in(dice, 3)) {
        centre = recipe->background.kind == BACKGROUND_TABLE
                     ? centre + recipe_background_level(recipe, 0, 0) / channel->scale
                     : roll_real(dice, low, high);
        amplitude = fmax(amplitude, LEAST_SWING * fabs(centre));
    } else if (!is_float && !one_in(dice, 4)) {
        centre = (low + high) / 2;
        amplitude = (high - low) / 2;
    }
    for (const struct piece *piece = pieces; piece < pieces + count; piece++)
        for (uint64_t line = 0; line < piece->lines; line++)
            draw_line(dice, recipe, piece->data, piece->skipped + line, centre, amplitude);
}
