/* Runs a simulation's worlds. */
#include "tests/unit/dispatch/worlds.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MOST_PATHS 128

static void (*run_world)(uint64_t seed, uint64_t *reached);
static const char *const *names;
static uint64_t *reached; /* shared, since each world has a process of its own */

void worlds_fail(uint64_t seed, uint64_t step, const char *file, int line, const char *condition)
{
    ck_abort_msg("seed %" PRIu64 ", step %" PRIu64 ": %s:%d: %s", seed, step, file, line,
                 condition);
    abort();
}

START_TEST(every_promise_holds_in_the_world_of_this_seed)
{
    run_world((uint64_t)_i, reached);
}
END_TEST

START_TEST(the_worlds_reach_every_rare_path)
{
    for (size_t path = 0; names[path]; path++)
        printf("%12" PRIu64 " %s\n", reached[path], names[path]);
    fflush(stdout);
    for (size_t path = 0; names[path]; path++)
        ck_assert_msg(reached[path], "never reached: %s", names[path]);
}
END_TEST

static int number_from(const char *variable, int otherwise)
{
    const char *text = getenv(variable);

    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

Suite *worlds_suite(const char *name, void (*run)(uint64_t seed, uint64_t *reached), int worlds,
                    const char *const *paths)
{
    Suite *suite = suite_create(name);
    TCase *cases = tcase_create(name);
    int first = number_from("SIGPIPE_TEST_SEED", 0);
    int count = number_from("SIGPIPE_TEST_CASES", worlds);

    run_world = run;
    names = paths;
    reached = mmap(NULL, MOST_PATHS * sizeof *reached, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    tcase_set_timeout(cases, 25);
    tcase_add_loop_test(cases, every_promise_holds_in_the_world_of_this_seed, first, first + count);
    if (count >= worlds)
        tcase_add_test(cases, the_worlds_reach_every_rare_path);
    suite_add_tcase(suite, cases);
    return suite;
}
