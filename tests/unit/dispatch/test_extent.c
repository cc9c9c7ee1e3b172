/* The jobs that frames are cut into, and the sums that those leave. No line is computed. */
#include "tests/unit/suite.h"

#include "common/base/clock.h"
#include "common/recipe/compile.h"
#include "common/recipe/recipe.h"
#include "daemon/dispatch/delivery/publish.h"
#include "daemon/dispatch/dispatch.h"
#include "daemon/dispatch/folders.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define POINTS (UINT64_C(1) << 20)
#define LINE_BYTES (2 * POINTS)
#define SUMS_BYTES (8 * POINTS)
#define RING_BYTES (128 * MIB)
#define WORKERS 4
#define FLOOD_LINES 400
#define GPU_SLOTS 512
#define GPU_FRAME_LINES 1024

static struct {
    struct board board;
    struct recipe *recipe;
    struct stream_setup input, output;
    struct checkpoint checkpoint;
    struct engine_link engine;
    struct ring tickets[WORKERS], receipts[WORKERS];
    struct dispatch *dispatch;
    struct pipeline *pipeline;
    uint64_t now_ns;
    uint64_t committed;

    /* Of the tickets that were answered. */
    uint64_t lines;
    uint64_t answered;
    uint64_t squares; /* of their lines */
    uint64_t sums;
    uint32_t most_at_once;
} rig;

static void set(struct settings *settings, const char *key, const char *text)
{
    struct error error;

    ck_assert_msg(settings_set(settings, key, text, NULL, &error) == 0, "%s", error.text);
}

static void compile(const char *samples, const char *lines, const char *key_set, const char *value)
{
    struct input_settings input;
    struct pipeline_settings pipeline;
    struct error error;
    const char *key;

    input_settings_init(&input);
    pipeline_settings_init(&pipeline);
    set(&input.base, "format", "cs8");
    set(&input.base, "samples", samples);
    set(&input.base, "lines", lines);
    set(&pipeline.base, "window", "rect");
    set(&pipeline.base, "scale", "power");
    set(&pipeline.base, key_set, value);
    ck_assert_int_eq(recipe_compile(&input, &pipeline, &rig.recipe, &key, &error), 0);
    settings_free(&input.base);
    settings_free(&pipeline.base);
}

static struct pool_shape frames_shape(const struct geometry *geometry, uint64_t least)
{
    uint64_t bytes = geometry_bytes(geometry, geometry->lines);
    uint32_t count = (uint32_t)max_u64(RING_BYTES / bytes, least);

    return (struct pool_shape){bytes, count, count};
}

static void *allocate(struct pool_shape shape)
{
    void *data = calloc(1, shape.count * shape.slot_bytes + PIECE_SLACK);

    ck_assert_ptr_nonnull(data);
    return data;
}

/* An engine like a GPU's, with the slots that a daemon has by default, but for those on the GPU. */
static void start(bool input_is_on_gpu, bool output_is_on_gpu)
{
    const struct contract *contract = &rig.recipe->contract;

    rig.input = (struct stream_setup){
        .name = "in",
        .geometry = contract->input,
        .shape = frames_shape(&contract->input,
                              input_is_on_gpu ? GPU_SLOTS : dispatch_input_slots(contract)),
        .is_on_gpu = input_is_on_gpu,
    };
    rig.output = (struct stream_setup){
        .name = "out",
        .geometry = contract->output,
        .shape = frames_shape(&contract->output, output_is_on_gpu ? GPU_SLOTS : 0),
        .is_on_gpu = output_is_on_gpu,
        .contract = contract,
        .plan = 1,
        .carry_shape = dispatch_carry_shape(contract, RING_BYTES / 4),
        .sums_shape = dispatch_sums_shape(contract, RING_BYTES / 4),
    };
    rig.output.data = output_is_on_gpu ? NULL : allocate(rig.output.shape);
    rig.input.data = contract->continuous ? allocate(rig.input.shape) : NULL;
    rig.output.carry_data = allocate(rig.output.carry_shape);
    rig.output.sums_data = allocate(rig.output.sums_shape);
    rig.now_ns = NS_PER_S;
    rig.dispatch = dispatch_create(1000 * NS_PER_S, 1000 * NS_PER_S, rig.now_ns);
    ck_assert(!dispatch_add_stream(rig.dispatch, &rig.input));
    ck_assert(!dispatch_add_stream(rig.dispatch, &rig.output));
    dispatch_resume(rig.dispatch, &rig.checkpoint, NULL, NULL);
    rig.pipeline = rig.dispatch->pipelines[0];
    rig.engine = (struct engine_link){.id = 1,
                                      .board = &rig.board,
                                      .worker_count = WORKERS,
                                      .part_bytes = 8 * MIB,
                                      .has_gpu_slots = true,
                                      .plans[1] = 1};
    dispatch_add_engine(rig.dispatch, &rig.engine);
    for (uint32_t i = 0; i < WORKERS; i++) {
        rig.tickets[i] = ring_view(rig.board.desks[i].tickets, WORKER_DEPTH);
        rig.receipts[i] = ring_view(rig.board.desks[i].receipts, WORKER_DEPTH);
    }
}

