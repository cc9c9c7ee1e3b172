/* Makes a plan's tables: the recipe's, in the shapes that the loops read, and twiddles. */
#include "daemon/engine/cpu/tables.h"

#include "common/steps/dither.h"
#include "daemon/engine/cpu/abreast_plan.h"
#include "daemon/engine/cpu/prefetch.h"

#include <string.h>

static size_t fold_twiddle_count(const struct backend_plan *plan)
{
    return plan->fft.points / 2 + plan->variant->lanes;
}

static size_t dither_count(const struct backend_plan *plan)
{
    return max_u64(plan->line_floats,
                   2 * (size_t)plan->dithers_twice * plan->fft.rows * plan->variant->lanes);
}

static size_t resampled_floats(const struct backend_plan *plan)
{
    return (size_t)plan->recipe->resample.length * plan->components;
}

/* Zeros follow each row, for a vector that runs past its end. */
static size_t background_pitch(const struct backend_plan *plan)
{
    return round_up(plan->line_floats, VARIANT_MAX_LANES) + ARRAY_MARGIN;
}

static void lay_out_tables(struct backend_plan *plan, struct block *block)
{
    const struct recipe *recipe = plan->recipe;
    size_t weights = divide_up(recipe->resample.length, plan->halved ? 2 : 1);
    size_t bins = plan->bin_count;
    bool is_highpass = recipe->background.kind == BACKGROUND_HIGHPASS;
    bool dithers_taps =
        plan->dithers && recipe->resample.taps && recipe->contract.length >= DITHER_TAPS_FROM;

    plan->channels =
        block_take(block, true, recipe->contract.output.channels, sizeof(*plan->channels));
    plan->background =
        block_take(block, recipe->background.kind == BACKGROUND_TABLE && !plan->bank.lines,
                   recipe->background.rows * background_pitch(plan), sizeof(float));
    plan->dither = block_take(block, plan->dithers, dither_count(plan), sizeof(float));
    plan->tap_dither = block_take(block, dithers_taps, resampled_floats(plan), sizeof(float));
    plan->neighbour_counts = block_take(block, is_highpass, plan->line_floats, sizeof(uint32_t));
    plan->neighbour_weights = block_take(block, is_highpass, plan->line_floats, sizeof(float));
    bands_lay_out(&plan->bands, recipe, plan->variant->lanes, block);
    abreast_lay_out(plan, block);
    plan->window.re = block_take(block, true, weights, sizeof(float));
    plan->window.im =
        block_take(block, plan->halved || recipe->window.is_complex, weights, sizeof(float));
    plan->twiddles = block_take_planes(block, plan->halved, bins);
    plan->fold_twiddles = block_take_planes(block, plan->folds, fold_twiddle_count(plan));
    plan->pattern =
        block_take_planes(block, recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE, bins);
}

/* Or 0, unless the window can take the codes with no more than that. */
static float wide_scale_of(const struct backend_plan *plan, const struct step_decoder *decoder)
{
    const struct recipe *recipe = plan->recipe;
    struct format format = recipe->contract.input.format;
    float scale = (float)ldexp(decoder->scale, -(int)decoder->right);
    bool is_wide = (format.type == SAMPLE_S24 || format.type == SAMPLE_S32) && !format.big_endian;
    bool has_pairs = (plan->halved || format.is_complex) && !plan->swaps;

    return is_wide && has_pairs && !recipe->window.is_complex && recipe->decode.shift == 0 &&
                   isnormal(scale)
               ? scale
               : 0;
}

static bool keeps_bins_as_they_are(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const uint64_t changes =
        STEP_BIT(fixed_pattern) | STEP_BIT(normalize) | STEP_BIT(weighting) | STEP_BIT(encode);

    return !(recipe->steps & changes) && recipe->bins.first + plan->bin_count <= plan->fft.points &&
           (recipe->scale.kind == SCALE_MAGNITUDE ||
            (recipe->scale.kind == SCALE_COMPLEX && plan->components == 2));
}

