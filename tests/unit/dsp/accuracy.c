/* Signals on which float32 easily loses digits, and which any back end must get right. */
#include "tests/unit/dsp/accuracy.h"

#include "common/reference/codes.h"
#include "tests/unit/dsp/draw.h"
#include "tests/unit/dsp/promise.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LINES 3
#define PROMISE 2e-6
#define LARGEST_SPUR 5e-7 /* of the tone */
#define ALL_NOISE 1e-6    /* the root of the power in all other bins, likewise */

static struct backend *backend;

static void open_backend(void)
{
    backend = backend_for_test(TRANSFER_AUTO);
}

static void close_backend(void)
{
    backend_close(backend);
}

/* A frame, and its results under scale=complex. */
struct frame {
    const struct recipe *recipe;
    struct piece input;
    float complex *bins;
};

static struct frame frame_open(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    uint32_t lines = contract->input.lines;
    struct frame frame = {
        recipe,
        {.data = calloc(geometry_bytes(&contract->input, lines), 1), .lines = lines},
        malloc(geometry_bytes(&contract->output, contract->output.lines))};

    ck_assert(frame.input.data && frame.bins);
    return frame;
}

static void frame_close(const struct frame *frame)
{
    free(frame->input.data);
    free(frame->bins);
}

static void put_sample(const struct frame *frame, uint32_t line, uint32_t sample,
                       double complex value)
{
    const struct geometry *input = &frame->recipe->contract.input;

    for (struct code_place place = {line, sample, 0, 0};
         place.component <= input->format.is_complex; place.component++)
        reference_put_code(
            input, frame->input.data, place,
            reference_code_near(frame->recipe, place.component ? cimag(value) : creal(value), 0));
}

/* In codes. */
static const struct pedestal {
    const char *format;
    double gain;
    double constant;
    double amplitude;
    double outlier;
} pedestals[] = {
    {"f64", 1, 101325, 1e-3, 101326}, {"u32", 1, 0x1p31, 1000, 0},  {"u16", 1, 40000, 30, 0},
    {"u16", 0.37, 65000, 3, 0xaa55},  {"s24", 1.1, -8e6, 40, 8e6},  {"s32", 1e-3, -2e9, 2000, 0},
    {"f32", 3.3, 101325, 0.5, 0},     {"cs16", 0.1, 30000, 10, -1}, {"cu32", 1, 3e9, 3000, 0},
    {"cf32", 1, 5000, 0.02, 1e6},     {"cf64", 7, 1e9, 1000, 0},
};

static const char *const backgrounds[] = {"line-mean", "highpass:40", "frame-mean", "table"};

/* Short, mixed-radix, prime, and too long for one block of a GPU. */
static const uint32_t lengths[] = {1024, 60, 1664, 4099, 40000};

enum content {
    CONTENT_TONE,
    CONTENT_NOISE,
    CONTENT_HEADER, /* a tone, whose first sample is the outlier */
    CONTENT_SPIKE,  /* noise, with the outlier somewhere in one line */
    CONTENTS,
};

static double complex constant_of(const struct pedestal *pedestal, bool is_complex)
{
    return pedestal->constant * (is_complex ? 1 + 0.9 * I : 1);
}

/* The constant and a ripple, as a dark frame would give. */
static void set_table(struct draft *draft, const struct pedestal *pedestal, uint32_t length)
{
    struct table table = {.count = length, .is_complex = draft->input.format.is_complex};
    double complex constant = constant_of(pedestal, table.is_complex);

    table.values = calloc(table_doubles(&table), sizeof(double));
    ck_assert_ptr_nonnull(table.values);
    for (size_t i = 0; i < table_doubles(&table); i++)
        table.values[i] =
            pedestal->gain * ((i % 2 && table.is_complex ? cimag(constant) : creal(constant)) +
                              pedestal->amplitude * sin((double)i) / 3);
    draft_set_table(draft, "background", "table", &table);
    free(table.values);
}

static void fill_frame(const struct frame *frame, const struct pedestal *pedestal,
                       enum content content)
{
    const struct geometry *input = &frame->recipe->contract.input;
    double complex constant = constant_of(pedestal, input->format.is_complex);
    struct dice dice = {content};

    for (uint32_t line = 0; line < input->lines; line++) {
        for (uint32_t j = 0; j < input->samples; j++) {
            double complex unit = cexp(I * (0.7 + 0.3 * line) * j);

            if (content == CONTENT_NOISE || content == CONTENT_SPIKE)
                unit *= roll_real(&dice, -1, 1);
            put_sample(frame, line, j, constant + pedestal->amplitude * unit);
        }
        if (content == CONTENT_HEADER)
            put_sample(frame, line, 0, pedestal->outlier);
    }
    if (content == CONTENT_SPIKE)
        put_sample(frame, 0, input->samples / 2, pedestal->outlier);
}

