/* What the daemon says unasked: events and health in the log, and its status to systemd. */
#include "daemon/report.h"

#include "common/base/clock.h"
#include "daemon/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define STATUS_MS 2000
#define FEEDS_A_PERIOD 4
#define STOP_EXTENSION_US (5 * STATUS_MS * 1000)

static const struct stats_source *source;
static uv_timer_t report_timer;
static bool is_supervised;
static struct error last_causes; /* of the problems at the last report */

static void log_event(const struct event *event)
{
    const char *stream = event->stream;
    const struct identity *client = &event->client;

    switch (event->kind) {
    case EVENT_DISABLED:
        log_stream(LOG_ERR, stream,
                   "pipeline %s is disabled: three jobs in a row each killed two engines", stream);
        break;
    case EVENT_DOUBT:
        log_write(&(struct log_fields){LOG_ERR, "stream", stream, .cause = "doubt"},
                  "the results of %s are in doubt from frame %" PRIu64 " (timestamp_ns %" PRIu64
                  ") to frame %" PRIu64 ": their engine then computed wrongly",
                  stream, event->first, event->timestamp_ns, event->first + event->frames - 1);
        break;
    case EVENT_ABORTED:
        log_client(client->pid, stream,
                   "the producer of %s, %s (process %d), died or aborted after %" PRIu64 " frames",
                   stream, client->name, client->pid, event->frames);
        break;
    case EVENT_LAGGING:
        log_client(client->pid, stream,
                   "%s (process %d) lags behind %s, whose producer cannot wait, and loses frames",
                   client->name, client->pid, stream);
        break;
    case EVENT_LOST_IN_RESTART:
        log_stream(LOG_WARNING, stream,
                   "%s goes without %" PRIu64 " frame%s from frame %" PRIu64 " on: the daemon "
                   "restarted, and their producer had gone or their window or average was open",
                   stream, event->frames, event->frames == 1 ? "" : "s", event->first);
        break;
    }
}

void report_events(struct dispatcher *dispatcher)
{
    static struct events events;

    dispatcher_call(dispatcher, dispatch_take_events, &events);
    for (uint32_t i = 0; i < events.count; i++)
        log_event(&events.items[i]);
}

static const char *text_member(const json_t *problem, const char *name)
{
    const char *text = json_string_value(json_object_get(problem, name));

    return text ? text : "";
}

static void describe(struct error *line, const struct stats *stats, const json_t *problems)
{
    double frames_per_s = 0;

    for (uint32_t i = 0; i < stats->of.live->config->stream_count; i++)
        if (stats->of.live->config->streams[i].contract)
            frames_per_s += stats->streams[i].reading.frames_per_s;
    if (json_array_size(problems))
        error_format(line, "Not well: %s", text_member(json_array_get(problems, 0), "message"));
    else if (!stats->engine_count)
        error_format(line, "Not well: no engine");
    else
        error_format(line, "Well: %u streams, %.0f frames/s out, %s engine (%s)",
                     stats->of.live->config->stream_count, frames_per_s, stats->engines[0].kind,
                     stats->engines[0].info.device);
}

/* The status line shows only the present. The journal keeps a stall that is over by morning. */
static void log_health(const json_t *problems)
{
    struct error causes = {""};
    const json_t *problem;
    size_t i;

    json_array_foreach (problems, i, problem)
        error_format(&causes, "%s %s", causes.text, text_member(problem, "cause"));
    if (strcmp(causes.text, last_causes.text) == 0)
        return;
    last_causes = causes;
    json_array_foreach (problems, i, problem)
        log_write(
            &(struct log_fields){LOG_WARNING, "health", .cause = text_member(problem, "cause")},
            "%s", text_member(problem, "message"));
    if (!json_array_size(problems))
        log_info("health", "all is well again");
}

/* Stats come back only after a pass of the dispatcher, so a stuck one starves the dog. */
static void report(uv_timer_t *timer)
{
    struct stats *stats = is_supervised ? stats_take(source) : NULL;
    struct error line;

    (void)timer;
    log_report_left_out(clock_now_ns());
    if (!stats)
        return;
    json_t *health = health_report(stats);
    const json_t *problems = json_object_get(health, "problems");

    describe(&line, stats, problems);
    sd_notifyf(false, "WATCHDOG=1\nSTATUS=%s", line.text);
    /* The daemon itself gives up on frames that make no progress. */
    if (stats->of.stopping)
        sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%d", STOP_EXTENSION_US);
    else
        log_health(problems);
    json_decref(health);
    free(stats);
}

void report_ready(uv_loop_t *loop, const struct stats_source *watched)
{
    uint64_t period_us;
    uint64_t every_ms = STATUS_MS;

    if (sd_watchdog_enabled(false, &period_us) > 0)
        every_ms = clamp_u64(period_us / 1000 / FEEDS_A_PERIOD, 1, STATUS_MS);
    source = watched;
    is_supervised = sd_notify(false, "READY=1") > 0;
    uv_timer_init(loop, &report_timer);
    uv_timer_start(&report_timer, report, 0, every_ms);
}
