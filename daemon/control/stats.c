/* A copy of the daemon's counts at one moment, for status and health to read at leisure. */
#include "daemon/control/stats.h"

#include "common/base/clock.h"
#include "daemon/dispatch/delivery/backpressure.h"

#include <stdlib.h>

static double seconds_since(const struct dispatch *dispatch, bool applies, uint64_t then_ns)
{
    return applies ? (double)(dispatch->now_ns - then_ns) / NS_PER_S : -1;
}

static void copy_seats(struct stream_stats *copy, const struct stream *stream)
{
    uint32_t holding = stream_holders(stream);

    for (uint32_t i = 0; i < LIMIT_CONSUMERS; i++) {
        const struct seat *seat = &stream->seats[i];

        if (!seat->client && !seat->awaited[0])
            continue;
        struct seat_stats *taken = &copy->seats[copy->seat_count++];

        if (seat->client)
            taken->identity = seat->client->identity;
        else
            memcpy(taken->identity.name, seat->awaited, NAME_BYTES);
        taken->attached = seat->client && !seat->client->expected;
        taken->latest = stream->latest_seats >> i & 1;
        taken->holds_back = holding >> i & 1;
        taken->given_up = stream->evicted_seats >> i & 1;
        taken->held = taken->latest ? seat->taken_slot != NO_SLOT : seat->held;
        taken->received = seat->received;
        taken->missed = seat->missed + (seat->awaited[0] ? seat->unreported : 0);
    }
}

static void copy_stream(struct stream_stats *copy, const struct dispatch *dispatch,
                        const struct stream *stream)
{
    const struct intake *intake = stream->intake;

    copy->slots_busy = stream->pool.busy - (intake ? intake->offered : 0);
    copy->slots_quarantined = stream->pool.quarantined;
    copy->frames = stream->frames;
    copy->produced = stream->produced;
    copy->delivered = stream->delivered;
    memcpy(copy->lost, stream->lost, sizeof copy->lost);
    copy->dropped_clients = stream->dropped_clients;
    copy->dropped_frames = stream->dropped_frames;
    copy->reading = stream->meter.reading;
    copy->histogram = stream->meter.histogram;
    copy->held_s = seconds_since(dispatch, stream->held_since_ns, stream->held_since_ns);
    copy->since_loss_s = seconds_since(dispatch, stream->last_loss_ns, stream->last_loss_ns);
    copy->silent_s =
        intake ? seconds_since(dispatch, !intake_lacks_slot(intake), intake->last_frame_ns) : -1;
    copy_seats(copy, stream);
    if (intake) {
        copy->aborted = intake->aborted;
        copy->is_abandoned = intake->is_abandoned;
        copy->last_aborted = intake->last_aborted;
    }
    if (intake && intake->producer) {
        copy->has_producer = true;
        copy->producer_is_away = intake->producer->expected;
        if (copy->producer_is_away)
            copy->silent_s = seconds_since(dispatch, true, intake->last_frame_ns);
        copy->producer = intake->producer->identity;
    }
    if (stream->pipeline) {
        copy->in_flight = stream->pipeline->queue.frames;
        copy->holds_input = pipeline_holds_input(stream->pipeline);
        copy->disabled = stream->pipeline->blame.disabled;
        copy->doubt = stream->pipeline->blame.doubt;
        copy->doubt_is_new = stream->pipeline->blame.doubt_is_new;
    }
}

static void copy_all(struct dispatch *dispatch, void *argument)
{
    struct stats *stats = argument;

    for (uint32_t i = 0; i < dispatch->stream_count; i++)
        copy_stream(&stats->streams[i], dispatch, dispatch->streams[i]);
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        for (size_t k = 0; k < stats->engine_count; k++)
            if (stats->engines[k].id == dispatch->engines[i]->id)
                stats->self_tests[k] = dispatch->engines[i]->self_tests;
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

    for (uint32_t i = 0; i < copy->seat_count; i++)
        if (copy->seats[i].holds_back)
            json_array_append_new(names, json_string(copy->seats[i].identity.name));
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
