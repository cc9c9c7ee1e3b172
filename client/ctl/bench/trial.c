/* Sets up a trial's daemon and clients, warms them up, and counts over a stretch of time. */
#include "client/ctl/bench/trial.h"

#include "client/cli/members.h"
#include "client/cli/private_daemon.h"
#include "client/ctl/bench/clients.h"
#include "common/base/clock.h"
#include "common/text/text.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define WARM_UP_SHARE 0.25   /* of the user's seconds, once every slot has been used */
#define RECOVERED_FRAMES 100 /* more than were on their way to the consumer at the kill */
#define RECOVERY_LOOK_S 0.01
#define US_PER_MS 1e3
#define MB_PER_KIB (KIB / 1e6)

struct live_lane {
    char input[NAME_BYTES];
    char pipeline[NAME_BYTES];
    struct workload workload;
    struct pattern *pattern;
    const struct tally *counter; /* of the client that counts its frames, or NULL */
    uint64_t frames_before;
};

struct live {
    const struct trial *trial;
    const struct bench_options *options;
    struct daemon_settings settings;
    struct live_lane lanes[TRIAL_MOST_LANES];
    struct private_daemon *daemon;
    struct client_group *group;
    json_t *status;
    uint64_t kills;
};

static int choose_settings(struct live *live, struct error *error)
{
    const struct trial *trial = live->trial;
    struct settings *settings = &live->settings.base;
    uint32_t device = first_device(live->options);
    char twice[32];
    int result = settings_merge(settings, &live->options->daemon.base, error);

    snprintf(twice, sizeof twice, "%u,%u", device, device);
    if (result == 0 && trial->wait)
        result = settings_set(settings, "wait", trial->wait, NULL, error);
    if (result == 0 && trial->on_cpu)
        result = settings_set(settings, "engine", "cpu", NULL, error);
    if (result == 0 && trial->two_engines)
        result = settings_set(settings, "devices", twice, NULL, error);
    return result;
}

int trial_workload(const struct trial *trial, uint32_t lane, const struct bench_options *options,
                   struct workload *workload, struct error *error)
{
    enum workload_kind kind = trial->lanes[lane].workload;

    return kind == WORKLOAD_CONFIGURED
               ? workload_copy(&options->configured, options->slots, workload, error)
               : workload_make(kind, options->slots, workload, error);
}

