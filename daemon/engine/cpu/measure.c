/*
 * The CPU engine's limit, for the benchmark: FFTW's fastest way to do a frame's transforms, with
 * nothing around them, or a copy of the frame's bytes where that is slower.
 */
#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/recipe/work.h"
#include "daemon/engine/cpu/plan.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define ROUND_NS (10 * NS_PER_MS)
#define ROUNDS 5       /* of one task; the fastest counts */
#define PLAN_TRIALS 2  /* a measured plan is itself the winner of noisy timings */
#define PLAN_LIMIT_S 4 /* FFTW would search for minutes among the longest transforms */
#define POINTS_BETWEEN_CLOCKS (64 * KIB)
#define BATCH_POINTS (2 * KIB) /* a batch of short lines stays in the first cache */
#define COPY_BYTES MIB
#define COPY_ROTATION_BYTES (128 * MIB) /* of all cores together: more than their caches hold */

/* A way to transform lines: FFTW does `batch` transforms of `points`, which serve `lines`. */
struct way {
    uint32_t points;
    uint32_t batch;
    uint32_t lines;
    bool is_real;
};

/* What every core does over and over. */
struct task {
    void (*repeat)(const struct task *task, char *in, char *out, uint64_t turn);
    uint64_t bytes;  /* of a core's input, and of its output */
    double progress; /* of one repeat, in lines or bytes */
    struct way way;
    fftwf_plan plan;
};

/* One core's share of the test. */
struct runner {
    const struct task *task;
    char *in;
    char *out;
    uint64_t turn;
    pthread_t thread;
    double rate; /* progress a second */
};

struct runners {
    struct runner items[LIMIT_WORKERS];
    uint32_t count;
};

static void close_runners(struct runners *runners)
{
    for (uint32_t i = 0; i < runners->count; i++) {
        fftwf_free(runners->items[i].in);
        fftwf_free(runners->items[i].out);
    }
}

/* To be closed even where it fails. */
static bool open_runners(struct runners *runners, uint32_t count, const struct task *task)
{
    for (runners->count = 0; runners->count < count;) {
        struct runner *runner = &runners->items[runners->count++];

        *runner = (struct runner){
            .task = task, .in = fftwf_malloc(task->bytes), .out = fftwf_malloc(task->bytes)};
        if (!runner->in || !runner->out)
            return false;
        memset(runner->in, 0, task->bytes);
        memset(runner->out, 0, task->bytes);
    }
    return count > 0;
}

static void *run_round(void *argument)
{
    struct runner *runner = argument;
    uint64_t start = clock_now_ns();
    uint64_t first = runner->turn;
    uint64_t elapsed;

    do {
        runner->task->repeat(runner->task, runner->in, runner->out, runner->turn++);
        elapsed = clock_now_ns() - start;
    } while (elapsed < ROUND_NS);
    runner->rate =
        (double)(runner->turn - first) * runner->task->progress * NS_PER_S / (double)elapsed;
    return NULL;
}

/* Raises `*best` to the rate of all runners together. False where a thread could not start. */
static bool run_rounds(struct runners *runners, double *best)
{
    struct runner *items = runners->items;

    for (int round = 0; round < ROUNDS; round++) {
        uint32_t started = 0;
        double rate = 0;

        while (started < runners->count &&
               pthread_create(&items[started].thread, NULL, run_round, &items[started]) == 0)
            started++;
        for (uint32_t i = 0; i < started; i++) {
            pthread_join(items[i].thread, NULL);
            rate += items[i].rate;
        }
        if (started < runners->count)
            return false;
        *best = fmax(*best, rate);
    }
    return true;
}

static uint64_t batches_between_clocks(struct way way)
{
    return divide_up(POINTS_BETWEEN_CLOCKS, (uint64_t)way.points * way.batch);
}

static void repeat_transforms(const struct task *task, char *in, char *out, uint64_t turn)
{
    (void)turn;
    for (uint64_t left = batches_between_clocks(task->way); left > 0; left--) {
        if (task->way.is_real)
            fftwf_execute_dft_r2c(task->plan, (float *)in, (fftwf_complex *)out);
        else
            fftwf_execute_dft(task->plan, (fftwf_complex *)in, (fftwf_complex *)out);
    }
}

