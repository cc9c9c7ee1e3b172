/* Joins the power of each run of lines to one line. */
#include "common/steps/average.h"

/* clang-format off */
static const struct choice average_modes[] = {
    [AVERAGE_MEAN] = {.name = "mean"}, [AVERAGE_MAX] = {.name = "max"}, {0}};

const struct key average_keys[] = {
    {STEP_KEY("average", average, lines), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), .blank = "all",
     .preset = "1", .help = "Lines whose power makes one result"},
    {STEP_KEY("average_mode", average, mode), CHOICE(average_modes), .preset = "mean",
     .help = "How those lines are joined"},
    {0}};
/* clang-format on */

int average_compile(const struct average_settings *settings, struct average_step *step,
                    struct compilation *c)
{
    struct contract *contract = c->contract;

    step->mode = settings->mode;
    contract->run_lines = settings->lines ? settings->lines : ENDLESS_RUN;
    contract->sums.cells = (uint64_t)c->shape.channels * c->shape.values;
    contract->sums.numbers = 1;
    contract->sums.rule = step->mode == AVERAGE_MEAN ? MERGE_SUM : MERGE_MAX;
    if (!contract_has_runs(contract))
        return STEP_IDLE;
    c->shape.is_complex = false;
    return STEP_ACTIVE;
}
