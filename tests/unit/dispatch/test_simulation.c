/* The dispatcher's rules in seeded worlds with random faults, under one daemon. */
#include "tests/unit/dispatch/worlds.h"

#include "tests/unit/dispatch/sim/actors.h"

#define WORLDS 200
#define STEPS 10000 /* in each, before its faults cease */

static void run(uint64_t seed, uint64_t *reached)
{
    run_world(seed, STEPS, reached);
}

START_TEST(a_producer_that_cheats_as_the_daemon_stops_still_gets_its_end_mark)
{
    uint64_t reached[PATHS] = {0};

    run(4490, reached);
    ck_assert(reached[PATH_producer_dropped]);
}
END_TEST

START_TEST(frames_that_come_after_a_run_was_flushed_for_a_reader_keep_their_settings)
{
    uint64_t reached[PATHS] = {0};

    run(5088, reached);
    ck_assert(reached[PATH_run_flushed_for_a_reader]);
}
END_TEST

Suite *test_suite(void)
{
#define PATH_TEXT(name) #name,
    static const char *const paths[] = {FOR_EACH_PATH(PATH_TEXT) NULL};
    Suite *suite = worlds_suite("simulation", run, WORLDS, paths);
    TCase *rare = tcase_create("rare");

    tcase_add_test(rare, a_producer_that_cheats_as_the_daemon_stops_still_gets_its_end_mark);
    tcase_add_test(rare, frames_that_come_after_a_run_was_flushed_for_a_reader_keep_their_settings);
    suite_add_tcase(suite, rare);
    return suite;
}
