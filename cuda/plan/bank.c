/* Decides whether the fused kernel is its own filter bank, and what each of its threads filters. */
#include "cuda/plan/bank.h"

#include "cuda/plan/passes.h"

#define MOST_INTERLEAVED 64 /* any tile has all of these, so that none splits a group */
#define USUAL_CODES 8       /* of a tap, for each thread */

/* For each code, in a thread's instructions. A GPU with slower memory gains more than these say. */
#define PLAIN_COST 3.3 /* of decoding it */
#define PACKED_COST 6
#define DITHER_COST 15
#define MEMORY_COST 22    /* of its filtered value's way through memory */
#define MEANS_COST 40     /* of the kernels that find means for the filter */
#define CACHE_LINE_COST 4 /* these two are shared among codes */
#define PAGE_COST 40

bool bank_suits(const struct shape *shape)
{
    uint64_t samples = (uint64_t)shape->bank.taps * shape->length;
    /* A line's codes are summed in 31 bits. */
    bool overflows = shape_has_means(shape) && 2 * samples > 1U << shape->right;

    return shape->paging && shape->interleaved <= MOST_INTERLEAVED && shape->bank.hop <= samples &&
           !overflows;
}

static bool channels_are_in_order(const struct recipe *recipe)
{
    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++)
        if (recipe_decoder(recipe, channel)->channel != channel)
            return false;
    return recipe->contract.output.channels == recipe->contract.input.channels;
}

/* Returns whether a thread's codes can be whole words and groups, which lie within one page. */
static bool choose_places(struct shape *shape)
{
    struct bank_shape *bank = &shape->bank;
    bool has_all = shape->fused.group >= shape->interleaved;
    bool fits = false;

    for (bank->places = 1; bank->page % bank->places == 0; bank->places *= 2) {
        uint32_t codes = shape_bank_codes(shape);

        if (codes > (fits ? USUAL_CODES : MOST_BANK_CODES) || (bank->places > 1 && !has_all))
            break;
        fits = codes * shape_code_bits(shape) % WORD_BITS == 0 && codes % shape->group_codes == 0;
    }
    bank->places /= 2;
    return fits;
}

/* The widest that has all interleaved channels, or else an equal share of them. */
bool bank_choose_group(struct shape *shape, const struct recipe *recipe)
{
    struct fused_shape *fused = &shape->fused;

    fused->group = channels_are_in_order(recipe) ? USUAL_CODES / shape_components(shape) : 1;
    for (; fused->group > 0; fused->group /= 2)
        if (fused->group < 2 * shape->interleaved && fused->group * fused->team <= MOST_TEAM &&
            (fused->group > shape->interleaved || shape->interleaved % fused->group == 0) &&
            choose_places(shape))
            return true;
    return false;
}

static double decoding_cost(const struct shape *shape)
{
    bool is_plain = shape_fills_bytes(shape) || shape->type == SAMPLE_F32;

    if (shape->dithers && !shape_has_means(shape))
        return DITHER_COST;
    return is_plain ? PLAIN_COST : PACKED_COST;
}

bool bank_is_faster(const struct shape *shape, const struct shape *apart)
{
    const struct bank_shape *bank = &shape->bank;
    double codes =
        (double)bank->lines * shape->length * shape_bank_channels(shape) * shape_components(shape);
    double cost = decoding_cost(shape);
    /* The taps that each line decodes anew. The filter slides along far more lines. */
    double taps = 1 + (bank->taps - 1.0) * shape_bank_lead(shape) / bank->lines;
    double taps_apart =
        apart->filter_advance ? fmin(apart->filter_advance, bank->taps) : bank->taps;
    double cost_apart = taps_apart * cost + MEMORY_COST;

    if (shape->fused.group < shape->interleaved)
        cost += CACHE_LINE_COST * fmin((double)shape_place_bits(shape) / WORD_BITS, WARP_THREADS) /
                shape_bank_codes(shape);
    if (shape_has_means(shape)) {
        cost *= 2;
        cost_apart += MEANS_COST;
    }
    return taps * cost + PAGE_COST * shape_bank_pages(shape) / codes < cost_apart;
}
