/* Completes the settings of `process`, and sizes its frames and rings. */
#include "client/ctl/process/setup.h"

#include "client/cli/args.h"
#include "client/cli/messages.h"
#include "client/cli/section.h"
#include "common/recipe/compile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_SAMPLES 1024
#define LONGEST_ALIGNED_LINE (1 << 24)
#define SYNTHETIC_FORMAT "u16"

/* Where nothing depends on a frame's size, these bound it. */
#define SIGNAL_FRAME_BYTES (64 * MIB)
#define ARRAY_PART_BYTES (2 * MIB)

/* Enough slots for reading, working and writing to overlap, and no more. */
#define RING_BYTES (8 * MIB)
#define LEAST_SLOTS 2
#define USUAL_SLOTS 4
#define MOST_SLOTS 256
#define HUGE_FRAME_BYTES (128 * MIB)

void setup_init(struct setup *setup)
{
    *setup = (struct setup){.request.input = &setup->input,
                            .destination.input = &setup->input,
                            .default_lines = DEFAULT_LINES};
    daemon_settings_init(&setup->daemon);
    input_settings_init(&setup->input);
    pipeline_settings_init(&setup->pipeline);
}

void setup_free(struct setup *setup)
{
    settings_free(&setup->daemon.base);
    settings_free(&setup->input.base);
    settings_free(&setup->pipeline.base);
    free(setup->recipe);
    draft_free(setup->taken.draft);
}

/* How a daemon serves its streams has no bearing on a file, and neither has its machine. */
static int take_config(struct setup *setup, struct error *error)
{
    struct config_recipe *recipe = &setup->taken;
    int result = config_recipe_read(setup->config, setup->config_pipeline, recipe, error);

    if (result < 0)
        return result;
    setup->input_keys = ~setup->input.base.given;
    setup->pipeline_keys = ~setup->pipeline.base.given;
    result = config_recipe_take(&setup->input.base, recipe->input, KEYS_STREAM, error);
    if (result == 0)
        result = config_recipe_take(&setup->pipeline.base, recipe->pipeline, KEYS_STREAM, error);
    setup->input_keys &= setup->input.base.given;
    setup->pipeline_keys &= setup->pipeline.base.given;
    return result;
}

int setup_prepare(struct setup *setup, struct error *error)
{
    const struct pipeline_settings *pipeline = &setup->pipeline;
    const struct segment_settings *segment = &pipeline->segment;

    if (setup->config_pipeline && !setup->config)
        return error_set(error, -EINVAL, "--pipeline names one of a config's; give --config too");
    setup->length_is_a_flag = segment->length;
    setup->lines_is_a_flag = settings_given(&setup->input.base, "lines");
    setup->frequency_is_a_flag = setup->input.center_frequency != 0;
    setup->destination.is_config = setup->config;
    int result = setup->config ? take_config(setup, error) : 0;

    setup->lines_are_given = settings_given(&setup->input.base, "lines");

    setup->request.joins_lines = segment->length || segment->hop;
    setup->request.joins_channels = pipeline->channel_fft.size ||
                                    pipeline->line_fft.transmitters > 1 ||
                                    pipeline->combine.kind != COMBINE_NONE;
    return result;
}

/* These two yield to a flag, and the second to a value of 0, which says nothing. */
static int suggest(struct settings *settings, const char *key, const char *text,
                   struct error *error)
{
    return settings_given(settings, key) ? 0 : settings_set(settings, key, text, NULL, error);
}

static int suggest_number(struct settings *settings, const char *key, double value,
                          struct error *error)
{
    return settings_given(settings, key) || value == 0
               ? 0
               : section_set_number(settings, key, value, error);
}

static int adopt_decoding(struct input_settings *input, const struct metadata *metadata,
                          struct error *error)
{
    json_t *unset = json_object();
    const char *key;
    json_t *value;

    json_object_foreach (metadata->decode, key, value)
        if (!settings_given(&input->base, key))
            json_object_set(unset, key, value);
    /* A --format such as Mono12 overrides the file's bits, as --bits does. */
    if (input->format_bits)
        json_object_del(unset, "bits");
    else if (metadata->format_bits && !settings_given(&input->base, "bits"))
        json_object_set_new(unset, "bits", json_integer(metadata->format_bits));
    int result = settings_from_json(&input->base, unset, error);

    json_decref(unset);
    return result;
}

