/* What the CUDA back end asks of the GPU: its copies, launches, waits and memory, as counts. */
#include "cuda/plan/shape.h"
#include "cuda/run/transfer.h"
#include "tests/double/double.h"
#include "tests/unit/cuda/rig.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ONE_LINE "format=u16 samples=256 lines=1 bins=0:128"
/* Padding makes a frame large at no cost in arithmetic. */
#define LARGE "format=u16 samples=256 lines=4 line_stride=1000000 bins=0:128"

static const struct cost {
    const char *settings;
    uint32_t frames;
    enum placement placement;
    enum transfer_mode transfer;
    enum wait_mode wait;
    bool alone;
    bool integrated;
    bool naps;
    uint64_t copies;
    uint64_t sleeps; /* on an event */
} costs[] = {
    /* One copy each way, however many frames lie evenly. */
    {ONE_LINE, 512, PLACEMENT_ADJACENT, TRANSFER_COPY, WAIT_SPIN, .copies = 2},
    {ONE_LINE, 512, PLACEMENT_PITCHED, TRANSFER_COPY, WAIT_BLOCK, .copies = 2, .sleeps = 1},
    /* Scattered small frames are mapped, and only the two lists of them are copied. */
    {ONE_LINE, 512, PLACEMENT_SCATTERED, TRANSFER_AUTO, WAIT_SPIN, .copies = 2},
    /* Under load a large input is copied, and the worker naps. Its small output is mapped. */
    {LARGE, 1, PLACEMENT_ADJACENT, TRANSFER_AUTO, WAIT_ADAPTIVE, .naps = true, .copies = 1},
    {LARGE, 1, PLACEMENT_ADJACENT, TRANSFER_AUTO, WAIT_SPIN, .alone = true},
    {LARGE, 1, PLACEMENT_ADJACENT, TRANSFER_AUTO, WAIT_SPIN, .integrated = true},
    {LARGE, 1, PLACEMENT_ADJACENT, TRANSFER_MAPPED, WAIT_SPIN, .copies = 0},
};

static atomic_bool has_napped;

/* Takes the C library's place. */
int usleep(useconds_t microseconds)
{
    (void)microseconds;
    has_napped = true;
    return 0;
}

START_TEST(a_fused_job_takes_one_launch_and_the_fewest_copies)
{
    static struct rig rig;
    const struct cost *cost = &costs[_i];
    struct error error;

    double_config.integrated = cost->integrated;

    struct backend *backend =
        rig_backend((struct backend_options){0, 1, cost->wait, cost->transfer});

    rig_open(&rig, cost->settings, cost->frames, cost->placement);
    rig.part.alone = cost->alone;
    ck_assert_succeeds(rig_share(&rig, backend, &error), error);

    struct backend_plan *plan = rig_plan(&rig, backend);
    struct double_counts before = double_counts;

    has_napped = false;
    rig_run(&rig, plan);
    rig_check(&rig);
    ck_assert_uint_eq(double_counts.kernels, 1);
    ck_assert_uint_eq(double_counts.copies - before.copies, cost->copies);
    ck_assert_uint_eq(double_counts.sleeps, cost->sleeps);
    ck_assert(has_napped == cost->naps);
    ck_assert_uint_eq(double_counts.creations, before.creations);
    ck_assert_uint_eq(double_counts.cufft_plans, 0);
    backend_plan_free(plan);
    rig_unshare(&rig, backend);
    backend_close(backend);
    rig_close(&rig);
}
END_TEST

#define U16 "format=u16 samples=1024 lines=32 "

static const struct {
    const char *settings;
    uint32_t frames;
    bool is_staged;
} jetson_jobs[] = {
    {U16 "window=hann", 1, false},
    {U16 "background=line-mean average=8", 1, false},
    {U16 "channels=2 layout=planar combine=h1 average=32", 1, false},
    {U16 "background=frame-mean", 1, true},
    {U16 "fixed_pattern=min-variance", 1, true},
    {U16 "background=frame-mean line_fft=auto", 1, true},
    {U16 "hop=256", 1, true},
    {U16 "polyphase=4", 1, true},
    {"format=s16 samples=1024 lines=4 channels=64", 1, true},
    /* Each block reads the reference. */
    {"format=s16 samples=1024 lines=16 channels=24 layout=planar combine=h1 average=16", 1, true},
    {"format=u16 samples=65536 lines=1 background=line-mean", 1, true},
    {"format=u16 samples=256 lines=2 background=frame-mean", 1, true},
    /* A copy for each of these would cost more. */
    {"format=u16 samples=256 lines=2 background=frame-mean", 64, false},
};

