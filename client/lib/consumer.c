/* A consumer: takes frames and end marks in order, and works out the gap that a restart left. */
#include "client/lib/connection.h"

#include <stdlib.h>
#include <unistd.h>

struct sigpipe_consumer {
    struct connection connection;

    /* Taken from the daemon, and not yet handed to the user. */
    struct descriptor ahead[2];
    uint32_t ahead_count;

    /* How far the user has come. */
    uint32_t session; /* the open one, or 0 */
    uint64_t sequence;
    uint32_t ended_session;
    bool resumed; /* nothing has come yet from the daemon that was last attached to */

    struct descriptor owed_mark; /* released after the frames before it, for a successor's sake */
};

static bool is_latest(const struct sigpipe_consumer *consumer)
{
    return consumer->connection.hello.role == ROLE_LATEST;
}

static void hand_back(struct sigpipe_consumer *consumer, uint32_t slot)
{
    struct descriptor release = {.kind = DESCRIPTOR_FRAME, .slot = slot};

    if (consumer->connection.state == CONNECTION_ATTACHED)
        connection_send(&consumer->connection, &release);
}

static void release_mark(struct sigpipe_consumer *consumer)
{
    if (consumer->owed_mark.kind != DESCRIPTOR_NONE)
        hand_back(consumer, consumer->owed_mark.slot);
    consumer->owed_mark.kind = DESCRIPTOR_NONE;
}

static void look_ahead(struct sigpipe_consumer *consumer, const struct descriptor *descriptor)
{
    if (descriptor->kind != DESCRIPTOR_NONE)
        consumer->ahead[consumer->ahead_count++] = *descriptor;
}

static void fetch(struct sigpipe_consumer *consumer)
{
    struct attachment *attachment = consumer->connection.newest;
    struct letter letter;

    if (!is_latest(consumer)) {
        consumer->ahead_count = ring_next(&attachment->link.offered, &consumer->ahead[0]);
    } else if (!attachment->kept && mailbox_take(&attachment->link.memory->mailbox, &letter)) {
        look_ahead(consumer, &letter.frame);
        look_ahead(consumer, &letter.end);
    }
}

/* The daemon counts what was missed, except across a restart, where only this side can. */
static uint64_t count_missed(const struct sigpipe_consumer *consumer,
                             const struct descriptor *descriptor)
{
    uint64_t reached = descriptor_next(descriptor) - descriptor->covers;

    if (!consumer->resumed)
        return descriptor->missed;
    return reached - min_u64(consumer->sequence, reached);
}

static int end_session(struct sigpipe_consumer *consumer, uint32_t session, unsigned kind)
{
    consumer->ended_session = session;
    consumer->session = 0;
    consumer->sequence = 0;
    return kind == DESCRIPTOR_FINISHED ? SIGPIPE_FINISHED : SIGPIPE_ABORTED;
}

static int deliver_mark(struct sigpipe_consumer *consumer, const struct descriptor *mark)
{
    const struct attachment *attachment = consumer->connection.newest;
    /* One that came with the welcome has no slot, and what follows it may have a gap too. */
    bool offered = mark->slot >= attachment->welcome.slot_count;

    if (offered)
        consumer->resumed = false;
    if (offered && !is_latest(consumer)) {
        release_mark(consumer);
        consumer->owed_mark = *mark;
        if (!attachment->kept)
            release_mark(consumer);
    }
    return end_session(consumer, mark->session, mark->kind);
}

static int deliver_frame(struct sigpipe_consumer *consumer, const struct descriptor *descriptor,
                         struct sigpipe_frame *frame)
{
    const struct attachment *attachment = consumer->connection.newest;

    frame->data = attachment_slot(attachment, descriptor->slot);
    frame->bytes = attachment_frame_bytes(attachment, descriptor->lines);
    frame->info = &attachment->info;
    frame->lines = descriptor->lines;
    frame->generation = descriptor->generation;
    frame->sequence = descriptor->sequence;
    frame->timestamp_ns = descriptor->timestamp_ns;
    frame->tag = descriptor->tag;
    frame->averaged = descriptor->averaged;
    frame->resumed = consumer->resumed;
    connection_lend(&consumer->connection, descriptor->slot, frame->opaque);
    consumer->session = descriptor->session;
    consumer->sequence = descriptor_next(descriptor);
    consumer->resumed = false;
    return SIGPIPE_FRAME;
}

static int deliver(struct sigpipe_consumer *consumer, struct sigpipe_frame *frame)
{
    struct descriptor descriptor = consumer->ahead[0];

    *frame = (struct sigpipe_frame){0};
    /* The open session's end mark was passed over in the mailbox, or went with a daemon. */
    if (consumer->session && descriptor.session != consumer->session)
        return end_session(consumer, consumer->session,
                           consumer->resumed ? DESCRIPTOR_ABORTED : descriptor.previous_end);
    consumer->ahead[0] = consumer->ahead[1];
    consumer->ahead_count--;
    frame->missed = count_missed(consumer, &descriptor);
    if (descriptor.kind == DESCRIPTOR_FRAME)
        return deliver_frame(consumer, &descriptor, frame);
    return deliver_mark(consumer, &descriptor);
}