static int adopt_metadata(struct settings *input, const struct metadata *metadata,
                          struct error *error)
{
    bool has_rate = metadata->sample_rate > 0 || settings_given(input, "sample_rate");
    const struct {
        const char *key;
        double value;
    } numbers[] = {
        {"samples", metadata->samples ? metadata->samples : DEFAULT_SAMPLES},
        {"lines", metadata->frame_lines},
        {"channels", metadata->channels},
        {"line_stride", (double)metadata->line_stride},
        {"sample_rate", metadata->sample_rate},
        {"center_frequency", has_rate ? metadata->center_frequency : 0},
        {"line_rate", metadata->line_rate},
        {"chirp_slope", metadata->chirp_slope},
        {"volume", (double)metadata->volume},
    };
    int result =
        suggest(input, "format",
                metadata->has_format ? format_name(metadata->format) : SYNTHETIC_FORMAT, error);

    if (result == 0 && metadata->planar)
        result = suggest(input, "layout", "planar", error);
    if (result == 0 && *metadata->wavelengths)
        result = suggest(input, "wavelengths", metadata->wavelengths, error);
    for (size_t i = 0; i < COUNT_OF(numbers) && result == 0; i++)
        result = suggest_number(input, numbers[i].key, numbers[i].value, error);
    return result;
}

static int fit(struct setup *setup, struct source *source, struct extent *extent,
               struct error *error)
{
    struct geometry geometry;
    const char *key = NULL;

    if (input_geometry(&setup->input, &geometry, &key, error) < 0)
        return args_blame_key(key, error);
    return source_fit(source, &setup->destination, extent, error);
}

const char *setup_frame_key(const struct setup *setup)
{
    const struct pipeline_settings *pipeline = &setup->pipeline;

    if (pipeline->line_fft.size.kind != LINE_FFT_NONE)
        return "line-fft";
    if (pipeline->scan.flip != FLIP_NONE)
        return "flip";
    if (pipeline->scan.kind != SCAN_LINEAR)
        return "scan";
    if (pipeline->repeats.frames > 1)
        return "repeats";
    return setup->input.volume ? "volume" : NULL;
}

/* Whether the result depends on where frames begin. */
static bool needs_frames(const struct setup *setup)
{
    const struct pipeline_settings *pipeline = &setup->pipeline;

    return pipeline->crop.lines.high != 0 || setup_frame_key(setup) ||
           pipeline->background.method.kind == BACKGROUND_FRAME_MEAN ||
           pipeline->fixed_pattern.method.kind == FIXED_PATTERN_MIN_VARIANCE;
}

/*
 * Where `length` and `hop` cut a signal, and nobody asked for lines of a certain size, lines are
 * made to end where segments do. The last is filled up if it holds the end of one.
 */
static int align_lines(struct setup *setup, const struct metadata *metadata, struct error *error)
{
    const struct input_settings *input = &setup->input;
    const struct segment_settings *segment = &setup->pipeline.segment;

    if (!setup->request.joins_lines || metadata->framing != FRAMING_SIGNAL ||
        metadata->is_synthetic || settings_given(&input->base, "samples") ||
        settings_given(&input->base, "lines") || input->layout == LAYOUT_PLANAR ||
        input->line_stride || setup->request.padded_frames || setup->frames || setup->keep_frames ||
        needs_frames(setup))
        return 0;
    uint64_t length = segment->length ? segment->length : DEFAULT_SAMPLES;
    uint64_t hop = segment->hop ? segment->hop : length;
    uint64_t samples = hop <= LONGEST_ALIGNED_LINE ? hop : common_divisor(length, hop);
    uint64_t group = metadata->has_format ? 1 : format_group_samples(input->format);

    if (samples * input->channels % group)
        samples = group;
    setup->destination.least_last_samples = hop % samples ? 0 : (uint32_t)(length % samples);
    setup->default_lines = divide_up((uint64_t)DEFAULT_LINES * DEFAULT_SAMPLES, samples);
    int result = section_set_number(&setup->input.base, "samples", (double)samples, error);

    return result < 0 ? result
                      : section_set_number(&setup->pipeline.base, "length", (double)length, error);
}