static void fill_channel(const struct backend_plan *plan, uint32_t selected)
{
    const struct recipe *recipe = plan->recipe;
    const struct step_decoder *decoder = recipe_decoder(recipe, selected);
    struct channel_plan *channel = &plan->channels[selected];
    const struct geometry *input = &recipe->contract.input;
    bool is_only_scaled = decoder->offset == 0 && recipe->background.kind == BACKGROUND_NONE &&
                          !recipe->resample.taps && plan->fft.starts_in_fill && !plan->dithers &&
                          !plan->bank.recipe;
    bool is_untouched = is_only_scaled && decoder->scale == 1;

    channel->decoder = decoder;
    channel->wide_scale = is_only_scaled ? wide_scale_of(plan, decoder) : 0;
    channel->scale = (float)decoder->scale;
    channel->is_spectrum = plan->is_bypassed && decoder->offset == 0 && decoder->scale == 1 &&
                           recipe->background.kind == BACKGROUND_NONE && !plan->swaps &&
                           input->format.type == SAMPLE_F32 && !input->format.big_endian &&
                           input->line_bits % (8 * sizeof(float)) == 0;
    channel->is_result = channel->is_spectrum && keeps_bins_as_they_are(plan);
    channel->is_signal =
        is_untouched && input->format.type == SAMPLE_F32 && !input->format.big_endian;
    /* Unpacked, a code of cs12 has no sign in its 16 bits. */
    channel->is_bare =
        is_untouched && recipe->decode.shift == 0 && plan->windows_codes &&
        recipe->decode.bits == (plan->windows_packed || !format_is_signed(input->format)
                                    ? format_value_bits(input->format)
                                    : 8 * plan->short_codes.bytes);
    channel->first_byte = code_index(input, decoder->channel, recipe->contract.kept.first_sample) /
                          plan->components * plan->sample_bytes;
    if (plan->split_bytes > QUAD_SPLIT_BYTES)
        channel->split_skip = decoder->channel * plan->sample_bytes % plan->split_bytes;
    for (uint32_t i = 0; i < 2; i++) {
        struct background_origin origin = background_origin(
            recipe_background_level(recipe, selected, (i ^ plan->swaps) % plan->components),
            decoder, input->format.type);

        channel->origin.code[i] = origin.code;
        channel->level_rest[i] = (float)origin.rest;
    }
    origin_round(&channel->origin, plan->short_codes.bias);
}

/* Interleaved channels each ask for a slice of the next line, and planar ones for their own. */
static void share_fresh_input(struct backend_plan *plan)
{
    const struct contract *contract = &plan->recipe->contract;
    const struct geometry *input = &contract->input;
    uint64_t code_bits = code_bits_of(input->format.type);
    uint32_t fresh = (uint32_t)min_u64(contract->hop, contract->length);
    uint32_t first = contract->kept.first_sample + contract->length - fresh;
    uint32_t sharers = input->planar ? 1 : contract->output.channels;
    uint64_t hop_bytes =
        divide_up(input->line_bits * contract->hop, 8 * (uint64_t)contract->kept.samples);
    uint64_t lead = LEAST_PREFETCH_LEAD / (hop_bytes + 1) * hop_bytes;

    if (plan->bank.lines)
        lead += (plan->bank.lines - 1) * hop_bytes +
                hop_bytes * (plan->bank.taps * plan->recipe->resample.length - contract->length) /
                    contract->hop;
    plan->fresh_bytes = divide_up(code_index(input, 0, fresh) * code_bits / 8, sharers);
    for (uint32_t i = 0; i < contract->output.channels; i++) {
        uint32_t channel = input->planar ? recipe_decoder(plan->recipe, i)->channel : 0;

        plan->channels[i].fresh_byte = code_index(input, channel, first) * code_bits / 8 +
                                       i % sharers * plan->fresh_bytes + lead;
    }
}

