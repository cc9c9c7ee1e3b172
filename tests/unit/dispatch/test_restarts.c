/*
 * The dispatcher's rules in seeded worlds where the daemon, the producer and the consumers are
 * killed at any step. Every consumer must be able to count every frame, and on streams that take a
 * line or a group at a time lose none that its producer could send again.
 */
#include "tests/unit/dispatch/worlds.h"

#include "common/base/clock.h"
#include "tests/unit/dispatch/restarts/world.h"

#define WORLDS 200
#define STEPS 30000
#define DRAIN_STEPS 1000000

struct world world;

void world_fail(const char *file, int line, const char *condition)
{
    worlds_fail(world.seed, world.step, file, line, condition);
}

uint32_t draw(uint32_t low, uint32_t high)
{
    return draw_from(&world.random, low, high);
}

bool one_in(uint32_t chances)
{
    return draw(1, chances) == 1;
}

bool strikes(uint32_t chances)
{
    return !world.calm && one_in(chances);
}

static void step(uint32_t crash_odds)
{
    world.step++;
    world.now_ns += draw(1, 200) * NS_PER_US;
    if (!world.dispatch && one_in(50)) {
        daemon_start();
    } else if (world.dispatch && strikes(crash_odds)) {
        world.meaning += one_in(4);
        producer_note_crash();
        daemon_kill();
    } else if (world.dispatch && strikes(1000)) {
        daemon_change_input();
    } else if (world.dispatch && one_in(4)) {
        daemon_step();
    } else if (one_in(10)) {
        producer_step();
    } else {
        consumers_step();
    }
}

static void run_world(uint64_t seed, uint64_t *reached)
{
    world = (struct world){.seed = seed, .random = scramble(seed), .now_ns = NS_PER_S};
    world.reached = reached;
    world.forgets = one_in(8);
    world.stream_count = seed % 6 ? FLAT_STREAMS : STREAMS;
    for (uint32_t i = 0; i < world.stream_count; i++)
        world.slots[i] = draw(4, 12);
    uint32_t crash_odds = 100U << draw(0, 5);

    consumers_reset();
    daemon_start();
    while (world.step < STEPS)
        step(crash_odds);
    world.calm = true;
    while (!world.dispatch || !producer_is_done() || !consumers_have_all()) {
        EXPECT(world.step < STEPS + DRAIN_STEPS);
        step(crash_odds);
    }
    daemon_free();
}

START_TEST(a_successor_is_not_told_of_frames_that_were_released_just_before_a_loss)
{
    uint64_t reached[PATHS] = {0};

    run_world(1078, reached);
    ck_assert(reached[PATH_came_back_with_frames_in_hand]);
}
END_TEST

Suite *test_suite(void)
{
#define PATH_TEXT(name) #name,
    static const char *const paths[] = {FOR_EACH_PATH(PATH_TEXT) NULL};
    Suite *suite = worlds_suite("restarts", run_world, WORLDS, paths);
    TCase *rare = tcase_create("rare");

    tcase_add_test(rare, a_successor_is_not_told_of_frames_that_were_released_just_before_a_loss);
    suite_add_tcase(suite, rare);
    return suite;
}
