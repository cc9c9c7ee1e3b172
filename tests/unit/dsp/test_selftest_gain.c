/* The self-test catches a gain that is off by 0.01%, on whichever path of a back end it lies. */
#include "daemon/engine/selftest.h"
#include "tests/unit/dsp/fixture.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define GAIN_ERROR 1e-4F
#define STRETCH_LINES 32 /* a back end may sum more than these in another way */

enum path {
    EVERY_PATH,
    WHOLE_RUNS,
    HEADS,
    TAILS,
    LONG_HEADS,
    LONG_TAILS,
    SEVERAL_FRAMES,
    LINES_ACROSS_FRAMES,
};

static enum path faulty_path;
static const struct contract *contract;
static struct backend_plan *faulty_plan; /* or NULL */

/* The linker sends the self-test's calls of backend_run() to the wrapper. */
__typeof__(backend_run) __real_backend_run, __wrap_backend_run;

static bool has_line_across_frames(const struct part *part)
{
    uint64_t border = (uint64_t)part->inputs->lines * contract->kept.samples;

    for (uint64_t line = part->first_line; line < part->first_line + part->lines; line++) {
        uint64_t start = part->start + line * contract->hop;

        if (start < border && start + contract->length > border)
            return true;
    }
    return false;
}

/* Runs the part with both plans, and keeps the faulty one's `sums`; where NULL, its whole runs. */
static int run_mixed(struct backend_plan *plan, uint32_t worker, const struct part *part,
                     const struct piece *sums, struct error *error)
{
    size_t bytes = accumulator_bytes(&contract->sums);
    char *scrap = aligned_alloc(PIECE_ALIGNMENT, piece_room(bytes));
    struct part second = *part;

    ck_assert_ptr_nonnull(scrap);
    assert_ok(__real_backend_run(sums ? faulty_plan : plan, worker, part, error), error);
    if (sums != &part->tail)
        second.head.data = scrap;
    if (sums != &part->head)
        second.tail.data = scrap;

    int result = __real_backend_run(sums ? plan : faulty_plan, worker, &second, error);

    free(scrap);
    return result;
}

int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error)
{
    struct runs runs = runs_of(contract->run_lines, part->phase + part->first_line, part->lines);
    enum path path = faulty_path;

    if (!faulty_plan)
        return __real_backend_run(plan, worker, part, error);
    if (path == WHOLE_RUNS)
        return run_mixed(plan, worker, part, NULL, error);
    if (path == HEADS || (path == LONG_HEADS && runs.head_lines > STRETCH_LINES))
        return run_mixed(plan, worker, part, &part->head, error);
    if (path == TAILS || (path == LONG_TAILS && runs.tail_lines > STRETCH_LINES))
        return run_mixed(plan, worker, part, &part->tail, error);
    if (path == EVERY_PATH || (path == SEVERAL_FRAMES && part->input_count > 1) ||
        (path == LINES_ACROSS_FRAMES && has_line_across_frames(part)))
        plan = faulty_plan;
    return __real_backend_run(plan, worker, part, error);
}

#define CAMERA "samples=2048 lines=256 "
#define OCT CAMERA "format=u16 shift=4 resample=poly:0,1900,147 dispersion=poly:0,0,300,-40 "
#define LONG "samples=1048576 lines=1 "