static void fill_background(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const float *table = recipe_at(recipe, recipe->background.table);
    uint32_t rows = recipe->background.rows;

    for (uint32_t row = 0; row < rows; row++)
        for (size_t i = 0; i < plan->line_floats; i++)
            plan->background[row * background_pitch(plan) + i] =
                table[recipe_background_row(recipe, row) + (i ^ plan->swaps)];
    for (uint32_t i = 0; i < recipe->contract.output.channels; i++)
        plan->channels[i].background =
            plan->background + (rows > 1 ? i : 0) * background_pitch(plan);
}

static void fill_neighbours(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    double unit = plan->filters_codes ? plan->short_codes.count_size : 1;

    for (uint32_t i = 0; i < plan->line_floats; i++) {
        struct neighbours around = background_neighbours(
            &recipe->background, recipe->contract.length, i / plan->components);

        plan->neighbour_counts[i] = around.high - around.low;
        plan->neighbour_weights[i] = (float)(unit / plan->neighbour_counts[i]);
    }
}

static void split_pairs(const float *from, size_t floats, float factor, struct planes to)
{
    for (size_t i = 0; i < floats; i++)
        (i % 2 ? to.im : to.re)[i / 2] = from[i] * factor;
}

static void fill_window(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const float *window = recipe_at(recipe, recipe->window.table);
    size_t length = recipe->resample.length;

    if (plan->halved)
        split_pairs(window, length, 0.5F, plan->window);
    else if (recipe->window.is_complex)
        split_pairs(window, 2 * length, 1, plan->window);
    else
        memcpy(plan->window.re, window, length * sizeof(*window));
}

static void find_spans(struct backend_plan *plan)
{
    for (uint32_t bin = 0; bin < plan->bin_count;) {
        uint32_t from = step_bin_index(&plan->recipe->bins, bin) % plan->fft.points;
        uint32_t count = (uint32_t)min_u64(plan->fft.points - from, plan->bin_count - bin);

        plan->spans[plan->span_count++] = (struct bin_span){bin, from, count};
        bin += count;
    }
}

static void fill_bin_tables(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;

    for (size_t bin = 0; bin < plan->bin_count; bin++) {
        uint32_t index = step_bin_index(&recipe->bins, (uint32_t)bin);

        if (step_bin_gain(&recipe->normalize, index) != recipe->normalize.gain)
            plan->edges[plan->edge_count++] = (uint32_t)bin;
        if (plan->halved)
            fft_twiddle(index, recipe->transform.size, &plan->twiddles.re[bin],
                        &plan->twiddles.im[bin]);
    }
    plan->edge_ratio = recipe->normalize.edge_gain / recipe->normalize.gain;
    for (size_t k = 0; plan->folds && k < fold_twiddle_count(plan); k++)
        fft_twiddle(k + 1, recipe->transform.size, &plan->fold_twiddles.re[k],
                    &plan->fold_twiddles.im[k]);
    if (recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE)
        split_pairs(recipe_at(recipe, recipe->fixed_pattern.table), 2 * (size_t)plan->bin_count, 1,
                    plan->pattern);
}

bool tables_make(struct backend_plan *plan)
{
    struct block block = {0};

    lay_out_tables(plan, &block);
    if (!block_allocate(&block))
        return false;
    plan->memory = block.memory;
    lay_out_tables(plan, &block);
    share_fresh_input(plan);
    for (uint32_t i = 0; i < plan->recipe->contract.output.channels; i++)
        fill_channel(plan, i);
    if (plan->background)
        fill_background(plan);
    for (uint32_t i = 0; plan->dithers && i < dither_count(plan); i++)
        plan->dither[i] = dither_at(i);
    for (uint32_t i = 0; plan->tap_dither && i < resampled_floats(plan); i++)
        plan->tap_dither[i] = dither_at(DITHER_TAPS_INDEX + i);
    if (plan->neighbour_weights)
        fill_neighbours(plan);
    bands_fill(&plan->bands, plan->recipe, plan->variant->lanes);
    fill_window(plan);
    find_spans(plan);
    fill_bin_tables(plan);
    return true;
}