/* As a share of the largest magnitude. NaN if a result is. */
static double largest_error(const struct frame *frame)
{
    struct part part = {&frame->input, 1, .lines = frame->input.lines};
    struct loudness loudness = promised_loudness(frame->recipe, &part);
    struct reference reference = promised_reference(frame->recipe, &part, loudness);
    double largest = 0;

    for (size_t i = 0; i < part.lines * reference.job.bins; i++)
        largest = merged(MERGE_MAX, largest, cabs(frame->bins[i] - reference.values[i]));
    reference_free(&reference);
    return largest / loudness.of_lines;
}

static void check_pedestal(const struct pedestal *pedestal, const char *background, uint32_t length)
{
    struct draft draft;

    draft_init(&draft);
    draft_set(&draft, "format=%s gain=%g samples=%u lines=%u scale=complex", pedestal->format,
              pedestal->gain, length, LINES);
    if (strcmp(background, "table") == 0)
        set_table(&draft, pedestal, length);
    else
        draft_set(&draft, "background=%s", background);

    struct recipe *recipe = recipe_from_draft(&draft);
    struct frame frame = frame_open(recipe);

    for (enum content content = 0; content < CONTENTS; content++) {
        fill_frame(&frame, pedestal, content);
        run_frame(backend, recipe, frame.input.data, frame.bins);

        double error = largest_error(&frame);

        ck_assert_msg(error <= PROMISE, "%s: content %d is off by %.3g", draft.text, content,
                      error);
    }
    frame_close(&frame);
    free(recipe);
    draft_free(&draft);
}

/* Each background meets every format and every length. */
START_TEST(a_constant_costs_no_digits)
{
    for (size_t i = 0; i < COUNT_OF(pedestals); i++)
        check_pedestal(&pedestals[i], backgrounds[_i], lengths[(i + _i) % COUNT_OF(lengths)]);
}
END_TEST

/* A whole number of periods under no window is one bin, and all others are zero. */
static void check_tone(const char *format, uint32_t length)
{
    char settings[100];

    snprintf(settings, sizeof(settings), "format=%s samples=%u lines=1 window=rect scale=complex",
             format, length);

    struct recipe *recipe = recipe_from(settings);
    struct frame frame = frame_open(recipe);
    uint64_t periods = length / 3 - 1;
    double height = recipe->contract.input.format.is_complex ? length : length / 2.0;
    double spur = 0;
    double noise = 0;

    for (uint32_t j = 0; j < length; j++)
        put_sample(&frame, 0, j,
                   cexp(I * (1 + 2 * M_PI * (double)(periods * j % length) / length)));
    run_frame(backend, recipe, frame.input.data, frame.bins);
    for (uint32_t bin = 0; bin < recipe->contract.output.samples; bin++) {
        double complex share = frame.bins[bin] / height;

        if (step_bin_index(&recipe->bins, bin) == periods) {
            ck_assert_msg(cabs(share - cexp(I)) <= PROMISE, "%s: the tone is off by %.3g", settings,
                          cabs(share - cexp(I)));
        } else {
            spur = fmax(spur, cabs(share));
            noise += creal(share * conj(share));
        }
    }
    ck_assert_msg(spur <= LARGEST_SPUR && sqrt(noise) <= ALL_NOISE,
                  "%s: the largest spur is %.3g of the tone, and all noise %.3g", settings, spur,
                  sqrt(noise));
    frame_close(&frame);
    free(recipe);
}

START_TEST(a_pure_tone_has_a_low_floor_and_no_spurs)
{
    static const uint32_t sizes[] = {16, 31, 1024, 1664, 2000, 4099, 16384, 29791, 65537, 1 << 18};

    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        check_tone(_i ? "cf32" : "f32", sizes[i]);
}
END_TEST

/* The lengths take each way through a GPU, and each of the CPU's transforms. */
static const char *const flat_lines[] = {
    "format=u16 samples=8192 gain=0.37 window=rect background=line-mean",
    "format=u16 samples=30000 gain=0.37 window=rect background=line-mean",
    "format=cs16 samples=100000 gain=0.37 window=rect background=line-mean swap_iq=yes",
    "format=u16 samples=100003 window=rect background=line-mean",
    "format=f32 samples=30000 gain=0.37 window=rect background=line-mean fft_size=32768",
    "format=s24 samples=65536 window=kaiser:0.01 background=line-mean",
    "format=u32 samples=50000 window=rect background=highpass:50000 fft_size=65536",
    "format=u16 samples=32768 length=8192 polyphase=4 gain=0.37 window=rect background=line-mean",
    "format=cs16 samples=131072 length=65536 polyphase=2 window=rect background=line-mean",
};

/* All of these have few codes, and so few different roundings. */
enum line {
    LINE_NOISE,
    LINE_NOISE_TO_ZERO, /* its last sample is 0 */
    LINE_CHIRP,         /* of two codes: its bins are all alike, so the largest is small */
};

