/* How pipelines share an engine, in worlds of the simulation that are set up by hand. */
#include "tests/unit/suite.h"

#include "tests/unit/dispatch/sim/actors.h"

#include <stdlib.h>

#define SLOTS 16

static uint64_t reached[PATHS];

/* Its jobs are of one frame each, since it has two slots for results. */
static struct spec pipeline_on(uint32_t input)
{
    return (struct spec){
        .present = true, .slots = 2, .chain = {.input = input, .average = 1, .bins = 1}};
}

/* Three pipelines on input 0 and one on input 1, and one worker. With `in_parts` jobs are cut. */
static void begin(struct spec last, bool in_parts)
{
    struct spec input = {
        .present = true, .slots = SLOTS, .shape = {.bits = 8, .samples = 8, .lines = 6}};
    struct spec specs[STREAMS] = {input,          input,          pipeline_on(0),
                                  pipeline_on(0), pipeline_on(0), last};

    world_begin(0, reached);
    streams_create(specs);
    engine_start(0, 1, in_parts);
    ck_assert(producer_open(0) && producer_open(1));
}

static void flood(uint32_t input)
{
    while (producer_commit(input))
        continue;
}

static void answer_one_ticket(void)
{
    world_pass();
    ck_assert(engine_work(0));
    world_pass();
}

static uint64_t delivered(uint32_t stream)
{
    return world.streams[stream]->real->counts.delivered;
}

START_TEST(pipelines_with_a_backlog_advance_together)
{
    begin(pipeline_on(1), _i);
    for (int ticket = 0; ticket < 400; ticket++) {
        flood(0);
        flood(1);
        answer_one_ticket();
        for (uint32_t i = INPUTS; i < STREAMS; i++)
            ck_assert_int_le(llabs((long long)(delivered(i) - delivered(INPUTS))), 1);
    }
    ck_assert_uint_ge(delivered(INPUTS), 400 / (STREAMS - INPUTS) / WORKER_DEPTH - 1);
    world_end();
}
END_TEST

START_TEST(a_light_pipelines_frame_waits_one_turn_of_the_busy_ones_at_most)
{
    begin(pipeline_on(1), false);
    for (uint64_t frame = 1; frame <= 20; frame++) {
        int tickets = 0;

        ck_assert(producer_commit(1));
        for (; delivered(STREAMS - 1) < frame; tickets++) {
            ck_assert_int_lt(tickets, WORKER_DEPTH + STREAMS - INPUTS);
            flood(0);
            answer_one_ticket();
        }
    }
    world_end();
}
END_TEST

START_TEST(a_pipeline_that_is_held_back_leaves_the_engine_to_the_others)
{
    struct spec held = pipeline_on(1);

    held.awaited = 1;
    begin(held, false);
    for (int ticket = 0; ticket < 302; ticket++) {
        flood(0);
        flood(1);
        answer_one_ticket();
    }
    ck_assert_uint_eq(delivered(STREAMS - 1), held.slots);
    for (uint32_t i = INPUTS; i < STREAMS - 1; i++)
        ck_assert_uint_eq(delivered(i), 100);
    world_end();
}
END_TEST

START_TEST(no_load_keeps_a_self_test_from_its_turn)
{
    begin(pipeline_on(1), _i);
    for (int ticket = 0; ticket < 200; ticket++) {
        flood(0);
        flood(1);
        world.now_ns += SELF_TEST_INTERVAL_NS / 40;
        answer_one_ticket();
    }
    /* One is due every 10 tickets, and waits behind at most those that the worker has. */
    ck_assert_uint_ge(world.dispatch->engines[0]->self_tests, 200 / (10 + WORKER_DEPTH + 1));
    world_end();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fairness");
    TCase *cases = tcase_create("fairness");

    tcase_add_loop_test(cases, pipelines_with_a_backlog_advance_together, false, true + 1);
    tcase_add_test(cases, a_light_pipelines_frame_waits_one_turn_of_the_busy_ones_at_most);
    tcase_add_test(cases, a_pipeline_that_is_held_back_leaves_the_engine_to_the_others);
    tcase_add_loop_test(cases, no_load_keeps_a_self_test_from_its_turn, false, true + 1);
    suite_add_tcase(suite, cases);
    return suite;
}
