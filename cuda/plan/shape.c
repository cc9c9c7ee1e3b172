/* Works out what a recipe's kernels are compiled for. */
#include "cuda/plan/shape.h"

#include "common/recipe/extremes.h"
#include "common/steps/dither.h"
#include "cuda/plan/bank.h"
#include "cuda/plan/levels.h"

#define LEAST_GATHERED 8        /* channels */
#define MOST_SORTING_PASSES 2.2 /* over the samples, which take as long as products from memory */
#define MOST_ADVANCE 32         /* taps, as in a bank that oversamples by 32/27 */
#define WIDE_SPREAD_POINTS 1024 /* from here a row fills whole warps even with the wider spread */

/* Every line of every channel starts a sum of multiples of these many codes into its input line. */
static void describe_starts(const struct contract *contract, struct shape *shape)
{
    const struct geometry *input = &contract->input;
    uint64_t samples = contract->continuous ? 1 : contract->kept.first_sample;
    uint64_t channel = input->channels == 1 ? 0 : input->planar ? input->samples : 1;
    uint64_t steps[] = {samples * shape->interleaved * shape_components(shape),
                        channel * shape_components(shape)};
    uint64_t bits = input->line_bits | UINT64_C(8) * VECTOR_BYTES;

    shape->starts_whole = true;
    for (size_t index = 0; index < COUNT_OF(steps); index++) {
        bits |= steps[index] * shape_code_bits(shape);
        shape->starts_whole &= steps[index] % shape->group_codes == 0;
    }
    shape->alignment = (uint32_t)(bits & -bits);
}

static void describe_pages(const struct contract *contract, uint32_t page, struct shape *shape)
{
    const struct geometry *input = &contract->input;
    uint64_t planes = input->planar && input->channels > 1 ? input->samples : 0;
    uint64_t codes = (page | contract->kept.first_sample | planes) * shape->interleaved *
                     shape_components(shape);
    uint64_t bits = input->line_bits | codes * shape_code_bits(shape) | UINT64_C(8) * VECTOR_BYTES;

    shape->paging = bits % WORD_BITS || codes % shape->group_codes ? 0 : (uint32_t)(bits & -bits);
}

static void describe_decoders(const struct recipe *recipe, struct shape *shape)
{
    struct levels_plan levels = levels_choose(recipe);
    bool has_offsets = !shape_has_means(shape) && shape->background != BACKGROUND_FRAME_MEAN;

    /* Whether a table's level comes to a whole code is chance, which must not change the shape. */
    shape->has_fraction =
        shape->background == BACKGROUND_TABLE && (shape_is_float(shape) || !shape->one_channel);
    shape->scales = shape->dithers;
    shape->has_fraction |= shape->dithers && has_offsets;
    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++) {
        struct decoder decoder = levels_decoder(recipe, shape, &levels, channel);

        shape->scales |= decoder.scale != 1;
        for (uint32_t part = 0; has_offsets && part < shape_components(shape); part++)
            shape->has_fraction |= (level_is_single(shape) ? decoder.offset[part].middle
                                                           : decoder.offset[part].low) != 0;
    }
}

/* What the kernels that read the input need. */
static struct shape input_shape(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    const struct geometry *input = &contract->input;
    uint32_t group = format_group_samples(input->format);
    struct shape shape = {
        .type = input->format.type,
        .is_complex = input->format.is_complex,
        .big_endian = input->format.big_endian,
        .swap_iq = recipe->decode.swap_iq,
        .left = recipe_decoder(recipe, 0)->left,
        .right = recipe_decoder(recipe, 0)->right,
        .interleaved = input->planar ? 1 : input->channels,
        .one_channel = contract->output.channels == 1,
        .group_codes = group == 1 ? 1 : group * (input->format.is_complex ? 2 : 1),
        .joined = contract->continuous ? contract->kept.samples : 0,
        .dithers = recipe_dithers(recipe),
        .length = contract->length,
        .background = recipe->background.kind,
        .taps = recipe->resample.taps,
        .resampled = recipe->resample.length,
        .complex_window = recipe->window.is_complex,
        .unwindowed = !(recipe->steps & STEP_BIT(window)),
        .fused = NO_TEAMS,
    };

    describe_starts(contract, &shape);
    describe_decoders(recipe, &shape);
    return shape;
}

/* All but the layout of its kernels. */
static struct shape line_shape(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    struct shape shape = input_shape(recipe);

    shape.bypasses = (recipe->steps & STEP_BIT(bypass)) != 0;
    shape.source_scale = recipe->bypass.scale;
    shape.size = recipe->transform.size;
    /* Bins past the middle come from a complex transform, which spares the kernels a mirror. */
    shape.paired = !recipe->transform.is_complex && shape.size % 2 == 0 &&
                   recipe->bins.first + contract->output.samples <= shape.size / 2 + 1;
    shape.points = shape.paired ? shape.size / 2 : shape.size;
    shape.first_bin = recipe->bins.first;
    shape.bins = contract->output.samples;
    shape.pattern = recipe->fixed_pattern.kind;
    shape.normalizes = (recipe->steps & STEP_BIT(normalize)) != 0;
    shape.weights_bins = recipe->weighting.gains != 0;
    shape.averages = contract_has_runs(contract);
    shape.rule = shape.averages ? contract->sums.rule : MERGE_SUM;
    shape.scale = recipe->scale.kind;
    shape.output = contract->output.format.type;
    shape.spread = shape.points < WIDE_SPREAD_POINTS ? 4 : 8;
    return shape;
}

