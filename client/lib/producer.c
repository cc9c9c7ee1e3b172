/* A producer: fills slots and commits them, and takes up its session with a restarted daemon. */
#include "client/lib/outbox.h"

#include "client/lib/code_guard.h"
#include "client/lib/loan.h"
#include "client/lib/receipts.h"
#include "client/lib/tuned.h"
#include "common/base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLOSE_TIMEOUT_MS 10000
#define PROBE_INTERVAL_NS (50 * NS_PER_MS)

struct sigpipe_producer {
    struct connection connection;
    struct sigpipe_stream_info info; /* a copy that outlasts attachments */
    uint64_t sequence;               /* the next to be spent */
    uint64_t lines;                  /* of the frames before that */
    uint64_t tuning;
    uint64_t mistuned; /* frames, by the links before the newest */
    uint64_t mistuned_taken;
    struct code_guard guard;
    uint32_t held;
    uint32_t *spare; /* cancelled slots of the newest attachment */
    uint32_t spare_count;
    struct outbox outbox;
    uint64_t next_probe_ns;
    bool cannot_wait;
    bool found_no_slot; /* at its last acquire */
    bool finished;
};

/* Makes a lack of memory final. */
static int checked(struct sigpipe_producer *producer, int rc)
{
    if (rc == 0)
        return 0;
    producer->connection.failure = rc;
    return error_set(&producer->connection.error, rc, "out of memory");
}

static struct link *link_of(const struct sigpipe_producer *producer)
{
    return &producer->connection.newest->link;
}

static bool has_backlog(const struct sigpipe_producer *producer)
{
    return outbox_oldest(&producer->outbox) != NULL;
}

static int adopt_attachment(struct sigpipe_producer *producer)
{
    const struct wire_welcome *welcome = &producer->connection.newest->welcome;

    /* A later daemon must have room for the frames of this one. */
    if (!producer->connection.hello.lines)
        producer->connection.hello.lines = welcome->lines;
    producer->info = producer->connection.newest->info;
    word_store(&link_of(producer)->memory->live, producer->cannot_wait);
    free(producer->spare);
    producer->spare_count = 0;
    producer->spare = calloc(welcome->slot_count, sizeof *producer->spare);
    return checked(producer, producer->spare
                                 ? outbox_adopt(&producer->outbox, &producer->connection)
                                 : -ENOMEM);
}

static bool take_slot(struct sigpipe_producer *producer, uint32_t *slot)
{
    struct ring *offers = &link_of(producer)->offered;
    struct descriptor offer;

    if (producer->spare_count) {
        *slot = producer->spare[--producer->spare_count];
        return true;
    }
    if (!ring_next(offers, &offer)) {
        /* Tells the daemon that the stream is held back, even while the user has other slots. */
        ring_acknowledge(offers);
        return false;
    }
    *slot = offer.slot;
    outbox_vacate(&producer->outbox, &producer->connection, *slot);
    return true;
}

/* Lets the daemon count skips before the next commit shows them. */
static void tell_skips(struct sigpipe_producer *producer)
{
    struct connection *connection = &producer->connection;

    if (connection->state != CONNECTION_ATTACHED || has_backlog(producer))
        return;
    if (connection->publisher) {
        connection->progress.spent = producer->sequence;
        publisher_submit(connection->publisher, &connection->progress);
    } else {
        word_store(&link_of(producer)->memory->spent, producer->sequence);
    }
}

static void spend(struct sigpipe_producer *producer, uint64_t frames)
{
    producer->sequence += frames;
    connection_note(&producer->connection,
                    (struct position){producer->sequence, producer->connection.hello.token});
}

static int send_backlog(struct sigpipe_producer *producer)
{
    const struct descriptor *commit;
    uint32_t slot = 0;

    while (producer->connection.state == CONNECTION_ATTACHED &&
           (commit = outbox_oldest(&producer->outbox)) &&
           (commit->kind != DESCRIPTOR_FRAME || take_slot(producer, &slot))) {
        int rc = outbox_send_oldest(&producer->outbox, &producer->connection, slot);

        if (rc < 0)
            return connection_fail(&producer->connection, rc);
    }
    tell_skips(producer);
    return 0;
}

