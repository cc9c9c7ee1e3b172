/* The list of attached clients, and what is the same for every role. */
#include "daemon/dispatch/rules.h"

#include <stdarg.h>
#include <stdio.h>

/* The client is dropped at the end of the pass, when no list is being walked. */
void client_fault(struct client *client, const char *format, ...)
{
    va_list arguments;

    if (client->fault[0])
        return;
    va_start(arguments, format);
    vsnprintf(client->fault, sizeof client->fault, format, arguments);
    va_end(arguments);
}

struct event *dispatch_tell(struct dispatch *dispatch, enum event_kind kind,
                            const struct stream *stream, const struct client *client)
{
    struct event *event = &dispatch->events[dispatch->event_count];

    *event = (struct event){.kind = kind};
    memcpy(event->stream, stream->name, NAME_BYTES);
    if (client)
        event->client = client->identity;
    dispatch->event_count += dispatch->event_count < MAX_EVENTS;
    dispatch->owner_news = true;
    return event;
}

int dispatch_attach(struct dispatch *dispatch, struct client *client, uint32_t stream,
                    const struct arrival *arrival, struct wire_welcome *welcome)
{
    client->stream = dispatch->streams[stream];
    client->token = arrival->is_back ? arrival->token : arrival->fresh_token;
    int rc = client->role == ROLE_PRODUCER ? producer_attach(dispatch, client, arrival, welcome)
                                           : consumer_attach(dispatch, client, arrival, welcome);

    if (rc < 0)
        return rc;
    welcome->token = client->token;
    dispatch->reseated = true;
    /* So that a client whose first step is to poll its descriptor is woken. */
    sleeper_set(&client->link.memory->client_asleep, true);
    dispatch->clients[dispatch->client_count++] = client;
    return 0;
}

/* Comes before the client's slots go to anyone else, so that it can tell a frame that may be torn.
 */
void client_remove(struct dispatch *dispatch, struct client *client, enum link_state state)
{
    struct link_memory *memory = client->link.memory;
    uint32_t at = 0;

    snprintf(memory->reason, sizeof memory->reason, "%s",
             client->fault[0] ? client->fault : "the process that attached it has gone");
    word_store(&memory->state, state);
    sleeper_fence();

    while (dispatch->clients[at] != client)
        at++;
    dispatch->clients[at] = dispatch->clients[--dispatch->client_count];
    client->gone = true;
    if (client->fault[0]) {
        client->stream->dropped_clients++;
        client->stream->last_loss_ns = dispatch->now_ns;
    }
    dispatch->owner_news = dispatch->progress = dispatch->reseated = true;
}

static void receive(struct dispatch *dispatch, struct client *client)
{
    if (client->role == ROLE_PRODUCER)
        producer_receive(dispatch, client);
    else
        consumer_receive(dispatch, client);
}

void dispatch_detach(struct dispatch *dispatch, struct client *client, const char *fault)
{
    if (client->gone)
        return;
    receive(dispatch, client); /* what it sent before it went still counts */
    if (fault)
        client_fault(client, "%s", fault);
    client_remove(dispatch, client, LINK_DROPPED);
    if (client->role == ROLE_PRODUCER)
        producer_detach(dispatch, client);
    else
        consumer_detach(client);
}

static bool is_paused(const struct dispatch *dispatch, const struct stream *input)
{
    return dispatch->stopping || (input->intake->paused && intake_is_current(input));
}

void clients_receive(struct dispatch *dispatch)
{
    for (uint32_t i = 0; i < dispatch->client_count; i++) {
        struct client *client = dispatch->clients[i];

        if (client->role != ROLE_PRODUCER || !is_paused(dispatch, client->stream))
            receive(dispatch, client);
    }
}

static void send_to_consumer(struct dispatch *dispatch, struct client *client)
{
    bool may_lose = stream_input(client->stream)->intake->sheds && !client->seat->awaited[0];

    if (may_lose != client->may_lose)
        word_store(&client->link.memory->live, client->may_lose = may_lose);
    if (client->awaits_check)
        doubts_answer(dispatch, client);
    if (client->role == ROLE_LATEST)
        latest_post(client);
    client->wake |= ring_publish(&client->link.offered);
    if (client->unfinished != client->stream->unfinished)
        word_store(&client->link.memory->unfinished,
                   client->unfinished = client->stream->unfinished);
}

/* Consumers come first, so that no producer learns that a frame is safe before it is. */
void clients_send(struct dispatch *dispatch)
{
    /* Backwards, since a client that is removed gives its place to the last. */
    for (uint32_t i = dispatch->client_count; i-- > 0;)
        if (dispatch->clients[i]->fault[0])
            dispatch_detach(dispatch, dispatch->clients[i], NULL);
    for (uint32_t i = 0; i < dispatch->client_count; i++)
        if (dispatch->clients[i]->role != ROLE_PRODUCER)
            send_to_consumer(dispatch, dispatch->clients[i]);
    custody_settle(dispatch);
    for (uint32_t i = 0; i < dispatch->client_count; i++) {
        struct client *client = dispatch->clients[i];

        if (client->role != ROLE_PRODUCER)
            continue;
        producer_offer(dispatch, client);
        client->wake |= ring_publish(&client->link.offered);
    }
}
