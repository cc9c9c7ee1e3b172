/* Subtracts a background from each line: a mean, a moving mean or a table. */
#include "common/steps/background.h"

#include <float.h>
#include <math.h>

#define FRAME_MEAN_MIN_LINES 2

/* clang-format off */
static const struct choice backgrounds[] = {
    [BACKGROUND_NONE] = {.name = "none"},
    [BACKGROUND_LINE_MEAN] = {.name = "line-mean"},
    [BACKGROUND_FRAME_MEAN] = {.name = "frame-mean"},
    [BACKGROUND_HIGHPASS] = {"highpass", ARGUMENT_COUNT, "W", 1, LIMIT_FFT_SIZE},
    [BACKGROUND_TABLE] = {CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};

const struct key background_keys[] = {
    {STEP_KEY("background", background, method), METHOD(backgrounds), .preset = "none",
     .help = "What to subtract from each line"},
    {0}};
/* clang-format on */

int background_compile(const struct background_settings *settings, struct background_step *step,
                       struct compilation *c)
{
    const struct table *numbers = &settings->method.numbers;

    step->kind = settings->method.kind;
    if (step->kind == BACKGROUND_HIGHPASS)
        step->width = (uint32_t)fmin(numbers->values[0], c->shape.values);
    if (step->kind == BACKGROUND_FRAME_MEAN &&
        step_need_frames(c, "background", "frame-mean", FRAME_MEAN_MIN_LINES) < 0)
        return -EINVAL;
    if (step->kind == BACKGROUND_TABLE) {
        if (numbers->is_complex && !c->shape.is_complex)
            return step_refuse(c, "background",
                               "background: the table is complex, and the format %s is real",
                               format_name(c->input->format));
        if (step_check_table(c, "background", numbers) < 0)
            return -EINVAL;
        step_copy_table(c, &step->table, numbers, 0, numbers->count, c->shape.is_complex);
    }
    return step->kind == BACKGROUND_NONE ? STEP_IDLE : STEP_ACTIVE;
}
