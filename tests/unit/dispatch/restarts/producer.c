/* The producer: keeps every frame that is not safe, and sends those again after a crash. */
#include "tests/unit/dispatch/restarts/world.h"

static struct producer {
    struct process process;
    struct session *session;
    bool was_skipped[MOST_FRAMES];
    uint64_t safe;
    uint64_t sent; /* on its newest link */
    uint64_t most_sent;
    bool finished;
    bool end_sent;
} producer;

/* Nobody can send these again, so they are lost if the daemon is killed before they are through. */
static void give_up_unsafe(void)
{
    for (uint64_t i = producer.safe; i < producer.session->frames; i++)
        world.may_be_lost[producer.session->base + i] = true;
}

static void read_safe(void)
{
    uint64_t safe = word_load(&producer.process.link.memory->safe);

    EXPECT(safe <= producer.session->frames || (producer.end_sent && safe == SEQUENCE_END));
    if (safe == SEQUENCE_END) {
        give_up_unsafe();
        producer.process.lives = false;
    } else {
        producer.safe = max_u64(producer.safe, safe);
    }
}

void producer_note_crash(void)
{
    if (!world.session_count || !producer.process.lives)
        return;
    read_safe();
    if (!world.forgets)
        return;
    give_up_unsafe();
    world.reached[PATH_frame_lost_to_other_settings] += producer.safe < producer.session->frames;
}

static void attach(void)
{
    struct process *process = &producer.process;
    struct wire_welcome welcome;
    const struct session *last = world.session_count ? producer.session : NULL;
    uint64_t base = last ? last->base + last->frames : 0;

    if (!process->lives) {
        if (world.calm || process->client || world.session_count == MOST_SESSIONS ||
            base > MOST_FRAMES / 2)
            return;
        producer = (struct producer){.session = &world.sessions[world.session_count++]};
        producer.session->base = base;
    }
    producer.sent = producer.safe;
    producer.end_sent = false;
    EXPECT(process_attach(process, RAW, ROLE_PRODUCER, "producer",
                          (struct position){.sequence = producer.sent}, 0, &welcome));
    producer.session->id = welcome.token;
    world.reached[PATH_finished_across_a_crash] += producer.finished;
}

static void spend(bool skips)
{
    struct session *session = producer.session;

    producer.was_skipped[session->frames] = skips;
    world.may_be_lost[session->base + session->frames++] = skips;
    bookmark_set(&producer.process.lease.reached, (struct position){session->frames, session->id});
}

static void send_next(void)
{
    struct process *process = &producer.process;
    struct descriptor commit = {.kind = DESCRIPTOR_FINISHED};

    while (producer.sent < producer.session->frames && producer.was_skipped[producer.sent])
        producer.sent++;
    bool has_frame = producer.sent < producer.session->frames;

    if (has_frame ? !ring_next(&process->link.offered, &commit)
                  : !producer.finished || producer.end_sent)
        return;
    commit.sequence = producer.sent;
    commit.lines = 2;
    commit.committed_ns = world.now_ns;
    process_send(process, commit);
    producer.end_sent = !has_frame;
    world.reached[PATH_frame_sent_again] += has_frame && producer.sent < producer.most_sent;
    producer.sent += has_frame;
    producer.most_sent = max_u64(producer.most_sent, producer.sent);
}

void producer_step(void)
{
    struct process *process = &producer.process;

    if (!world.session_count)
        *process = (struct process){0};
    if (process->lives)
        read_safe();
    if (world.dispatch && (!process->lives || !process_is_attached(process)) && one_in(4))
        attach();
    if (!process->lives)
        return;
    if (strikes(300)) {
        give_up_unsafe();
        world.reached[PATH_frame_lost_with_its_producer] +=
            producer.safe < producer.session->frames;
        process->lives = false;
    } else if (world.calm || strikes(150)) {
        process->lease.closed = producer.finished = true;
    } else if (!producer.finished && producer.session->frames - producer.sent < 3 &&
               producer.session->frames < MOST_FRAMES / 2 - 1) {
        spend(one_in(30));
    }
    if (process->lives)
        send_next();
}

bool producer_is_done(void)
{
    return !producer.process.lives && !producer.process.client;
}
