/* Settles how a filter bank is to be run, and lays out its weights. */
#include "daemon/engine/cpu/filter_bank.h"

#include "daemon/engine/cpu/cells.h"
#include "daemon/engine/cpu/variant.h"

#include <stdlib.h>

#define MOST_STATE_BYTES (256 * MIB) /* of all channels */
#define MOST_PHASES 4
#define LEAST_HOP 16 /* or a part would take longer to fill the ring than to do its lines */
/* With a ring, highpass reads so many widths beside each hop: two for each half and each edge. */
#define EXTRA_WIDTHS 8
/* A short code less such an offset, in whole EXACT_OFFSET_STEPs, is exact in a float32. */
#define MOST_EXACT_OFFSET 65536

static size_t components_of(const struct recipe *recipe)
{
    return recipe->contract.input.format.is_complex ? 2 : 1;
}

/* Floats gain from it only where each line is to lose its own mean. */
static bool can_hold_codes(const struct recipe *recipe, const struct step_decoder *decoder)
{
    struct format format = recipe->contract.input.format;

    if (recipe->background.kind != BACKGROUND_LINE_MEAN)
        return recipe->background.kind == BACKGROUND_NONE &&
               is_short_code(format.type, format.big_endian) &&
               fabs(decoder->offset) <= MOST_EXACT_OFFSET &&
               fmod(decoder->offset, EXACT_OFFSET_STEP) == 0;
    return is_short_code(format.type, format.big_endian) ||
           (format.type == SAMPLE_F32 && !format.big_endian && decoder->scale == 1 &&
            !recipe_dithers(recipe));
}

static void choose_items(struct filter_bank *bank)
{
    const struct recipe *recipe = bank->recipe;

    bank->holds_codes = true;
    for (uint32_t i = 0; i < recipe->contract.output.channels; i++)
        bank->holds_codes &= can_hold_codes(recipe, recipe_decoder(recipe, i));
    bank->item_bytes =
        bank->holds_codes
            ? (uint32_t)divide_up(sample_type_bits(recipe->contract.input.format.type), 8)
            : sizeof(float);
}

void bank_state_lay_out(const struct filter_bank *bank, struct bank_state *state,
                        struct block *block)
{
    state->ring =
        block_take(block, bank->lines, ring_items(bank) + bank->mirrored, bank->item_bytes);
    state->means =
        block_take(block, bank->takes_mean, bank->ring_chunks, 2 * sizeof(struct origin));
    state->sums = block_take(block, bank->lines, bank->lines * bank->pitch, sizeof(float));
}

/* Without `phases`, each line goes alone and takes all its segments anew. */
static void choose_segments(struct filter_bank *bank, uint32_t samples, uint32_t phases)
{
    bank->phases = phases ? phases : 1;
    bank->lines = phases ? SLIDING_LINES * phases : 1;
    bank->chunk_step = samples / bank->phases;
    bank->line_chunks = (bank->taps - 1) * bank->phases + 1;
    bank->halves[1] = samples;
    bank->ring_chunks = bank->line_chunks + bank->lines - 1;
    bank->chunk_pitch = bank->pitch;
    bank->segment_pitch = bank->phases * bank->pitch;
}

static void choose_hops(struct filter_bank *bank, const struct contract *contract)
{
    uint32_t edges = 2 * bank->recipe->background.width;
    uint32_t chunk = (uint32_t)min_u64(contract->hop, contract->length);

    bank->is_gapless = true;
    bank->phases = 1;
    bank->lines = edges ? 1 : GAPLESS_LINES;
    bank->chunk_step = contract->hop;
    bank->line_chunks = (contract->length - edges) / chunk;
    bank->halves[0] = (contract->length - edges) % chunk;
    bank->halves[1] = chunk - bank->halves[0];
    bank->chunk_pitch = chunk * components_of(bank->recipe);
    bank->segment_pitch = bank->mirrored = bank->floats;
    /* The last vector of the newest chunk runs over, into chunks that no line needs. */
    bank->ring_chunks = (uint32_t)(divide_up(contract->length, chunk) + bank->lines - 1 +
                                   divide_up(CACHE_LINE, bank->chunk_pitch * bank->item_bytes));
    bank->recipe->contract.length = (uint32_t)max_u64(bank->recipe->resample.length, chunk + edges);
}

static bool can_cut_in_hops(const struct filter_bank *bank, const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint64_t width = recipe->background.width;
    bool has_many = (uint64_t)contract->hop * MOST_PHASES < contract->length / bank->taps;

    if (width && contract->hop + EXTRA_WIDTHS * width >= contract->length)
        return false;
    if (has_many && contract->hop < LEAST_HOP)
        return false;
    /* A chunk of samples loses its own mean, and starts the dither anew, which could make tones. */
    return bank->holds_codes || (!bank->takes_mean && !(has_many && recipe_dithers(recipe)));
}