static const struct {
    enum path path;
    const char *settings;
} cases[] = {
    {EVERY_PATH, "format=u8 samples=1 lines=1"},
    {EVERY_PATH, "format=s8 samples=7 lines=2 scale=power"},
    {EVERY_PATH, CAMERA "format=u16 bins=700:701"},
    {EVERY_PATH, CAMERA "format=cs16 scale=complex"},
    {EVERY_PATH, CAMERA "format=s32 scale=db db_reference=1e-6"},
    {EVERY_PATH, OCT "background=highpass:8 bins=5:100 scale=db"},
    {EVERY_PATH, OCT "background=frame-mean fixed_pattern=min-variance scale=db"},
    {EVERY_PATH, "format=u16 samples=65536 lines=4 bins=1: scale=db"},
    {EVERY_PATH, "format=f32 samples=1000 lines=2 fft_size=1048576 bins=9000:9100"},
    {EVERY_PATH, LONG "format=u16 bins=1: background=line-mean normalize=rms"},
    {EVERY_PATH, LONG "format=cu8 scale=db average=8"},
    {EVERY_PATH, LONG "format=u8 bins=100: resample=poly:0,1e6,48575 dispersion=poly:0,0,9000"},
    {EVERY_PATH, "format=s16 samples=4096 lines=16 length=524288 hop=8192 bins=3:"},
#ifndef __SANITIZE_THREAD__ /* whose shadow of it takes gigabytes */
    {EVERY_PATH, "format=s8 samples=16777216 lines=1 scale=db bins=77:80"},
#endif
    {EVERY_PATH, CAMERA "format=u16 output=u16 range=0:1e5 bins=2:"},
    {EVERY_PATH, CAMERA "format=s16 output=u8 range=0:1e5"},
    {EVERY_PATH, CAMERA "format=cs16 scale=db output=u16 range=0:120"},
    {EVERY_PATH, CAMERA "format=cs16 scale=db output=u8 range=40:120"},
    {EVERY_PATH, OCT "background=line-mean scale=db output=u8 range=20:100"},
    {EVERY_PATH, LONG "format=s16 output=u16 range=0:1e9"},
    {EVERY_PATH, "format=s16 samples=1024 lines=16 sample_rate=48000 weighting=a scale=db"},
    {EVERY_PATH, "format=cs8 samples=1024 lines=16 polyphase=8 scale=db output=u8 range=20:100"},
    {WHOLE_RUNS, CAMERA "format=s16 average=16 output=u16 range=0:1e5"},
    {WHOLE_RUNS, CAMERA "format=u16 average=32 scale=db"},
    {WHOLE_RUNS, CAMERA "format=u16 average=1000 average_mode=max"},
    {WHOLE_RUNS, "format=cs8 samples=256 lines=1 average=300"},
    {WHOLE_RUNS, "format=s16 samples=65536 lines=1 average=4"},
    {WHOLE_RUNS, "format=s16 samples=256 lines=20 background=frame-mean average=100"},
    {WHOLE_RUNS, "format=s8 samples=512 lines=16 channels=2 polyphase=8 combine=stokes average=64"},
    {LONG_HEADS, "format=s16 samples=512 lines=16 average=64 average_mode=min"},
    {LONG_TAILS, "format=s16 samples=512 lines=16 channels=2 average=64 combine=coherence"},
    {HEADS, CAMERA "format=s16 average=2"},
    {TAILS, CAMERA "format=s16 average=2"},
    {HEADS, LONG "format=s16 average=all"},
    {TAILS, CAMERA "format=s16 average=64 fixed_pattern=min-variance"},
    {LONG_HEADS, CAMERA "format=s16 average=64"},
    {LONG_TAILS, CAMERA "format=s16 average=64"},
    {LONG_HEADS, "format=s16 samples=1024 lines=4 average=all"},
    {LONG_TAILS, "format=s16 samples=1024 lines=4 average=1000000"},
    {SEVERAL_FRAMES, CAMERA "format=u16"},
    {SEVERAL_FRAMES, CAMERA "format=u16 background=frame-mean"},
    {SEVERAL_FRAMES, CAMERA "format=u16 fixed_pattern=min-variance"},
    {LINES_ACROSS_FRAMES, "format=cu8 samples=262144 lines=1 length=1024 hop=512"},
    {LINES_ACROSS_FRAMES, "format=s16 samples=9000 lines=3 length=100 hop=5001 average=3"},
    {LINES_ACROSS_FRAMES, "format=s8 samples=8192 lines=8 polyphase=8"},
};

START_TEST(a_small_error_of_gain_is_caught)
{
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct recipe *recipe = recipe_from(cases[_i].settings);
    struct recipe *as_run = recipe_from(cases[_i].settings);
    float gain = _i % 2 ? 1 + GAIN_ERROR : 1 - GAIN_ERROR;
    struct backend_plan *plan;
    struct selftest *test;
    struct error error;

    contract = &recipe->contract;
    faulty_path = cases[_i].path;
    faulty_plan = NULL;
    as_run->normalize.gain *= gain;
    as_run->normalize.edge_gain *= gain;
    as_run->steps |= STEP_BIT(normalize);
    assert_ok(backend_plan(backend, recipe, &plan, &error), &error);
    assert_ok(selftest_open(backend, recipe, &test, &error), &error);
    assert_ok(selftest_run(test, plan, 0, SELFTEST_FULL, &error), &error);
    assert_ok(backend_plan(backend, as_run, &faulty_plan, &error), &error);
    ck_assert_msg(selftest_run(test, plan, 0, SELFTEST_FULL, &error) == -EBADMSG, "%s: it passed",
                  cases[_i].settings);
    selftest_close(test);
    backend_plan_free(faulty_plan);
    backend_plan_free(plan);
    backend_close(backend);
    free(as_run);
    free(recipe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("self-test's gain");
    TCase *tests = tcase_create("gain");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_loop_test(tests, a_small_error_of_gain_is_caught, 0, COUNT_OF(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
