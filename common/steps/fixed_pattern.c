/* Subtracts a fixed pattern from each complex bin: a table, or one found in the frame. */
#include "common/steps/fixed_pattern.h"

#include <float.h>

#define MIN_VARIANCE_MIN_LINES (2 * FIXED_PATTERN_RUNS) /* a run of one line has no variance */

/* clang-format off */
static const struct choice fixed_patterns[] = {
    [FIXED_PATTERN_NONE] = {.name = "none"},
    [FIXED_PATTERN_MIN_VARIANCE] = {.name = "min-variance"},
    [FIXED_PATTERN_TABLE] = {CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX,
                             .has_no_set_length = true},
    {0}};

const struct key fixed_pattern_keys[] = {
    {STEP_KEY("fixed_pattern", fixed_pattern, method), METHOD(fixed_patterns), .preset = "none",
     .help = "What to subtract from each complex bin"},
    {0}};
/* clang-format on */

int fixed_pattern_compile(const struct fixed_pattern_settings *settings,
                          struct fixed_pattern_step *step, struct compilation *c)
{
    step->kind = settings->method.kind;
    if (step->kind == FIXED_PATTERN_NONE)
        return STEP_IDLE;
    if (step->kind == FIXED_PATTERN_MIN_VARIANCE) {
        if (step_need_frames(c, "fixed_pattern", "min-variance", MIN_VARIANCE_MIN_LINES) < 0)
            return -EINVAL;
        c->contract->min_lines = c->contract->kept.first_line + MIN_VARIANCE_MIN_LINES;
        return STEP_ACTIVE;
    }
    if (step_bins_table(c, "fixed_pattern", &step->table, &settings->method.numbers, true) < 0)
        return -EINVAL;
    return STEP_ACTIVE;
}