static void begin(const char *lines, const char *average)
{
    compile("1048576", lines, "average", average);
    start(false, false);
}

static void end(void)
{
    dispatch_destroy(rig.dispatch);
    free(rig.input.data);
    free(rig.output.data);
    free(rig.output.carry_data);
    free(rig.output.sums_data);
    free(rig.recipe);
    memset(&rig, 0, sizeof rig);
}

static void settle(void)
{
    while (dispatch_pass(rig.dispatch, rig.now_ns))
        continue;
}

/* False without a free slot. The dispatcher sees each frame by itself, which is the worst case. */
static bool commit(void)
{
    struct stream *input = rig.pipeline->input;
    uint32_t slot = pool_take(&input->pool);

    if (slot == NO_SLOT)
        return false;
    struct descriptor frame = {
        .sequence = rig.committed++,
        .covers = 1,
        .session = 1,
        .lines = input->geometry.lines,
        .label = descriptor_label(slot, DESCRIPTOR_FRAME, DESCRIPTOR_NONE),
    };

    stream_publish(rig.dispatch, input, &frame, rig.now_ns);
    settle();
    return true;
}

/* Where it `fills` the sums, every line's power in bin b is b. */
static void leave_sums(const struct ticket *ticket, uint32_t which, uint64_t lines, bool fills)
{
    if (!lines)
        return;
    rig.sums++;
    ck_assert_uint_lt(ticket->sums_slot, rig.output.sums_shape.count);
    double *sums = pool_slot(&rig.pipeline->version->sums, ticket->sums_slot);

    for (uint64_t bin = 0; fills && bin < POINTS; bin++)
        sums[(2 * ticket->part + which) * POINTS + bin] = (double)(lines * bin);
}

static void answer_all(bool fills)
{
    uint32_t busy = 0;

    for (uint32_t i = 0; i < WORKERS; i++) {
        struct ticket ticket;

        busy += worker_load(&rig.engine.workers[i]) > 0;
        while (ring_next(&rig.tickets[i], &ticket)) {
            struct runs runs = runs_of(rig.recipe->contract.run_lines,
                                       ticket.phase + ticket.first_line, ticket.lines);

            leave_sums(&ticket, 0, runs.head_lines, fills);
            leave_sums(&ticket, 1, runs.tail_lines, fills);
            rig.lines += ticket.lines;
            rig.answered++;
            rig.squares += ticket.lines * ticket.lines;
            ring_put(&rig.receipts[i], &(struct receipt){.duration_ns = 1});
            ring_publish(&rig.receipts[i]);
        }
    }
    rig.most_at_once = (uint32_t)max_u64(rig.most_at_once, busy);
    settle();
}

static uint64_t results(void)
{
    return rig.pipeline->output->counts.frames;
}

static const struct {
    const char *lines;
    const char *average;
    uint64_t most_sums; /* as a percentage of the input's bytes */
} floods[] = {
    {"4", "4", 0},  {"1", "3", 0},    {"4", "3", 2},   {"4", "7", 2},   {"1", "64", 0},
    {"4", "64", 0}, {"3", "1000", 7}, {"1", "all", 7}, {"4", "all", 7}, {"4", "63", 13},
};

