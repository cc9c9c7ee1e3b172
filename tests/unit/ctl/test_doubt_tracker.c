/* A doubt, which names sequence numbers, is traced back to the frames that had them. */
#include "client/flow/doubt_tracker.h"
#include "common/base/numbers.h"
#include "tests/unit/ctl/support.h"
#include "tests/unit/suite.h"

#define FRAMES 300

static struct error error;

static bool is_marked(const struct doubt_tracker *doubts, uint64_t frame)
{
    for (size_t i = 0; i < doubts->span_count; i++)
        if (doubts->spans[i].first <= frame && frame <= doubts->spans[i].last)
            return true;
    return false;
}

/* Against a plain list of every frame and doubt, with even steps, gaps, repeats and new sessions.
 */
START_TEST(exactly_the_covered_frames_are_marked_whichever_comes_first)
{
    struct sigpipe_doubt frames[FRAMES]; /* each with its sequence in `first` */
    struct sigpipe_doubt told[FRAMES];
    struct sigpipe_doubt at = {.session = 1};
    struct doubt_tracker doubts = {0};
    uint32_t seed = 1 + (uint32_t)_i;
    uint64_t step = 1;
    size_t count = 0;

    for (size_t i = 0; i < FRAMES; i++) {
        if (next_random(&seed) % 100 == 0)
            at = (struct sigpipe_doubt){.session = at.session + 1};
        if (next_random(&seed) % 10 == 0)
            step = next_random(&seed) % 5;
        at.first += step;
        frames[i] = at;
        ck_assert_int_eq(doubt_tracker_add_frame(&doubts, at.session, at.first, &error), 0);
        if (next_random(&seed) % 30)
            continue;
        uint64_t first = next_random(&seed) % (at.first + 10);

        told[count] = (struct sigpipe_doubt){at.session, first, first + next_random(&seed) % 40};
        ck_assert_int_eq(doubt_tracker_add_doubt(&doubts, &told[count++], &error), 0);
    }
    for (size_t i = 0; i < FRAMES; i++) {
        bool covered = false;

        for (size_t k = 0; k < count; k++)
            covered |= told[k].session == frames[i].session && told[k].first <= frames[i].first &&
                       frames[i].first <= told[k].last;
        ck_assert_int_eq(is_marked(&doubts, i), covered);
    }
    for (size_t i = 1; i < doubts.span_count; i++)
        ck_assert_uint_gt(doubts.spans[i].first, doubts.spans[i - 1].last + 1);
    doubt_tracker_free(&doubts);
}
END_TEST

START_TEST(a_doubt_older_than_its_memory_marks_too_many_and_never_too_few)
{
    const uint64_t frames = 500000;
    struct doubt_tracker doubts = {0};
    int result = 0;

    for (uint64_t i = 0; i < frames; i++)
        result |= doubt_tracker_add_frame(&doubts, 7, 3 * i + i % 2, &error);
    ck_assert_int_eq(result, 0);
    ck_assert_int_eq(
        doubt_tracker_add_doubt(&doubts, &(struct sigpipe_doubt){7, 3 * (frames - 10), UINT64_MAX},
                                &error),
        0);
    ck_assert(doubts.spans[0].first == frames - 10 && doubts.spans[0].last == frames - 1);
    ck_assert_int_eq(doubt_tracker_add_doubt(&doubts, &(struct sigpipe_doubt){7, 300, 300}, &error),
                     0);
    ck_assert(is_marked(&doubts, 100) && !is_marked(&doubts, frames - 11));
    ck_assert_int_eq(doubt_tracker_add_doubt(&doubts, &(struct sigpipe_doubt){0}, &error), 0);
    ck_assert(doubts.span_count == 1 && !doubts.spans[0].first &&
              doubts.spans[0].last == frames - 1);
    doubt_tracker_free(&doubts);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("doubt_tracker");
    TCase *all = tcase_create("all");

    tcase_add_loop_test(all, exactly_the_covered_frames_are_marked_whichever_comes_first, 0, 30);
    tcase_add_test(all, a_doubt_older_than_its_memory_marks_too_many_and_never_too_few);
    suite_add_tcase(suite, all);
    return suite;
}
