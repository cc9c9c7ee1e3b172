/* Turns the accumulator of a run that spanned parts into its output line. */
#include "common/recipe/finish.h"

#include "common/recipe/recipe.h"

#define BLOCK_CELLS 512

/* Inlined with each constant `kind`, so that the loop has no branch and vectorises. */
static inline __attribute__((always_inline)) void scale_block(enum scale kind,
                                                              struct scale_step scale,
                                                              const double *sums, double weight,
                                                              float *values, uint64_t cells)
{
    for (uint64_t i = 0; i < cells; i++)
        values[i] = step_finish(kind, &scale, sums[i] * weight);
}

void finish_run(const struct contract *contract, const double *sums, uint64_t lines, void *line,
                uint64_t first, uint64_t cells)
{
    const struct recipe *recipe = (const struct recipe *)contract;
    struct encode_step encode = recipe->encode;
    double weight = average_weight(&recipe->average, lines);
    enum sample_type type = contract->output.format.type;
    float values[BLOCK_CELLS];

    for (uint64_t end = first + cells; first < end; first += BLOCK_CELLS) {
        uint64_t count = min_u64(end - first, BLOCK_CELLS);

        if (recipe->scale.kind == SCALE_MAGNITUDE)
            scale_block(SCALE_MAGNITUDE, recipe->scale, sums + first, weight, values, count);
        else if (recipe->scale.kind == SCALE_POWER)
            scale_block(SCALE_POWER, recipe->scale, sums + first, weight, values, count);
        else
            scale_block(SCALE_DB, recipe->scale, sums + first, weight, values, count);
        for (uint64_t i = 0; i < count; i++)
            encode_store(type, &encode, line, first + i, values[i]);
    }
}
