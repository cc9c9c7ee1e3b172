/* What systemd is told and what it hands over. Without systemd all of this does nothing. */
#include "daemon/service.h"

#include "daemon/status.h"
#include "daemon/supervisor.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

#define STATUS_MS 2000
#define FEEDS_A_PERIOD 4

struct service {
    struct daemon *daemon;
    uv_timer_t report;
    bool is_ready;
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

static void describe(struct error *line, const struct daemon *daemon,
                     const struct snapshot *snapshot)
{
    json_t *health = health_report(daemon, snapshot);
    const json_t *problem = json_array_get(json_object_get(health, "problems"), 0);
    const char *message = json_string_value(json_object_get(problem, "message"));
    struct engine_status engines[MAX_ENGINES];
    double frames_per_s = 0;

    for (uint32_t i = 0; i < daemon->live.config->stream_count; i++)
        if (daemon->live.config->streams[i].recipe)
            frames_per_s += snapshot->streams[i].reading.frames_per_s;
    if (message || !supervisor_list(daemon->supervisor, engines))
        error_format(line, "Not well: %s", message ? message : "no engine");
    else
        error_format(line, "Well: %u streams, %.0f frames/s out, %s engine (%s)",
                     daemon->live.config->stream_count, frames_per_s, engines[0].kind,
                     engines[0].info.device);
    json_decref(health);
}

/* A snapshot comes back only after the dispatcher has made a pass, so a stuck one starves the dog.
 */
static void report(uv_timer_t *timer)
{
    const struct service *service = timer->data;
    struct snapshot *snapshot = snapshot_take(service->daemon);
    struct error line;

    if (!snapshot)
        return;
    describe(&line, service->daemon, snapshot);
    free(snapshot);
    sd_notifyf(false, "WATCHDOG=1\nSTATUS=%s", line.text);
}

void service_ready(struct service *service)
{
    uint64_t period_us;
    uint64_t every_ms = STATUS_MS;

    if (sd_watchdog_enabled(false, &period_us) > 0)
        every_ms = clamp_u64(period_us / 1000 / FEEDS_A_PERIOD, 1, STATUS_MS);
    service->is_ready = true;
    if (sd_notify(false, "READY=1") > 0)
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
