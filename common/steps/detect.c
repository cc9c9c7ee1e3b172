/* Lists the peaks of a frame that pass a level, a mask or their surroundings. */
#include "common/steps/detect.h"

#define LIMIT_DETECTIONS 65536
#define LIMIT_MAP_REACH 64 /* of CFAR, across lines too */
#define LIMIT_CFAR_DB 200
#define LIMIT_LINES (UINT32_C(1) << 24) /* up to here a float32 holds a line's number */

/* clang-format off */
static const struct choice detectors[] = {
    [DETECT_NONE] = {.name = "none"},
    [DETECT_ABOVE] = {.name = "above", ARGUMENT_REAL, "LEVEL", -LARGEST_LEVEL, LARGEST_LEVEL},
    [DETECT_MASK] = {.name = "mask", ARGUMENT_TABLE, "TABLE", -LARGEST_LEVEL, LARGEST_LEVEL},
    [DETECT_CFAR] = {.name = "cfar", ARGUMENT_REALS, "GUARD,TRAIN,DB", -LARGEST_LEVEL,
                     LARGEST_LEVEL},
    {0}};

const struct key detect_keys[] = {
    {STEP_KEY("detect", detect, method), METHOD(detectors), .preset = "none",
     .help = "Gives a list of the peaks that pass a level, a level for each bin, or their "
             "surroundings"},
    {STEP_KEY("max_detections", detect, most), NUMBER(VALUE_COUNT, "N", 1, LIMIT_DETECTIONS),
     .preset = "256", .help = "The most in a frame's list. Weaker ones are only counted"},
    {0}};
/* clang-format on */

static int take_cfar(const struct table *numbers, struct detect_step *step, struct compilation *c)
{
    const double *values = numbers->values;
    uint32_t limit = step->across_lines ? LIMIT_MAP_REACH : LIMIT_LINE_REACH;
    uint32_t farthest = step->across_lines ? contract_result_lines(c->contract, 0) / 2 : 0;

    if (numbers->count != 3 || values[0] < 0 || values[1] < 1 || values[0] != floor(values[0]) ||
        values[1] != floor(values[1]))
        return step_refuse(c, "detect",
                           "cfar takes GUARD,TRAIN,DB, as in cfar:2,4,15: whole numbers of guard "
                           "and training cells to each side, at least 0 and 1, and a threshold");
    if (values[0] + values[1] > limit)
        return step_refuse(c, "detect",
                           "cfar's guard and training cells reach %g to each side; the limit%s is "
                           "%u",
                           values[0] + values[1], step->across_lines ? " with line_fft" : "",
                           limit);
    if (fabs(values[2]) > LIMIT_CFAR_DB)
        return step_refuse(c, "detect", "cfar's threshold is %g dB; the limits are -%d and %d",
                           values[2], LIMIT_CFAR_DB, LIMIT_CFAR_DB);
    step->guard = (uint32_t)values[0];
    step->reach = step->guard + (uint32_t)values[1];
    step->factor = (float)pow(10, values[2] / 10);
    if (step->guard >= max_u64(farthest, c->shape.values - 1))
        return step_refuse(c, "detect",
                           "cfar's %u guard cells cover all %u bins, and leave none to train on",
                           step->guard, c->shape.values);
    return 0;
}

static int take_mask(const struct table *mask, struct detect_step *step, struct compilation *c)
{
    bool is_of_spectrum = !c->has_bands && mask->count == c->spectrum_bins;

    if (mask->count != c->shape.values && !is_of_spectrum)
        return step_refuse(c, "detect",
                           "detect: the mask has %zu entries, and a line of results has %u; they "
                           "must match",
                           mask->count, c->shape.values);
    step_copy_table(c, &step->mask, mask, is_of_spectrum ? c->first_kept_bin : 0, c->shape.values,
                    false);
    return 0;
}

int detect_compile(const struct detect_settings *settings, struct detect_step *step,
                   struct compilation *c)
{
    const struct table *numbers = &settings->method.numbers;
    struct contract *contract = c->contract;

    step->kind = settings->method.kind;
    if (step->kind == DETECT_NONE)
        return STEP_IDLE;
    if (c->scale == SCALE_COMPLEX || c->scale == SCALE_PHASE)
        return step_refuse(c, "detect",
                           "detect compares levels, which a %s result does not give; set scale to "
                           "magnitude, power or db",
                           c->quantity);
    if (c->statistic == STATISTIC_STOKES)
        return step_refuse(c, "detect",
                           "detect compares levels, and Stokes parameters have a sign; combine = "
                           "sum gives the first of them");
    if (contract->output.format.type != SAMPLE_F32)
        return step_refuse(c, "output", "detections are f32; remove output = %s",
                           format_name(contract->output.format));
    if (contract_most_result_lines(contract) > LIMIT_LINES)
        return step_refuse(c, "detect",
                           "detect searches frames of at most %u (2^24) lines; lower the input's "
                           "lines",
                           LIMIT_LINES);
    step->across_lines = contract->transformed_lines > 0;
    step->level = step->kind == DETECT_ABOVE ? (float)numbers->values[0] : 0;
    if ((step->kind == DETECT_MASK && take_mask(numbers, step, c) < 0) ||
        (step->kind == DETECT_CFAR && take_cfar(numbers, step, c) < 0))
        return -EINVAL;
    contract->list_lines = settings->most;
    contract->finish_cells = contract->sums.cells;
    return step_in_frame_stage(c, "detect", false);
}
