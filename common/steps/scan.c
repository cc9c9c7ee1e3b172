/* Puts a scanner's lines in their places: turns its backward sweeps, and evens out a resonant one.
 */
#include "common/steps/scan.h"

#define WHOLE_LINE 1e-12 /* a position this near to a line, for its size, is on it */

/* clang-format off */
static const struct choice flips[] = {
    [FLIP_NONE] = {.name = "none"}, [FLIP_ODD] = {.name = "odd"}, [FLIP_EVEN] = {.name = "even"},
    {0}};
static const struct choice scans[] = {
    [SCAN_LINEAR] = {.name = "linear"}, [SCAN_SINUSOID] = {.name = "sinusoid"}, {0}};

const struct key scan_keys[] = {
    {STEP_KEY("flip", scan, flip), CHOICE(flips), .preset = "none",
     .help = "Reverses the lines of frames with such a sequence number, for a scan in both "
             "directions"},
    {STEP_KEY("scan", scan, kind), CHOICE(scans), .preset = "linear",
     .help = "sinusoid spaces the lines of a resonant scanner's sweep evenly"},
    {0}};
/* clang-format on */

void scan_taps(uint32_t lines, struct scan_tap *taps)
{
    for (uint32_t k = 0; k < lines; k++) {
        double position = (lines - 1) / M_PI * acos(1 - 2 * fraction_of_line(k, lines));

        if (fabs(position - rint(position)) < WHOLE_LINE * position)
            position = rint(position);

        double past = position - floor(position);

        taps[k] = (struct scan_tap){(uint32_t)floor(position), (uint32_t)ceil(position),
                                    (float)sqrt(1 - past), (float)sqrt(past)};
    }
}

int scan_compile(const struct scan_settings *settings, struct scan_step *step,
                 struct compilation *c)
{
    bool is_even = settings->kind == SCAN_LINEAR;
    const char *key = is_even ? "flip" : "scan";
    const char *choice = is_even ? flips[settings->flip].name : scans[settings->kind].name;

    step->flip = settings->flip;
    step->kind = settings->kind;
    if (is_even && step->flip == FLIP_NONE)
        return STEP_IDLE;
    if (c->contract->transformed_lines)
        return step_refuse(c, key,
                           "%s = %s moves the lines of a scan, and line_fft has made them Doppler "
                           "bins; remove one of them",
                           key, choice);
    if (step_need_frames(c, key, choice, 1) < 0)
        return -EINVAL;
    if (!is_even) {
        struct scan_tap *taps = step_table(c, &step->taps, c->contract->kept.lines, sizeof *taps);

        if (taps)
            scan_taps(c->contract->kept.lines, taps);
        step_drop_phase(c, "scan");
    }
    c->shape.line_axis = (struct axis){0};
    return step_in_frame_stage(c, key, false);
}
