/* Foreseeing a steady stream's frames, and who is woken for them. */
#include "tests/unit/suite.h"

#include "common/base/clock.h"
#include "daemon/dispatch/core/state.h"
#include "daemon/dispatch/dispatch.h"

#define START_NS (1000 * NS_PER_S)
#define PERIOD_NS (10 * NS_PER_MS)
#define WAKING_NS (100 * NS_PER_US)
#define BEATS UINT64_C(10)
#define DUE_NS (START_NS + BEATS * PERIOD_NS)

static struct rhythm steady(uint64_t period_ns)
{
    struct rhythm rhythm = {0};

    for (uint64_t beat = 0; beat < BEATS; beat++)
        rhythm_add(&rhythm, START_NS + beat * period_ns);
    return rhythm;
}

START_TEST(a_steady_stream_is_due_a_period_after_its_last_frame)
{
    struct rhythm rhythm = steady(PERIOD_NS);

    ck_assert_uint_eq(rhythm_due_ns(&rhythm), DUE_NS);
}
END_TEST

START_TEST(nothing_is_foreseen_of_a_stream_that_is_new_fast_or_uneven)
{
    static const uint64_t gaps_ms[] = {3, 17, 9, 1, 12, 5, 30, 7, 2, 11};
    struct rhythm fast = steady(RHYTHM_MIN_PERIOD_NS / 2);
    struct rhythm uneven = {0};

    ck_assert_uint_eq(rhythm_due_ns(&fast), 0);
    for (uint64_t i = 0, now_ns = START_NS; i < COUNT_OF(gaps_ms); i++) {
        ck_assert_uint_eq(rhythm_due_ns(&uneven), 0);
        rhythm_add(&uneven, now_ns += gaps_ms[i] * NS_PER_MS);
    }
}
END_TEST

START_TEST(one_late_frame_does_not_lose_the_beat)
{
    struct rhythm rhythm = steady(PERIOD_NS);

    rhythm_add(&rhythm, DUE_NS + 3 * NS_PER_MS);
    rhythm_add(&rhythm, DUE_NS + PERIOD_NS);
    ck_assert_uint_eq(rhythm_due_ns(&rhythm), DUE_NS + 2 * PERIOD_NS);
}
END_TEST

START_TEST(a_new_rate_is_learned)
{
    struct rhythm rhythm = steady(PERIOD_NS);

    for (uint64_t beat = 0; beat < BEATS; beat++)
        rhythm_add(&rhythm, DUE_NS + beat * PERIOD_NS / 4);
    ck_assert_uint_eq(rhythm_due_ns(&rhythm), DUE_NS + BEATS * PERIOD_NS / 4);
}
END_TEST

/* A steady input with two pipelines, a lossless and a latest consumer, and three idle workers. */
static struct client lossless, latest;
static struct intake intake = {.pipeline_count = 2};
static struct stream input = {
    .intake = &intake,
    .subscribers = {{.client = &lossless}, {.client = &latest}},
    .lossless = 1,
    .latest = 2,
};
static struct engine_link engine = {.worker_count = 3};
static struct dispatch dispatch = {
    .streams = {&input}, .stream_count = 1, .engines = {&engine}, .engine_count = 1};

static uint64_t foresee_at(uint64_t now_ns)
{
    lossless.wake = false;
    for (uint32_t i = 0; i < engine.worker_count; i++)
        engine.workers[i].unposted = 0;
    dispatch.now_ns = now_ns;
    return dispatch_prewake(&dispatch, WAKING_NS);
}

START_TEST(those_who_take_a_frame_are_roused_once_and_in_time_to_wake)
{
    input.rhythm = steady(PERIOD_NS);
    uint64_t watch_ns = foresee_at(DUE_NS - PERIOD_NS / 2);

    ck_assert_uint_le(watch_ns, DUE_NS - 2 * WAKING_NS);
    ck_assert_uint_ge(watch_ns, DUE_NS - 3 * WAKING_NS);
    ck_assert(!lossless.wake && !engine.workers[0].unposted);

    ck_assert_uint_eq(foresee_at(watch_ns + WAKING_NS), watch_ns);
    ck_assert(lossless.wake && !latest.wake);
    for (uint32_t i = 0; i < engine.worker_count; i++)
        ck_assert_uint_eq(engine.workers[i].unposted, i < intake.pipeline_count);

    foresee_at(DUE_NS);
    ck_assert(!lossless.wake && !engine.workers[0].unposted);
}
END_TEST

START_TEST(polling_ends_when_the_frame_does_not_come)
{
    input.rhythm = steady(PERIOD_NS);

    ck_assert_uint_eq(foresee_at(DUE_NS + RHYTHM_JITTER_NS + 1), UINT64_MAX);
    ck_assert(!lossless.wake);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rhythm");
    TCase *cases = tcase_create("rhythm");

    tcase_add_test(cases, a_steady_stream_is_due_a_period_after_its_last_frame);
    tcase_add_test(cases, nothing_is_foreseen_of_a_stream_that_is_new_fast_or_uneven);
    tcase_add_test(cases, one_late_frame_does_not_lose_the_beat);
    tcase_add_test(cases, a_new_rate_is_learned);
    tcase_add_test(cases, those_who_take_a_frame_are_roused_once_and_in_time_to_wake);
    tcase_add_test(cases, polling_ends_when_the_frame_does_not_come);
    suite_add_tcase(suite, cases);
    return suite;
}
