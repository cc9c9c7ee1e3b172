/* Moves what `detect` looks for to where a drawn signal's results lie. */
#include "tests/unit/dsp/aim.h"

#include "common/reference/results.h"
#include "tests/unit/dsp/promise.h"

#include <check.h>

#define MASK_DB 3
#define MASK_SHARE 0.3F

/* The greatest of a few results. */
static float draw_level(struct dice *dice, const struct results *results)
{
    const struct result_layout *layout = &results->layout;
    uint64_t cells = layout->rows * layout->channels * layout->values;
    struct interval power = {0, 0};

    for (uint32_t draws = 1U << roll_between(dice, 0, 7); cells && draws > 0; draws--) {
        struct interval one = result_power(layout->recipe, results->cells[roll(dice) % cells]);

        power = one.low > power.low ? one : power;
    }

    struct interval level = power_scaled(layout->recipe, power);

    return (float)fmin((level.low + level.high) / 2, LARGEST_LEVEL);
}

void aim_detection(struct dice *dice, struct recipe *recipe, const struct part *job)
{
    if (recipe->detect.kind != DETECT_ABOVE && recipe->detect.kind != DETECT_MASK)
        return;

    struct reference reference = promised_reference(recipe, job, (struct loudness){0});
    float *mask = (float *)recipe_at(recipe, recipe->detect.mask);
    struct results results;

    ck_assert_int_eq(results_compute(&reference, job, &results), 0);

    float level = draw_level(dice, &results);

    if (recipe->detect.kind == DETECT_ABOVE)
        recipe->detect.level = level;
    for (uint32_t i = 0; recipe->detect.mask && i < recipe->frame_stage.result_values; i++)
        mask[i] = level + mask[i] * (recipe->scale.kind == SCALE_DB ? MASK_DB : MASK_SHARE * level);
    results_free(&results);
    reference_free(&reference);
}
