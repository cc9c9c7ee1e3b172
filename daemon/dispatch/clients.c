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

int dispatch_attach(struct dispatch *dispatch, struct client *client, uint32_t stream,
                    uint32_t session, uint64_t sequence, struct wire_welcome *welcome)
{
    client->stream = dispatch->streams[stream];
    int rc = client->role == ROLE_PRODUCER
                 ? producer_attach(dispatch, client, session, sequence, welcome)
                 : consumer_attach(dispatch, client, session, welcome);

    if (rc < 0)
        return rc;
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
    dispatch->owner_news = dispatch->progress = true;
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
    if (client->gone)
        return;
    if (fault)
        client_fault(client, "%s", fault);
    client_remove(dispatch, client, LINK_DROPPED);
    if (client->role == ROLE_PRODUCER)
        producer_detach(dispatch, client, DESCRIPTOR_ABORTED);
    else
        consumer_detach(client);
}

/* Both walks go backwards, since a client that is removed gives its place to the last. */
void clients_receive(struct dispatch *dispatch)
{
    for (uint32_t i = dispatch->client_count; i-- > 0;)
        receive(dispatch, dispatch->clients[i]);
}

void clients_send(struct dispatch *dispatch)
{
    for (uint32_t i = dispatch->client_count; i-- > 0;) {
        struct client *client = dispatch->clients[i];

        if (client->fault[0]) {
            dispatch_detach(dispatch, client, NULL);
            continue;
        }
        if (client->role == ROLE_PRODUCER)
            producer_offer(dispatch, client);
        if (client->role == ROLE_LATEST)
            latest_post(client);
        client->wake |= ring_publish(&client->link.offered);
    }
}
