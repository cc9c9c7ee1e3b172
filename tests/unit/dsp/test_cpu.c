/* What is particular to the CPU back end: its measuring, its workspaces, and its shortcuts. */
#include "daemon/engine/cpu/choice.h"
#include "daemon/engine/cpu/plan.h"
#include "daemon/engine/selftest.h"
#include "tests/unit/dsp/draw.h"
#include "tests/unit/suite.h"

#include <complex.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define ROUNDS 20

START_TEST(measuring_leaves_later_plans_as_they_were)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from("format=cs16 samples=256 lines=1");
    int16_t input[256][2];
    float before[256];
    float after[256];
    struct error error;
    double seconds;

    draw_signal(&(struct dice){1}, recipe, &(struct piece){.data = input, .lines = 1}, 1);
    run_frame(backend, recipe, input, before);
    assert_ok(backend_measure(backend, "transforms", recipe, &seconds, &error), &error);
    ck_assert_double_gt(seconds, 0);
    run_frame(backend, recipe, input, after);
    ck_assert_mem_eq(before, after, sizeof(before));
    ck_assert_int_eq(backend_measure(backend, "copy-both", recipe, &seconds, &error), -ENOTSUP);
    free(recipe);
    backend_close(backend);
}
END_TEST

struct worker {
    pthread_t thread;
    uint32_t number;
    struct backend_plan *plan;
    struct selftest *test;
    struct error error;
    int result;
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    for (int round = 0; round < ROUNDS && worker->result == 0; round++)
        worker->result =
            selftest_run(worker->test, worker->plan, worker->number, SELFTEST_FULL, &worker->error);
    return NULL;
}

START_TEST(workers_run_at_once_whether_or_not_they_share_a_workspace)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from("format=mono12p samples=1000 lines=100 average=7");
    struct worker workers[TEST_WORKERS + 1] = {0}; /* with the spare */
    struct backend_plan *plan;
    struct error error;
    bool short_of_memory = _i;

    if (short_of_memory)
        backend->plan_memory = 1;
    assert_ok(backend_plan(backend, recipe, &plan, &error), &error);
    ck_assert_uint_eq(plan->space_count, (short_of_memory ? 1 : TEST_WORKERS) + 1);
    for (uint32_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){.number = i, .plan = plan};
        assert_ok(selftest_open(backend, recipe, &workers[i].test, &error), &error);
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (uint32_t i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(workers[i].thread, NULL);
        assert_ok(workers[i].result, &workers[i].error);
        selftest_close(workers[i].test);
    }
    backend_plan_free(plan);
    free(recipe);
    backend_close(backend);
}
END_TEST

START_TEST(a_plan_that_never_reaches_the_spare_has_no_workspace_for_it)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from("format=u8 samples=4096 channels=1024 lines=1");
    struct backend_plan *plan;
    struct error error;

    assert_ok(backend_plan(backend, recipe, &plan, &error), &error);
    ck_assert_uint_eq(plan->space_count, TEST_WORKERS);
    backend_plan_free(plan);
    free(recipe);
    backend_close(backend);
}
END_TEST

static double seconds_for(const char *settings)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from(settings);
    struct error error;
    double seconds = 0;

    assert_ok(backend_measure(backend, "transforms", recipe, &seconds, &error), &error);
    free(recipe);
    backend_close(backend);
    return seconds;
}

/* The frames differ 4096 times in size, which is far beyond the noise of a timing. */
START_TEST(measuring_counts_only_what_a_frame_keeps)
{
    double whole = seconds_for("format=u8 samples=16 lines=1");

    ck_assert(seconds_for("format=u8 samples=16 lines=4096 keep_lines=0:1") < 64 * whole);
    ck_assert(seconds_for("format=u8 samples=65536 lines=1 crop=0:16") < 64 * whole);
}
END_TEST

static void pass_on_every_instruction_set(struct draft *draft)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from_draft(draft);
    struct selftest *test;
    struct error error;

    assert_ok(selftest_open(backend, recipe, &test, &error), &error);
    for (size_t rank = 0; (backend->variant = variant_usable(rank)); rank++) {
        struct backend_plan *plan;

        assert_ok(backend_plan(backend, recipe, &plan, &error), &error);
        ck_assert_msg(selftest_run(test, plan, 0, SELFTEST_FULL, &error) == 0, "%s,%s: %s",
                      backend->variant->name, draft->text, error.text);
        backend_plan_free(plan);
    }
    selftest_close(test);
    free(recipe);
    backend_close(backend);
    draft_free(draft);
}

