/* What the CUDA back end does when the driver, the GPU or any single call fails. */
#include "daemon/engine/selftest.h"
#include "tests/double/double.h"
#include "tests/unit/cuda/rig.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const struct backend_options two_workers = {.workers = 2};

static void fail_function(const char *function, int code)
{
    snprintf(double_config.fail_function, sizeof(double_config.fail_function), "%s", function);
    double_config.fail_code = code;
}

static void assert_says(const struct error *error, const char *words)
{
    ck_assert_msg(strstr(error->text, words), "no \"%s\" in: %s", words, error->text);
}

/* An engine's whole life. The results are checked if every call claims success. */
static int live(struct rig *rig, struct backend_options options, struct error *error)
{
    struct backend *backend = NULL;
    struct backend_plan *plan = NULL;
    struct backend_info info;
    int result = backend_open(&options, &backend, &info, error);

    rig_poison(rig);
    if (result == 0)
        result = rig_share(rig, backend, error);
    if (result == 0)
        result = backend_plan(backend, rig->recipe, &plan, error);
    if (result == 0)
        result = backend_run(plan, 1, &rig->part, error);
    if (result == 0)
        rig_check(rig);
    backend_plan_free(plan);
    rig_unshare(rig, backend);
    backend_close(backend);
    ck_assert_uint_eq(double_counts.objects, 0);
    return result;
}

static const struct life {
    const char *settings;
    struct backend_options options;
} lives[] = {
    {"format=u16 samples=256 lines=2", {0, 2, WAIT_SPIN, TRANSFER_COPY}},
    {"format=u16 samples=256 lines=2 average=4", {0, 2, WAIT_BLOCK, TRANSFER_MAPPED}},
    {"format=cu8 samples=6 lines=2 background=highpass:1", {0, 2, WAIT_ADAPTIVE, TRANSFER_AUTO}},
    {"format=u8 samples=4 lines=2 background=line-mean", {0, 2, WAIT_BLOCK, TRANSFER_COPY}},
    {"format=u8 samples=4 lines=18 background=frame-mean fixed_pattern=min-variance average=25",
     {0, 2, WAIT_BLOCK, TRANSFER_MAPPED}},
};

START_TEST(a_failure_of_any_one_call_is_reported_and_leaks_nothing)
{
    static struct rig rig;
    struct error error;

    rig_open(&rig, lives[_i].settings, 3, PLACEMENT_SCATTERED);
    ck_assert_succeeds(live(&rig, lives[_i].options, &error), error);
    for (uint64_t call = double_counts.calls; call > 0; call--) {
        double_reset();
        double_config.fail_call = call;
        error.text[0] = '\0';
        ck_assert_int_eq(live(&rig, lives[_i].options, &error), -EIO);
        assert_says(&error, "cannot ");
    }
    rig_close(&rig);
}
END_TEST

START_TEST(a_fault_in_any_kernel_fails_its_job)
{
    static struct rig rig;
    struct error error;

    rig_open(&rig, lives[_i].settings, 2, PLACEMENT_SCATTERED);
    ck_assert_succeeds(live(&rig, lives[_i].options, &error), error);
    for (uint64_t kernel = double_counts.kernels; kernel > 0; kernel--) {
        double_reset();
        double_config.fault_kernel = kernel;
        ck_assert_int_eq(live(&rig, lives[_i].options, &error), -EIO);
        assert_says(&error, "the GPU has faulted");
    }
    rig_close(&rig);
}
END_TEST

static const struct start {
    const char *function;
    int code;
    int result;
    const char *cause;
    const char *remedy;
} starts[] = {
    {"cudaDriverGetVersion", cudaErrorStubLibrary, -EIO, "stub library", "LD_LIBRARY_PATH"},
    {"cudaGetDeviceCount", cudaErrorStubLibrary, -EIO, "stub library", "LD_LIBRARY_PATH"},
    {"cudaGetDeviceCount", cudaErrorNoDevice, -EIO, "sees no GPU", "nvidia-smi"},
    {"cudaGetDeviceCount", cudaErrorSystemDriverMismatch, -EIO, "different versions", "reboot"},
    {"cudaGetDeviceCount", cudaErrorCompatNotSupportedOnDevice, -EIO, "cuda-compat", "remove"},
    {"cudaGetDeviceCount", cudaErrorOperatingSystem, -EIO, "sandbox", "/dev/nvidia"},
    {"cudaGetDeviceCount", cudaErrorUnknown, -EIO, "driver is broken", "nvidia-uvm"},
    {"cudaSetDevice", cudaErrorDevicesUnavailable, -EIO, "no further process", "compute mode"},
    {"cudaSetDevice", cudaErrorMemoryAllocation, -ENOMEM, "too little free memory", "`workers`"},
};

static void assert_refused(struct backend_options options, int result, const char *cause,
                           const char *remedy)
{
    struct backend *backend;
    struct backend_info info;
    struct error error;

    ck_assert_int_eq(backend_open(&options, &backend, &info, &error), result);
    assert_says(&error, cause);
    assert_says(&error, remedy);
    ck_assert_uint_eq(double_counts.objects, 0);
}

