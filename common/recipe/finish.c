/* Turns the accumulator of a run that spanned parts into its output line. */
#include "common/recipe/finish.h"

#include "common/recipe/recipe.h"

void finish_run(const struct contract *contract, const double *sums, uint64_t lines, void *line,
                uint64_t first, uint64_t cells)
{
    const struct recipe *recipe = (const struct recipe *)contract;
    struct scale_step scale = recipe->scale;
    struct encode_step encode = recipe->encode;
    double weight = average_weight(&recipe->average, lines);
    enum sample_type type = contract->output.format.type;

    for (uint64_t i = first; i < first + cells; i++)
        encode_store(type, &encode, line, i, step_finish(scale.kind, &scale, sums[i] * weight));
}