/* Ways through the loops that random recipes seldom take. */
static const char *const shortcuts[] = {
    "format=f32 samples=1024",
    "format=cf32 samples=512 channels=2 gain=1,2",
    "format=u16 samples=2048 bins=0:1024 normalize=amplitude",
    "format=u16 samples=2048 bins=10:1000 normalize=rms",
    "format=u16 samples=512 dispersion=poly:0,0,9 spectrum=centered normalize=rms",
    "format=mono12p samples=1536 scale=db output=u8 range=60:90",
    "format=s16 samples=1536 scale=db output=u16 range=80:120",
    "format=mono12p samples=1100 crop=6:1030 shift=1 bits=10 offset=7.3 gain=3",
    "format=mono12p samples=1100 crop=5:1029",
    "format=mono12p samples=1025 crop=0:1024",
    "format=s24 samples=1000",
    "format=u16 samples=1009",
    "format=cs16 samples=30 fft_size=34",
    "format=f32 samples=1088 normalize=rms",
    "format=s24be samples=100 channels=7",
    "format=s8 samples=200 channels=2",
    "format=s8 samples=200 channels=4",
    "format=s8 samples=200 channels=8",
    "format=u8 samples=200 channels=19",
    "format=s24 samples=200 channels=21",
    "format=cs24 samples=100 channels=11",
    "format=s16 samples=1024 channels=41 scale=db",
    "format=s16 samples=1024 channels=64 scale=db",
    "format=s16 samples=32 channels=16 normalize=rms",
    "format=u16 samples=200 crop=7:183 channels=38 shift=2 bits=12 offset=2047.3 gain=0.37",
    "format=u16 samples=240 channels=16 bins=10:110 scale=db output=u8 range=60:140",
    "format=s8 samples=64 channels=15 gain=1,2,3,4,5,6,7,8,9,8,7,6,5,4,3 offset=3",
    "format=u8 samples=2048 channels=15 scale=power offset=0,1,2,3,4,5,6,7,8,9,8,7,6,5,4",
    "format=s24 samples=96 channels=23 lines=40 average=20 sample_rate=48000 weighting=a",
    "format=s16 samples=128 channels=16 lines=8 line_fft=auto",
    "format=s16 samples=128 channels=16 sample_rate=48000 bands=octave",
    "format=s16 samples=200 channels=2",
    "format=s16 samples=200 channels=4 channel=3,0,1",
    "format=u16 samples=1000 resample=poly:-20,1100 interpolation=lanczos",
    "format=cs16 samples=1000 resample=poly:0,1900 interpolation=linear",
    "format=cs16 samples=333 shift=4 background=highpass:20",
    "format=u16 samples=70000 background=highpass:16382",
    "format=u16 samples=70000 background=highpass:35000",
    "format=cs8 samples=333 shift=1 bits=6 gain=0.3 background=frame-mean",
    "format=u16 samples=4 lines=70000 background=frame-mean",
    "format=cu8 samples=256 lines=20 polyphase=4 background=line-mean",
    "format=u16 samples=200 lines=20 hop=100 polyphase=5 shift=2 gain=0.37 background=line-mean",
    "format=cf64 samples=100 lines=20 hop=70 polyphase=3 background=line-mean",
    "format=s8 samples=128 lines=30 channels=2 hop=108 polyphase=16 scale=complex",
    "format=cu8 samples=70 lines=20 hop=53 polyphase=5 gain=0.37",
    "format=cs16 samples=64 lines=20 hop=56 polyphase=8 shift=4 background=line-mean",
    "format=cf32 samples=64 lines=20 hop=48 polyphase=4 background=line-mean",
    "format=s24 samples=100 lines=30 hop=50 polyphase=5 background=line-mean",
    "format=cs8 samples=100 lines=20 hop=75 polyphase=4 background=highpass:9",
    "format=s24 samples=400 channels=3 length=32 hop=8 sample_rate=25600 bands=4000:8000",
    "format=cs16 samples=16 lines=50 polyphase=8 background=line-mean scale=complex",
    "format=f32 samples=1 lines=90 channels=3 length=34 hop=3 normalize=rms scale=db",
    "format=cf32 samples=100 transform=none bins=7:90 scale=complex",
};

START_TEST(each_shortcut_is_right_on_every_instruction_set)
{
    struct draft draft;

    draft_init(&draft);
    draft_set(&draft, "lines=3 %s", shortcuts[_i]);
    pass_on_every_instruction_set(&draft);
}
END_TEST