static int reconnect(struct sigpipe_producer *producer)
{
    struct connection *connection = &producer->connection;
    const struct descriptor *oldest = outbox_oldest(&producer->outbox);

    connection->hello.position.sequence = oldest ? oldest->sequence : producer->sequence;
    uint64_t mistuned = word_load(&link_of(producer)->memory->mistuned);
    int rc = connection_restore(connection);

    if (rc <= 0)
        return rc;
    producer->mistuned += mistuned;
    return adopt_attachment(producer);
}

static bool is_let_go(const struct sigpipe_producer *producer)
{
    return producer->finished && word_load(&link_of(producer)->memory->safe) == SEQUENCE_END;
}

/* Does, without waiting, whatever a restart of the daemon calls for. */
static int catch_up(struct sigpipe_producer *producer)
{
    struct connection *connection = &producer->connection;
    int rc = connection_check(connection);

    if (rc < 0 || is_let_go(producer))
        return rc;
    if (connection->state == CONNECTION_ENDED) {
        rc = checked(producer, outbox_recall(&producer->outbox, connection));
        connection->state = CONNECTION_AWAY;
    }
    if (rc == 0 && connection->state != CONNECTION_ATTACHED)
        rc = reconnect(producer);
    if (rc == 0 && has_backlog(producer))
        rc = send_backlog(producer);
    return rc;
}

