/* Settles how a frame stage is to be run, and lays out its memory. */
#include "daemon/engine/cpu/frame_plan.h"

#include "daemon/engine/cpu/variant.h"

#include <stdlib.h>

/* Each group of interleaved channels reads all the input again. */
#define INTERLEAVED_SPECTRA_BYTES (32 * MIB)
#define TILE_CELLS (16 * KIB) /* whose states stay in the second cache */
#define LEAST_SINUSOID_TILE 8 /* lines, since a tile reads two more than it gives */

/* An odd count of cache lines, so that a column uses all of the cache's sets. */
static size_t pitch_of(uint64_t floats)
{
    return round_up(floats, VARIANT_MAX_LANES) | VARIANT_MAX_LANES;
}

uint32_t frame_plan_group(const struct frame_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const struct frame_stage_step *stage = &recipe->frame_stage;
    uint64_t bytes = 2 * sizeof(float) * stage->bins * recipe->contract.kept.lines;

    if (!recipe->line_fft.size)
        return stage->channels;
    if (recipe->contract.input.planar)
        return 1;
    return (uint32_t)clamp_u64(INTERLEAVED_SPECTRA_BYTES / bytes, 1, stage->channels);
}

/* A frame that is transformed or studied as a whole is visited only once. */
static uint32_t tile_lines_of(const struct frame_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const struct contract *contract = &recipe->contract;
    uint32_t lines = contract_result_lines(contract, contract->kept.lines);
    uint64_t least = recipe->scan.kind == SCAN_SINUSOID ? LEAST_SINUSOID_TILE : 1;

    if (contract->group_frames == 1 || recipe->line_fft.size ||
        plan->line_stage->contract.whole_frames)
        return lines;
    return (uint32_t)min_u64(max_u64(TILE_CELLS / contract->sums.cells, least), lines);
}

static void choose_shapes(struct frame_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const struct frame_stage_step *stage = &recipe->frame_stage;
    const uint64_t reshaping =
        STEP_BIT(channel_fft) | STEP_BIT(average) | STEP_BIT(repeats) | STEP_BIT(bands);
    uint64_t bins = stage->bins;

    plan->keeps_phase = recipe->average.mode == AVERAGE_PULSE_PAIR ||
                        statistic_is_cross(recipe->average.statistic) ||
                        recipe->scale.kind == SCALE_COMPLEX || recipe->scale.kind == SCALE_PHASE;
    plan->map_is_complex = plan->keeps_phase || recipe->channel_fft.size;
    plan->map_is_combined =
        recipe->line_fft.size && !plan->map_is_complex && recipe->combine.kind == COMBINE_SUM;
    plan->searches_map =
        recipe->detect.across_lines && !plan->keeps_phase && !(recipe->steps & reshaping);
    plan->wide_channels = recipe->channel_fft.size ? recipe->channel_fft.size : stage->channels;
    plan->tile_lines = tile_lines_of(plan);
    plan->spectra_pitch = pitch_of(2 * bins * frame_plan_group(plan));
    plan->map_pitch = pitch_of((plan->map_is_complex ? 2 : 1) * bins *
                               (plan->map_is_combined ? 1 : stage->channels));
    plan->searched_pitch = plan->searches_map
                               ? plan->map_pitch
                               : pitch_of((uint64_t)stage->result_channels * stage->result_values);
}

static enum frame_shortcut shortcut_of(const struct recipe *recipe)
{
    const struct average_step *average = &recipe->average;

    if (recipe->steps & (STEP_BIT(line_fft) | STEP_BIT(channel_fft) | STEP_BIT(bypass)) ||
        recipe->scan.kind == SCAN_SINUSOID || recipe->combine.kind == COMBINE_SUM)
        return SHORTCUT_NONE;
    if (statistic_is_cross(average->statistic))
        return recipe->contract.whole_frames ? SHORTCUT_NONE : SHORTCUT_PRODUCTS;
    if (average->lines > 1)
        return average->mode == AVERAGE_MEAN || average->mode == AVERAGE_MAX ? SHORTCUT_RUNS
                                                                             : SHORTCUT_NONE;
    return recipe->contract.group_frames == 1 && band_sums_fit(recipe) ? SHORTCUT_BANDS
                                                                       : SHORTCUT_NONE;
}

static void lay_out_tables(struct frame_plan *plan, uint32_t lanes, struct block *block)
{
    plan->power_gains = block_take(block, true, plan->recipe->frame_stage.bins, sizeof(double));
    if (plan->shortcut == SHORTCUT_BANDS)
        band_sums_lay_out(&plan->band_sums, plan->recipe, lanes, block);
}