START_TEST(each_failure_to_start_names_its_cause_and_remedy)
{
    fail_function(starts[_i].function, starts[_i].code);
    assert_refused(two_workers, starts[_i].result, starts[_i].cause, starts[_i].remedy);
}
END_TEST

START_TEST(a_missing_driver_is_told_from_an_old_one)
{
    double_config.driver_version = 0;
    assert_refused(two_workers, -ENODEV, "no NVIDIA driver", "engine = cpu");
    double_config.driver_version = 10020;
    assert_refused(two_workers, -EIO, "supports CUDA 10.2", "upgrade");
}
END_TEST

START_TEST(a_compiler_that_is_missing_or_too_new_is_named)
{
    double_config.compiler_architecture = 90;
    assert_refused(two_workers, -ENOEXEC, "as old as sm_87", "older toolkit");
    double_config.lacks_compiler = true;
    assert_refused(two_workers, -ENOEXEC, "cannot load NVRTC", "cuda-nvrtc");
}
END_TEST

START_TEST(a_gpu_that_is_not_there_is_no_missing_driver)
{
    assert_refused((struct backend_options){.device = 1}, -EIO, "no GPU 1", "`devices`");
}
END_TEST

START_TEST(a_plan_that_runs_out_of_memory_leaves_the_others_sound)
{
    static struct rig rig;
    struct backend *backend = rig_backend(two_workers);
    struct recipe *large = rig_compile("format=u8 samples=100 lines=1 fft_size=65538");
    struct backend_plan *refused = NULL;
    struct error error;

    rig_open(&rig, "format=u16 samples=100 lines=2", 2, PLACEMENT_ADJACENT);

    struct backend_plan *plan = rig_plan(&rig, backend);
    struct double_counts before = double_counts;

    double_config.memory_bytes = before.memory_bytes;
    while (backend_plan(backend, large, &refused, &error) == -ENOMEM) {
        assert_says(&error, "too little free memory");
        ck_assert_uint_eq(double_counts.objects, before.objects);
        rig_run(&rig, plan);
        rig_check(&rig);
        double_config.memory_bytes += 16 * MIB;
    }
    ck_assert_ptr_nonnull(refused);
    ck_assert_uint_gt(double_config.memory_bytes, before.memory_bytes);
    backend_plan_free(refused);
    backend_plan_free(plan);
    backend_close(backend);
    free(large);
    rig_close(&rig);
}
END_TEST

START_TEST(memory_that_cannot_be_registered_is_copied)
{
    static struct rig rig;
    struct error error;

    fail_function("cudaHostRegister", cudaErrorNotSupported);
    rig_open(&rig, "format=u16 samples=256 lines=2 average=4", 3, PLACEMENT_PITCHED);
    ck_assert_succeeds(
        live(&rig, (struct backend_options){0, 2, WAIT_SPIN, TRANSFER_MAPPED}, &error), error);
    rig_close(&rig);
}
END_TEST

static const char *const self_tested[] = {
    "format=u16 samples=256 lines=4",
    "format=mono12p samples=256 lines=4",
    "format=mono12p samples=100 lines=4",
};

START_TEST(the_self_test_catches_wrong_unpacking_and_wrong_results)
{
    struct backend *backend = rig_backend(two_workers);
    struct recipe *recipe = rig_compile(self_tested[_i]);
    struct backend_plan *plan;
    struct selftest *test;
    struct error error;

    ck_assert_succeeds(backend_plan(backend, recipe, &plan, &error), error);
    ck_assert_succeeds(selftest_open(backend, recipe, &test, &error), error);
    ck_assert_succeeds(selftest_run(test, plan, 0, SELFTEST_QUICK, &error), error);
    double_config.bad_unpacking = true;
    ck_assert_int_eq(selftest_run(test, plan, 0, SELFTEST_QUICK, &error), -EBADMSG);
    double_config.bad_unpacking = false;
    double_config.wrong_kernel = 1;
    ck_assert_int_eq(selftest_run(test, plan, 0, SELFTEST_QUICK, &error), -EBADMSG);
    selftest_close(test);
    backend_plan_free(plan);
    backend_close(backend);
    free(recipe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda faults");
    TCase *tests = tcase_create("faults");

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, double_reset, double_reset);
    tcase_add_loop_test(tests, a_failure_of_any_one_call_is_reported_and_leaks_nothing, 0,
                        COUNT_OF(lives));
    tcase_add_loop_test(tests, a_fault_in_any_kernel_fails_its_job, 0, COUNT_OF(lives));
    tcase_add_loop_test(tests, each_failure_to_start_names_its_cause_and_remedy, 0,
                        COUNT_OF(starts));
    tcase_add_test(tests, a_missing_driver_is_told_from_an_old_one);
    tcase_add_test(tests, a_compiler_that_is_missing_or_too_new_is_named);
    tcase_add_test(tests, a_gpu_that_is_not_there_is_no_missing_driver);
    tcase_add_test(tests, a_plan_that_runs_out_of_memory_leaves_the_others_sound);
    tcase_add_test(tests, memory_that_cannot_be_registered_is_copied);
    tcase_add_loop_test(tests, the_self_test_catches_wrong_unpacking_and_wrong_results, 0,
                        COUNT_OF(self_tested));
    suite_add_tcase(suite, tests);
    return suite;
}