START_TEST(a_flood_keeps_the_workers_busy_and_leaves_few_sums)
{
    begin(floods[_i].lines, floods[_i].average);
    while (rig.lines < FLOOD_LINES) {
        while (commit())
            continue;
        ck_assert_uint_gt(rig.engine.tickets, 0);
        answer_all(false);
    }
    ck_assert_uint_le(100 * rig.sums * SUMS_BYTES, floods[_i].most_sums * rig.lines * LINE_BYTES);
    ck_assert_uint_ge(rig.most_at_once, WORKERS - 1);
    end();
}
END_TEST

START_TEST(waiting_frames_share_a_job_that_leaves_even_small_sums)
{
    compile("4096", "512", "average", "all");
    start(false, false);
    while (commit())
        continue;
    answer_all(false);
    /* The first frames left at once, one to a job. The others had to wait for a worker. */
    ck_assert_uint_eq(rig.lines, 512 * rig.sums);
    rig.lines = rig.sums = 0;
    answer_all(false);
    ck_assert_uint_gt(rig.sums, 0);
    ck_assert_uint_ge(rig.lines, 1024 * rig.sums);
    end();
}
END_TEST

START_TEST(overlapping_windows_with_large_results_keep_every_worker_busy)
{
    compile("8192", "64", "hop", "2048");
    start(false, false);
    for (int round = 0; round < 6; round++) {
        while (commit())
            continue;
        rig.most_at_once = 0;
        answer_all(false);
    }
    ck_assert_uint_eq(rig.most_at_once, WORKERS);
    end();
}
END_TEST

START_TEST(a_frame_that_ends_a_run_leaves_at_once)
{
    begin("4", "3");
    for (uint64_t frame = 1; frame <= 3; frame++) {
        ck_assert(commit());
        answer_all(false);
        ck_assert_uint_eq(results(), frame);
    }
    end();
}
END_TEST

START_TEST(frames_of_a_slow_stream_are_done_before_the_next_comes)
{
    begin("1", "3");
    for (uint64_t frame = 1; frame <= 2; frame++) {
        uint64_t next_frame_ns = rig.now_ns + 20 * NS_PER_MS;

        ck_assert(commit());
        rig.now_ns = dispatch_next_pass_ns(rig.dispatch);
        ck_assert_uint_lt(rig.now_ns, next_frame_ns);
        settle();
        answer_all(false);
        ck_assert_uint_eq(rig.lines, frame);
        rig.now_ns = next_frame_ns;
        settle();
    }
    end();
}
END_TEST

START_TEST(no_frame_waits_once_the_daemon_stops)
{
    begin("1", "all");
    ck_assert(commit());
    dispatch_stop(rig.dispatch);
    settle();
    ck_assert_uint_eq(rig.engine.tickets, 1);
    end();
}
END_TEST

START_TEST(other_threads_fold_long_sums)
{
    struct folders folders = {0};
    int bell = eventfd(0, 0);
    eventfd_t count;

    begin("1", "3");
    folders_start(&folders, rig.dispatch, 16, bell);
    for (uint32_t frame = 0; frame < 3; frame++) {
        ck_assert(commit());
        rig.now_ns += NS_PER_S / 10;
        settle();
        rig.dispatch->folders_news = false;
        answer_all(true);
        ck_assert(rig.dispatch->folders_news);
        folders_wake(&folders);
        ck_assert_int_eq(eventfd_read(bell, &count), 0);
        settle();
    }
    folders_stop(&folders);
    close(bell);

    const float *mean = rig.output.data;
    uint64_t right = 0;

    for (uint64_t bin = 0; bin < POINTS; bin++)
        right += mean[bin] == (float)bin;
    ck_assert_uint_eq(results(), 1);
    ck_assert_uint_eq(right, POINTS);
    end();
}
END_TEST

/* Frames of 4 MiB. Returns how many are in the ticket of an average frame, once the flood is
 * steady. */
static uint64_t frames_per_ticket_in_a_flood(void)
{
    for (int round = 0; round < 8; round++) {
        if (round == 4)
            rig.lines = rig.squares = 0;
        while (commit())
            continue;
        answer_all(false);
    }
    return rig.squares / rig.lines / GPU_FRAME_LINES;
}

