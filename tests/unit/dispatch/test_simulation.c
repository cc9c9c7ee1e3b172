/* The dispatcher's rules in seeded worlds with random faults, under one daemon. */
#include "tests/unit/dispatch/worlds.h"

#include "tests/unit/dispatch/sim/actors.h"

#define WORLDS 200
#define STEPS 10000 /* in each, before its faults cease */

static void run(uint64_t seed, uint64_t *reached)
{
    run_world(seed, STEPS, reached);
}

Suite *test_suite(void)
{
#define PATH_TEXT(name) #name,
    static const char *const paths[] = {FOR_EACH_PATH(PATH_TEXT) NULL};

    return worlds_suite("simulation", run, WORLDS, paths);
}
