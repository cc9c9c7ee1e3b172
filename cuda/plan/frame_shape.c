/* Works out what the kernels of a recipe's frame stage are compiled for. */
#include "cuda/plan/frame_shape.h"

#define MAP_PATCH_BINS 64
#define ANY_BLOCK_SHARED_BYTES (48 * KIB) /* that a kernel may have without asking */
#define MOST_SUMMED 8 /* channels in one team: more would leave too few teams to fill a GPU */

/* Of matrices with at most `rows` rows, each of `channels` times the recipe's bins. */
static struct shape across_shape(const struct recipe *recipe, uint32_t size, uint32_t rows,
                                 uint32_t channels, bool gives_complex)
{
    return (struct shape){
        .role = ROLE_ACROSS,
        .is_complex = true,
        .length = rows,
        .size = size,
        .points = size,
        .first_bin = centred_index(size, 0),
        .bins = size,
        .scale = gives_complex ? SCALE_COMPLEX : SCALE_MAGNITUDE,
        .output = SAMPLE_F32,
        .frame = {.channels = channels,
                  .bins = recipe->frame_stage.bins,
                  .summed = 1,
                  .transmitters = 1},
    };
}

static struct shape lines_shape(const struct recipe *recipe, bool keeps_phase,
                                const struct gpu_limits *gpu)
{
    bool gives_complex = keeps_phase || recipe->channel_fft.size;
    struct shape shape = across_shape(recipe, recipe->line_fft.size, recipe->contract.kept.lines,
                                      recipe->frame_stage.channels, gives_complex);
    struct shape summing = shape;

    if (gives_complex)
        shape.frame.transmitters = recipe->line_fft.transmitters;
    for (uint32_t summed = 2; summed <= MOST_SUMMED; summed++)
        if (shape.frame.channels % summed == 0)
            summing.frame.summed = summed;
    summing.averages = !gives_complex && recipe->combine.kind && summing.frame.summed > 1;
    if (summing.averages && fused_choose_across(&summing, gpu))
        return summing;
    fused_choose_across(&shape, gpu);
    return shape;
}

static struct search_shape search_shape(const struct recipe *recipe)
{
    const struct detect_step *step = &recipe->detect;
    uint32_t bins = recipe->frame_stage.result_values;
    uint32_t lines =
        step->across_lines ? (uint32_t)contract_most_result_lines(&recipe->contract) : 1;
    uint32_t widest =
        lines > 1 ? (uint32_t)max_u64(PATCH_CELLS / lines, MAP_PATCH_BINS) : PATCH_CELLS;
    struct search_shape search = {
        .map_lines = lines,
        .guard = step->guard,
        .reach = step->kind == DETECT_CFAR ? step->reach : 1,
        .patch_bins = ceiling(bins, ceiling(bins, widest)),
        .is_staged = true,
    };

    search.patch_lines = PATCH_CELLS / search.patch_bins;
    if (lines > 1)
        search.patch_lines = ceiling(lines, ceiling(lines, search.patch_lines));
    search.is_staged = search_shared_bytes(&search, bins) <= ANY_BLOCK_SHARED_BYTES;
    return search;
}

static struct shape cells_shape(const struct recipe *recipe, uint32_t channels, bool keeps_phase)
{
    const struct contract *contract = &recipe->contract;
    enum statistic statistic = recipe->average.statistic;

    return (struct shape){
        .role = ROLE_CELLS,
        .one_channel = contract->output.channels == 1,
        .bins = recipe->frame_stage.result_values,
        .rule = recipe->average.lines > 1 ? contract->sums.rule : MERGE_SUM,
        .scale = recipe->scale.kind,
        .output = contract->output.format.type,
        .fused = NO_TEAMS,
        .search = search_shape(recipe),
        .frame =
            {
                .channels = channels,
                .bins = recipe->frame_stage.bins,
                .summed = 1,
                .transmitters = 1,
                .is_complex = keeps_phase && statistic != STATISTIC_COHERENCE,
                .flip = recipe->scan.flip,
                .is_sinusoid = recipe->scan.kind == SCAN_SINUSOID,
                .combines = recipe->combine.kind == COMBINE_SUM && channels > 1,
                .averages = recipe->average.lines > 1 || statistic_is_cross(statistic),
                .statistic = statistic,
                .repeats = contract->group_frames > 1,
                .repeat_mode = recipe->repeats.mode,
                .has_bands = recipe->bands.count > 0,
                .band_mode = recipe->bands.mode,
                .detect = recipe->detect.kind,
            },
    };
}

struct frame_shapes frame_shapes_choose(const struct recipe *recipe, const struct gpu_limits *gpu)
{
    bool keeps_phase = recipe->average.mode == AVERAGE_PULSE_PAIR ||
                       statistic_is_cross(recipe->average.statistic) ||
                       recipe->scale.kind == SCALE_COMPLEX || recipe->scale.kind == SCALE_PHASE;
    uint32_t channels = recipe->frame_stage.channels;
    struct frame_shapes shapes = {0};

    if (recipe->line_fft.size) {
        shapes.lines = lines_shape(recipe, keeps_phase, gpu);
        channels /= shapes.lines.frame.summed;
    }
    if (recipe->channel_fft.size) {
        shapes.channels = across_shape(recipe, recipe->channel_fft.size, channels, 1, keeps_phase);
        fused_choose_across(&shapes.channels, gpu);
        channels = recipe->channel_fft.size;
    }
    shapes.cells = cells_shape(recipe, channels, keeps_phase);
    return shapes;
}
