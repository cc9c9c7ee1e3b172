/* Turns a recipe's taps into the diagonals of a banded matrix. */
#include "daemon/engine/cpu/bands.h"

/* On average. Over so many for each tap, it is faster to gather the taps. */
#define MOST_DIAGONALS_PER_TAP 3

static uint32_t components_of(const struct recipe *recipe)
{
    return recipe->contract.input.format.is_complex ? 2 : 1;
}

/* The float that lane 0 reads in the diagonal which holds the first tap of result float `at`. */
static int32_t diagonal_of(const struct recipe *recipe, size_t at, uint32_t lanes)
{
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    uint32_t components = components_of(recipe);

    return (first[at / components] - (int32_t)(at % lanes / components)) * (int32_t)components;
}

static size_t result_floats(const struct recipe *recipe)
{
    return (size_t)recipe->resample.length * components_of(recipe);
}

static struct band band_at(const struct recipe *recipe, size_t start, uint32_t lanes)
{
    int32_t low = INT32_MAX;
    int32_t high = INT32_MIN;

    for (size_t at = start; at < min_u64(start + lanes, result_floats(recipe)); at++) {
        int32_t diagonal = diagonal_of(recipe, at, lanes);

        low = diagonal < low ? diagonal : low;
        high = diagonal > high ? diagonal : high;
    }
    return (struct band){low,
                         (uint32_t)(high - low) / components_of(recipe) + recipe->resample.taps};
}

void bands_lay_out(struct bands *bands, const struct recipe *recipe, uint32_t lanes,
                   struct block *block)
{
    size_t count = recipe->resample.taps ? divide_up(result_floats(recipe), lanes) : 0;
    uint64_t diagonals = 0;

    for (size_t i = 0; i < count; i++)
        diagonals += band_at(recipe, i * lanes, lanes).diagonals;
    bands->count = diagonals <= count * recipe->resample.taps * MOST_DIAGONALS_PER_TAP ? count : 0;
    bands->items = block_take(block, bands->count, count, sizeof(*bands->items));
    bands->weights = block_take(block, bands->count, diagonals, lanes * sizeof(float));
}

void bands_fill(const struct bands *bands, const struct recipe *recipe, uint32_t lanes)
{
    const struct resample_step *step = &recipe->resample;
    const float *from = recipe_at(recipe, step->weights);
    uint32_t components = components_of(recipe);
    float *to = bands->weights;

    for (size_t i = 0; i < bands->count; i++) {
        struct band band = bands->items[i] = band_at(recipe, i * lanes, lanes);

        for (size_t at = i * lanes; at < min_u64((i + 1) * lanes, result_floats(recipe)); at++) {
            size_t skipped = (size_t)(diagonal_of(recipe, at, lanes) - band.first) / components;

            for (size_t tap = 0; tap < step->taps; tap++)
                to[(skipped + tap) * lanes + at % lanes] =
                    from[tap * step->length + at / components];
        }
        to += (size_t)band.diagonals * lanes;
    }
}
