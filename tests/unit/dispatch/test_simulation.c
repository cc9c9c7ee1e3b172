/*
 * The dispatcher's rules in seeded worlds with random faults. A failure names its seed: run it
 * again with SIGPIPE_TEST_SEED=n SIGPIPE_TEST_CASES=1.
 */
#include "tests/unit/suite.h"

#include "tests/unit/dispatch/sim/actors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define WORLDS 200
#define STEPS 10000 /* in each, before its faults cease */

static uint64_t *reached; /* shared, since each world has a process of its own */

START_TEST(every_promise_holds_in_the_world_of_this_seed)
{
    run_world((uint64_t)_i, STEPS, reached);
}
END_TEST

START_TEST(the_worlds_reach_every_rare_path)
{
#define PATH_TEXT(name) #name,
    static const char *const names[] = {FOR_EACH_PATH(PATH_TEXT)};

    for (enum path path = 0; path < PATHS; path++)
        printf("%12" PRIu64 " %s\n", reached[path], names[path]);
    fflush(stdout);
    for (enum path path = 0; path < PATHS; path++)
        ck_assert_msg(reached[path], "never reached: %s", names[path]);
}
END_TEST

static int number_from(const char *variable, int otherwise)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulation");
    TCase *cases = tcase_create("simulation");
    int first = number_from("SIGPIPE_TEST_SEED", 0);
    int worlds = number_from("SIGPIPE_TEST_CASES", WORLDS);

    reached = mmap(NULL, PATHS * sizeof *reached, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    tcase_set_timeout(cases, 25);
    tcase_add_loop_test(cases, every_promise_holds_in_the_world_of_this_seed, first,
                        first + worlds);
    if (worlds >= WORLDS)
        tcase_add_test(cases, the_worlds_reach_every_rare_path);
    suite_add_tcase(suite, cases);
    return suite;
}
