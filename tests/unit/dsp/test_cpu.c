/* What is particular to the CPU back end: its measuring, and its workspaces. */
#include "daemon/engine/cpu/plan.h"
#include "daemon/engine/selftest.h"
#include "tests/unit/dsp/draw.h"
#include "tests/unit/suite.h"

#include <errno.h>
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("CPU");
    TCase *tests = tcase_create("CPU");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_test(tests, measuring_leaves_later_plans_as_they_were);
    tcase_add_test(tests, measuring_counts_only_what_a_frame_keeps);
    tcase_add_loop_test(tests, workers_run_at_once_whether_or_not_they_share_a_workspace, 0, 2);
    tcase_add_test(tests, a_plan_that_never_reaches_the_spare_has_no_workspace_for_it);
    suite_add_tcase(suite, tests);
    return suite;
}
