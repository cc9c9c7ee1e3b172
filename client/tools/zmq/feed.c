/* `sigpiped-ctl feed INPUT tcp://...`: bare samples, or frames with their metadata, from ZeroMQ. */
#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/flow/feeder.h"
#include "client/tools/zmq/commands.h"
#include "client/tools/zmq/endpoint.h"
#include "client/tools/zmq/header.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zmq.h>

#define DONE 1
/* With "Pass Tags", GNU Radio's messages begin with this, a 64-bit offset and a 64-bit count. */
#define TAGS_MAGIC "\xf0\x5f\x01"
#define TAGS_COUNT_AT 11

struct receiver {
    struct endpoint endpoint;
    struct feeder input;
    bool has_uncounted; /* frames may be lost that nothing tells of */
    zmq_msg_t parts[2];

    /* With metadata. */
    uint64_t session;
    uint64_t position;
    bool awaits_return; /* the peer went in mid-session, and only its next message can count that */

    /* Bare. */
    bool is_bare;
    struct sigpipe_slot slot;
    size_t filled; /* bytes of `slot`, which is held while this is not 0 */
};

/* While it waits, ZeroMQ's queues fill: PUSH is then held back, and PUB drops. */
static int await_slot(struct receiver *receiver, struct error *error)
{
    int result = receiver->input.producer ? 0 : feeder_open(&receiver->input, error);

    if (result < 0)
        return result;
    for (;;) {
        if (receiver->is_bare && (result = endpoint_limit_queue(&receiver->endpoint, error)) < 0)
            return result;
        result = feeder_acquire(&receiver->input, &receiver->slot, ENDPOINT_WEIGH_MS, error);
        if (result != -EAGAIN)
            return result;
        if (stop_requested())
            return DONE;
        if ((result = endpoint_wait(&receiver->endpoint, NULL, 0, error)) < 0)
            return result;
    }
}

static bool has_tags(const char *data, size_t bytes)
{
    uint64_t count;

    if (bytes < TAGS_COUNT_AT + sizeof count || memcmp(data, TAGS_MAGIC, strlen(TAGS_MAGIC)) != 0)
        return false;
    memcpy(&count, data + TAGS_COUNT_AT, sizeof count);
    return count < bytes;
}

static int take_samples(struct receiver *receiver, const char *data, size_t bytes,
                        struct error *error)
{
    const struct geometry *geometry = &receiver->input.geometry;
    struct sigpipe_slot *slot = &receiver->slot;
    int result = 0;

    if (geometry->line_bits * geometry->lines % 8)
        return error_set(error, -EINVAL, "bare samples need frames of whole bytes; change `lines`");
    if (!receiver->is_bare && has_tags(data, bytes))
        return error_set(error, -EINVAL,
                         "the peer sends tags among its samples; turn off Pass Tags");
    if (receiver->endpoint.links.peers > 1 &&
        (receiver->filled || bytes % geometry_bytes(geometry, geometry->lines)))
        return error_set(error, -EIO,
                         "a second peer came, whose samples would mix with the first's; several "
                         "must send whole frames");
    receiver->is_bare = true;
    receiver->has_uncounted |= receiver->endpoint.pubsub;
    while (result == 0 && bytes && feeder_wants_more(&receiver->input)) {
        if (!receiver->filled && (result = await_slot(receiver, error)) != 0)
            break;
        size_t step = min_u64(bytes, slot->bytes - receiver->filled);

        memcpy((char *)slot->data + receiver->filled, data, step);
        data += step;
        bytes -= step;
        receiver->filled = (receiver->filled + step) % slot->bytes;
        if (!receiver->filled)
            result = feeder_commit(&receiver->input, slot, error);
    }
    return result;
}

