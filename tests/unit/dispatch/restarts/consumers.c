/* A wait_for name, a lossless consumer and a latest one on each stream, which count every frame. */
#include "tests/unit/dispatch/restarts/world.h"

#define MOST_HELD 3

enum kind {
    AWAITED,
    VISITOR,
    VIEWER,
    KINDS,
};

struct holding {
    struct descriptor descriptor;
    const struct link_memory *from;
};

struct consumer {
    struct process process;
    struct position taken;
    struct position released;
    struct holding held[MOST_HELD + 1];
    uint32_t held_count;
    uint64_t counted; /* of all the world's frames: those that it has had, or was told it missed */
    uint64_t counted_released;
    uint64_t stalled_until;
};

static struct consumer consumers[STREAMS][KINDS];

void consumers_reset(void)
{
    memset(consumers, 0, sizeof consumers);
}

/* How many of the world's frames lie before a position. */
static uint64_t count_to(struct position position)
{
    for (const struct session *each = world.sessions; position.session; each++) {
        EXPECT(each < world.sessions + world.session_count);
        if (each->id == position.session)
            return each->base + min_u64(position.sequence, each->frames);
    }
    return 0;
}

static struct position end_of(const struct descriptor *descriptor)
{
    return (struct position){descriptor->kind == DESCRIPTOR_FRAME ? descriptor_next(descriptor)
                                                                  : SEQUENCE_END,
                             descriptor->session};
}

/* Whether the group of one of the world's frames lacks a frame, or has two kinds of settings. */
static bool group_may_be_lost(uint64_t frame, uint32_t frames)
{
    const struct session *session = world.sessions;

    while (frame >= session->base + session->frames)
        session++;
    uint64_t first = frame - (frame - session->base) % frames;

    for (uint64_t i = first; i < first + frames; i++)
        if (i == session->base + session->frames || world.may_be_lost[i] ||
            world.meanings[i] != world.meanings[first])
            return true;
    return false;
}

/* The frames of each result. 0 where there are windows or runs on the way. */
static const uint32_t group_frames[STREAMS] = {
    [RAW] = 1,
    [LINES] = 1,
    [GROUPS] = REPEATS,
    [LINES_OF_LINES] = 1,
    [GROUPS_OF_UNREAD] = REPEATS,
    [GROUPS_OF_GROUPS] = 2 * REPEATS,
};

static void take(struct consumer *consumer, uint32_t stream, enum kind kind,
                 const struct descriptor *descriptor)
{
    if (descriptor->kind == DESCRIPTOR_NONE)
        return;
    uint64_t end = count_to(end_of(descriptor));
    uint32_t group = group_frames[stream];

    EXPECT(consumer->counted + descriptor->missed + descriptor->covers == end);
    EXPECT(count_to((struct position){descriptor_next(descriptor), descriptor->session}) == end);
    for (uint64_t i = 0; group && kind != VIEWER && i < descriptor->missed; i++)
        EXPECT(group_may_be_lost(consumer->counted + i, group));
    if (group && descriptor->kind == DESCRIPTOR_FRAME)
        EXPECT(descriptor->covers == group && descriptor_next(descriptor) % group == 0);
    if (group && stream != RAW && descriptor->kind == DESCRIPTOR_FRAME) {
        EXPECT(descriptor->generation == world.meanings[end - 1]);
        world.reached[PATH_frame_had_earlier_settings] += descriptor->generation != world.meaning;
    }
    consumer->counted = end;
    consumer->taken = end_of(descriptor);
    if (kind != VIEWER || descriptor->kind == DESCRIPTOR_FRAME)
        consumer->held[consumer->held_count++] =
            (struct holding){*descriptor, consumer->process.link.memory};
}

static uint64_t first_unreleased(const struct consumer *consumer)
{
    if (!consumer->held_count)
        return consumer->taken.sequence;
    return consumer->released.session == consumer->taken.session ? consumer->released.sequence : 0;
}

static void release(struct consumer *consumer)
{
    struct process *process = &consumer->process;
    struct holding oldest = consumer->held[0];

    memmove(consumer->held, consumer->held + 1, --consumer->held_count * sizeof oldest);
    consumer->released = end_of(&oldest.descriptor);
    consumer->counted_released = count_to(consumer->released);
    bookmark_set(&process->lease.reached, consumer->released);
    if (oldest.from == process->link.memory)
        process_send(process,
                     (struct descriptor){.kind = DESCRIPTOR_FRAME, .slot = oldest.descriptor.slot});
    else
        word_store(&process->link.memory->settled, consumer->released.sequence);
}

static void attach(struct consumer *consumer, uint32_t stream, enum kind kind)
{
    struct wire_welcome welcome;
    bool is_back = consumer->process.lives;

    EXPECT(process_attach(&consumer->process, stream, kind == VIEWER ? ROLE_LATEST : ROLE_LOSSLESS,
                          kind == AWAITED ? KEEPER : "other", consumer->taken,
                          first_unreleased(consumer), &welcome));
    if (!is_back) {
        consumer->held_count = 0;
        consumer->taken = consumer->released = welcome.position;
        consumer->counted =
            kind == AWAITED ? consumer->counted_released : count_to(welcome.position);
    }
    world.reached[PATH_came_back_with_frames_in_hand] += consumer->held_count > 0;
    world.reached[PATH_end_came_in_a_welcome] += welcome.end.kind != DESCRIPTOR_NONE;
    take(consumer, stream, kind, &welcome.end);
}

/* It takes nothing past an end mark before it has released that. */
static bool has_room(const struct consumer *consumer, enum kind kind)
{
    uint32_t held = consumer->held_count;

    return !held || (kind != VIEWER && held < MOST_HELD &&
                     consumer->held[held - 1].descriptor.kind == DESCRIPTOR_FRAME);
}

static void consume(struct consumer *consumer, uint32_t stream, enum kind kind)
{
    struct process *process = &consumer->process;
    struct letter letter = {0};

    if (consumer->held_count && (!has_room(consumer, kind) || one_in(3))) {
        release(consumer);
    } else if (kind == VIEWER ? mailbox_take(&process->link.memory->mailbox, &letter)
                              : ring_claim(&process->link.offered, &letter.frame, 1)) {
        take(consumer, stream, kind, &letter.frame);
        take(consumer, stream, kind, &letter.end);
    } else if (world.dispatch && !process_is_attached(process)) {
        attach(consumer, stream, kind);
    }
}

void consumers_step(void)
{
    uint32_t stream = draw(0, world.stream_count - 1);
    enum kind kind = draw(0, KINDS - 1);
    struct consumer *consumer = &consumers[stream][kind];
    struct process *process = &consumer->process;

    if (stream == UNREAD || (world.step < consumer->stalled_until && !world.calm))
        return;
    if (strikes(200))
        consumer->stalled_until = world.step + draw(1, 2000);
    if (!process->lives && world.dispatch && !process->client)
        attach(consumer, stream, kind);
    else if (process->lives && strikes(150))
        process->lives = false;
    else if (process->lives)
        consume(consumer, stream, kind);
}

bool consumers_have_all(void)
{
    const struct session *last = &world.sessions[world.session_count - 1];

    for (uint32_t stream = 0; stream < world.stream_count; stream++)
        for (enum kind kind = 0; stream != UNREAD && kind < KINDS; kind++)
            if (!consumers[stream][kind].process.lives ||
                consumers[stream][kind].counted != last->base + last->frames)
                return false;
    return true;
}
