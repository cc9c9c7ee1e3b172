/* Rates, latency percentiles and the histogram. */
#include "tests/unit/suite.h"

#include "common/base/clock.h"
#include "daemon/dispatch/core/meter.h"

/* A percentile is the middle of its bucket, which is an eighth of its lower end wide at most. */
static void assert_in_bucket_of(uint64_t reading, uint64_t truth)
{
    ck_assert_uint_le(reading > truth ? reading - truth : truth - reading, truth / METER_STEPS / 2);
}

START_TEST(rates_are_over_the_time_that_really_passed)
{
    struct meter meter = {0};

    for (int i = 0; i < 50; i++)
        meter_add(&meter, 1000, 1);
    meter_tick(&meter, NS_PER_S - 1);
    ck_assert_double_eq(meter.reading.frames_per_s, 0);
    meter_tick(&meter, 2 * NS_PER_S);
    ck_assert_double_eq(meter.reading.frames_per_s, 25);
    ck_assert_double_eq(meter.reading.bytes_per_s, 25000);
}
END_TEST

START_TEST(percentiles_are_within_a_sixteenth_at_every_scale)
{
    uint64_t unit = UINT64_C(3) << 6 * _i;
    struct meter meter = {0};

    for (uint64_t i = 1; i <= 1000; i++)
        meter_add(&meter, 1, i * unit);
    meter_tick(&meter, NS_PER_S);
    assert_in_bucket_of(meter.reading.p50_ns, 500 * unit);
    assert_in_bucket_of(meter.reading.p99_ns, 990 * unit);
    ck_assert_uint_eq(meter.reading.max_ns, 1000 * unit);
}
END_TEST

START_TEST(an_idle_second_has_no_rate_and_keeps_the_last_latency)
{
    struct meter meter = {0};

    meter_tick(&meter, NS_PER_S);
    ck_assert(!meter.reading.has_latency);
    meter_add(&meter, 1, NS_PER_MS);
    meter_tick(&meter, 2 * NS_PER_S);
    meter_tick(&meter, 3 * NS_PER_S);
    ck_assert_double_eq(meter.reading.frames_per_s, 0);
    ck_assert_uint_eq(meter.reading.max_ns, NS_PER_MS);
}
END_TEST

START_TEST(a_reading_forgets_the_second_before)
{
    struct meter meter = {0};

    meter_add(&meter, 1, 0);
    meter_add(&meter, 1, UINT64_MAX);
    meter_tick(&meter, NS_PER_S);
    assert_in_bucket_of(meter.reading.p99_ns, UINT64_MAX);
    meter_add(&meter, 1, NS_PER_MS);
    meter_tick(&meter, 2 * NS_PER_S);
    assert_in_bucket_of(meter.reading.p50_ns, NS_PER_MS);
    ck_assert_uint_eq(meter.reading.max_ns, NS_PER_MS);
}
END_TEST

START_TEST(the_histogram_parts_latencies_at_each_bound)
{
    uint64_t bound = UINT64_C(1) << (HISTOGRAM_FIRST_BIT + _i);
    struct meter meter = {0};

    meter_add(&meter, 1, bound - 1);
    meter_add(&meter, 1, bound);
    ck_assert_uint_eq(meter.histogram.counts[_i], 1);
    ck_assert_uint_eq(meter.histogram.counts[_i + 1], 1);
    ck_assert_uint_eq(meter.histogram.sum_ns, 2 * bound - 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("meter");
    TCase *cases = tcase_create("meter");

    tcase_add_test(cases, rates_are_over_the_time_that_really_passed);
    tcase_add_loop_test(cases, percentiles_are_within_a_sixteenth_at_every_scale, 0, 6);
    tcase_add_test(cases, an_idle_second_has_no_rate_and_keeps_the_last_latency);
    tcase_add_test(cases, a_reading_forgets_the_second_before);
    tcase_add_loop_test(cases, the_histogram_parts_latencies_at_each_bound, 0, HISTOGRAM_BOUNDS);
    suite_add_tcase(suite, cases);
    return suite;
}