/* So many that the last vector of channels overlaps the one before it. */
START_TEST(a_loud_channel_changes_no_bit_of_the_others)
{
    enum {
        CHANNELS = 38,
        SAMPLES = 64,
        BINS = SAMPLES / 2 + 1,
        LOUD = 31
    };
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from("format=s16 lines=1 channels=38 samples=64");
    int16_t codes[SAMPLES + 1][CHANNELS] = {0};
    uint32_t results[2][CHANNELS][BINS];
    struct dice dice = {1};

    for (size_t loud = 0; loud < 2; loud++) {
        for (size_t n = 0; n < SAMPLES; n++)
            for (size_t channel = 0; channel < CHANNELS; channel++)
                if (!loud || channel == LOUD)
                    codes[n][channel] = (int16_t)roll_between(&dice, 0, loud ? INT16_MAX : 3);
        run_frame(backend, recipe, codes, results[loud]);
    }
    for (size_t channel = 0; channel < CHANNELS; channel++)
        ck_assert_int_eq(memcmp(results[0][channel], results[1][channel], sizeof(**results)) != 0,
                         channel == LOUD);
    free(recipe);
    backend_close(backend);
}
END_TEST

static const char *const under_tables[] = {
    "format=s16",
    "format=u16 gain=0.37",
    "format=cf32",
    "format=f64 offset=100",
    "format=s16 length=1024 polyphase=4",
    "format=cs16 swap_iq=yes channels=2 length=512 hop=384 polyphase=8",
};

/* Rounded to float32 with the samples, such a level would leave an error in bin 0. */
START_TEST(a_background_table_far_above_the_signal_passes_the_self_test)
{
    enum {
        SAMPLES = 4096
    };
    double values[2 * SAMPLES];
    struct draft draft;

    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = 1800.37 + 0.3 * sin((double)i);
    draft_init(&draft);
    draft_set(&draft, "%s samples=%d lines=8 window=flattop", under_tables[_i], SAMPLES);

    size_t rows = draft.input.channels;

    draft_set_table(&draft, "background", "table",
                    &(struct table){.values = values, .count = rows * SAMPLES, .rows = rows});
    pass_on_every_instruction_set(&draft);
}
END_TEST

/* Under no window and either mean, bin 0 of a frame's lines adds up to nothing. */
START_TEST(roundings_do_not_add_up_in_a_long_line_of_noise)
{
    enum {
        SAMPLES = 1 << 20,
        BINS = SAMPLES / 2 + 1,
        LINES = 2
    };
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    uint16_t *codes = malloc(sizeof(*codes) * LINES * SAMPLES);
    float complex *bins = malloc(sizeof(*bins) * LINES * BINS);
    struct dice dice = {1};
    struct draft draft;
    float largest = 0;

    draft_init(&draft);
    draft_set(&draft,
              "format=u16 samples=%d lines=%d gain=0.37 window=rect scale=complex background=%s",
              SAMPLES, LINES, _i ? "frame-mean" : "line-mean");

    struct recipe *recipe = recipe_from_draft(&draft);

    ck_assert(codes && bins);
    for (size_t i = 0; i < (size_t)LINES * SAMPLES; i++)
        codes[i] = (uint16_t)roll_between(&dice, 64997, 65003);
    run_frame(backend, recipe, codes, bins);
    for (size_t i = 0; i < BINS; i++)
        largest = fmaxf(largest, cabsf(bins[i]));
    ck_assert_float_le(cabsf(bins[0] + bins[BINS]) / LINES / largest, 2e-6F);
    free(codes);
    free(bins);
    free(recipe);
    draft_free(&draft);
    backend_close(backend);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("CPU");
    TCase *tests = tcase_create("CPU");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_test(tests, measuring_leaves_later_plans_as_they_were);
    tcase_add_test(tests, measuring_counts_only_what_a_frame_keeps);
    tcase_add_loop_test(tests, workers_run_at_once_whether_or_not_they_share_a_workspace, 0, 2);
    tcase_add_test(tests, a_plan_that_never_reaches_the_spare_has_no_workspace_for_it);
    tcase_add_test(tests, a_loud_channel_changes_no_bit_of_the_others);
    tcase_add_loop_test(tests, each_shortcut_is_right_on_every_instruction_set, 0,
                        COUNT_OF(shortcuts));
    tcase_add_loop_test(tests, a_background_table_far_above_the_signal_passes_the_self_test, 0,
                        COUNT_OF(under_tables));
    tcase_add_loop_test(tests, roundings_do_not_add_up_in_a_long_line_of_noise, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
