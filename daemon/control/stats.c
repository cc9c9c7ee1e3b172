/* A copy of the daemon's counts at one moment, for status and health to read at leisure. */
#include "daemon/control/stats.h"

#include "common/base/clock.h"

#include <stdlib.h>

static void copy_all(struct dispatch *dispatch, void *argument)
{
    struct stats *stats = argument;

    dispatch_read_stats(dispatch, stats->streams);
    for (size_t i = 0; i < stats->engine_count; i++)
        stats->self_tests[i] = dispatch_self_tests(dispatch, stats->engines[i].id);
}

struct stats *stats_take(const struct stats_source *source)
{
    struct stats *stats = calloc(1, sizeof *stats);

    if (!stats)
        return NULL;
    stats->live = source->live;
    stats->uptime_s = (double)(clock_now_ns() - source->started_ns) / NS_PER_S;
    stats->stopping = source->stopping;
    stats->engine_count = supervisor_list(source->supervisor, stats->engines);
    dispatcher_call(source->dispatcher, copy_all, stats);
    return stats;
}

json_t *stats_held_by(const struct stats *stats, uint32_t stream)
{
    const struct config *config = stats->live->config;
    const struct stream_stats *copy = &stats->streams[stream];
    json_t *names = json_array();

    for (uint32_t i = 0; i < copy->subscriber_count; i++)
        if (copy->subscribers[i].holds_back)
            json_array_append_new(names, json_string(copy->subscribers[i].identity.name));
    for (uint32_t i = 0; i < config->stream_count; i++)
        if (stats->streams[i].holds_input && config->streams[i].source == stream)
            json_array_append_new(names, json_string(config->streams[i].name));
    return names;
}

const char *loss_name(enum loss cause)
{
    static const char *const names[LOSS_CAUSES] = {
        [LOSS_SKIPPED] = "skipped",
        [LOSS_FAILED] = "failed",
        [LOSS_TOO_SHORT] = "too_short",
        [LOSS_DISABLED] = "disabled",
    };

    return names[cause];
}