static int submit(struct sigpipe_producer *producer, struct attachment *attachment,
                  const struct descriptor *commit)
{
    return checked(producer,
                   outbox_submit(&producer->outbox, &producer->connection, attachment, commit));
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
    made->guard.manner.needs_proof = true; /* no likelihood stops a user's own program */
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

void sigpipe_producer_cannot_wait(struct sigpipe_producer *producer)
{
    producer->cannot_wait = true;
    word_store(&link_of(producer)->memory->live, true);
    connection_ring(&producer->connection);
}

/* -EAGAIN, unless only a commit can free one. */
static int explain_no_slot(struct sigpipe_producer *producer)
{
    uint32_t waiting =
        open_group_slots(word_load(&link_of(producer)->memory->open_group), producer->sequence);

    if (producer->held + waiting < producer->info.slots)
        return -EAGAIN;
    return error_set(
        &producer->connection.error, -EDEADLK,
        "this producer holds %u slots, and the frames in the other %u wait for the rest "
        "of their group (repeats); commit one, or raise `slots`",
        producer->held, waiting);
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
    if (connection->state == CONNECTION_ATTACHED && has_backlog(producer))
        return -EAGAIN;
    if (!take_slot(producer, &index))
        return explain_no_slot(producer);
    *slot = (struct sigpipe_slot){
        .bytes = attachment_frame_bytes(attachment, connection->hello.lines),
        .lines = connection->hello.lines,
    };
    rc = connection_lend(connection, index, 0, &slot->data, slot->opaque);
    if (rc == 0)
        producer->held++;
    return rc;
}

int sigpipe_producer_acquire(struct sigpipe_producer *producer, struct sigpipe_slot *slot,
                             int timeout_ms)
{
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = check_usable(producer);

    while (rc == 0 && (rc = try_acquire(producer, slot)) == -EAGAIN)
        rc = connection_wait(&producer->connection, &wait);
    producer->found_no_slot = rc == -ETIMEDOUT;
    return rc;
}

static void take_back(struct sigpipe_producer *producer, struct attachment *attachment,
                      uint32_t index)
{
    connection_take_back(attachment, index);
    producer->held--;
    connection_let_go(&producer->connection, attachment);
}

int sigpipe_producer_device_slot(struct sigpipe_producer *producer, const struct sigpipe_slot *slot,
                                 struct sigpipe_device_slot *on_device)
{
    return connection_device_slot(&producer->connection, slot->opaque, on_device);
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
    /* Work on a GPU may not have written the samples yet. */
    if (!slot_memory_is_on_device(&attachment->slots) &&
        (rc = code_guard_check(&producer->guard, producer_code_rule(producer), &attachment->info,
                               slot_memory_lent(&attachment->slots, index), slot->lines,
                               &connection->error)) < 0)
        return rc;
    struct descriptor commit = {
        .kind = DESCRIPTOR_FRAME,
        .slot = index,
        .lines = slot->lines,
        .sequence = producer->sequence,
        .timestamp_ns = slot->timestamp_ns ? slot->timestamp_ns : clock_read_ns(CLOCK_REALTIME),
        .tag = slot->tag,
        .first_line = producer->lines,
        .tuning = producer->tuning,
        .committed_ns = clock_now_ns(),
    };

    if (attachment->slots.staging &&
        (rc = slot_memory_store(&attachment->slots, index,
                                attachment_frame_bytes(attachment, slot->lines),
                                &connection->error)) < 0)
        return connection_fail(connection, rc);
    spend(producer, 1);
    producer->lines += slot->lines;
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
    spend(producer, frames);
    producer->lines += frames * producer->connection.hello.lines;
    tell_skips(producer);
    if (frames && producer->found_no_slot && !producer->cannot_wait)
        sigpipe_producer_cannot_wait(producer);
    return 0;
}

static int try_flush(struct sigpipe_producer *producer)
{
    int rc = catch_up(producer);
    const struct ring *commits = &link_of(producer)->returned;

    if (rc < 0 || is_let_go(producer))
        return rc;
    return has_backlog(producer) || connection_lags(&producer->connection, 0) ||
                   (producer->finished && ring_acknowledged(commits) != commits->cursor)
               ? -EAGAIN
               : 0;
}

int sigpipe_producer_flush(struct sigpipe_producer *producer, int timeout_ms)
{
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = producer->connection.failure;

    /* A frame that is not safe yet may have been lost with a daemon that has just died. */
    if (rc == 0 &&
        (producer->finished || word_load(&link_of(producer)->memory->safe) < producer->sequence))
        connection_probe(&producer->connection);
    while (rc == 0 && (rc = try_flush(producer)) == -EAGAIN)
        rc = connection_wait(&producer->connection, &wait);
    connection_repeat_news(&producer->connection, &wait);
    return rc;
}

static int try_finish(struct sigpipe_producer *producer)
{
    int rc = catch_up(producer);

    return rc == 0 && !is_let_go(producer) ? -EAGAIN : rc;
}

int sigpipe_producer_finish(struct sigpipe_producer *producer, int timeout_ms)
{
    struct connection *connection = &producer->connection;
    struct wait wait = {.timeout_ms = timeout_ms};
    int rc = connection->failure;

    if (rc == 0 && !producer->finished) {
        struct descriptor end = {.kind = DESCRIPTOR_FINISHED, .sequence = producer->sequence};

        producer->finished = true;
        connection_note_closed(connection);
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
        if (rc == -ETIMEDOUT)
            rc = sigpipe_producer_flush(producer, 0);
    }
    sigpipe_producer_abort(producer);
    return rc;
}

void producer_borrow(struct sigpipe_producer *producer, const struct sigpipe_slot *slot)
{
    connection_borrow(&producer->connection, slot->opaque);
}

uint64_t producer_wanted_tuning(const struct sigpipe_producer *producer)
{
    return word_load(&link_of(producer)->memory->tuning);
}

void producer_set_tuning(struct sigpipe_producer *producer, uint64_t tuning)
{
    producer->tuning = tuning;
}

uint64_t producer_take_mistuned(struct sigpipe_producer *producer)
{
    uint64_t before = producer->mistuned_taken;

    producer->mistuned_taken = producer->mistuned + word_load(&link_of(producer)->memory->mistuned);
    return producer->mistuned_taken - before;
}

struct code_guard *producer_code_guard(struct sigpipe_producer *producer)
{
    return &producer->guard;
}

uint64_t producer_code_rule(const struct sigpipe_producer *producer)
{
    return word_load(&link_of(producer)->memory->code_rule);
}

void producer_leave(struct sigpipe_producer *producer)
{
    connection_leave(&producer->connection);
}

void sigpipe_producer_abort(struct sigpipe_producer *producer)
{
    if (!producer)
        return;
    outbox_free(&producer->outbox, &producer->connection);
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