START_TEST(orin_stages_an_input_that_is_read_again_and_thor_does_not)
{
    static struct rig rig;
    struct error error;

    double_config.integrated = true;

    struct backend *backend = rig_backend((struct backend_options){.workers = 1});

    rig_open(&rig, jetson_jobs[_i].settings, jetson_jobs[_i].frames, PLACEMENT_SCATTERED);
    ck_assert_succeeds(rig_share(&rig, backend, &error), error);

    struct backend_plan *plan = rig_plan(&rig, backend);
    struct route orin = transfer_choose_route(plan, &rig.part);

    backend->gpu.pageableMemoryAccess = 1;
    ck_assert_msg(orin.maps_input != jetson_jobs[_i].is_staged, "%s", rig.settings);
    ck_assert(orin.maps_output);
    ck_assert(transfer_choose_route(plan, &rig.part).maps_input);
    backend_plan_free(plan);
    rig_unshare(&rig, backend);
    backend_close(backend);
    rig_close(&rig);
}
END_TEST

static bool has_small_factors(uint32_t number)
{
    for (uint32_t factor = 2; factor <= 13; factor++)
        while (number % factor == 0)
            number /= factor;
    return number == 1;
}

START_TEST(one_kernel_takes_any_length_to_16384_with_factors_to_13)
{
    const struct gpu_limits orin = {163 * KIB, 164 * KIB};

    for (uint32_t length = 32; length <= 16384; length++) {
        char settings[128];

        if (!has_small_factors(length))
            continue;
        snprintf(settings, sizeof(settings), "samples=%u lines=2 %s", length,
                 _i ? "format=cs16 channels=8 background=highpass:9 average=5" : "format=u16");

        struct recipe *recipe = rig_compile(settings);
        struct shape shape = shape_choose(recipe, false, &orin);

        ck_assert_msg(shape.fused.passes && shape.fused.stage == STAGE_WHOLE, "%s", settings);
        free(recipe);
    }
}
END_TEST

static const char *const products[] = {
    "format=s8 samples=8192 lines=16 channels=2 polyphase=8 combine=stokes average=64",
    "format=s32 samples=4096 lines=1 channels=16 hop=2048 combine=coherence average=64",
    "format=f32 samples=1000 lines=9 channels=5 layout=planar combine=h1 average=16",
};

START_TEST(long_runs_of_products_keep_no_spectra)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct rig rig = {.recipe = rig_compile(products[_i])};
    struct backend_plan *plan = rig_plan(&rig, backend);

    ck_assert_ptr_null(plan->buffers[BUFFER_SPECTRA]);
    backend_plan_free(plan);
    free(rig.recipe);
    backend_close(backend);
}
END_TEST

static const struct {
    const char *settings;
    bool is_one_kernel;
} banks[] = {
    {"format=s8 samples=8192 channels=2 polyphase=8 combine=stokes average=64", true},
    {"format=cu8 samples=2048 polyphase=4 background=line-mean average=100", true},
    {"format=cs16 samples=1000000 length=1024 hop=864 polyphase=8 scale=complex", true},
    {"format=s8 samples=2048 channels=32 polyphase=4", true},
    {"format=cs16 samples=1000001 length=1024 polyphase=8", false},
    {"format=cs8 samples=2048 polyphase=32", false},
    {"format=cs8 samples=256 channels=64 polyphase=8", false},
    /* The codes of such a line could sum to 2^32. */
    {"format=u16 samples=8192 polyphase=8 background=line-mean", false},
};

START_TEST(usual_filter_banks_take_one_kernel_on_orin)
{
    char settings[128];

    double_config.shared_bytes = 163 * KIB;
    snprintf(settings, sizeof(settings), "lines=16 %s", banks[_i].settings);

    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct rig rig = {.recipe = rig_compile(settings)};
    struct backend_plan *plan = rig_plan(&rig, backend);

    ck_assert_msg(plan_is_one_kernel(plan) == banks[_i].is_one_kernel, "%s", settings);
    backend_plan_free(plan);
    free(rig.recipe);
    backend_close(backend);
}
END_TEST

START_TEST(a_job_that_starts_between_windows_is_refused)
{
    static struct rig rig;
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct error error;

    rig_open(&rig, "format=s8 samples=64 lines=9 polyphase=2", 1, PLACEMENT_ADJACENT);

    struct backend_plan *plan = rig_plan(&rig, backend);

    rig.part.start = 1;
    ck_assert_int_eq(backend_run(plan, 0, &rig.part, &error), -EINVAL);
    backend_plan_free(plan);
    backend_close(backend);
    rig_close(&rig);
}
END_TEST

START_TEST(many_pipelines_share_their_workers_buffers)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 2});
    struct recipe *recipe = rig_compile("format=u16 samples=2000 lines=1000");
    struct backend_plan *plans[LIMIT_STREAMS];
    struct error error;
    uint64_t for_one = 0;

    for (size_t index = 0; index < COUNT_OF(plans); index++) {
        ck_assert_succeeds(backend_plan(backend, recipe, &plans[index], &error), error);
        for_one = for_one ? for_one : double_counts.memory_bytes;
    }
    ck_assert_uint_lt(double_counts.memory_bytes, for_one + for_one / 10);
    for (size_t index = 0; index < COUNT_OF(plans); index++)
        backend_plan_free(plans[index]);
    backend_close(backend);
    free(recipe);
}
END_TEST

