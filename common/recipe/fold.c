/* Joins the float64 sums of a run that spans parts, and turns them into an output line. */
#include "common/recipe/fold.h"

#include "common/recipe/steps.h"

void fold_add(const struct recipe *recipe, double *sums, const double *more, uint64_t first,
              uint64_t values)
{
    enum average_mode mode = recipe->average_mode;

    for (uint64_t i = first; i < first + values; i++)
        sums[i] = step_accumulate(mode, sums[i], more[i]);
}

void fold_finish_range(const struct recipe *recipe, const double *sums, uint64_t count, void *line,
                       uint64_t first, uint64_t values)
{
    struct step_encoder encoder = step_encoder_of(recipe);
    double weight = step_run_weight(recipe->average_mode, count);
    enum sample_type type = recipe->output.format.type;

    for (uint64_t i = first; i < first + values; i++) {
        float value = step_finish(recipe->scale, &encoder, sums[i], weight);

        if (type == SAMPLE_U8)
            ((uint8_t *)line)[i] = (uint8_t)step_encode(&encoder, value);
        else if (type == SAMPLE_U16)
            ((uint16_t *)line)[i] = (uint16_t)step_encode(&encoder, value);
        else
            ((float *)line)[i] = value;
    }
}

void fold_finish(const struct recipe *recipe, const double *sums, uint64_t count, void *line)
{
    fold_finish_range(recipe, sums, count, line, 0, fold_values(recipe));
}