static void begin_on_gpu(bool input, bool output, const char *average)
{
    compile("2048", "1024", "average", average);
    start(input, output);
}

START_TEST(a_flood_that_hardly_crosses_the_link_goes_in_long_uncut_jobs)
{
    _i ? begin_on_gpu(true, true, "1") : begin_on_gpu(true, false, "1024");
    ck_assert_uint_ge(frames_per_ticket_in_a_flood(), 100);
    end();
}
END_TEST

START_TEST(a_flood_to_or_from_the_gpu_gives_each_worker_several_frames)
{
    begin_on_gpu(_i, !_i, "1");
    ck_assert_uint_ge(frames_per_ticket_in_a_flood(), 2);
    ck_assert_uint_eq(rig.most_at_once, WORKERS);
    end();
}
END_TEST

START_TEST(on_the_gpu_two_lone_frames_leave_at_once_and_later_ones_gather)
{
    begin_on_gpu(true, true, "1");
    for (uint32_t frame = 1; frame <= 20; frame++) {
        ck_assert(commit());
        ck_assert_uint_eq(rig.engine.tickets, min_u64(frame, 2));
    }
    answer_all(false);
    answer_all(false);
    ck_assert_uint_eq(rig.answered, 3);
    ck_assert_uint_eq(results(), 20);
    end();
}
END_TEST

START_TEST(a_job_waits_for_the_fetch_of_its_carry_and_not_for_the_job_before)
{
    struct ticket ticket;

    compile("2048", "4", "hop", "1536");
    start(true, true);
    ck_assert(commit() && commit());
    ck_assert_uint_eq(rig.engine.jobs, 1);

    /* Five windows fit in 8192 samples of two bytes, and the sixth begins at 7680. */
    ck_assert(ring_next(&rig.tickets[0], &ticket));
    ck_assert(ticket.kind == TICKET_FETCH && ticket.frames == 1);
    ck_assert_uint_eq(rig.board.desks[0].lists[0].spans[0].offset, 15360);
    ck_assert_uint_eq(rig.board.desks[0].lists[0].spans[0].bytes, 1024);
    ring_put(&rig.receipts[0], &(struct receipt){.duration_ns = 1});
    ring_publish(&rig.receipts[0]);
    settle();
    ck_assert_uint_eq(rig.engine.jobs, 2);
    end();
}
END_TEST

START_TEST(a_long_job_on_the_gpu_hides_a_hang_for_seconds_only)
{
    begin_on_gpu(true, true, "1");
    rig.dispatch->job_timeout_ns = NS_PER_S;
    frames_per_ticket_in_a_flood();
    for (uint64_t until_ns = rig.now_ns + 8 * NS_PER_S; rig.now_ns < until_ns; settle())
        rig.now_ns += DISPATCH_MAX_SLEEP_NS;
    ck_assert_int_eq(rig.engine.end, ENGINE_HUNG);
    end();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("extent");
    TCase *cases = tcase_create("extent");

    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, a_flood_keeps_the_workers_busy_and_leaves_few_sums, 0,
                        COUNT_OF(floods));
    tcase_add_test(cases, waiting_frames_share_a_job_that_leaves_even_small_sums);
    tcase_add_test(cases, overlapping_windows_with_large_results_keep_every_worker_busy);
    tcase_add_test(cases, a_frame_that_ends_a_run_leaves_at_once);
    tcase_add_test(cases, frames_of_a_slow_stream_are_done_before_the_next_comes);
    tcase_add_test(cases, no_frame_waits_once_the_daemon_stops);
    tcase_add_test(cases, other_threads_fold_long_sums);
    tcase_add_loop_test(cases, a_flood_that_hardly_crosses_the_link_goes_in_long_uncut_jobs, 0, 2);
    tcase_add_loop_test(cases, a_flood_to_or_from_the_gpu_gives_each_worker_several_frames, 0, 2);
    tcase_add_test(cases, on_the_gpu_two_lone_frames_leave_at_once_and_later_ones_gather);
    tcase_add_test(cases, a_job_waits_for_the_fetch_of_its_carry_and_not_for_the_job_before);
    tcase_add_test(cases, a_long_job_on_the_gpu_hides_a_hang_for_seconds_only);
    suite_add_tcase(suite, cases);
    return suite;
}