/* False where there is to be none. */
static bool choose_ring(struct filter_bank *bank, const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint32_t samples = bank->recipe->resample.length;
    bool is_highpass = recipe->background.kind == BACKGROUND_HIGHPASS;
    struct block state = {0};

    bank->recipe->contract.length = samples;
    choose_items(bank);
    if (!is_highpass && samples % contract->hop == 0 && samples / contract->hop <= MOST_PHASES)
        choose_segments(bank, samples, samples / contract->hop);
    else if (can_cut_in_hops(bank, recipe))
        choose_hops(bank, contract);
    else if (!is_highpass)
        choose_segments(bank, samples, 0);
    bank_state_lay_out(bank, &(struct bank_state){0}, &state);
    return bank->lines && state.bytes * contract->output.channels <= MOST_STATE_BYTES;
}

static void choose_shape(struct filter_bank *bank, const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    bank->taps = contract->taps;
    bank->recipe->resample.length = contract->length / contract->taps;
    bank->floats = (uint32_t)(bank->recipe->resample.length * components_of(recipe));
    /* With room for a whole tile or a row of zeros, and odd so as to use all the cache's sets. */
    bank->pitch =
        round_up(bank->floats + GAPLESS_VECTORS * VARIANT_MAX_LANES, CACHE_LINE) | CACHE_LINE;
    bank->takes_mean = recipe->background.kind == BACKGROUND_LINE_MEAN;
    if (choose_ring(bank, recipe))
        return;
    *bank = (struct filter_bank){bank->recipe, bank->taps, bank->floats, bank->pitch,
                                 .is_gapless = true};
    bank->recipe->contract.length = contract->length;
}

static void lay_out_tables(struct filter_bank *bank, struct block *block)
{
    const struct recipe *recipe = bank->recipe;
    bool has_table = recipe->background.kind == BACKGROUND_TABLE;

    bank->weights = block_take(block, true, bank->taps * bank->pitch, sizeof(float));
    bank->weight_totals =
        block_take(block, bank->takes_mean && bank->holds_codes, bank->pitch, sizeof(float));
    bank->backgrounds = block_take(block, bank->lines && has_table,
                                   recipe->contract.output.channels * bank->pitch, sizeof(float));
}

static void fill_weights(const struct filter_bank *bank, const struct recipe *recipe,
                         uint32_t lanes)
{
    const float *window = recipe_at(recipe, recipe->window.table);
    size_t tile = bank->is_gapless ? GAPLESS_VECTORS * lanes : lanes;

    for (size_t i = 0; i < bank->floats; i++) {
        double total = 0;

        for (size_t tap = 0; tap < bank->taps; tap++) {
            float weight = window[(tap * bank->floats + i) / components_of(recipe)];

            bank->weights[(i / tile * bank->taps + tap) * tile + i % tile] = weight;
            total += weight;
        }
        if (bank->weight_totals)
            bank->weight_totals[i] = (float)total;
    }
}

/* The table goes through the taps once, with what the channel's origin leaves of its level. */
static void fill_background(const struct filter_bank *bank, const struct recipe *recipe,
                            uint32_t channel)
{
    const float *window = recipe_at(recipe, recipe->window.table);
    const float *table = recipe_at(recipe, recipe->background.table);
    size_t components = components_of(recipe);

    table += recipe_background_row(recipe, channel);
    for (size_t i = 0; i < bank->floats; i++) {
        struct background_origin origin =
            background_origin(recipe_background_level(recipe, channel, i % components),
                              recipe_decoder(recipe, channel), recipe->contract.input.format.type);
        double sum = 0;

        for (size_t at = i; at < (size_t)bank->taps * bank->floats; at += bank->floats)
            sum += window[at / components] * (table[at] + origin.rest);
        bank->backgrounds[channel * bank->pitch + (i ^ recipe->decode.swap_iq)] = (float)sum;
    }
}

bool filter_bank_make(struct filter_bank *bank, const struct recipe *recipe, uint32_t lanes)
{
    struct block block = {0};

    bank->recipe = aligned_alloc(RECIPE_ALIGNMENT, recipe->contract.bytes);
    if (!bank->recipe)
        return false;
    memcpy(bank->recipe, recipe, recipe->contract.bytes);
    choose_shape(bank, recipe);
    lay_out_tables(bank, &block);
    if (!block_allocate(&block))
        return false;
    bank->memory = block.memory;
    lay_out_tables(bank, &block);
    fill_weights(bank, recipe, lanes);
    for (uint32_t i = 0; bank->backgrounds && i < recipe->contract.output.channels; i++)
        fill_background(bank, recipe, i);

    float *window = (float *)((char *)bank->recipe + recipe->window.table);

    for (size_t i = 0; i < bank->recipe->resample.length; i++)
        window[i] = 1;
    return true;
}

void filter_bank_free(struct filter_bank *bank)
{
    free(bank->recipe);
    free(bank->memory);
}
