/*
 * Any back end against the float64 reference, over random recipes, signals and cuts.
 * SIGPIPE_TEST_CASES says how many, and SIGPIPE_TEST_SEED the first; each case has the next seed.
 * So several processes can share the cases, each with CK_RUN_CASE=random and seeds of its own.
 * Even seeds have a frame stage.
 */
#include "common/recipe/recipe.h"
#include "common/reference/bounds.h"
#include "common/reference/codes.h"
#include "daemon/engine/live_check.h"
#include "daemon/engine/selftest.h"
#include "tests/unit/dsp/accuracy.h"
#include "tests/unit/dsp/aim.h"
#include "tests/unit/dsp/draw.h"
#include "tests/unit/dsp/known.h"
#include "tests/unit/dsp/known_frames.h"
#include "tests/unit/dsp/pieces.h"
#include "tests/unit/dsp/promise.h"
#include "tests/unit/suite.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_CASES 180
#define ARENA_BYTES (192 * MIB)
#define CHOSEN_ARENA_BYTES (64 * MIB)
#define LIVE_CHECKS 2 /* of each part */
#define EXTREME_SIGNALS 2
#define MAX_JOB_BINS (300 * KIB)
#define REDONE_CASES 24

struct trial {
    uint64_t seed;
    struct dice dice;
    struct draft draft;
    struct recipe *recipe;
    struct backend_plan *plan;
    struct arena *arena;
    struct pieces inputs;
    struct part job;
    struct reference reference; /* no values: the signal is extreme */
    struct live_sample *sample;
};

#define require(trial, condition, why)                                                             \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("seed %" PRIu64 ":%s: %s", (trial)->seed, (trial)->draft.text, why);      \
    } while (0)

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);

    return text ? strtoull(text, NULL, 10) : otherwise;
}

/* A group of whole frames, or of short ones that still have a result. */
static void add_group(struct trial *trial, bool is_whole)
{
    const struct contract *contract = &trial->recipe->contract;
    const struct frame_region *kept = &contract->kept;
    uint64_t sequence = roll(&trial->dice) % 2 * contract->group_frames;
    uint64_t lines = round_up(
        is_whole ? kept->lines
                 : roll_between(&trial->dice, contract->min_lines - kept->first_line, kept->lines),
        contract->transformed_lines ? 1 : contract->frame_run);

    for (uint32_t i = 0; i < contract->group_frames; i++) {
        pieces_add_input(&trial->inputs, trial->arena, contract, lines, kept->first_line);
        trial->inputs.items[trial->inputs.count - 1].is_odd = (sequence + i) % 2;
    }
}

static void draw_job(struct trial *trial)
{
    const struct contract *contract = &trial->recipe->contract;
    const struct frame_region *kept = &contract->kept;
    struct dice *dice = &trial->dice;
    uint64_t start = contract->continuous ? roll_between(dice, 0, kept->samples - 1) : 0;

    start -= start % contract_page(contract);
    uint32_t frames = roll_between(dice, 1, 3) * contract->group_frames;

    while (trial->inputs.count < frames ||
           trial->inputs.lines * kept->samples < start + contract->length)
        add_group(trial, trial->inputs.count >= frames || one_in(dice, 2));
    draw_signal(dice, trial->recipe, trial->inputs.items, trial->inputs.count);
    trial->job = (struct part){
        .inputs = trial->inputs.items,
        .input_count = trial->inputs.count,
        .start = start,
        .phase = roll_between(dice, 0, min_u64(contract->run_lines - 1, 100)),
        .lines =
            (trial->inputs.lines * kept->samples - start - contract->length) / contract->hop + 1,
    };

    uint64_t bins = (uint64_t)trial->recipe->transform.size * contract->channels;
    uint64_t samples = (uint64_t)contract->length * trial->recipe->frame_stage.channels;

    if (!contract->whole_frames)
        trial->job.lines =
            min_u64(trial->job.lines, divide_up(MAX_JOB_BINS, max_u64(bins, samples)));
}

static struct pieces draw_outputs(struct trial *trial)
{
    const struct contract *contract = &trial->recipe->contract;
    uint64_t end = trial->job.phase + trial->job.lines;
    /* A run that stays open has room in an output, but no list. */
    uint64_t lines =
        contract->list_lines ? end / contract->run_lines : divide_up(end, contract->run_lines);
    struct pieces outputs = {0};

