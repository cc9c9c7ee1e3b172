/* What systemd is told and what it hands over. Without systemd all of this does nothing. */
#include "daemon/systemd.h"

#include "common/base/clock.h"
#include "daemon/control/status.h"
#include "daemon/log/log.h"
#include "daemon/supervise/supervisor.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define STATUS_MS 2000
#define FEEDS_A_PERIOD 4
#define STOP_EXTENSION_US (5 * STATUS_MS * 1000)

struct service {
    struct daemon *daemon;
    uv_timer_t report;
    bool is_ready;
    bool is_supervised;
    struct error causes; /* of the problems at the last report */
};

int service_open(struct daemon *daemon, struct error *error)
{
    struct service *service = daemon->service = calloc(1, sizeof *service);

    if (!service)
        return error_set(error, -ENOMEM, "out of memory");
    service->daemon = daemon;
    uv_timer_init(&daemon->loop, &service->report);
    service->report.data = service;
    sd_notify(false, "STATUS=Starting engines and testing pipelines");
    return 0;
}

int service_inherited_socket(const char *path, int type)
{
    int count = sd_listen_fds(false);

    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++)
        if (sd_is_socket_unix(fd, type, true, path, 0) > 0)
            return fd;
    return -1;
}

static const char *text_member(const json_t *problem, const char *name)
{
    const char *text = json_string_value(json_object_get(problem, name));

    return text ? text : "";
}

static void describe(struct error *line, const struct daemon *daemon,
                     const struct snapshot *snapshot, const json_t *problems)
{
    struct engine_status engines[MAX_ENGINES];
    double frames_per_s = 0;

    for (uint32_t i = 0; i < daemon->live.config->stream_count; i++)
        if (daemon->live.config->streams[i].recipe)
            frames_per_s += snapshot->streams[i].reading.frames_per_s;
    if (json_array_size(problems))
        error_format(line, "Not well: %s", text_member(json_array_get(problems, 0), "message"));
    else if (!supervisor_list(daemon->supervisor, engines))
        error_format(line, "Not well: no engine");
    else
        error_format(line, "Well: %u streams, %.0f frames/s out, %s engine (%s)",
                     daemon->live.config->stream_count, frames_per_s, engines[0].kind,
                     engines[0].info.device);
}

/* The status line shows only the present. The journal keeps a stall that is over by morning. */
static void log_health(struct service *service, const json_t *problems)
{
    struct error causes = {""};
    const json_t *problem;
    size_t i;

    json_array_foreach (problems, i, problem)
        error_format(&causes, "%s %s", causes.text, text_member(problem, "cause"));
    if (strcmp(causes.text, service->causes.text) == 0)
        return;
    service->causes = causes;
    json_array_foreach (problems, i, problem)
        log_write(
            &(struct log_fields){LOG_WARNING, "health", .cause = text_member(problem, "cause")},
            "%s", text_member(problem, "message"));
    if (!json_array_size(problems))
        log_info("health", "all is well again");
}

/* A snapshot comes back only after a pass of the dispatcher, so a stuck one starves the dog. */
static void report(uv_timer_t *timer)
{
    struct service *service = timer->data;
    struct snapshot *snapshot = service->is_supervised ? snapshot_take(service->daemon) : NULL;
    struct error line;

    log_report_left_out(clock_now_ns());
    if (!snapshot)
        return;
    json_t *health = health_report(service->daemon, snapshot);
    const json_t *problems = json_object_get(health, "problems");

    describe(&line, service->daemon, snapshot, problems);
    sd_notifyf(false, "WATCHDOG=1\nSTATUS=%s", line.text);
    /* The daemon itself gives up on frames that make no progress. */
    if (service->daemon->stopping)
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%d", STOP_EXTENSION_US);
    else
        log_health(service, problems);
    json_decref(health);
    free(snapshot);
}

void service_ready(struct service *service)
{
    uint64_t period_us;
    uint64_t every_ms = STATUS_MS;

    if (sd_watchdog_enabled(false, &period_us) > 0)
        every_ms = clamp_u64(period_us / 1000 / FEEDS_A_PERIOD, 1, STATUS_MS);
    service->is_ready = true;
    service->is_supervised = sd_notify(false, "READY=1") > 0;
    uv_timer_start(&service->report, report, 0, every_ms);
}

void service_reloading(struct service *service, bool begins)
{
    if (service->is_ready && !service->daemon->stopping)
        sd_notify(false, begins ? "RELOADING=1" : "READY=1");
}

void service_stopping(void)
{
    sd_notify(false, "STOPPING=1");
}

void service_failed(const struct error *why)
{
    log_last_words(why);
    sd_notifyf(false, "STATUS=%s", why->text);
}