static int reconnect(struct sigpipe_consumer *consumer)
{
    struct connection *connection = &consumer->connection;

    if (connection->state == CONNECTION_ENDED)
        connection->state = CONNECTION_AWAY;
    int rc = connection_restore(connection);

    if (rc <= 0)
        return rc;
    struct descriptor end = connection->newest->welcome.last_end;

    consumer->resumed = true;
    consumer->owed_mark.kind = DESCRIPTOR_NONE;
    /* A session ended at the new daemon before this consumer found it: all the rest was missed. */
    if (end.session != consumer->ended_session) {
        end.slot = 0;
        end.covers = 0;
        look_ahead(consumer, &end);
    }
    return 0;
}

/* -EAGAIN while there is nothing. What a departed daemon offered is used up first. */
static int try_next(struct sigpipe_consumer *consumer, struct sigpipe_frame *frame)
{
    struct connection *connection = &consumer->connection;
    int rc = connection_check(connection);

    if (rc < 0)
        return rc;
    if (!consumer->ahead_count)
        fetch(consumer);
    if (consumer->ahead_count)
        return deliver(consumer, frame);

    uint32_t can_hold = is_latest(consumer) ? 1 : connection->newest->info.slots;

    if (connection->newest->kept >= can_hold)
        return error_set(&connection->error, -EDEADLK,
                         "this consumer holds %u frame%s, which is all it can; release one first",
                         can_hold, can_hold == 1 ? "" : "s");
    if (connection->state == CONNECTION_ATTACHED)
        return -EAGAIN;
    rc = reconnect(consumer);
    if (rc < 0)
        return rc;
    return consumer->ahead_count ? deliver(consumer, frame) : -EAGAIN;
}

int sigpipe_consumer_open(struct sigpipe_consumer **consumer, const char *stream,
                          const struct sigpipe_consumer_options *options,
                          struct sigpipe_error *error)
{
    static const struct sigpipe_consumer_options defaults;
    struct sigpipe_consumer *made = calloc(1, sizeof *made);

    *consumer = NULL;
    if (!made)
        return connection_report(NULL, -ENOMEM, error);
    if (!options)
        options = &defaults;
    if (options->mode > SIGPIPE_LATEST) {
        error_format(&made->connection.error, "mode %u is neither lossless nor latest",
                     options->mode);
        connection_report(&made->connection, -EINVAL, error);
        free(made);
        return -EINVAL;
    }
    made->connection.hello.role = options->mode == SIGPIPE_LATEST ? ROLE_LATEST : ROLE_LOSSLESS;
    int rc = connection_open(&made->connection, stream, &options->connection);

    if (rc < 0) {
        connection_report(&made->connection, rc, error);
        sigpipe_consumer_close(made);
        return rc;
    }
    made->session = made->connection.newest->welcome.session;
    made->sequence = made->connection.newest->welcome.sequence;
    made->ended_session = made->connection.newest->welcome.last_end.session;
    *consumer = made;
    return 0;
}

int sigpipe_consumer_next(struct sigpipe_consumer *consumer, struct sigpipe_frame *frame,
                          int timeout_ms)
{
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = 0;

    while (rc == 0 && (rc = try_next(consumer, frame)) == -EAGAIN)
        rc = connection_wait(&consumer->connection, &wait);
    return rc;
}

/* The user's reads come before this look: a link not dropped by now kept the frame whole. */
static bool was_dropped(const struct attachment *attachment)
{
    word_order_reads();
    return word_load(&attachment->link.memory->state) == LINK_DROPPED;
}

int sigpipe_consumer_verify(struct sigpipe_consumer *consumer, const struct sigpipe_frame *frame)
{
    uint32_t slot;
    const struct attachment *attachment =
        connection_find(&consumer->connection, frame->opaque, &slot);

    if (!attachment)
        return -EINVAL;
    return was_dropped(attachment) ? connection_check(&consumer->connection) : 0;
}

int sigpipe_consumer_release(struct sigpipe_consumer *consumer, const struct sigpipe_frame *frame)
{
    struct connection *connection = &consumer->connection;
    uint32_t slot;
    struct attachment *attachment = connection_find(connection, frame->opaque, &slot);

    if (!attachment)
        return -EINVAL;
    bool dropped = was_dropped(attachment);

    attachment->receipts[slot] = 0;
    if (attachment == connection->newest) {
        hand_back(consumer, slot);
        if (attachment->kept == 1)
            release_mark(consumer);
    }
    connection_let_go(connection, attachment);
    return dropped ? connection_check(connection) : 0;
}

void sigpipe_consumer_close(struct sigpipe_consumer *consumer)
{
    static const struct descriptor goodbye = {.kind = DESCRIPTOR_FINISHED};

    if (!consumer)
        return;
    struct connection *connection = &consumer->connection;

    if (connection->newest && connection->state == CONNECTION_ATTACHED &&
        connection->owner == getpid())
        connection_send(connection, &goodbye);
    connection_close(connection);
    free(consumer);
}

uint64_t sigpipe_consumer_position(const struct sigpipe_consumer *consumer, uint32_t *session)
{
    *session = consumer->session;
    return consumer->sequence;
}

int sigpipe_consumer_fd(const struct sigpipe_consumer *consumer)
{
    return consumer->connection.poller;
}

const struct sigpipe_stream_info *sigpipe_consumer_info(const struct sigpipe_consumer *consumer)
{
    return &consumer->connection.newest->info;
}

const char *sigpipe_consumer_error(const struct sigpipe_consumer *consumer)
{
    return consumer->connection.error.text;
}