static int prepare_lane(struct live *live, uint32_t index, struct error *error)
{
    struct live_lane *lane = &live->lanes[index];
    int result = trial_workload(live->trial, index, live->options, &lane->workload, error);

    snprintf(lane->input, sizeof lane->input, "input-%u", index);
    snprintf(lane->pipeline, sizeof lane->pipeline, "pipeline-%u", index);
    if (live->trial->lanes[index].workload == WORKLOAD_CONFIGURED) {
        memcpy(lane->input, live->options->configured.input_name, NAME_BYTES);
        memcpy(lane->pipeline, live->options->configured.pipeline_name, NAME_BYTES);
    }
    if (result == 0)
        result = settings_set(&lane->workload.pipeline.base, "input", lane->input, NULL, error);
    if (result < 0 || live->trial->only_starts)
        return result;
    lane->pattern = lane->workload.make_pattern(lane->workload.recipe);
    return lane->pattern ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int start_daemon(struct live *live, struct error *error)
{
    struct private_section sections[2 + 2 * TRIAL_MOST_LANES] = {{NULL, &live->settings.base}};
    int result = choose_settings(live, error);

    for (uint32_t i = 0; result == 0 && i < live->trial->lane_count; i++) {
        const struct live_lane *lane = &live->lanes[i];

        result = prepare_lane(live, i, error);
        sections[1 + 2 * i] = (struct private_section){lane->input, &lane->workload.input.base};
        sections[2 + 2 * i] =
            (struct private_section){lane->pipeline, &lane->workload.pipeline.base};
    }
    if (result == 0)
        result = private_daemon_start(sections, "", &live->daemon, error);
    return result < 0 ? result : private_daemon_status(live->daemon, &live->status, error);
}

static int start_clients(struct live *live, uint32_t index, struct error *error)
{
    const struct lane *shape = &live->trial->lanes[index];
    struct live_lane *lane = &live->lanes[index];
    struct client_group *group = live->group;
    uint32_t spin_us = (uint32_t)min_u64(live->options->spin_us, UINT32_MAX);
    struct client_task task = {
        .runtime_dir = private_daemon_dir(live->daemon),
        .stream = lane->pipeline,
        .recipe = lane->workload.recipe,
        .line_stride = lane->workload.input.line_stride,
        .pattern = lane->pattern,
        .spin_us = live->trial->consumers_spin ? UINT32_MAX : spin_us,
        .pace = shape->pace,
        .jitter = live->trial->jitter,
        .first = &group->tallies[group->count],
    };
    int result = 0;

    if (!shape->consumers)
        return 0;
    lane->counter = every_frame_has_a_result(&task.recipe->contract)
                        ? task.first
                        : task.first + shape->consumers;
    for (uint32_t i = 0; result == 0 && i < shape->consumers; i++) {
        task.latencies = i == 0 && shape->pace != FLAT_OUT ? &group->latencies : NULL;
        result = client_group_add(group, false, task, error);
    }
    task.stream = lane->input;
    task.spin_us = spin_us;
    return result < 0 ? result : client_group_add(group, true, task, error);
}

static int add_seconds(const json_t *process, double *seconds, struct error *error)
{
    pid_t pid = (pid_t)member_count(process, "pid");
    clockid_t clock = 0;

    errno = pid ? clock_getcpuclockid(pid, &clock) : ESRCH;
    if (errno)
        return error_from_errno(error, "cannot read the processor time of the daemon or an engine");
    *seconds += (double)clock_read_ns(clock) / NS_PER_S;
    return 0;
}

/* The processor time that daemon and engines have used so far. */
static int cost_seconds(const json_t *status, double *seconds, struct error *error)
{
    *seconds = 0;
    int result = add_seconds(status, seconds, error);

    FOR_EACH_ITEM (engine, status, "engines")
        if (result == 0)
            result = add_seconds(engine, seconds, error);
    return result;
}

/* The daemon's resident memory, code and libraries included, less shared memory. */
static int cost_own_memory(const json_t *status, double *megabytes, struct error *error)
{
    char path[32];
    char line[256];

    snprintf(path, sizeof path, "/proc/%d/status", (pid_t)member_count(status, "pid"));
    FILE *file = fopen(path, "re");

    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    *megabytes = 0;
    while (fgets(line, sizeof line, file)) {
        struct text rest = text_of(line);
        struct text name = text_take(&rest, ":");

        if (text_is(name, "VmRSS"))
            *megabytes += strtod(rest.start, NULL) * MB_PER_KIB;
        if (text_is(name, "RssShmem"))
            *megabytes -= strtod(rest.start, NULL) * MB_PER_KIB;
    }
    fclose(file);
    return 0;
}

static uint64_t frames_of(const struct live_lane *lane)
{
    return lane->counter ? atomic_load(&lane->counter->frames) : 0;
}

static int count_over(struct live *live, double seconds, struct outcome *outcome,
                      struct error *error)
{
    const struct trial *trial = live->trial;
    double cost_before = 0, cost_after = 0;
    int result = cost_seconds(live->status, &cost_before, error);
    uint64_t began_ns = clock_now_ns();

    atomic_store(&live->group->phase, PHASE_MEASURE);
    for (uint32_t i = 0; i < trial->lane_count; i++)
        live->lanes[i].frames_before = frames_of(&live->lanes[i]);
    if (result == 0)
        result = client_group_watch(live->group, seconds, error);
    for (uint32_t i = 0; i < trial->lane_count; i++) {
        double frames = (double)(frames_of(&live->lanes[i]) - live->lanes[i].frames_before);

        outcome->figures[FIGURE_RATE] += frames;
        outcome->figures[FIGURE_PACED_RATE] += trial->lanes[i].pace == FLAT_OUT ? 0 : frames;
    }
    double elapsed = (double)(clock_now_ns() - began_ns) / NS_PER_S;

    if (result == 0)
        result = cost_seconds(live->status, &cost_after, error);
    if (result < 0)
        return result;
    outcome->figures[FIGURE_RATE] /= elapsed;
    outcome->figures[FIGURE_PACED_RATE] /= elapsed;
    outcome->figures[FIGURE_CORES] = (cost_after - cost_before) / elapsed;
    return cost_own_memory(live->status, &outcome->figures[FIGURE_OWN_MEMORY], error);
}

/* Returns once the last lane flows again. The longest wait of one of its frames is the pause. */
static int kill_engines(struct live *live, struct error *error)
{
    const struct live_lane *lane = &live->lanes[live->trial->lane_count - 1];
    int result = 0;

    atomic_store(&live->group->phase, PHASE_MEASURE);
    FOR_EACH_ITEM (engine, live->status, "engines") {
        pid_t pid = (pid_t)member_count(engine, "pid");

        if (pid <= 0 || kill(pid, SIGKILL) < 0)
            return error_set(error, -ESRCH, "the engine was gone before it was to be killed");
    }
    live->kills++;
    for (uint64_t end = frames_of(lane) + RECOVERED_FRAMES; result == 0 && frames_of(lane) < end;)
        result = client_group_watch(live->group, RECOVERY_LOOK_S, error);
    json_decref(live->status);
    live->status = NULL;
    return result < 0 ? result : private_daemon_status(live->daemon, &live->status, error);
}

static int compare_floats(const void *left, const void *right)
{
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

static void take_percentiles(struct latencies *latencies, struct outcome *outcome)
{
    uint64_t count = latencies->count;

    qsort(latencies->microseconds, count, sizeof *latencies->microseconds, compare_floats);
    outcome->figures[FIGURE_P50] =
        count ? latencies->microseconds[divide_up(count * 50, 100) - 1] : NAN;
    outcome->figures[FIGURE_P99] =
        count ? latencies->microseconds[divide_up(count * 99, 100) - 1] : NAN;
    outcome->figures[FIGURE_WORST] = count ? latencies->microseconds[count - 1] / US_PER_MS : NAN;
}

/* An engine that was replaced on the way would make every figure a different one. */
static int note_engines(struct live *live, struct outcome *outcome, struct error *error)
{
    json_t *status = NULL;
    int result = private_daemon_status(live->daemon, &status, error);

    FOR_EACH_ITEM (engine, status, "engines")
        if (member_count(engine, "restarts") > live->kills || !member_count(engine, "pid"))
            result =
                error_set(error, -EIO, "the %s engine failed: %s; --engine cpu does without it",
                          member_text(engine, "kind"), member_text(engine, "last_fault"));
    const json_t *first = json_array_get(json_object_get(status, "engines"), 0);

    outcome->engine = strcmp(member_text(first, "kind"), "cuda") ? ENGINE_CPU : ENGINE_CUDA;
    outcome->workers = (uint32_t)member_count(first, "workers");
    snprintf(outcome->device, sizeof outcome->device, "%s", member_text(first, "device"));
    json_decref(status);
    return result;
}

static int conduct(struct live *live, struct outcome *outcome, struct error *error)
{
    const struct trial *trial = live->trial;
    double seconds = live->options->seconds;
    int result = start_daemon(live, error);

    if (result == 0)
        result = note_engines(live, outcome, error);
    if (result < 0 || trial->only_starts)
        return result;
    result = client_group_open(&live->group, error);
    for (uint32_t i = 0; result == 0 && i < trial->lane_count; i++)
        result = start_clients(live, i, error);
    private_daemon_unlink(live->daemon);
    if (result == 0)
        result = client_group_watch(live->group, seconds * WARM_UP_SHARE, error);
    if (result == 0 && trial->kills_engine)
        result = kill_engines(live, error);
    if (result == 0)
        result = count_over(live, seconds * fmax(trial->seconds_times, 1), outcome, error);
    if (result == 0)
        result = client_group_finish(live->group, error);
    if (result < 0)
        return result;
    for (uint32_t i = 0; i < trial->lane_count; i++)
        outcome->frames += frames_of(&live->lanes[i]);
    take_percentiles(&live->group->latencies, outcome);
    return note_engines(live, outcome, error);
}

int trial_run(const struct trial *trial, const struct bench_options *options,
              struct outcome *outcome, struct error *error)
{
    struct live live = {.trial = trial, .options = options};

    *outcome = (struct outcome){0};
    daemon_settings_init(&live.settings);
    int result = conduct(&live, outcome, error);

    client_group_close(live.group);
    private_daemon_stop(live.daemon);
    json_decref(live.status);
    for (uint32_t i = 0; i < trial->lane_count; i++) {
        if (live.lanes[i].pattern)
            live.lanes[i].pattern->free(live.lanes[i].pattern);
        workload_free(&live.lanes[i].workload);
    }
    settings_free(&live.settings.base);
    return result;
}
