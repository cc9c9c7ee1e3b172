/* Turns trials and bare tests into a row's result. */
#include "client/ctl/bench/measure.h"

#include <math.h>
#include <string.h>

#define US_PER_S 1e6

int measure_trial(struct measurer *measurer, const struct trial *trial, struct outcome *outcome,
                  struct error *error)
{
    size_t at = 0;

    while (measurer->trials[at].trial && measurer->trials[at].trial != trial)
        at++;
    if (!measurer->trials[at].trial) {
        int result = trial_run(trial, measurer->options, &measurer->trials[at].outcome, error);

        if (result < 0)
            return result;
        measurer->trials[at].trial = trial;
    }
    *outcome = measurer->trials[at].outcome;
    return 0;
}

static bool is_repeat(const struct index_list *devices, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (devices->items[i] == devices->items[index])
            return true;
    return false;
}

static enum engine_choice engine_of(const struct measurer *measurer, const struct trial *trial)
{
    return trial->on_cpu ? ENGINE_CPU : measurer->options->daemon.engine;
}

/*
 * For a frame of the trial's first lane. Each GPU has a link of its own, so where a test stands for
 * a rate, theirs add up.
 */
static int bare_seconds(const struct measurer *measurer, const struct trial *trial,
                        const char *gpu_test, double *seconds, struct error *error)
{
    const struct index_list *devices = &measurer->options->daemon.devices;
    enum engine_choice engine = engine_of(measurer, trial);
    const char *test = engine == ENGINE_CPU ? "transforms" : gpu_test;
    bool adds_up = strcmp(test, "copy-both") == 0 || strcmp(test, "copy-bulk") == 0;
    const char *names[] = {test, NULL};
    struct workload workload;
    int result = trial_workload(trial, 0, measurer->options, &workload, error);

    if (result == 0)
        result = workload_measure(&workload, engine, first_device(measurer->options), names,
                                  seconds, error);
    for (size_t i = 1; result == 0 && adds_up && i < devices->count; i++) {
        double other = INFINITY;

        if (!is_repeat(devices, i))
            result = workload_measure(&workload, engine, devices->items[i], names, &other, error);
        *seconds = 1 / (1 / *seconds + 1 / other);
    }
    workload_free(&workload);
    return result;
}

/* The same, but measured once for all the results of one trial. */
static int kept_seconds(struct measurer *measurer, const struct trial *trial, const char *test,
                        double *seconds, struct error *error)
{
    struct kept_test *kept = measurer->tests;

    while (kept->trial && (kept->trial != trial || strcmp(kept->name, test) != 0))
        kept++;
    if (!kept->trial) {
        int result = bare_seconds(measurer, trial, test, &kept->seconds, error);

        if (result < 0)
            return result;
        kept->trial = trial;
        kept->name = test;
    }
    *seconds = kept->seconds;
    return 0;
}

static int take_limit(struct measurer *measurer, const struct row *row, double *limit,
                      struct error *error)
{
    struct outcome other = {0};
    double seconds = NAN;
    int result = 0;

    *limit = row->fixed;
    if (row->against) {
        result = measure_trial(measurer, row->against, &other, error);
        *limit = other.figures[row->figure];
    } else if (row->bare_test) {
        result = kept_seconds(measurer, row->trial, row->bare_test, &seconds, error);
        *limit = figure_is_rate(row->figure) ? 1 / seconds : seconds * US_PER_S;
    }
    return result;
}

static int run_at_load(struct measurer *measurer, unsigned percent, struct result *result,
                       struct error *error)
{
    struct trial trial = *result->row->trial;
    double seconds = NAN;
    int rc = kept_seconds(measurer, result->row->trial, "copy-both", &seconds, error);

    if (rc < 0)
        return rc;
    snprintf(result->name, sizeof result->name, "%s-%u", result->row->name, percent);
    result->offered_per_s = trial.lanes[0].pace = percent / 100.0 / seconds;
    return trial_run(&trial, measurer->options, &result->outcome, error);
}

/* A link's rate drifts, so its limit is the mean of one test before the trial and one after. */
static int retake_limit(const struct measurer *measurer, struct result *result, struct error *error)
{
    const struct row *row = result->row;
    double seconds = NAN;

    if (!row->bare_test || !figure_is_rate(row->figure))
        return 0;
    int rc = bare_seconds(measurer, row->trial, row->bare_test, &seconds, error);

    result->limit = (result->limit + 1 / seconds) / 2;
    return rc;
}

static int measure_kernels(const struct measurer *measurer, struct result *result,
                           struct error *error)
{
    const struct row *row = result->row;
    const char *names[] = {row->bare_test, row->kernels_test, NULL};
    double seconds[] = {NAN, NAN};
    struct workload workload;
    int rc = trial_workload(row->trial, 0, measurer->options, &workload, error);

    if (rc == 0)
        rc = workload_measure(&workload, ENGINE_CUDA, first_device(measurer->options), names,
                              seconds, error);
    workload_free(&workload);
    result->limit = seconds[0] * US_PER_S;
    result->measured = seconds[1] * US_PER_S;
    result->outcome.engine = ENGINE_CUDA;
    return rc;
}

static int measure_stream(struct measurer *measurer, unsigned percent, struct result *result,
                          struct error *error)
{
    const struct row *row = result->row;

    for (uint32_t i = 0; i < row->trial->lane_count; i++)
        result->offered_per_s = fmax(result->offered_per_s, row->trial->lanes[i].pace);
    int rc = take_limit(measurer, row, &result->limit, error);

    if (rc == 0)
        rc = percent ? run_at_load(measurer, percent, result, error)
                     : measure_trial(measurer, row->trial, &result->outcome, error);
    result->measured = result->outcome.figures[row->figure];
    return rc < 0 ? rc : retake_limit(measurer, result, error);
}

int measure_row(struct measurer *measurer, const struct row *row, unsigned percent,
                struct result *result, struct error *error)
{
    bool on_gpu = engine_of(measurer, row->trial) == ENGINE_CUDA;

    *result = (struct result){.row = row, .target = on_gpu ? row->gpu_target : row->cpu_target};
    snprintf(result->name, sizeof result->name, "%s", row->name);
    int rc = row->figure == FIGURE_RESIDENT ? measure_kernels(measurer, result, error)
                                            : measure_stream(measurer, percent, result, error);

    if (rc < 0)
        error_prefix(error, "%s", result->name);
    return rc;
}