    for (uint32_t i = 0; contract_reshapes_frames(contract) && i < trial->job.input_count;
         i += contract->group_frames)
        pieces_add_output(&outputs, trial->arena, contract,
                          contract_result_lines(contract, trial->job.inputs[i].lines));
    while (!contract_reshapes_frames(contract) && outputs.lines < lines)
        pieces_add_output(&outputs, trial->arena, contract,
                          pieces_draw_lines(&outputs, &trial->dice, lines - outputs.lines,
                                            contract_most_result_lines(contract)));
    return outputs;
}

/* With resampling a back end may or may not touch the sample, so those recipes get none. */
static void plant_nan(struct trial *trial)
{
    const struct geometry *input = &trial->recipe->contract.input;
    struct code_place place = {
        .line = trial->inputs.items->skipped +
                roll_between(&trial->dice, 0, trial->inputs.items->lines - 1),
        .sample = roll_between(&trial->dice, 0, input->samples - 1),
        .channel = roll_between(&trial->dice, 0, input->channels - 1),
    };

    if (format_is_float(input->format) && !trial->recipe->resample.taps && one_in(&trial->dice, 3))
        reference_put_code(input, trial->inputs.items->data, place,
                           reference_code_near(trial->recipe, NAN, 0));
}

static void check_nothing_else_was_written(const struct trial *trial, const struct pieces *outputs,
                                           struct runs runs)
{
    const struct contract *contract = &trial->recipe->contract;
    const struct geometry *output = &contract->output;
    bool has_other_lines = !contract->list_lines && !contract_reshapes_frames(contract);

    for (uint64_t line = 0; has_other_lines && line < outputs->lines; line++)
        if (line < runs.first || line >= runs.first + runs.whole)
            require(trial,
                    is_untouched(pieces_line(outputs, output, line), geometry_bytes(output, 1)),
                    "a line outside the part was written");
    for (const struct piece *piece = outputs->items; piece < outputs->items + outputs->count;
         piece++)
        require(trial,
                is_untouched((char *)piece->data + output_room(contract, piece), PIECE_SLACK),
                "bytes past an output's last line were written");
}

static void check_live(const struct trial *trial, const struct part *part, uint32_t worker)
{
    for (int i = 0; i < LIVE_CHECKS; i++) {
        struct error error;

        if (live_sample_take(trial->sample, part))
            require(trial,
                    live_check(trial->sample, trial->arena->backend, trial->plan, worker, &error) ==
                        LIVE_RIGHT,
                    error.text);
    }
}

static void check_bounds(const struct trial *trial, const struct part *part)
{
    struct bounds *bounds = bounds_of(&trial->reference, part);
    struct error error;

    ck_assert_ptr_nonnull(bounds);
    require(trial, bounds_check(bounds, part, &error) == 0, error.text);
    bounds_free(bounds);
}

/* Some lines of the job, with outputs of their own. */
static struct part part_of(struct trial *trial, uint64_t first, uint64_t lines,
                           struct pieces *outputs)
{
    const struct contract *contract = &trial->recipe->contract;
    struct part part = trial->job;

    *outputs = draw_outputs(trial);
    part.outputs = outputs->items;
    part.output_count = outputs->count;
    part.first_line = first;
    part.lines = lines;
    part.alone = one_in(&trial->dice, 2);
    if (contract_has_runs(contract)) {
        part.head = arena_take(trial->arena, accumulator_bytes(&contract->sums), 1);
        part.tail = arena_take(trial->arena, accumulator_bytes(&contract->sums), 1);
    }
    return part;
}

static void run_part(const struct trial *trial, const struct part *part, uint32_t worker)
{
    struct error error;

    require(trial, backend_run(trial->plan, worker, part, &error) == 0, error.text);
}

/* Runs some lines of the job, and holds them against the reference. */
static struct pieces run_lines(struct trial *trial, uint64_t first, uint64_t lines)
{
    struct pieces outputs;
    struct part part = part_of(trial, first, lines, &outputs);
    uint32_t worker = roll_between(&trial->dice, 0, TEST_WORKERS - 1);

    run_part(trial, &part, worker);
    if (trial->reference.values)
        check_bounds(trial, &part);
    check_live(trial, &part, worker);
    check_nothing_else_was_written(
        trial, &outputs, runs_of(trial->recipe->contract.run_lines, part.phase + first, lines));
    return outputs;
}