/* Whole lines become a short frame. */
static int end_session(struct receiver *receiver, int result, struct error *error)
{
    const struct geometry *geometry = &receiver->input.geometry;
    uint32_t lines = (uint32_t)(8 * receiver->filled / geometry->line_bits);
    size_t over = receiver->filled - geometry_bytes(geometry, lines);

    if (over)
        print_message("%s: %zu byte%s after the last whole line left out", receiver->endpoint.url,
                      over, plural(over));
    receiver->slot.lines = lines;
    if (lines && result >= 0)
        result = feeder_commit(&receiver->input, &receiver->slot, error);
    receiver->filled = 0;
    receiver->session = 0;
    return feeder_close(&receiver->input, result, error);
}

static int check_frame(const struct feeder *input, struct header *header, size_t bytes,
                       struct error *error)
{
    const struct geometry *geometry = &input->geometry;
    struct format format;
    const char *field = NULL;

    header->format[sizeof header->format - 1] = '\0';
    if (format_parse(header->format, &format, error) < 0 || !format_equal(format, geometry->format))
        field = "format";
    else if (header->samples != geometry->samples)
        field = "samples";
    else if (header->lines > geometry->lines)
        field = "lines";
    else if (header->channels != geometry->channels)
        field = "channels";
    else if (geometry->channels > 1 && header->planar != geometry->planar)
        field = "layout";
    else if (header->line_bits != geometry->line_bits)
        field = "line_stride";
    if (field)
        return error_set(error, -EINVAL,
                         "%s differs: the peer sends %s, %u samples, %u lines and %u channels, and "
                         "input %s has %s, %u, %u and %u",
                         field, header->format, header->samples, header->lines, header->channels,
                         input->name, format_name(geometry->format), geometry->samples,
                         geometry->lines, geometry->channels);
    if (bytes != geometry_bytes(geometry, header->lines))
        return error_set(error, -EPROTO, "a frame of %u lines came as %zu bytes", header->lines,
                         bytes);
    return 0;
}

/* Counts what the sender lost, and what was lost on the way. */
static int follow_position(struct receiver *receiver, const struct header *header,
                           struct error *error)
{
    if (receiver->session && header->session != receiver->session) {
        print_message("%s: the peer began again without ending its frames", receiver->endpoint.url);
        receiver->has_uncounted = true;
        end_session(receiver, -EIO, error);
    }
    if (!receiver->session) {
        receiver->session = header->session;
        receiver->position = header->position - min_u64(header->missed, header->position);
        if (receiver->position)
            print_message("%s: joining at the peer's frame %" PRIu64, receiver->endpoint.url,
                          receiver->position);
    }
    if (header->position < receiver->position)
        return error_set(error, -EPROTO, "the peer's frames came out of order");
    uint64_t lost = header->position - receiver->position;
    int result = receiver->input.producer ? 0 : feeder_open(&receiver->input, error);

    receiver->position = header->position + 1;
    receiver->awaits_return = false;
    return result < 0 ? result : feeder_skip(&receiver->input, lost, error);
}

static int take_end(struct receiver *receiver, const struct header *header, struct error *error)
{
    bool finished = header->kind == HEADER_FINISHED;

    error_format(error, "the peer's producer aborted");
    int result = end_session(receiver, finished ? 0 : -EIO, error);

    if (!receiver->endpoint.follow)
        return result < 0 ? result : DONE;
    if (result < 0)
        print_message("%s: %s", receiver->endpoint.url, error->text);
    return 0;
}

static int take_frame(struct receiver *receiver, size_t bytes, struct error *error)
{
    struct header header;
    int result = 0;

    memcpy(&header, zmq_msg_data(&receiver->parts[0]), sizeof header);
    if (header.version != HEADER_VERSION || header.kind > HEADER_ABORTED || !header.session)
        return error_set(error, -EPROTO, "the peer's metadata is of version %u, and this reads %d",
                         header.version, HEADER_VERSION);
    if (header.kind == HEADER_FRAME)
        result = check_frame(&receiver->input, &header, bytes, error);
    if (result < 0 || (result = follow_position(receiver, &header, error)) < 0)
        return result;
    if (header.kind != HEADER_FRAME)
        return take_end(receiver, &header, error);
    if (!header.lines) /* an empty list of detections, which an input cannot carry */
        return 0;
    if ((result = await_slot(receiver, error)) != 0)
        return result;
    memcpy(receiver->slot.data, zmq_msg_data(&receiver->parts[1]), bytes);
    receiver->slot.lines = header.lines;
    receiver->slot.timestamp_ns = header.timestamp_ns;
    receiver->slot.tag = header.tag;
    return feeder_commit(&receiver->input, &receiver->slot, error);
}

