/* The bare tests of the kernels and of cuFFT, on recipes at the ends of what they must take. */
#include "tests/double/double.h"
#include "tests/unit/cuda/rig.h"

#include <stdlib.h>

/* Padding fills the tests' memory at no cost in arithmetic. */
#define PADDED "format=u16 samples=64 line_stride=1000000 "

static const char *const resident_recipes[] = {
    "format=u16 samples=64 line_stride=65536 lines=1", /* more frames than a job takes */
    PADDED "lines=4000",                               /* a frame that there is no room for */
    PADDED "lines=20 keep_lines=1:19 background=frame-mean fixed_pattern=min-variance",
    PADDED "lines=3 average=7",
    PADDED "lines=3 average=1000000000",
    PADDED "lines=1 length=1024 hop=512 average=3",
    PADDED "lines=1 length=8192",
    PADDED "lines=2 length=16 hop=1000",
    PADDED "lines=8 line_fft=auto repeats=3 detect=cfar:1,2,10",
    PADDED "lines=3 average=2 detect=above:1", /* lists of one line or two */
};

static double seconds_of(const char *test, const char *settings)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    struct recipe *recipe = rig_compile(settings);
    struct error error;
    double seconds = 0;

    ck_assert_succeeds(backend_measure(backend, test, recipe, &seconds, &error), error);
    backend_close(backend);
    free(recipe);
    return seconds;
}

START_TEST(the_kernels_of_any_recipe_are_timed_in_bounded_memory)
{
    double_config.memory_bytes = GIB;

    double seconds = seconds_of("resident-bulk", resident_recipes[_i]);

    ck_assert(seconds > 0 && isfinite(seconds));
}
END_TEST

static const char *const transform_recipes[] = {
    "format=u16 samples=1001 lines=1",
    "format=cs8 samples=512 lines=4 channels=3 length=256 hop=100",
    "format=cs16 samples=16 lines=8 channels=2 line_fft=auto channel_fft=4",
};

START_TEST(cufft_is_timed_with_no_kernel_around_it)
{
    double seconds = seconds_of("cufft-bulk", transform_recipes[_i]);

    ck_assert(seconds > 0 && isfinite(seconds));
    ck_assert_uint_gt(double_counts.transforms, 0);
    ck_assert_uint_eq(double_counts.kernels, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda measure");
    TCase *tests = tcase_create("measure");

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, double_reset, double_reset);
    tcase_add_loop_test(tests, the_kernels_of_any_recipe_are_timed_in_bounded_memory, 0,
                        COUNT_OF(resident_recipes));
    tcase_add_loop_test(tests, cufft_is_timed_with_no_kernel_around_it, 0,
                        COUNT_OF(transform_recipes));
    suite_add_tcase(suite, tests);
    return suite;
}
