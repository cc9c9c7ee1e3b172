/* Who is blamed for a hold, and from where results are in doubt: cases too rare to leave to chance.
 */
#include "tests/unit/suite.h"

#include "daemon/dispatch/core/blame.h"
#include "tests/unit/dispatch/sim/actors.h"

#define HOLD_TIMEOUT_NS (500 * NS_PER_MS)
#define PASS_INTERVAL_NS (50 * NS_PER_MS)

static void let_pass(uint64_t duration_ns)
{
    for (uint64_t passed_ns = 0; passed_ns < duration_ns; passed_ns += PASS_INTERVAL_NS) {
        world.now_ns += PASS_INTERVAL_NS;
        world.awake_ns += PASS_INTERVAL_NS;
        world_pass();
    }
}

START_TEST(hold_timeout_runs_from_when_a_consumer_got_its_frame)
{
    static uint64_t reached[PATHS];
    const struct spec specs[STREAMS] = {{.present = true,
                                         .slots = 2,
                                         .awaited = 1,
                                         .hold_timeout_ns = HOLD_TIMEOUT_NS,
                                         .shape = {.bits = 8, .samples = 2, .lines = 1}}};

    world_begin(0, reached);
    streams_create(specs);
    ck_assert(producer_open(0));
    /* A camera that has queued every slot, asks for one more, and waits for its trigger. */
    for (uint32_t i = 0; i <= specs[0].slots; i++)
        producer_acquire(0);
    let_pass(2 * HOLD_TIMEOUT_NS);

    ck_assert(producer_commit(0));
    let_pass(HOLD_TIMEOUT_NS - PASS_INTERVAL_NS);
    ck_assert_uint_eq(world.streams[0]->real->counts.dropped_frames, 0);
    let_pass(3 * PASS_INTERVAL_NS);
    ck_assert_uint_eq(world.streams[0]->real->counts.dropped_frames, 1);
    world_end();
}
END_TEST

START_TEST(doubt_begins_at_the_earliest_frame_whichever_engine_fails_first)
{
    const struct doubt stretches[] = {{.frames = 2, .from_sequence = 90, .from_turn = 5},
                                      {.frames = 3, .from_sequence = 0, .from_turn = 8}};
    struct doubt doubt = {0};

    doubt_extend(&doubt, stretches[_i]);
    doubt_extend(&doubt, (struct doubt){0});
    doubt_extend(&doubt, stretches[!_i]);
    ck_assert_uint_eq(doubt.from_sequence, 90);
    ck_assert_uint_eq(doubt.frames, 5);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("blame");
    TCase *cases = tcase_create("blame");

    tcase_add_test(cases, hold_timeout_runs_from_when_a_consumer_got_its_frame);
    tcase_add_loop_test(cases, doubt_begins_at_the_earliest_frame_whichever_engine_fails_first, 0,
                        2);
    suite_add_tcase(suite, cases);
    return suite;
}
