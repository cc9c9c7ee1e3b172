/* The CPU engine's limit, for the benchmark: FFTW's best transforms with nothing around them. */
#include "common/base/clock.h"
#include "common/base/limits.h"
#include "daemon/engine/cpu/plan.h"

#include <errno.h>
#include <string.h>

#define ROUND_NS (20 * NS_PER_MS)
#define ROUNDS 5      /* of one plan; the fastest counts */
#define PLAN_TRIALS 3 /* a measured plan is itself the winner of noisy timings */
#define POINTS_BETWEEN_CLOCKS (64 * KIB)

/* One core's share of the test. */
struct runner {
    const struct recipe *recipe;
    fftwf_plan plan;
    fftwf_complex *in;
    fftwf_complex *out;
    pthread_t thread;
    double rate; /* transforms a second */
};

static void *run_round(void *argument)
{
    struct runner *runner = argument;
    uint64_t batch = divide_up(POINTS_BETWEEN_CLOCKS, runner->recipe->transform.size);
    uint64_t start = clock_now_ns();
    uint64_t count = 0;
    uint64_t elapsed;

    do {
        for (uint64_t i = 0; i < batch; i++) {
            if (runner->recipe->transform.is_complex)
                fftwf_execute_dft(runner->plan, runner->in, runner->out);
            else
                fftwf_execute_dft_r2c(runner->plan, (float *)runner->in, runner->out);
        }
        count += batch;
        elapsed = clock_now_ns() - start;
    } while (elapsed < ROUND_NS);
    runner->rate = (double)count * NS_PER_S / (double)elapsed;
    return NULL;
}

/* Raises `*best` to the rate of all runners together. False where a thread could not start. */
static bool run_all(struct runner *runners, uint32_t count, double *best)
{
    uint32_t started = 0;
    double rate = 0;

    while (started < count &&
           pthread_create(&runners[started].thread, NULL, run_round, &runners[started]) == 0)
        started++;
    for (uint32_t i = 0; i < started; i++) {
        pthread_join(runners[i].thread, NULL);
        rate += runners[i].rate;
    }
    *best = fmax(*best, rate);
    return started == count;
}

static bool try_plan(const struct recipe *recipe, struct runner *runners, uint32_t count,
                     double *best)
{
    int size = (int)recipe->transform.size;
    fftwf_plan plan =
        recipe->transform.is_complex
            ? fftwf_plan_dft_1d(size, runners->in, runners->out, FFTW_FORWARD, FFTW_MEASURE)
            : fftwf_plan_dft_r2c_1d(size, (float *)runners->in, runners->out, FFTW_MEASURE);
    bool done = true;

    /* Or the next trial would only repeat this one. */
    fftwf_forget_wisdom();
    if (!plan)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        runners[i].plan = plan;
        memset(runners[i].in, 0, recipe->transform.size * sizeof(fftwf_complex));
    }
    for (int round = 0; done && round < ROUNDS; round++)
        done = run_all(runners, count, best);
    fftwf_destroy_plan(plan);
    return done;
}

/* Transforms a second on all workers' cores together, or 0 for want of memory or threads. */
static double best_rate(const struct backend *backend, const struct recipe *recipe)
{
    struct runner runners[LIMIT_WORKERS] = {0};
    double rate = 0;
    bool done = true;

    for (uint32_t i = 0; i < backend->workers; i++) {
        runners[i].recipe = recipe;
        runners[i].in = fftwf_alloc_complex(recipe->transform.size);
        runners[i].out = fftwf_alloc_complex(recipe->transform.size);
        done = done && runners[i].in && runners[i].out;
    }
    for (int trial = 0; done && trial < PLAN_TRIALS; trial++)
        done = try_plan(recipe, runners, backend->workers, &rate);
    for (uint32_t i = 0; i < backend->workers; i++) {
        fftwf_free(runners[i].in);
        fftwf_free(runners[i].out);
    }
    return done ? rate : 0;
}

int backend_measure(struct backend *backend, const char *name, const struct recipe *recipe,
                    double *seconds, struct error *error)
{
    if (strcmp(name, "transforms") != 0)
        return error_set(error, -ENOTSUP, "the CPU engine has no test named '%s'", name);

    const struct contract *contract = &recipe->contract;
    double lines = (double)contract->kept.lines * contract->kept.samples / contract->hop;
    double rate = best_rate(backend, recipe);

    if (rate == 0)
        return error_set(error, -ENOMEM, "too little memory to time transforms of size %u",
                         recipe->transform.size);
    *seconds = lines * contract->output.channels / rate;
    return 0;
}
