/* Works out what the kernels of a recipe's frame stage are compiled for. */
#include "cuda/plan/frame_shape.h"

#define MOST_SUMMED 4 /* channels in one team: more would leave too few teams to fill a GPU */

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

static struct shape cells_shape(const struct recipe *recipe, uint32_t channels, bool keeps_phase)
{
    const struct contract *contract = &recipe->contract;
    bool is_map = contract->list_lines && recipe->detect.across_lines;

    return (struct shape){
        .role = ROLE_CELLS,
        .one_channel = contract->output.channels == 1,
        .bins = recipe->frame_stage.result_values,
        .rule = recipe->average.lines > 1 ? contract->sums.rule : MERGE_SUM,
        .scale = recipe->scale.kind,
        .output = contract->output.format.type,
        .fused = NO_TEAMS,
        .frame =
            {
                .channels = channels,
                .bins = recipe->frame_stage.bins,
                .summed = 1,
                .transmitters = 1,
                .is_complex = keeps_phase,
                .flip = recipe->scan.flip,
                .is_sinusoid = recipe->scan.kind == SCAN_SINUSOID,
                .combines = recipe->combine.kind == COMBINE_SUM && channels > 1,
                .averages = recipe->average.lines > 1,
                .repeats = contract->group_frames > 1,
                .repeat_mode = recipe->repeats.mode,
                .has_bands = recipe->bands.count > 0,
                .band_mode = recipe->bands.mode,
                .detect = recipe->detect.kind,
                .map_lines = is_map ? (uint32_t)contract_most_result_lines(contract) : 1,
            },
    };
}

struct frame_shapes frame_shapes_choose(const struct recipe *recipe, const struct gpu_limits *gpu)
{
    bool keeps_phase = recipe->average.mode == AVERAGE_PULSE_PAIR ||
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
