/* Settles whether channels go abreast, and makes the tables for it. */
#include "daemon/engine/cpu/abreast_plan.h"

/* With more, a batch's strands overflow the second cache. */
#define MOST_POINTS 2048
/* With 4 lanes it gains nothing, and with 16 the powers alone would fill the first cache. */
#define USEFUL_LANES 8
#define LEAST_CHANNELS 15
/* The last vector overlaps the one before, and may do so many of each 100 channels again. */
#define MOST_REPEATED_PERCENT 10

/* The butterfly's bin that starts each strand, in the order of real_butterfly(). */
static const uint32_t first_bins[STRANDS] = {1, 5, 9, 13, 2, 10, 4, 8};

static bool has_fitting_input(const struct backend_plan *plan)
{
    const struct contract *contract = &plan->recipe->contract;
    uint64_t channels = contract->output.channels;

    return plan->split_bytes && plan->sample_stride && plan->sample_bytes <= 3 &&
           !contract->input.format.big_endian && !contract->continuous && plan->is_in_order &&
           channels >= LEAST_CHANNELS &&
           100 * round_up(channels, plan->variant->lanes) <=
               (100 + MOST_REPEATED_PERCENT) * channels;
}

static bool has_fitting_steps(const struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;

    return plan->folds && plan->power_scale.is_sure && !plan->dithers &&
           recipe->background.kind == BACKGROUND_NONE && !recipe->resample.taps &&
           recipe->scale.kind != SCALE_COMPLEX &&
           (!recipe->weighting.gains || contract_has_runs(&recipe->contract));
}

void abreast_choose(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    struct abreast *abreast = &plan->abreast;
    uint32_t size = recipe->transform.size;
    struct fft fft;

    if (plan->variant->lanes != USEFUL_LANES || !has_fitting_input(plan) ||
        !has_fitting_steps(plan) || size % ABREAST_RADIX || size > MOST_POINTS ||
        size != recipe->contract.length)
        return;
    fft_choose_in_lanes(&fft, size / ABREAST_RADIX);
    if (!fft_has_passes(&fft))
        return;
    abreast->fft = fft;
    /* Room for the tangled strand's last bin, in an odd count of rows, to use all of the cache. */
    abreast->strand_floats = 2 * (size_t)((fft.points + 1) | 1) * plan->variant->lanes;
    abreast->is_bare = recipe->decode.bits == 8 * plan->sample_bytes;
    for (uint32_t i = 0; i < recipe->contract.output.channels; i++)
        if (recipe_decoder(recipe, i)->offset != 0 || recipe_decoder(recipe, i)->scale != 1)
            abreast->is_bare = false;
}

void abreast_lay_out(struct backend_plan *plan, struct block *block)
{
    struct abreast *abreast = &plan->abreast;
    size_t rows = STRANDS * (size_t)abreast->fft.points;
    size_t channels = plan->recipe->contract.output.channels;

    abreast->twiddles = block_take(block, rows, rows, 2 * sizeof(float));
    abreast->places = block_take(block, rows, rows + 1, sizeof(uint32_t));
    abreast->offset_high = block_take(block, rows, channels, sizeof(float));
    abreast->offset_low = block_take(block, rows, channels, sizeof(float));
    abreast->scale = block_take(block, rows, channels, sizeof(float));
}

bool abreast_fill(struct backend_plan *plan)
{
    struct abreast *abreast = &plan->abreast;
    uint32_t size = plan->recipe->transform.size;
    uint32_t lanes = plan->variant->lanes;
    size_t points = abreast->fft.points;
    float *twiddle = abreast->twiddles;

    if (points == 0)
        return true;
    if (!fft_prepare(&abreast->fft, lanes, NULL, NULL))
        return false;
    for (size_t i = 0; i < points; i++) {
        for (size_t strand = 0; strand < STRANDS; strand++, twiddle += 2) {
            uint64_t bin = first_bins[strand] + i * ABREAST_RADIX;

            fft_twiddle(i * first_bins[strand], size, twiddle, twiddle + 1);
            abreast->places[min_u64(bin, size - bin)] =
                (uint32_t)(strand * abreast->strand_floats / 2 + i * lanes);
        }
    }
    /* The tangled strand has twice as many bins, and no mirrored ones. */
    for (size_t i = 0; i <= points; i++)
        abreast->places[i * STRANDS] =
            (uint32_t)(TANGLED_STRAND * abreast->strand_floats / 2 + i * lanes);
    for (uint32_t i = 0; i < plan->recipe->contract.output.channels; i++) {
        const struct step_decoder *decoder = recipe_decoder(plan->recipe, i);

        abreast->offset_high[i] = decoder->offset_high;
        abreast->offset_low[i] = decoder->offset_low;
        abreast->scale[i] = decoder->narrow_scale;
    }
    return true;
}