static fftwf_plan plan_way(struct way way, void *in, void *out)
{
    int points = (int)way.points;
    fftwf_plan plan;

    fftwf_set_timelimit(PLAN_LIMIT_S);
    if (way.is_real)
        plan = fftwf_plan_many_dft_r2c(1, &points, (int)way.batch, in, NULL, 1, points, out, NULL,
                                       1, points / 2 + 1, FFTW_MEASURE);
    else
        plan = fftwf_plan_many_dft(1, &points, (int)way.batch, in, NULL, 1, points, out, NULL, 1,
                                   points, FFTW_FORWARD, FFTW_MEASURE);
    fftwf_set_timelimit(FFTW_NO_TIMELIMIT);
    /* Or the next trial would only repeat this one. */
    fftwf_forget_wisdom();
    return plan;
}

/* Raises `*best` to the lines a second of all cores together. */
static bool try_way(const struct backend *backend, struct way way, double *best)
{
    struct task task = {
        .repeat = repeat_transforms,
        .bytes = (uint64_t)way.points * way.batch * sizeof(fftwf_complex),
        .progress = (double)batches_between_clocks(way) * way.lines,
        .way = way,
    };
    struct runners runners;
    bool done = open_runners(&runners, backend->workers, &task);

    for (int trial = 0; done && trial < PLAN_TRIALS; trial++) {
        task.plan = plan_way(way, runners.items->in, runners.items->out);
        memset(runners.items->in, 0, task.bytes);
        done = task.plan && run_rounds(&runners, best);
        if (task.plan)
            fftwf_destroy_plan(task.plan);
    }
    close_runners(&runners);
    return done;
}

/* Alone, and where the lines are short, in a batch. */
static bool try_batches(const struct backend *backend, struct way way, double *best)
{
    uint32_t batch = BATCH_POINTS / way.points;

    return try_way(backend, way, best) &&
           (batch < 2 ||
            try_way(backend, (struct way){way.points, batch, batch * way.lines, way.is_real},
                    best));
}

/*
 * Lines a second, or 0 for want of memory or threads. A real line also goes as a complex one of
 * half the size, or where that is odd, as the real or imaginary part of a complex one.
 */
static double transform_rate(const struct backend *backend, const struct work_transforms *work)
{
    struct way plain = {work->points, 1, 1, !work->is_complex};
    struct way paired = work->points % 2 ? (struct way){work->points, 1, 2, false}
                                         : (struct way){work->points / 2, 1, 1, false};
    double rate = 0;

    if (!try_batches(backend, plain, &rate) ||
        (plain.is_real && !try_batches(backend, paired, &rate)))
        return 0;
    return rate;
}

static void repeat_copy(const struct task *task, char *in, char *out, uint64_t turn)
{
    uint64_t start = turn * COPY_BYTES % task->bytes;

    memcpy(out + start, in + start, COPY_BYTES);
}

/* Bytes read and written a second, or 0 for want of memory or threads. */
static double copy_rate(const struct backend *backend)
{
    struct task task = {
        .repeat = repeat_copy,
        .bytes = round_up(COPY_ROTATION_BYTES / 2 / backend->workers, COPY_BYTES),
        .progress = 2 * COPY_BYTES,
    };
    struct runners runners;
    double rate = 0;
    bool done = open_runners(&runners, backend->workers, &task) && run_rounds(&runners, &rate);

    close_runners(&runners);
    return done ? rate : 0;
}

int backend_measure(struct backend *backend, const char *name, const struct recipe *recipe,
                    double *seconds, struct error *error)
{
    if (strcmp(name, "transforms") != 0)
        return error_set(error, -ENOTSUP, "the CPU engine has no test named '%s'", name);

    double byte_rate = copy_rate(backend);
    double transforms = 0;

    if (byte_rate == 0)
        return error_set(error, -ENOMEM, "too little memory to time a copy");
    for (enum work_axis axis = 0; axis < WORK_AXES; axis++) {
        struct work_transforms work = work_transforms(recipe, axis);
        double rate = work.points > 0 && work.count > 0 ? transform_rate(backend, &work) : INFINITY;

        if (rate == 0)
            return error_set(error, -ENOMEM, "too little memory to time transforms of size %u",
                             work.points);
        transforms += work.count / rate;
    }
    *seconds = fmax(transforms,
                    (work_input_bytes(recipe) + work_output_bytes(&recipe->contract)) / byte_rate);
    return 0;
}