struct shape shape_choose(const struct recipe *recipe, bool is_filtered,
                          const struct gpu_limits *gpu)
{
    struct shape shape = line_shape(recipe);

    shape.is_filtered = is_filtered;
    if (shape.joined)
        describe_pages(&recipe->contract, contract_page(&recipe->contract), &shape);
    /* A thread's bins share their unit, and those of a source may lie any distance apart. */
    if (shape.bypasses)
        shape.spread = 1;
    else
        fused_choose(&shape, recipe->contract.output.channels, gpu);
    return shape;
}

static bool is_whole(const struct shape *shape)
{
    return shape->fused.passes && shape->fused.stage == STAGE_WHOLE;
}

bool shape_add_products(struct shape *shape, const struct recipe *recipe,
                        const struct gpu_limits *gpu)
{
    struct shape trial = *shape;

    trial.averages = true;
    trial.products.has_units = !recipe_is_bounded(recipe);
    trial.frame = (struct frame_shape){.channels = recipe->frame_stage.channels,
                                       .bins = shape->bins,
                                       .statistic = recipe->average.statistic};
    if (!is_whole(shape) || shape->pattern || (shape_mixes_samples(shape) && !shape->bank.taps) ||
        !fused_choose_products(&trial, gpu))
        return false;
    *shape = trial;
    return true;
}

bool shape_can_be_sorted(const struct shape *shape, uint32_t channels)
{
    bool is_plain = !shape->background && !shape_mixes_samples(shape) && !shape->complex_window &&
                    shape->pattern != FIXED_PATTERN_MIN_VARIANCE &&
                    !(shape->dithers && shape->length >= DITHER_TWICE_FROM);

    return is_plain && is_whole(shape) && shape->interleaved > 1 && channels >= LEAST_GATHERED &&
           shape->length >= GATHERED_SAMPLES / LEAST_GATHERED;
}

bool shape_gains_by_sorting(const struct shape *direct, const struct shape *filter,
                            const struct shape *later)
{
    uint32_t bits = shape_code_bits(direct);
    uint32_t channels = later->frame.channels;
    double sorted_share = (double)filter->filtered_hop / filter->size;
    /* Each load touches a line of the cache for every few threads, and an odd code takes two. */
    bool is_odd = direct->group_codes > 1 || direct->alignment % bits;

    if (later->products.lanes &&
        sorted_share + (double)shape_seats(later, channels) / channels < MOST_SORTING_PASSES)
        return true;
    return direct->fused.group <= (is_odd ? 4 : 2) && bits > 16 &&
           direct->interleaved * shape_components(direct) * bits >= 8 * CACHE_LINE_BYTES;
}

/* Other backgrounds, and the means of wider codes, change how each line reads a sample. */
static bool lines_share_samples(const struct recipe *recipe, const struct shape *shape)
{
    bool has_late_means = shape->background == BACKGROUND_LINE_MEAN &&
                          shape_code_bits(shape) <= SHORT_CODE_BITS &&
                          levels_can_scale_late(recipe);

    return recipe->contract.taps <= MOST_HELD_TAPS && (!shape->background || has_late_means);
}

static void choose_series(struct shape *shape, uint32_t hop)
{
    for (uint32_t advance = MOST_ADVANCE; advance > 0; advance--) {
        if ((uint64_t)advance * shape->size % hop == 0) {
            shape->filter_stride = (uint32_t)((uint64_t)advance * shape->size / hop);
            shape->filter_advance = advance;
        }
    }
}

struct shape shape_of_filter(const struct recipe *recipe)
{
    struct shape shape = input_shape(recipe);
    uint32_t hop = recipe->contract.hop;

    shape.role = ROLE_FILTER;
    shape.size = shape.length / recipe->contract.taps;
    shape.spread = 1;
    shape.filtered_hop = shape.size;
    if (recipe->contract.taps == 1) {
        shape.gathered = WARP_THREADS;
        while (shape.gathered > LEAST_GATHERED && recipe->contract.output.channels % shape.gathered)
            shape.gathered /= 2;
        /* A dither follows a sample's place in its line. */
        if (hop < shape.size && !shape.dithers)
            shape.filtered_hop = hop;
    } else if (lines_share_samples(recipe, &shape)) {
        choose_series(&shape, hop);
    }
    return shape;
}

bool shape_of_bank(const struct recipe *recipe, const struct gpu_limits *gpu, struct shape *shape)
{
    const struct contract *contract = &recipe->contract;
    const struct shape apart = shape_of_filter(recipe);
    uint64_t run = contract_has_runs(contract) ? contract->run_lines : MOST_BANK_LINES;

    *shape = line_shape(recipe);
    shape->length = shape->resampled = apart.size;
    shape->unwindowed = true;
    shape->bank = (struct bank_shape){
        .taps = contract->taps,
        .hop = contract->hop,
        .page = (uint32_t)common_divisor(contract_page(contract), apart.size),
        .lines = (uint32_t)divide_up(run, divide_up(run, MOST_BANK_LINES)),
    };
    describe_pages(contract, shape->bank.page, shape);
    describe_decoders(recipe, shape);
    return lines_share_samples(recipe, shape) && bank_suits(shape) &&
           fused_choose_bank(shape, recipe, gpu) && bank_is_faster(shape, &apart);
}
