/* The sums of a run that spans parts are joined, scaled and encoded. */
#include "common/recipe/finish.h"
#include "tests/unit/dsp/fixture.h"
#include "tests/unit/suite.h"

#include <math.h>
#include <stdlib.h>

#define THREE_BINS "format=cf32 samples=3 lines=4 average=4"

START_TEST(a_run_cut_short_is_divided_by_its_own_count)
{
    struct recipe *recipe = recipe_from(THREE_BINS);
    double sums[] = {10, 0, 1e60};
    float line[3];

    accumulator_merge(&recipe->contract.sums, sums, (double[]){17, 0, 2e60}, 0, 3, false);
    finish_run(&recipe->contract, sums, 3, line, 0, 3);
    ck_assert_float_eq(line[0], 3);
    ck_assert_float_eq(line[1], 0);
    ck_assert_float_eq(line[2], 1e30F);
    free(recipe);
}
END_TEST

START_TEST(a_maximum_is_not_divided_and_keeps_a_nan_from_either_side)
{
    struct recipe *recipe = recipe_from(THREE_BINS " average_mode=max scale=db");
    double sums[] = {10, NAN, 1};
    float line[3];

    accumulator_merge(&recipe->contract.sums, sums, (double[]){100, 1, NAN}, 0, 3, false);
    finish_run(&recipe->contract, sums, 4, line, 0, 3);
    ck_assert_float_eq(line[0], 20);
    ck_assert_float_nan(line[1]);
    ck_assert_float_nan(line[2]);
    free(recipe);
}
END_TEST

START_TEST(a_folded_line_is_encoded)
{
    struct recipe *recipe = recipe_from(THREE_BINS " scale=db output=u16 range=0:100");
    uint16_t line[3];

    finish_run(&recipe->contract, (double[]){0, 400, 1e30}, 4, line, 0, 3);
    ck_assert_mem_eq(line, ((uint16_t[]){0, 13107, 65535}), sizeof(line));
    free(recipe);
}
END_TEST

START_TEST(a_range_leaves_the_other_values_alone)
{
    struct recipe *recipe = recipe_from(THREE_BINS);
    double sums[] = {1, 10, 3};
    float line[] = {-1, -1, -1};

    accumulator_merge(&recipe->contract.sums, sums, (double[]){5, 26, 5}, 1, 1, false);
    ck_assert_mem_eq(sums, ((double[]){1, 36, 3}), sizeof(sums));
    finish_run(&recipe->contract, sums, 4, line, 1, 1);
    ck_assert_mem_eq(line, ((float[]){-1, 3, -1}), sizeof(line));
    free(recipe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fold");
    TCase *tests = tcase_create("fold");

    tcase_add_test(tests, a_run_cut_short_is_divided_by_its_own_count);
    tcase_add_test(tests, a_maximum_is_not_divided_and_keeps_a_nan_from_either_side);
    tcase_add_test(tests, a_folded_line_is_encoded);
    tcase_add_test(tests, a_range_leaves_the_other_values_alone);
    suite_add_tcase(suite, tests);
    return suite;
}