/* One part is samples. Two are metadata and a frame, or a GNU Radio key and samples. */
static int take_message(struct receiver *receiver, struct error *error)
{
    zmq_msg_t *first = &receiver->parts[0];
    zmq_msg_t *last = first;

    if (zmq_msg_recv(first, receiver->endpoint.socket, ZMQ_DONTWAIT) < 0)
        return 0;
    if (endpoint_is_revoked(&receiver->endpoint, first))
        return 0;
    if (zmq_msg_more(first) &&
        (zmq_msg_recv(++last, receiver->endpoint.socket, 0) < 0 || zmq_msg_more(last)))
        return error_set(error, -EPROTO, "a message has more than two parts");
    bool has_metadata = last != first && zmq_msg_size(first) == sizeof(struct header) &&
                        memcmp(zmq_msg_data(first), HEADER_MAGIC, sizeof HEADER_MAGIC) == 0;

    if (has_metadata && receiver->endpoint.gate.most_peers > 1)
        return error_set(
            error, -EINVAL,
            "--peers takes only bare frames, since the gaps and ends of several "
            "streams cannot be joined; give each sender an input and a feed, or --bare");
    if (has_metadata ? receiver->is_bare : receiver->session != 0)
        return error_set(error, -EPROTO, "some messages have metadata and some have none");
    return has_metadata ? take_frame(receiver, zmq_msg_size(last), error)
                        : take_samples(receiver, zmq_msg_data(last), zmq_msg_size(last), error);
}

static int explain_departure(const struct endpoint *endpoint, bool is_bare, struct error *error)
{
    const struct departure *departure = &endpoint->links.departure;

    if (departure->was_broken)
        return error_set(
            error, -EMSGSIZE,
            "%s: refused a message from %s: it is over the limit of %g MiB, or malformed",
            endpoint->url, departure->name, (double)endpoint->longest_bytes / MIB);
    for (const struct link *link = endpoint->links.first; is_bare && link; link = link->next)
        if (link->is_closed && link->is_revoked)
            return error_set(error, -EACCES, "%s: the samples of %s were cut short", endpoint->url,
                             link->name);
    /* ZeroMQ stops reading an ipc socket that is hung up while its own queue is full. */
    if (is_bare && departure->unread_bytes)
        return error_set(error, -EIO,
                         "%s: the peer has gone, and ZeroMQ dropped its last %" PRIu64
                         " bytes; use tcp://127.0.0.1:PORT, which keeps them",
                         endpoint->url, departure->unread_bytes);
    return 0;
}

/* Bare samples have no end mark and no count, so they end with their last connection. */
static int take_departure(struct receiver *receiver, struct error *error)
{
    struct endpoint *endpoint = &receiver->endpoint;
    bool ends = receiver->is_bare && !endpoint->links.peers;
    int result = explain_departure(endpoint, receiver->is_bare, error);

    receiver->has_uncounted |= result < 0;
    receiver->awaits_return = receiver->session != 0;
    if (result == -EACCES && (!ends || endpoint->follow)) {
        print_message("%s", error->text);
        end_session(receiver, result, error);
        receiver->is_bare = !ends;
        return 0;
    }
    if (result < 0)
        return result;
    if (receiver->session || receiver->is_bare)
        print_message("%s: the peer has gone (%s)%s", endpoint->url, endpoint->links.departure.name,
                      ends                    ? ", which ends its samples"
                      : endpoint->links.peers ? ""
                                              : "; waiting for it");
    if (!ends)
        return 0;
    receiver->is_bare = false;
    return endpoint->follow ? end_session(receiver, 0, error) : DONE;
}

