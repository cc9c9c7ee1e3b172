/* The transform across a frame's lines, and the phase that transmitters in turn add to it. */
#include "common/steps/line_fft.h"

#include <math.h>

/* clang-format off */
static const struct choice sizes[] = {
    [LINE_FFT_NONE] = {.name = "none"}, [LINE_FFT_AUTO] = {.name = "auto"},
    [LINE_FFT_SIZE] = {.name = "size", ARGUMENT_COUNT, "SIZE", 1, LIMIT_FFT_SIZE, .is_bare = true},
    {0}};

const struct key line_fft_keys[] = {
    {STEP_KEY("line_fft", line_fft, size), METHOD(sizes), .preset = "none",
     .help = "A centred transform across each frame's lines, for Doppler. auto is as long as the "
             "frame; more appends zeros"},
    {STEP_KEY("line_window", line_fft, window), METHOD(window_choices), .preset = "hann",
     .help = "The window of line_fft"},
    {STEP_KEY("transmitters", line_fft, transmitters), NUMBER(VALUE_COUNT, "T", 1, LIMIT_CHANNELS),
     .preset = "1",
     .help = "The channels are T groups, sent in turn. Takes off the phase that motion adds "
             "between them"},
    {0}};
/* clang-format on */

/* `table` is NULL unless the window is one. Returns what the window was divided by. */
static double fill_weights(const struct line_fft_step *step, const double *table, uint32_t lines,
                           float *weights)
{
    const double *numbers = table ? table : &step->window_parameter;
    struct window_sums sums = {0};

    for (uint32_t j = 0; step->normalize != NORMALIZE_NONE && j < lines; j++)
        window_add(&sums, window_at(step->window, numbers, j, lines));

    double divisor = normalize_divisor(step->normalize, sums);

    for (uint32_t j = 0; j < lines; j++)
        weights[j] = (float)(window_at(step->window, numbers, j, lines) / divisor);
    return divisor;
}

void line_fft_weights(const struct line_fft_step *step, uint32_t lines, float *weights)
{
    fill_weights(step, NULL, lines, weights);
}

static int take_window(const struct method *window, struct line_fft_step *step,
                       struct compilation *c)
{
    const struct frame_region *kept = &c->contract->kept;
    const double *table = window->kind == WINDOW_TABLE ? window->numbers.values : NULL;
    float *weights = step_table(c, &step->weights, kept->lines, sizeof *weights);

    step->window = window->kind;
    step->window_parameter =
        window->kind != WINDOW_TABLE && window->numbers.count ? window->numbers.values[0] : 0;
    step->normalize = c->normalize;
    if (table && window->numbers.count != kept->lines)
        return step_refuse(c, "line_window",
                           "line_window: the table has %zu entries, and a frame has %u lines; "
                           "they must match",
                           window->numbers.count, kept->lines);
    if (table)
        c->contract->min_lines = kept->first_line + kept->lines;
    if (weights && fill_weights(step, table, kept->lines, weights) == 0)
        return step_refuse(c, "normalize",
                           "normalize divides by the sum of line_window, and this window sums to "
                           "zero; change one of them");
    return 0;
}

static int take_transmitters(struct line_fft_step *step, struct compilation *c)
{
    int64_t size = step->size;

    if (c->shape.channels % step->transmitters != 0)
        return step_refuse(c, "transmitters",
                           "transmitters = %u cannot share %u channels equally; each receiver "
                           "needs a channel for each transmitter",
                           step->transmitters, c->shape.channels);
    if (step->transmitters == 1)
        return 0;

    float *turns = step_table(c, &step->turns, size * step->transmitters, 2 * sizeof *turns);

    for (uint32_t group = 0; turns && group < step->transmitters; group++) {
        for (int64_t bin = -(size / 2); bin < size - size / 2; bin++) {
            double angle = -2 * M_PI * (double)(bin * group) / (double)(size * step->transmitters);

            *turns++ = (float)cos(angle);
            *turns++ = (float)sin(angle);
        }
    }
    return 0;
}

static struct axis doppler_axis(const struct input_settings *input, uint32_t size)
{
    struct axis axis = {.unit = "bin", .step = 1};

    if (input->line_rate > 0)
        axis = (struct axis){.unit = "Hz", .step = input->line_rate / size};
    if (input->line_rate > 0 && input->chirp_slope > 0 && input->center_frequency > 0)
        axis = (struct axis){.unit = "m/s",
                             .step = axis.step * SPEED_OF_LIGHT / (2 * input->center_frequency)};
    return axis_centred(axis, size);
}

int line_fft_compile(const struct line_fft_settings *settings, struct line_fft_step *step,
                     struct compilation *c)
{
    uint32_t lines = c->contract->kept.lines;
    bool is_auto = settings->size.kind == LINE_FFT_AUTO;

    step->transmitters = settings->transmitters;
    if (settings->size.kind == LINE_FFT_NONE && step->transmitters > 1)
        return step_refuse(c, "transmitters",
                           "transmitters corrects each Doppler bin, so it needs line_fft; add "
                           "line_fft = auto");
    if (settings->size.kind == LINE_FFT_NONE)
        return STEP_IDLE;
    if (step_need_frames(c, "line_fft", is_auto ? "auto" : "SIZE", 1) < 0)
        return -EINVAL;
    step->size = is_auto ? lines : (uint32_t)settings->size.numbers.values[0];
    if (step->size > LIMIT_FFT_SIZE)
        return step_refuse(c, "line_fft",
                           "a frame of %u lines is over the limit of %u (2^24) on line_fft", lines,
                           LIMIT_FFT_SIZE);
    if (step->size < lines)
        return step_refuse(c, "line_fft",
                           "line_fft = %u is less than the %u lines of a frame; raise it, or keep "
                           "fewer with 'keep_lines'",
                           step->size, lines);
    if (take_window(&settings->window, step, c) < 0 || take_transmitters(step, c) < 0)
        return -EINVAL;
    c->contract->transformed_lines = step->size;
    c->shape.line_axis = doppler_axis(c->input, step->size);
    return step_across(c, "line_fft");
}
