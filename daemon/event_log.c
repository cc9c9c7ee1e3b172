/* Puts what the dispatcher has found in the log. */
#include "daemon/event_log.h"

#include "daemon/log/log.h"

#include <inttypes.h>

struct events {
    struct event items[MAX_EVENTS];
    uint32_t count;
};

static void take_events(struct dispatch *dispatch, void *argument)
{
    struct events *events = argument;

    events->count = dispatch_take_events(dispatch, events->items);
}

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

void event_log_drain(struct dispatcher *dispatcher)
{
    static struct events events;

    dispatcher_call(dispatcher, take_events, &events);
    for (uint32_t i = 0; i < events.count; i++)
        log_event(&events.items[i]);
}