/* What a peer sent is used up before its going is acted on. */
static int step(struct receiver *receiver, struct error *error)
{
    struct endpoint *endpoint = &receiver->endpoint;
    struct links *links = &endpoint->links;
    zmq_pollitem_t input = {endpoint->socket, .events = ZMQ_POLLIN};
    bool was_sure = endpoint_is_sure(endpoint);
    bool had_settled = links_have_settled(links);
    int result = endpoint_wait(endpoint, was_sure ? &input : NULL,
                               had_settled && was_sure ? 0 : STOP_POLL_MS, error);

    if (result < 0)
        return result;
    if (!was_sure || !endpoint_is_sure(endpoint))
        return endpoint_check_patience(endpoint, error);
    if (result > 0) {
        if ((result = take_message(receiver, error)) < 0)
            error_prefix(error, "%s", endpoint->url);
        return result;
    }
    if (!had_settled || !links_have_settled(links))
        return links->departure.of_peer ? 0 : endpoint_check_patience(endpoint, error);
    if (links->departure.of_peer)
        result = take_departure(receiver, error);
    links_forget_closed(links);
    return result;
}

static int run(struct receiver *receiver, struct error *error)
{
    struct feeder *input = &receiver->input;
    int result = 0;

    while (result == 0 && feeder_wants_more(input))
        if ((result = step(receiver, error)) == 0)
            result = feeder_tend(input, error);
    result = end_session(receiver, result, error);
    if (receiver->has_uncounted || receiver->awaits_return)
        print_message("%s: %" PRIu64 " frame%s fed, with gaps of %" PRIu64
                      " in all; other losses could not be counted",
                      receiver->endpoint.url, input->frames, plural(input->frames), input->skipped);
    else
        feeder_report(input, receiver->endpoint.url);
    return result;
}

int socket_feed(char **words, struct error *error)
{
    struct receiver receiver = {.input = {.connection.name = "feed", .awaits_daemon = true}};
    struct endpoint *endpoint = &receiver.endpoint;
    struct feeder *input = &receiver.input;
    const struct usage usage = {
        .command = "feed",
        .operands = "INPUT tcp://HOST:PORT|ipc://PATH",
        .about = "Feeds INPUT from ZeroMQ: frames with metadata, as record sends them, or bare "
                 "samples,\nas GNU Radio does. Any address but loopback takes keys.",
        .min_operands = 2,
        .max_operands = 2,
        .flags = {{"frames", "N", "stop after N frames", .count = &input->limit},
                  {"name", "NAME", "what status calls this producer (feed)",
                   .client = &input->connection.name},
                  {"quiet", NULL, FEED_QUIET_HELP, .on = &input->quiet},
                  ENDPOINT_FLAGS(receiver.endpoint)},
    };
    struct args args = args_parse(&usage, words);

    input->name = args.operands[0];
    int result = endpoint_check(endpoint, &args, false, &input->connection, error);

    if (result < 0 || (result = stop_install(error)) < 0)
        return result;
    input->cannot_wait = endpoint->pubsub;
    result = feeder_learn(input, error);
    if (result == 0)
        result =
            endpoint_open(endpoint, geometry_bytes(&input->geometry, input->geometry.lines), error);
    for (size_t i = 0; i < COUNT_OF(receiver.parts); i++)
        zmq_msg_init(&receiver.parts[i]);
    if (result == 0)
        result = run(&receiver, error);
    for (size_t i = 0; i < COUNT_OF(receiver.parts); i++)
        zmq_msg_close(&receiver.parts[i]);
    endpoint_close(endpoint);
    feeder_free(input);
    return result;
}
