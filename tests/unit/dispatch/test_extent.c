/* The jobs that long lines are cut into, and the sums that those leave. No line is computed. */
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

static struct {
    struct recipe *recipe;
    struct stream_setup input, output;
    struct checkpoint checkpoint;
    struct board board;
    struct engine_link engine;
    struct ring tickets[WORKERS], receipts[WORKERS];
    struct dispatch *dispatch;
    struct pipeline *pipeline;
    uint64_t now_ns;
    uint64_t committed;

    /* Of the tickets that were answered. */
    uint64_t lines;
    uint64_t sums;
    uint32_t most_at_once;
} rig;

static void set(struct settings *settings, const char *key, const char *text)
{
    struct error error;

    ck_assert_msg(settings_set(settings, key, text, NULL, &error) == 0, "%s", error.text);
}

static void compile(const char *samples, const char *lines, const char *average)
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
    set(&pipeline.base, "average", average);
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

/* An engine like a GPU's, with the slots that a daemon has by default. */
static void start(void)
{
    const struct contract *contract = &rig.recipe->contract;

    rig.input = (struct stream_setup){
        .name = "in",
        .geometry = contract->input,
        .shape = frames_shape(&contract->input, dispatch_input_slots(contract)),
    };
    rig.output = (struct stream_setup){
        .name = "out",
        .geometry = contract->output,
        .shape = frames_shape(&contract->output, 0),
        .contract = contract,
        .plan = 1,
        .sums_shape = dispatch_sums_shape(contract, RING_BYTES / 4),
    };
    rig.output.data = allocate(rig.output.shape);
    rig.output.sums_data = allocate(rig.output.sums_shape);
    rig.now_ns = NS_PER_S;
    rig.dispatch = dispatch_create(1000 * NS_PER_S, 1000 * NS_PER_S, rig.now_ns);
    ck_assert(!dispatch_add_stream(rig.dispatch, &rig.input));
    ck_assert(!dispatch_add_stream(rig.dispatch, &rig.output));
    dispatch_resume(rig.dispatch, &rig.checkpoint, NULL, NULL);
    rig.pipeline = rig.dispatch->pipelines[0];
    rig.engine = (struct engine_link){
        .id = 1, .board = &rig.board, .worker_count = WORKERS, .part_bytes = 8 * MIB};
    dispatch_add_engine(rig.dispatch, &rig.engine);
    for (uint32_t i = 0; i < WORKERS; i++) {
        rig.tickets[i] = ring_view(rig.board.desks[i].tickets, WORKER_DEPTH);
        rig.receipts[i] = ring_view(rig.board.desks[i].receipts, WORKER_DEPTH);
    }
}

static void begin(const char *lines, const char *average)
{
    compile("1048576", lines, average);
    start();
}

static void end(void)
{
    dispatch_destroy(rig.dispatch);
    free(rig.output.data);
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
    compile("4096", "512", "all");
    start();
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("extent");
    TCase *cases = tcase_create("extent");

    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, a_flood_keeps_the_workers_busy_and_leaves_few_sums, 0,
                        COUNT_OF(floods));
    tcase_add_test(cases, waiting_frames_share_a_job_that_leaves_even_small_sums);
    tcase_add_test(cases, a_frame_that_ends_a_run_leaves_at_once);
    tcase_add_test(cases, frames_of_a_slow_stream_are_done_before_the_next_comes);
    tcase_add_test(cases, no_frame_waits_once_the_daemon_stops);
    tcase_add_test(cases, other_threads_fold_long_sums);
    suite_add_tcase(suite, cases);
    return suite;
}