static int code_of(enum line line, uint32_t sample, uint32_t length, bool is_q, struct dice *dice)
{
    static const int codes[] = {0, 2, 3, 3, 3, 3, 4, 4, 4, 5, 6};
    double phase = M_PI * sample * sample / length / 2 + 0.3;

    if (line == LINE_CHIRP)
        return (is_q ? sin(phase) : cos(phase)) > 0.5 ? 3 : 0;
    if (line == LINE_NOISE_TO_ZERO)
        return sample == length - 1 ? 0 : (int)roll_between(dice, 0, 1) * 6 - 3;
    return codes[roll_between(dice, 0, COUNT_OF(codes) - 1)];
}

static void check_draft(const struct draft *draft, enum line line)
{
    struct dice dice = {1};
    struct recipe *recipe = recipe_from_draft(draft);
    struct frame frame = frame_open(recipe);
    uint32_t length = recipe->contract.length;

    for (uint32_t j = 0; j < length; j++) {
        int i = code_of(line, j, length, false, &dice);
        int q = code_of(line, j, length, true, &dice);

        put_sample(&frame, 0, j, 30000 + i + (20000 + q) * I);
    }
    run_frame(backend, recipe, frame.input.data, frame.bins);

    double error = largest_error(&frame);

    ck_assert_msg(error <= PROMISE, "%s is off by %.3g", draft->text, error);
    frame_close(&frame);
    free(recipe);
}

static void check_line(const char *settings, enum line line)
{
    struct draft draft;

    draft_init(&draft);
    draft_set(&draft, "%s lines=1 scale=complex", settings);
    check_draft(&draft, line);
    draft_free(&draft);
}

START_TEST(roundings_do_not_add_up_under_a_flat_window)
{
    check_line(flat_lines[_i], LINE_NOISE);
}
END_TEST

/* Each position has the same fraction. Falling ones take the CPU's other loop. */
static const char *const resampled_lines[] = {
    "format=u16 samples=8192 gain=0.37 background=line-mean resample=poly:8191.44,-8191 "
    "interpolation=lanczos",
    "format=u16 samples=16384 window=rect background=line-mean resample=poly:0.001,16383 "
    "interpolation=linear",
    "format=u16 samples=16384 gain=0.37 window=rect background=line-mean resample=poly:0.001,16383 "
    "interpolation=lanczos",
    "format=u16 samples=65536 gain=0.37 window=rect background=line-mean resample=poly:0.08,65535",
    "format=u16 samples=65536 offset=30001 window=rect resample=poly:65535.29,-65535 "
    "interpolation=lanczos",
    "format=cs16 samples=65536 gain=0.37 window=rect background=line-mean "
    "resample=poly:65535.001,-65535 interpolation=lanczos",
    "format=cs16 samples=100003 gain=0.37 window=tukey:0.1 background=line-mean "
    "resample=poly:0.001,100002 interpolation=lanczos dispersion=poly:0.3",
};

START_TEST(roundings_of_taps_do_not_add_up)
{
    check_line(resampled_lines[_i], LINE_CHIRP);
}
END_TEST

#define WEIGHTED_LINE "format=u16 samples=32768 gain=0.62 background=line-mean"

START_TEST(roundings_of_a_repeated_phase_do_not_add_up)
{
    check_line(WEIGHTED_LINE " window=rect dispersion=poly:0.01", LINE_CHIRP);
}
END_TEST

START_TEST(roundings_of_a_repeated_weight_do_not_add_up)
{
    static double weights[32768];
    struct draft draft;

    for (size_t j = 0; j < COUNT_OF(weights); j++)
        weights[j] = cos(0.01);
    draft_init(&draft);
    draft_set(&draft, WEIGHTED_LINE " lines=1 scale=complex");
    draft_set_table(&draft, "window", "table",
                    &(struct table){.values = weights, .count = COUNT_OF(weights)});
    check_draft(&draft, LINE_CHIRP);
    draft_free(&draft);
}
END_TEST

START_TEST(positions_past_the_end_read_only_the_last_sample)
{
    check_line("format=u16 samples=32768 offset=30000 window=rect resample=poly:0.32,131068 "
               "interpolation=lanczos",
               LINE_NOISE_TO_ZERO);
}
END_TEST

TCase *accuracy_tests(void)
{
    TCase *tests = tcase_create("accuracy");

    tcase_set_timeout(tests, 0);
    tcase_add_checked_fixture(tests, open_backend, close_backend);
    tcase_add_loop_test(tests, a_constant_costs_no_digits, 0, COUNT_OF(backgrounds));
    tcase_add_loop_test(tests, a_pure_tone_has_a_low_floor_and_no_spurs, 0, 2);
    tcase_add_loop_test(tests, roundings_do_not_add_up_under_a_flat_window, 0,
                        COUNT_OF(flat_lines));
    tcase_add_loop_test(tests, roundings_of_taps_do_not_add_up, 0, COUNT_OF(resampled_lines));
    tcase_add_test(tests, roundings_of_a_repeated_phase_do_not_add_up);
    tcase_add_test(tests, roundings_of_a_repeated_weight_do_not_add_up);
    tcase_add_test(tests, positions_past_the_end_read_only_the_last_sample);
    return tests;
}
