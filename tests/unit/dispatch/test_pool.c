/* Which slots a pool gives out. */
#include "tests/unit/suite.h"

#include "daemon/dispatch/core/pool.h"

#define LIMIT 128
#define RESERVE 2
#define ENGINE 7

static struct pool pool;

static void set_up(void)
{
    struct pool_shape shape = {.slot_bytes = 1, .count = LIMIT + RESERVE, .limit = LIMIT};

    ck_assert_int_eq(pool_init(&pool, shape, NULL), 0);
}

static void tear_down(void)
{
    pool_destroy(&pool);
}

static void give_back(uint32_t slot)
{
    pool_unbusy(&pool);
    pool_free(&pool, slot);
}

static void take_all(void)
{
    for (uint32_t slot = 0; slot < LIMIT; slot++)
        ck_assert_uint_eq(pool_take(&pool), slot);
}

START_TEST(slots_come_in_rising_order_and_then_start_over)
{
    for (uint32_t i = 0; i < 2 * (LIMIT + RESERVE); i++) {
        ck_assert_uint_eq(pool_take(&pool), i % (LIMIT + RESERVE));
        give_back(i % (LIMIT + RESERVE));
    }
}
END_TEST

START_TEST(the_reserve_serves_only_in_place_of_slots_that_latest_consumers_keep)
{
    take_all();
    ck_assert_uint_eq(pool_take(&pool), NO_SLOT);
    pool_unbusy(&pool);
    ck_assert_uint_eq(pool_take(&pool), LIMIT);
    ck_assert_uint_eq(pool_take(&pool), NO_SLOT);
}
END_TEST

START_TEST(the_one_free_slot_is_found_wherever_it_lies)
{
    take_all();
    for (int i = 0; i < RESERVE; i++) {
        pool_unbusy(&pool);
        pool_take(&pool);
    }
    for (uint32_t slot = LIMIT + RESERVE; slot-- > 0;) {
        give_back(slot);
        ck_assert_uint_eq(pool_take(&pool), slot);
    }
}
END_TEST

START_TEST(jobs_get_half_of_the_slots_that_are_not_quarantined)
{
    while (pool_job_slots(&pool))
        pool_take_for_job(&pool);
    ck_assert_uint_eq(pool.busy, LIMIT / 2);
    for (uint32_t slot = 0; slot < LIMIT / 2; slot++)
        pool_quarantine(&pool, slot, ENGINE);
    while (pool_job_slots(&pool))
        ck_assert_uint_ge(pool_take_for_job(&pool), LIMIT / 2);
    ck_assert_uint_eq(pool.in_jobs, LIMIT / 4);
}
END_TEST

START_TEST(only_its_own_engines_death_frees_a_quarantined_slot)
{
    pool_quarantine(&pool, pool_take_for_job(&pool), ENGINE);
    pool_quarantine(&pool, pool_take_for_job(&pool), ENGINE + 1);
    pool_end_quarantine(&pool, ENGINE + 2);
    ck_assert_uint_eq(pool_available(&pool), LIMIT - 2);
    pool_end_quarantine(&pool, ENGINE + 1);
    ck_assert_uint_eq(pool_available(&pool), LIMIT - 1);
    for (uint32_t i = 0; i < 2 * LIMIT; i++) {
        uint32_t slot = pool_take(&pool);

        ck_assert_uint_ne(slot, 0);
        give_back(slot);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *cases = tcase_create("pool");

    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, slots_come_in_rising_order_and_then_start_over);
    tcase_add_test(cases, the_reserve_serves_only_in_place_of_slots_that_latest_consumers_keep);
    tcase_add_test(cases, the_one_free_slot_is_found_wherever_it_lies);
    tcase_add_test(cases, jobs_get_half_of_the_slots_that_are_not_quarantined);
    tcase_add_test(cases, only_its_own_engines_death_frees_a_quarantined_slot);
    suite_add_tcase(suite, cases);
    return suite;
}