/* The most bytes that one line of the input takes, coming in or going out. */
static uint64_t line_cost(const struct setup *setup)
{
    const struct pipeline_settings *pipeline = &setup->pipeline;
    const struct input_settings *input = &setup->input;
    uint64_t length = pipeline->segment.length ? pipeline->segment.length : input->samples;
    uint64_t hop = pipeline->segment.hop ? pipeline->segment.hop : length;
    double bins = (double)max_u64(max_u64(pipeline->transform.size, length),
                                  pipeline->resample.method.numbers.count);
    double channels = (double)max_u64(input->channels, pipeline->channel_fft.size);
    double out = bins * sizeof(float) * channels * input->samples / (double)hop;
    uint64_t in = divide_up(
        (uint64_t)input->samples * input->channels * format_sample_bits(input->format), 8);

    return max_u64(max_u64(in, input->line_stride), out < (double)GIB ? (uint64_t)out : GIB);
}

static uint64_t choose_lines(struct setup *setup, const struct metadata *metadata, uint64_t total)
{
    if (metadata->framing == FRAMING_LINES && metadata->is_stack) {
        setup->destination.frame_a_file = true;
        return total;
    }
    if (metadata->framing == FRAMING_LINES) {
        setup->one_frame = setup->pipeline.detect.method.kind == DETECT_NONE;
        setup->frames = 0;
        if (needs_frames(setup) || !setup->one_frame)
            return total;
        return max_u64(ARRAY_PART_BYTES / line_cost(setup), 1);
    }
    if (needs_frames(setup) || setup->keep_frames || setup->frames)
        return DEFAULT_LINES;
    return clamp_u64(SIGNAL_FRAME_BYTES / line_cost(setup), 1, setup->default_lines);
}

/* A frame is made no longer than the whole source, unless keep_lines or line_fft counts it. */
static int size_frames(struct setup *setup, struct source *source, struct extent *extent,
                       struct error *error)
{
    const struct metadata *metadata = source_metadata(source);
    struct settings *input = &setup->input.base;
    uint64_t lines = settings_given(input, "lines") ? setup->input.lines : 0;

    if (metadata->frame_lines)
        return fit(setup, source, extent, error);
    int result = section_set_number(input, "lines", 1, error);

    if (result == 0)
        result = fit(setup, source, extent, error);
    if (result < 0)
        return result;
    uint64_t total = extent->most_lines;
    bool is_counted = setup->pipeline.crop.lines.high != 0 ||
                      (lines && setup->pipeline.line_fft.size.kind != LINE_FFT_NONE);

    lines = lines ? lines : choose_lines(setup, metadata, total);
    if (!is_counted && (extent->lines != SIZE_UNKNOWN || !setup->lines_is_a_flag))
        lines = min_u64(lines, total);
    if (section_set_number(input, "lines", (double)lines, error) < 0)
        return args_blame_key("lines", error);
    return fit(setup, source, extent, error);
}

/* Of `lines` lines of the source, in frames that are whole but for the last. */
static uint64_t count_kept_lines(const struct contract *contract, uint64_t lines)
{
    uint32_t rest = (uint32_t)(lines % contract->input.lines);

    return lines / contract->input.lines * contract->kept.lines +
           (rest > contract->kept.first_line ? contract_kept_lines(contract, rest) : 0);
}

static int check_extent(struct setup *setup, const struct source *source, struct extent extent,
                        struct error *error)
{
    const struct contract *contract = &setup->recipe->contract;
    /* Only a recording has short frames before its last. */
    bool is_cut = source_metadata(source)->framing != FRAMING_FRAMES ||
                  extent.shortest_frame == contract->input.lines;
    uint64_t frames = setup->frames ? min_u64(setup->frames, extent.frames) : extent.frames;
    uint64_t kept;