static bool prepare_shortcut(struct frame_plan *plan, uint32_t lanes)
{
    const struct recipe *recipe = plan->recipe;
    const float *weighting = recipe_at(recipe, recipe->weighting.gains);
    uint64_t bins = recipe->frame_stage.bins;
    struct block block = {0};

    plan->shortcut = shortcut_of(recipe);
    if (plan->shortcut == SHORTCUT_RUNS) {
        plan->line_stage->contract.run_lines = recipe->average.lines;
        plan->line_stage->contract.sums.rule = recipe->contract.sums.rule;
    }
    if (plan->shortcut == SHORTCUT_NONE || plan->shortcut == SHORTCUT_RUNS)
        return true;
    /* Where over a quarter of a real signal's bins are kept, half of them are untangled. */
    if (!recipe->transform.is_complex && bins > recipe->transform.size / 4)
        bins = max_u64(bins, recipe->transform.size / 2);
    plan->stretch_bins = round_up(bins, lanes) + 2 * (uint64_t)lanes;
    lay_out_tables(plan, lanes, &block);
    if (!block_allocate(&block))
        return false;
    plan->memory = block.memory;
    lay_out_tables(plan, lanes, &block);
    for (uint32_t i = 0; i < recipe->frame_stage.bins; i++) {
        double gain = (double)recipe->normalize.gain * (recipe->weighting.gains ? weighting[i] : 1);

        plan->power_gains[i] = gain * gain;
    }
    if (plan->shortcut == SHORTCUT_BANDS)
        band_sums_fill(&plan->band_sums, recipe, lanes, plan->power_gains);
    return true;
}

bool frame_plan_make(struct frame_plan *plan, const struct recipe *recipe, uint32_t lanes)
{
    plan->recipe = recipe;
    plan->line_stage = recipe_line_stage(recipe);
    if (!plan->line_stage)
        return false;
    choose_shapes(plan);
    across_choose(&plan->across_lines, recipe->line_fft.size);
    across_choose(&plan->across_channels, recipe->channel_fft.size);
    return prepare_shortcut(plan, lanes) && across_prepare(&plan->across_lines, lanes) &&
           across_prepare(&plan->across_channels, lanes);
}

void frame_plan_free(struct frame_plan *plan)
{
    across_free(&plan->across_lines);
    across_free(&plan->across_channels);
    free(plan->memory);
    free(plan->line_stage);
}

static void lay_out_transforms(const struct frame_plan *plan, uint32_t lanes,
                               struct frame_space *space, struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    uint64_t size = recipe->line_fft.size;
    uint32_t lines = recipe->contract.kept.lines;
    uint64_t rows = max_u64(across_rows(&plan->across_lines), across_rows(&plan->across_channels));

    space->spectra =
        block_take(block, rows > 0, (size ? lines : 1) * plan->spectra_pitch, sizeof(float));
    space->weights = block_take(block, size > 0, lines, sizeof(float));
    space->rows = block_take(block, rows > 0, rows * lanes, 2 * sizeof(float));
    space->map_powers =
        block_take(block, plan->map_is_combined, size * round_up(recipe->frame_stage.bins, lanes),
                   sizeof(double));
    space->map = block_take(block, size > 0, size * plan->map_pitch, sizeof(float));
}

static void lay_out_joins(const struct frame_plan *plan, struct frame_space *space,
                          struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    const struct accumulator *run = &recipe->contract.sums;
    uint64_t wide_cells = (uint64_t)plan->wide_channels * recipe->frame_stage.bins;
    uint64_t tile_cells = plan->tile_lines * run->cells;
    bool evens = recipe->scan.kind == SCAN_SINUSOID;
    bool repeats = recipe->contract.group_frames > 1;
    enum repeat_mode mode = recipe->repeats.mode;

    for (size_t i = 0; i < COUNT_OF(space->wide); i++)
        space->wide[i] =
            block_take(block, true, wide_cells * (plan->keeps_phase ? 2 : 1), sizeof(float));
    space->taps = block_take(block, evens, recipe->contract.kept.lines, sizeof *space->taps);
    space->evened = block_take(block, evens, wide_cells, sizeof(float));
    space->combined =
        block_take(block, recipe->combine.kind == COMBINE_SUM, run->cells, sizeof(float));
    space->run = block_take(
        block, recipe->average.lines > 1 || statistic_is_cross(recipe->average.statistic),
        accumulator_bytes(run), 1);
    space->repeats.total = block_take(block, repeats, tile_cells, sizeof(float));
    space->repeats.other =
        block_take(block, repeats && repeat_keeps_other(mode), tile_cells, sizeof(float));
    space->repeats.unit =
        block_take(block, repeats && repeat_keeps_unit(mode), tile_cells, sizeof(float));
    space->roots = block_take(block, repeats, run->cells, sizeof(float));
}

static void lay_out_shortcut(const struct frame_plan *plan, struct frame_space *space,
                             struct block *block)
{
    uint64_t channels = plan->recipe->frame_stage.channels;
    bool has_products = plan->shortcut == SHORTCUT_PRODUCTS;

    space->stretch = block_take(block, has_products, channels * plan->stretch_bins,
                                STRETCH_SUMS * sizeof(float));
    space->has_signal = block_take(block, has_products, channels, sizeof(bool));
    space->reference = block_take(block, has_products, plan->stretch_bins, 2 * sizeof(float));
    space->ordered = block_take(block, has_products, plan->stretch_bins, sizeof(float));
    space->banded = block_take(block, plan->shortcut == SHORTCUT_BANDS,
                               channels * plan->recipe->bands.count, sizeof(double));
}

void frame_space_lay_out(const struct frame_plan *plan, uint32_t lanes, struct frame_space *space,
                         struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    uint64_t lines = recipe->detect.across_lines ? contract_result_lines(&recipe->contract, 0) : 1;

    lay_out_transforms(plan, lanes, space, block);
    lay_out_joins(plan, space, block);
    lay_out_shortcut(plan, space, block);
    space->searched = plan->searches_map ? space->map
                                         : block_take(block, recipe->contract.list_lines > 0,
                                                      lines * plan->searched_pitch, sizeof(float));
}