/* FNV-1a. */
static void digest_and_clear(uint64_t *digest, void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        *digest = (*digest ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    memset(data, FILLER, bytes);
}

/* Runs the whole job on each worker, alone and not. Returns a digest of its results. */
static uint64_t check_redoing(struct trial *trial)
{
    const struct contract *contract = &trial->recipe->contract;
    struct pieces outputs;
    struct part part = part_of(trial, 0, trial->job.lines, &outputs);
    struct runs runs = runs_of(contract->run_lines, part.phase, part.lines);
    uint64_t digests[TEST_WORKERS] = {0};

    for (uint32_t worker = 0; worker < TEST_WORKERS; worker++) {
        uint64_t *digest = &digests[worker];

        part.alone = !part.alone;
        run_part(trial, &part, worker);
        for (const struct piece *piece = outputs.items; piece < outputs.items + outputs.count;
             piece++) {
            digest_and_clear(digest, piece->data, output_result_bytes(contract, piece));
            if (contract->list_lines)
                digest_and_clear(digest, list_found(piece->data, contract->list_lines),
                                 sizeof(uint32_t));
        }
        if (runs.head_lines)
            digest_and_clear(digest, part.head.data, accumulator_bytes(&contract->sums));
        if (runs.tail_lines)
            digest_and_clear(digest, part.tail.data, accumulator_bytes(&contract->sums));
        require(trial, *digest == digests[0], "a job that is done again gives other bits");
    }
    return digests[0];
}

/* The same signal in other pieces, which moves the samples to other alignments. */
static void cut_inputs_anew(struct trial *trial)
{
    const struct geometry *input = &trial->recipe->contract.input;
    struct pieces old = trial->inputs;
    uint64_t line = 0;

    if (trial->recipe->contract.whole_frames || input->line_bits % 8)
        return;
    for (trial->inputs = (struct pieces){0}; trial->inputs.lines < old.lines;)
        pieces_add_input(&trial->inputs, trial->arena, &trial->recipe->contract,
                         pieces_draw_lines(&trial->inputs, &trial->dice,
                                           old.lines - trial->inputs.lines, input->lines),
                         0);
    for (; line < old.lines; line++)
        memcpy((char *)pieces_line(&trial->inputs, input, line), pieces_line(&old, input, line),
               geometry_bytes(input, 1));
    trial->job.input_count = trial->inputs.count;
}

/* The cut may change a mean by rounding, and the reference has bounded that. */
static bool cuts_change_bits(const struct recipe *recipe)
{
    return recipe->average.lines > 1 && recipe->average.mode != AVERAGE_MAX &&
           recipe->average.mode != AVERAGE_MIN;
}

/* The last group as a job of its own. */
static void check_group_alone(struct trial *trial, const struct pieces *whole)
{
    const struct contract *contract = &trial->recipe->contract;
    const struct piece *expected = &whole->items[whole->count - 1];
    struct part job = trial->job;
    struct pieces outputs;

    trial->job.inputs += job.input_count - contract->group_frames;
    trial->job.input_count = contract->group_frames;

    struct part part =
        part_of(trial, 0, (uint64_t)contract->group_frames * trial->job.inputs->lines, &outputs);
    size_t bytes = output_result_bytes(contract, expected);

    run_part(trial, &part, 0);
    require(trial,
            output_result_bytes(contract, outputs.items) == bytes &&
                have_same_bits(contract->output.format.type, outputs.items->data, expected->data,
                               bytes),
            "a group's bits depend on the others of its job");
    trial->job = job;
}

static void check_cuts(struct trial *trial, const struct pieces *whole)
{
    const struct recipe *recipe = trial->recipe;
    const struct geometry *output = &recipe->contract.output;
    uint64_t total = trial->job.lines;

    if (contract_reshapes_frames(&recipe->contract)) {
        check_group_alone(trial, whole);
        return;
    }
    cut_inputs_anew(trial);
    for (uint64_t first = 0, lines; first < total; first += lines) {
        lines = contract_needs_whole_jobs(&recipe->contract)
                    ? total
                    : min_u64(roll_between(&trial->dice, 1, total), total - first);

        struct pieces cut = run_lines(trial, first, lines);
        struct runs runs = runs_of(recipe->contract.run_lines, trial->job.phase + first, lines);

        if (cuts_change_bits(recipe) || recipe->contract.list_lines)
            continue;
        for (uint64_t line = runs.first; line < runs.first + runs.whole; line++)
            require(trial,
                    have_same_bits(output->format.type, pieces_line(whole, output, line),
                                   pieces_line(&cut, output, line), geometry_bytes(output, 1)),
                    "a line's bits depend on how the job was cut");
    }
}

static void check_self_test(const struct trial *trial)
{
    struct selftest *test;
    struct error error;

    require(trial, selftest_open(trial->arena->backend, trial->recipe, &test, &error) == 0,
            error.text);
    require(trial, selftest_run(test, trial->plan, 0, SELFTEST_FULL, &error) == 0, error.text);
    selftest_trim(test);
    require(trial, selftest_run(test, trial->plan, 1, SELFTEST_QUICK, &error) == 0, error.text);
    selftest_close(test);
}

/* The promised tolerance does not cover these, but a live check must let them pass. */
static void check_extremes(struct trial *trial)
{
    for (int i = 0; i < EXTREME_SIGNALS; i++) {
        for (uint32_t frame = 0; frame < trial->inputs.count; frame++)
            draw_extreme_signal(&trial->dice, trial->recipe, &trial->inputs.items[frame]);
        trial->reference =
            i == 0 && recipe_has_frame_stage(trial->recipe)
                ? promised_reference(trial->recipe, &trial->job, (struct loudness){0})
                : (struct reference){0};
        run_lines(trial, 0, trial->job.lines);
        reference_free(&trial->reference);
    }
}

/* Without `settings`, it draws them too. */
static void open_trial(struct trial *trial, struct arena *arena, uint64_t seed,
                       const char *settings)
{
    bool has_frame_stage = seed % 2 == 0;
    struct error error;

    *trial = (struct trial){.seed = seed, .dice = {seed}, .arena = arena};
    arena->used = 0;
    if (settings) {
        draft_init(&trial->draft);
        draft_set(&trial->draft, "%s", settings);
    }
    trial->recipe = settings ? recipe_from_draft(&trial->draft)
                             : draw_recipe(&trial->dice, &trial->draft, has_frame_stage);
    draw_job(trial);
    aim_detection(&trial->dice, trial->recipe, &trial->job);
    require(trial, backend_plan(arena->backend, trial->recipe, &trial->plan, &error) == 0,
            error.text);
    trial->sample = live_sample_new(trial->recipe, seed);
    ck_assert_ptr_nonnull(trial->sample);
}

static void close_trial(struct trial *trial)
{
    free(trial->sample);
    backend_plan_free(trial->plan);
    draft_free(&trial->draft);
    free(trial->recipe);
}

static void run_trial(struct arena *arena, uint64_t seed, const char *settings)
{
    struct trial trial;

    open_trial(&trial, arena, seed, settings);
    check_redoing(&trial);

    struct loudness loudness = promised_loudness(trial.recipe, &trial.job);

    plant_nan(&trial);
    trial.reference = promised_reference(trial.recipe, &trial.job, loudness);

    struct pieces whole = run_lines(&trial, 0, trial.job.lines);

    check_cuts(&trial, &whole);
    check_self_test(&trial);
    reference_free(&trial.reference);
    check_extremes(&trial);
    close_trial(&trial);
}

static const enum transfer_mode transfers[] = {TRANSFER_AUTO, TRANSFER_COPY, TRANSFER_MAPPED};

START_TEST(random_jobs_match_the_reference_however_they_are_cut)
{
    uint64_t cases = from_environment("SIGPIPE_TEST_CASES", DEFAULT_CASES);
    uint64_t first = from_environment("SIGPIPE_TEST_SEED", 1);
    struct backend *backend = backend_for_test(transfers[_i]);
    struct arena arena;

    arena_open(&arena, backend, ARENA_BYTES);
    for (uint64_t seed = first; seed < first + cases; seed++)
        if (seed % COUNT_OF(transfers) == (uint64_t)_i)
            run_trial(&arena, seed, NULL);
    arena_close(&arena);
    backend_close(backend);
}
END_TEST

/* Instruments' usual settings and long transforms, which are too rare or too large to be drawn. */
static const char *const chosen[] = {
    "format=s8 samples=8192 lines=5 channels=2 polyphase=8 combine=stokes average=2",
    ("format=cs8 samples=256 lines=50 channels=2 layout=planar polyphase=4 combine=stokes "
     "average=40"),
    ("format=cs16 samples=128 lines=20 channels=3 polyphase=4 combine=h1 reference_channel=2 "
     "average=17 scale=complex"),
    "format=u16 samples=8192 lines=3 polyphase=4 background=line-mean",
    "format=s8 samples=65536 lines=2 polyphase=2 sample_rate=1e5 weighting=c",
    "format=cs16 samples=9000 lines=3 length=20000 hop=7000 polyphase=3 scale=complex",
    "format=s16 samples=4099 lines=4 polyphase=3 average=2 average_mode=kurtosis",
    "format=s8 samples=256 lines=50 channels=2 hop=216 polyphase=12 combine=stokes average=20",
    "format=cu8 samples=96 lines=40 hop=72 polyphase=8 background=line-mean scale=complex",
    "format=cf32 samples=64 lines=40 hop=56 polyphase=4 background=line-mean",
    "format=s8 samples=40 lines=9 length=24 hop=7 polyphase=3 average=2",
    "format=s16 samples=500 lines=20 length=80 hop=333 polyphase=4 background=line-mean",
    "format=cs16 samples=128 lines=40 channels=2 polyphase=4 background=highpass:20",
    "format=f32 samples=100 lines=40 hop=70 polyphase=5 background=highpass:33",
    "format=s24 samples=1024 lines=4 channels=16 hop=512 combine=coherence average=5",
    "format=f32 samples=32768 lines=2 channels=2 combine=h1 reference_channel=1 average=2",
    ("format=s16 samples=2048 lines=1 channels=64 sample_rate=48000 weighting=a normalize=rms "
     "bands=third-octave scale=db"),
    "format=cf32 samples=16385 lines=2 transform=none average=2 average_mode=min",
};

START_TEST(jobs_of_chosen_recipes_match_the_reference)
{
    uint64_t first = from_environment("SIGPIPE_TEST_SEED", 1);
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct arena arena;

    arena_open(&arena, backend, CHOSEN_ARENA_BYTES);
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        run_trial(&arena, first + i, chosen[i]);
    arena_close(&arena);
    backend_close(backend);
}
END_TEST

START_TEST(a_job_gives_the_same_bits_by_every_route)
{
    uint64_t cases = min_u64(from_environment("SIGPIPE_TEST_CASES", DEFAULT_CASES), REDONE_CASES);
    uint64_t first = from_environment("SIGPIPE_TEST_SEED", 1);
    uint64_t digests[REDONE_CASES];

    for (size_t route = 0; route < COUNT_OF(transfers); route++) {
        struct backend *backend = backend_for_test(transfers[route]);
        struct arena arena;

        arena_open(&arena, backend, ARENA_BYTES);
        for (uint64_t i = 0; i < cases; i++) {
            struct trial trial;
            open_trial(&trial, &arena, first + i, NULL);

            uint64_t digest = check_redoing(&trial);

            require(&trial, route == 0 || digest == digests[i], "the bits depend on the route");
            digests[i] = digest;
            close_trial(&trial);
        }
        arena_close(&arena);
        backend_close(backend);
    }
}
END_TEST

START_TEST(a_step_that_is_not_listed_is_refused_and_never_skipped)
{
    struct recipe *recipe = recipe_from("format=u16 samples=1024 lines=4");
    struct backend *backend = backend_for_test(TRANSFER_AUTO);
    struct backend_plan *plan;
    struct selftest *test;
    struct error error;

    recipe->steps |= STEP_BIT(crop); /* which nothing lists, since it is never active */
    ck_assert_int_eq(backend_plan(backend, recipe, &plan, &error), -ENOTSUP);
    ck_assert_ptr_nonnull(strstr(error.text, "cannot do the step 'crop'"));
    ck_assert_int_eq(selftest_open(backend, recipe, &test, &error), -ENOTSUP);
    backend_close(backend);
    free(recipe);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("back end");
    TCase *random = tcase_create("random");
    TCase *by_choice = tcase_create("chosen");

    tcase_set_timeout(random, 0);
    tcase_add_loop_test(random, random_jobs_match_the_reference_however_they_are_cut, 0,
                        COUNT_OF(transfers));
    tcase_add_test(random, a_job_gives_the_same_bits_by_every_route);
    tcase_add_test(random, a_step_that_is_not_listed_is_refused_and_never_skipped);
    tcase_set_timeout(by_choice, 0);
    tcase_add_test(by_choice, jobs_of_chosen_recipes_match_the_reference);
    suite_add_tcase(suite, known_answers());
    suite_add_tcase(suite, known_frame_answers());
    suite_add_tcase(suite, accuracy_tests());
    suite_add_tcase(suite, random);
    suite_add_tcase(suite, by_choice);
    return suite;
}