    if (setup->frames && setup->frames < extent.frames) {
        extent.shortest_frame = contract->input.lines;
        extent.lines = is_cut && setup->frames < UINT32_MAX ? setup->frames * contract->input.lines
                                                            : SIZE_UNKNOWN;
    }
    if (extent.lines == SIZE_UNKNOWN)
        return 0;
    if (extent.shortest_frame < contract->min_lines)
        return error_set(error, -EINVAL,
                         "%s: a frame would have only %" PRIu64 " line%s, and these settings need "
                         "%" PRIu32 "; choose --lines to divide the %" PRIu64 " lines otherwise, "
                         "or stop before that frame with --frames",
                         source_name(source), extent.shortest_frame, plural(extent.shortest_frame),
                         contract->min_lines, extent.lines);
    setup->input_lines = extent.lines;
    if (frames < contract->group_frames)
        return error_set(error, -EINVAL,
                         "%s: --repeats joins %" PRIu32 " frames, and it has only %" PRIu64 "; %s",
                         source_name(source), contract->group_frames, frames,
                         extent.frames >= contract->group_frames
                             ? "ask for more with --frames"
                             : "name more files, or cut it into frames with --lines");
    if (contract->transformed_lines || contract->group_frames > 1) {
        setup->result_lines = is_cut && extent.shortest_frame == contract->input.lines
                                  ? frames / contract->group_frames * contract->output.lines
                                  : 0;
        return 0;
    }
    if (!is_cut && contract->kept.lines < contract->input.lines)
        return 0;
    kept = count_kept_lines(contract, extent.lines);
    setup->result_lines = divide_up(contract_lines(contract, 0, kept), contract->run_lines);
    if (!setup->result_lines)
        return error_set(error, -EINVAL,
                         "%s: it has too few samples in whole lines for one segment of --length",
                         source_name(source));
    return 0;
}

static int size_rings(struct setup *setup, uint64_t frames, struct error *error)
{
    const struct recipe *recipe = setup->recipe;
    struct settings *streams[] = {&setup->input.base, &setup->pipeline.base};
    uint64_t bytes =
        max_u64(geometry_bytes(&recipe->contract.input, recipe->contract.input.lines),
                geometry_bytes(&recipe->contract.output, recipe->contract.output.lines));
    uint64_t slots = clamp_u64(RING_BYTES / bytes, USUAL_SLOTS, MOST_SLOTS);
    int result = 0;

    if (bytes > HUGE_FRAME_BYTES || frames <= LEAST_SLOTS)
        slots = LEAST_SLOTS;
    /* The input holds a whole group, and fills the next meanwhile where frames are not huge. */
    uint64_t groups = slots == LEAST_SLOTS ? 1 : 2;
    const uint64_t wanted[] = {
        clamp_u64(groups * recipe->contract.group_frames, slots, LIMIT_SLOTS), slots};

    for (size_t i = 0; i < COUNT_OF(streams) && result == 0; i++) {
        result = suggest_number(streams[i], "slots", (double)wanted[i], error);
        if (result == 0)
            result = suggest(streams[i], "max_latest", "0", error);
    }
    /* A pipe may pause for as long as it likes. */
    return result < 0 ? result : suggest(&setup->input.base, "stall_timeout", "0", error);
}

/* Whether the result gets an axis of frames without being asked to. */
static bool keeps_frames(const struct setup *setup, const struct metadata *metadata,
                         uint64_t frames)
{
    const struct contract *contract = &setup->recipe->contract;
    bool has_frames =
        setup->lines_are_given || metadata->is_synthetic || metadata->framing == FRAMING_FRAMES;
    bool fills_volume = setup->input.volume && frames >= setup->input.volume;

    if (contract->continuous || contract->kept.lines % contract->run_lines)
        return false;
    if (contract->list_lines)
        return metadata->is_stack && setup->writes_npy;
    return metadata->is_stack || (has_frames && (setup->writes_pages || fills_volume));
}

int setup_complete(struct setup *setup, struct source *source, struct error *error)
{
    const struct metadata *metadata = source_metadata(source);
    struct extent extent = {0};
    const char *key = NULL;
    int result = align_lines(setup, metadata, error);

    if (result < 0)
        return result;
    if (metadata->is_synthetic && !setup->frames)
        setup->frames = 1;
    if (adopt_metadata(&setup->input.base, metadata, error) < 0 ||
        adopt_decoding(&setup->input, metadata, error) < 0) {
        error_prefix(error, "%s", source_name(source));
        return -EBADMSG;
    }
    result = size_frames(setup, source, &extent, error);
    if (result == 0)
        result = settings_set(&setup->pipeline.base, "input", SETUP_INPUT, NULL, error);
    if (result < 0)
        return result;
    if (recipe_compile(&setup->input, &setup->pipeline, &setup->recipe, &key, error) < 0)
        return args_blame_key(key, error);
    setup->keep_frames |= keeps_frames(setup, metadata, extent.frames);
    result = check_extent(setup, source, extent, error);
    return result < 0 ? result : size_rings(setup, extent.frames, error);
}
