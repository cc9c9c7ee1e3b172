/* Makes the weights of bands, from each bin's share and gain. */
#include "daemon/engine/cpu/band_sums.h"

#define MOST_BANDS_ON_A_BIN 4 /* on average */

static const struct bin_band *bands_of(const struct recipe *recipe)
{
    return recipe_at(recipe, recipe->bands.table);
}

bool band_sums_fit(const struct recipe *recipe)
{
    const struct bin_band *bands = bands_of(recipe);
    uint64_t bins = recipe->frame_stage.bins;
    uint64_t total = 0;

    for (uint32_t i = 0; i < recipe->bands.count; i++) {
        if (bands[i].first + bands[i].count > bins)
            return false;
        total += bands[i].count;
    }
    return total > 0 && total <= MOST_BANDS_ON_A_BIN * bins && recipe->bands.mode != BAND_MAX;
}

void band_sums_lay_out(struct band_sums *sums, const struct recipe *recipe, uint32_t lanes,
                       struct block *block)
{
    uint64_t weights = 0;

    for (uint32_t i = 0; i < recipe->bands.count; i++)
        weights += round_up(bands_of(recipe)[i].count, lanes);
    sums->items = block_take(block, true, recipe->bands.count, sizeof *sums->items);
    sums->weights = block_take(block, true, weights, sizeof *sums->weights);
}

void band_sums_fill(const struct band_sums *sums, const struct recipe *recipe, uint32_t lanes,
                    const double *gains)
{
    float *weights = sums->weights;

    for (uint32_t number = 0; number < recipe->bands.count; number++) {
        const struct bin_band *band = &bands_of(recipe)[number];
        double largest = 0;

        for (uint32_t i = 0; i < band->count; i++)
            largest = fmax(largest, band_share(band, i) * gains[band->first + i]);
        for (uint32_t i = 0; largest > 0 && i < band->count; i++)
            weights[i] = (float)(band_share(band, i) * gains[band->first + i] / largest);
        sums->items[number] = (struct band_sum){
            band->first, (uint32_t)divide_up(band->count, lanes), largest * band->gain};
        weights += round_up(band->count, lanes);
    }
}
