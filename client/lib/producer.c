/* A producer: fills slots and commits them, and sends again what a departed daemon never took. */
#include "client/lib/connection.h"

#include "common/base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLOSE_TIMEOUT_MS 10000
#define PROBE_INTERVAL_NS (50 * NS_PER_MS)

/* A frame or end mark that no daemon has taken. */
struct unsent {
    struct unsent *next;
    struct attachment *attachment; /* where a frame's bytes lie */
    struct descriptor descriptor;
};

struct sigpipe_producer {
    struct connection connection;
    struct sigpipe_stream_info info; /* a copy that outlasts attachments */
    uint64_t sequence;               /* the next to be spent */
    uint32_t held;
    uint32_t *spare; /* cancelled slots of the newest attachment */
    uint32_t spare_count;
    struct unsent *backlog; /* empty, unless the daemon has restarted */
    struct unsent **backlog_end;
    uint64_t next_probe_ns;
    bool finished;
};

static int out_of_memory(struct sigpipe_producer *producer)
{
    producer->connection.failure = -ENOMEM;
    return error_set(&producer->connection.error, -ENOMEM, "out of memory");
}

static int insert_unsent(struct sigpipe_producer *producer, struct unsent **at,
                         struct attachment *attachment, const struct descriptor *descriptor)
{
    struct unsent *unsent = malloc(sizeof *unsent);

    if (!unsent)
        return out_of_memory(producer);
    *unsent = (struct unsent){.next = *at, .attachment = attachment, .descriptor = *descriptor};
    attachment->kept++;
    *at = unsent;
    if (!unsent->next)
        producer->backlog_end = &unsent->next;
    return 0;
}

static void remove_unsent(struct sigpipe_producer *producer)
{
    struct unsent *unsent = producer->backlog;

    producer->backlog = unsent->next;
    if (!producer->backlog)
        producer->backlog_end = &producer->backlog;
    connection_let_go(&producer->connection, unsent->attachment);
    free(unsent);
}