static const char *const largest_frames[] = {
    "format=u16 samples=2048 lines=1048576 bins=0:1024",
    "format=u16 samples=2000 lines=1000000 bins=0:1000 background=highpass:9 "
    "fixed_pattern=min-variance",
    "format=u8 samples=65536 lines=1 channels=65536 bins=0:16384 average=all",
    "format=u8 samples=2147483648 lines=2 length=1024 hop=4096",
};

START_TEST(a_frame_of_four_gibibytes_needs_only_a_tile_of_gpu_memory)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct recipe *recipe = rig_compile(largest_frames[_i]);
    struct backend_plan *plan;
    struct error error;

    ck_assert_succeeds(backend_plan(backend, recipe, &plan, &error), error);
    ck_assert_uint_lt(double_counts.memory_bytes, 100 * MIB);
    backend_plan_free(plan);
    backend_close(backend);
    free(recipe);
}
END_TEST

struct runner {
    struct rig rig;
    struct backend_plan *plan;
    uint32_t worker;
    int result;
    struct error error;
};

static void *run_often(void *argument)
{
    struct runner *runner = argument;

    for (int round = 0; runner->result == 0 && round < 20; round++)
        runner->result =
            backend_run(runner->plan, runner->worker, &runner->rig.part, &runner->error);
    return NULL;
}

START_TEST(workers_run_while_larger_plans_come_and_go)
{
    static struct runner runners[2];
    struct backend *backend =
        rig_backend((struct backend_options){0, 2, WAIT_BLOCK, TRANSFER_COPY});
    struct recipe *larger = rig_compile("format=cf32 samples=3000 lines=100 background=line-mean");
    pthread_t threads[COUNT_OF(runners)];
    struct error error;

    for (uint32_t worker = 0; worker < COUNT_OF(runners); worker++) {
        struct runner *runner = &runners[worker];

        rig_open(&runner->rig, "format=u8 samples=10 lines=2", 2, PLACEMENT_ADJACENT);
        rig_poison(&runner->rig);
        runner->plan = worker ? runners[0].plan : rig_plan(&runner->rig, backend);
        runner->worker = worker;
        ck_assert_int_eq(pthread_create(&threads[worker], NULL, run_often, runner), 0);
    }
    for (int round = 0; round < 5; round++) {
        struct backend_plan *plan;

        ck_assert_succeeds(backend_plan(backend, larger, &plan, &error), error);
        backend_plan_free(plan);
    }
    for (uint32_t worker = 0; worker < COUNT_OF(runners); worker++) {
        pthread_join(threads[worker], NULL);
        ck_assert_succeeds(runners[worker].result, runners[worker].error);
        rig_check(&runners[worker].rig);
    }
    backend_plan_free(runners[0].plan);
    backend_close(backend);
    for (uint32_t worker = 0; worker < COUNT_OF(runners); worker++)
        rig_close(&runners[worker].rig);
    free(larger);
}
END_TEST

static const char *const bare_tests[] = {"copy-both",   "copy-bulk", "copy-one",
                                         "copy-device", "resident",  "resident-bulk"};

START_TEST(each_bare_test_gives_a_time_and_releases_its_memory)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct recipe *recipe = rig_compile("format=u16 samples=256 lines=1 line_stride=300000");
    struct error error;
    double seconds = 0;

    ck_assert_succeeds(backend_measure(backend, bare_tests[_i], recipe, &seconds, &error), error);
    ck_assert(seconds > 0 && isfinite(seconds));
    ck_assert_int_eq(backend_measure(backend, "transforms", recipe, &seconds, &error), -ENOTSUP);
    backend_close(backend);
    free(recipe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda costs");
    TCase *tests = tcase_create("costs");

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, double_reset, double_reset);
    tcase_add_loop_test(tests, a_fused_job_takes_one_launch_and_the_fewest_copies, 0,
                        COUNT_OF(costs));
    tcase_add_loop_test(tests, orin_stages_an_input_that_is_read_again_and_thor_does_not, 0,
                        COUNT_OF(jetson_jobs));
    tcase_add_loop_test(tests, one_kernel_takes_any_length_to_16384_with_factors_to_13, 0, 2);
    tcase_add_loop_test(tests, long_runs_of_products_keep_no_spectra, 0, COUNT_OF(products));
    tcase_add_loop_test(tests, usual_filter_banks_take_one_kernel_on_orin, 0, COUNT_OF(banks));
    tcase_add_test(tests, a_job_that_starts_between_windows_is_refused);
    tcase_add_test(tests, many_pipelines_share_their_workers_buffers);
    tcase_add_loop_test(tests, a_frame_of_four_gibibytes_needs_only_a_tile_of_gpu_memory, 0,
                        COUNT_OF(largest_frames));
    tcase_add_test(tests, workers_run_while_larger_plans_come_and_go);
    tcase_add_loop_test(tests, each_bare_test_gives_a_time_and_releases_its_memory, 0,
                        COUNT_OF(bare_tests));
    suite_add_tcase(suite, tests);
    return suite;
}