/* Commits that the departed daemon did not acknowledge go back to the front of the backlog. */
static int recall_commits(struct sigpipe_producer *producer)
{
    struct attachment *attachment = producer->connection.newest;
    struct ring *ring = &attachment->link.returned;
    uint64_t taken = ring_acknowledged(ring);

    producer->connection.state = CONNECTION_AWAY;
    for (uint64_t position = ring->cursor; position > taken; position--) {
        int rc =
            insert_unsent(producer, &producer->backlog, attachment, ring_entry(ring, position - 1));
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int adopt_attachment(struct sigpipe_producer *producer)
{
    const struct wire_welcome *welcome = &producer->connection.newest->welcome;

    /* A later daemon must continue this session, with room for the frames of this one. */
    producer->connection.hello.session = welcome->session;
    if (!producer->connection.hello.lines)
        producer->connection.hello.lines = welcome->lines;
    producer->info = producer->connection.newest->info;
    free(producer->spare);
    producer->spare_count = 0;
    producer->spare = calloc(welcome->slot_count, sizeof *producer->spare);
    return producer->spare ? 0 : out_of_memory(producer);
}

static bool take_slot(struct sigpipe_producer *producer, uint32_t *slot)
{
    struct attachment *attachment = producer->connection.newest;
    struct descriptor offer;

    if (producer->spare_count) {
        *slot = producer->spare[--producer->spare_count];
        return true;
    }
    if (!ring_next(&attachment->link.offered, &offer)) {
        /* Tells the daemon that the stream is held back, even while the user has other slots. */
        ring_acknowledge(&attachment->link.offered);
        return false;
    }
    *slot = offer.slot;
    return true;
}

/* Lets the daemon count skips before the next commit shows them. */
static void tell_skips(struct sigpipe_producer *producer)
{
    if (producer->connection.state == CONNECTION_ATTACHED && !producer->backlog)
        word_store(&producer->connection.newest->link.memory->spent, producer->sequence);
}

/* The one place where a frame is copied: from a departed daemon's slot into its successor's. */
static void send_backlog(struct sigpipe_producer *producer)
{
    struct attachment *newest = producer->connection.newest;

    while (producer->backlog) {
        const struct attachment *origin = producer->backlog->attachment;
        struct descriptor descriptor = producer->backlog->descriptor;
        uint32_t slot;

        if (descriptor.kind == DESCRIPTOR_FRAME && origin != newest) {
            if (!take_slot(producer, &slot))
                return;
            memcpy(attachment_slot(newest, slot), attachment_slot(origin, descriptor.slot),
                   attachment_frame_bytes(origin, descriptor.lines));
            descriptor.slot = slot;
        }
        connection_send(&producer->connection, &descriptor);
        remove_unsent(producer);
    }
    tell_skips(producer);
}

static int reconnect(struct sigpipe_producer *producer)
{
    struct connection *connection = &producer->connection;

    connection->hello.sequence =
        producer->backlog ? producer->backlog->descriptor.sequence : producer->sequence;
    int rc = connection_restore(connection);

    return rc > 0 ? adopt_attachment(producer) : rc;
}

/* Does, without waiting, whatever a restart of the daemon calls for. */
static int catch_up(struct sigpipe_producer *producer)
{
    struct connection *connection = &producer->connection;
    int rc = connection_check(connection);

    if (rc == 0 && connection->state == CONNECTION_ENDED)
        rc = recall_commits(producer);
    if (rc < 0 || (producer->finished && !producer->backlog))
        return rc;
    if (connection->state != CONNECTION_ATTACHED)
        rc = reconnect(producer);
    if (rc == 0 && connection->state == CONNECTION_ATTACHED && producer->backlog)
        send_backlog(producer);
    return rc;
}

static int submit(struct sigpipe_producer *producer, struct attachment *attachment,
                  const struct descriptor *descriptor)
{
    struct connection *connection = &producer->connection;

    if (connection->state == CONNECTION_ATTACHED && attachment == connection->newest &&
        !producer->backlog) {
        connection_send(connection, descriptor);
        return 0;
    }
    return insert_unsent(producer, producer->backlog_end, attachment, descriptor);
}

static int check_usable(struct sigpipe_producer *producer)
{
    if (producer->connection.failure)
        return producer->connection.failure;
    if (producer->finished)
        return error_set(&producer->connection.error, -EINVAL, "this producer has finished");
    return 0;
}

static void state_geometry(struct wire_hello *hello, const struct sigpipe_producer_options *options)
{
    hello->role = ROLE_PRODUCER;
    snprintf(hello->format, sizeof hello->format, "%s", options->format ? options->format : "");
    hello->samples = options->samples;
    hello->lines = options->lines;
    hello->channels = options->channels ? options->channels : 1;
    hello->planar = options->layout;
    hello->line_stride = options->line_stride;
}

int sigpipe_producer_open(struct sigpipe_producer **producer, const char *input,
                          const struct sigpipe_producer_options *options,
                          struct sigpipe_error *error)
{
    static const struct sigpipe_producer_options unstated;
    struct sigpipe_producer *made = calloc(1, sizeof *made);

    *producer = NULL;
    if (!made)
        return connection_report(NULL, -ENOMEM, error);
    if (!options)
        options = &unstated;
    made->backlog_end = &made->backlog;
    state_geometry(&made->connection.hello, options);
    int rc = connection_open(&made->connection, input, &options->connection);

    if (rc == 0)
        rc = adopt_attachment(made);
    if (rc < 0) {
        connection_report(&made->connection, rc, error);
        sigpipe_producer_abort(made);
        return rc;
    }
    *producer = made;
    return 0;
}

/* -EAGAIN while there is no slot. A departed daemon's spare slots serve until the next is found. */
static int try_acquire(struct sigpipe_producer *producer, struct sigpipe_slot *slot)
{
    struct connection *connection = &producer->connection;
    uint32_t index;
    int rc = catch_up(producer);

    if (rc < 0)
        return rc;
    const struct attachment *attachment = connection->newest;

    if (producer->held >= attachment->info.slots)
        return error_set(&connection->error, -EDEADLK,
                         "this producer holds all %u slots; commit or cancel one, or raise `slots`",
                         attachment->info.slots);
    if (connection->state == CONNECTION_ATTACHED && producer->backlog)
        return -EAGAIN;
    if (!take_slot(producer, &index))
        return -EAGAIN;
    *slot = (struct sigpipe_slot){
        .data = attachment_slot(attachment, index),
        .bytes = attachment_frame_bytes(attachment, connection->hello.lines),
        .lines = connection->hello.lines,
    };
    connection_lend(connection, index, slot->opaque);
    producer->held++;
    return 0;
}

int sigpipe_producer_acquire(struct sigpipe_producer *producer, struct sigpipe_slot *slot,
                             int timeout_ms)
{
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = check_usable(producer);

    while (rc == 0 && (rc = try_acquire(producer, slot)) == -EAGAIN)
        rc = connection_wait(&producer->connection, &wait);
    return rc;
}

static void take_back(struct sigpipe_producer *producer, struct attachment *attachment,
                      uint32_t index)
{
    attachment->receipts[index] = 0;
    producer->held--;
    connection_let_go(&producer->connection, attachment);
}

int sigpipe_producer_commit(struct sigpipe_producer *producer, const struct sigpipe_slot *slot)
{
    struct connection *connection = &producer->connection;
    uint32_t index;
    int rc = check_usable(producer);

    if (rc < 0)
        return rc;
    struct attachment *attachment = connection_find(connection, slot->opaque, &index);

    if (!attachment)
        return -EINVAL;
    if (slot->lines < 1 || slot->lines > connection->hello.lines)
        return error_set(&connection->error, -EINVAL, "a frame has 1 to %u lines, not %u",
                         connection->hello.lines, slot->lines);
    struct descriptor commit = {
        .kind = DESCRIPTOR_FRAME,
        .slot = index,
        .lines = slot->lines,
        .sequence = producer->sequence++,
        .timestamp_ns = slot->timestamp_ns ? slot->timestamp_ns : clock_read_ns(CLOCK_REALTIME),
        .tag = slot->tag,
        .committed_ns = clock_now_ns(),
    };

    rc = submit(producer, attachment, &commit);
    take_back(producer, attachment, index);
    /* A producer with slots to spare never waits, and would not notice that the daemon died. */
    if (commit.committed_ns >= producer->next_probe_ns) {
        producer->next_probe_ns = commit.committed_ns + PROBE_INTERVAL_NS;
        connection_probe(connection);
    }
    return rc < 0 ? rc : catch_up(producer);
}

int sigpipe_producer_cancel(struct sigpipe_producer *producer, const struct sigpipe_slot *slot)
{
    uint32_t index;
    struct attachment *attachment = connection_find(&producer->connection, slot->opaque, &index);

    if (!attachment)
        return -EINVAL;
    if (attachment == producer->connection.newest && !producer->connection.failure)
        producer->spare[producer->spare_count++] = index;
    take_back(producer, attachment, index);
    return 0;
}

int sigpipe_producer_skip(struct sigpipe_producer *producer, uint64_t frames)
{
    int rc = check_usable(producer);

    if (rc < 0)
        return rc;
    if (frames >= SEQUENCE_LIMIT - producer->sequence)
        return error_set(&producer->connection.error, -EINVAL,
                         "sequence numbers end at 2^62, and this skip would pass that");
    producer->sequence += frames;
    tell_skips(producer);
    return 0;
}

static int try_flush(struct sigpipe_producer *producer)
{
    int rc = catch_up(producer);

    return rc == 0 && producer->backlog ? -EAGAIN : rc;
}

int sigpipe_producer_flush(struct sigpipe_producer *producer, int timeout_ms)
{
    struct wait wait = {.timeout_ms = timeout_ms};
    const struct ring *commits = &producer->connection.newest->link.returned;
    int rc = check_usable(producer);

    /* A commit that is not taken yet may lie in the ring of a daemon that has just died. */
    if (rc == 0 && ring_acknowledged(commits) != commits->cursor)
        connection_probe(&producer->connection);
    while (rc == 0 && (rc = try_flush(producer)) == -EAGAIN)
        rc = connection_wait(&producer->connection, &wait);
    return rc;
}

static int try_finish(struct sigpipe_producer *producer)
{
    int rc = catch_up(producer);
    const struct ring *ring = &producer->connection.newest->link.returned;

    if (rc < 0)
        return rc;
    return producer->backlog || ring_acknowledged(ring) != ring->cursor ? -EAGAIN : 0;
}

int sigpipe_producer_finish(struct sigpipe_producer *producer, int timeout_ms)
{
    struct connection *connection = &producer->connection;
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = connection->failure;

    if (rc == 0 && !producer->finished) {
        struct descriptor end = {.kind = DESCRIPTOR_FINISHED, .sequence = producer->sequence};

        producer->finished = true;
        rc = submit(producer, connection->newest, &end);
    }
    while (rc == 0 && (rc = try_finish(producer)) == -EAGAIN)
        rc = connection_wait(connection, &wait);
    return rc;
}

int sigpipe_producer_close(struct sigpipe_producer *producer)
{
    uint64_t deadline_ns = clock_now_ns() + CLOSE_TIMEOUT_MS * NS_PER_MS;
    int rc = 0;

    if (producer && producer->connection.owner == getpid()) {
        do {
            uint64_t left_ns = deadline_ns - min_u64(clock_now_ns(), deadline_ns);

            rc = sigpipe_producer_finish(producer, (int)(left_ns / NS_PER_MS));
        } while (rc == -EINTR);
    }
    sigpipe_producer_abort(producer);
    return rc;
}

void sigpipe_producer_abort(struct sigpipe_producer *producer)
{
    if (!producer)
        return;
    while (producer->backlog)
        remove_unsent(producer);
    connection_close(&producer->connection);
    free(producer->spare);
    free(producer);
}

int sigpipe_producer_fd(const struct sigpipe_producer *producer)
{
    return producer->connection.poller;
}

const struct sigpipe_stream_info *sigpipe_producer_info(const struct sigpipe_producer *producer)
{
    return &producer->info;
}

const char *sigpipe_producer_error(const struct sigpipe_producer *producer)
{
    return producer->connection.error.text;
}
