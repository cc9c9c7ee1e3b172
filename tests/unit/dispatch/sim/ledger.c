/* What one subscriber is owed: each record since it was taken, or an exact count in `missed`
 * instead. */
#include "tests/unit/dispatch/sim/actors.h"

struct ledger *ledger_open(const struct tracked *stream)
{
    struct ledger *ledger = world_allocate(sizeof *ledger);

    ledger->first = stream->record_count;
    return ledger;
}

void ledgers_await(struct tracked *stream, uint32_t before)
{
    uint32_t found = 0;

    for (uint32_t i = 0; i < LIMIT_CONSUMERS; i++) {
        const struct subscriber *subscriber = &stream->real->subscribers[i];

        for (uint32_t name = 0; name < AWAITED_NAMES; name++) {
            if (strcmp(subscriber->awaited, awaited_names[name]) != 0)
                continue;
            EXPECT(!(found >> name & 1));
            found |= 1U << name;
            if (!(before >> name & 1) && !subscriber->client)
                stream->ledgers[i] = ledger_open(stream);
        }
    }
    EXPECT(found == stream->version.spec.awaited);
}

static uint32_t first_owed(const struct ledger *ledger, const struct tracked *stream)
{
    uint32_t first = ledger->first;

    while (ledger->came_after_end && first < stream->record_count)
        if (stream->records[first++].descriptor.kind != DESCRIPTOR_FRAME)
            break;
    EXPECT(first <=
           ledger->first + 1 + STREAMS - INPUTS); /* a run of each pipeline, and the mark */
    return first;
}

uint32_t ledger_next_owed(const struct ledger *ledger, const struct tracked *stream, uint32_t from)
{
    from = (uint32_t)max_u64(from, first_owed(ledger, stream));
    while (from < stream->record_count && ledger->released_by[from])
        from++;
    return from;
}

static bool is_same(const struct descriptor *a, const struct descriptor *b)
{
    return a->kind == b->kind && a->session == b->session && a->sequence == b->sequence &&
           a->covers == b->covers && a->lines == b->lines && a->averaged == b->averaged &&
           a->tag == b->tag && a->timestamp_ns == b->timestamp_ns &&
           a->generation == b->generation && a->previous_end == b->previous_end;
}

uint32_t ledger_match(const struct ledger *ledger, const struct tracked *stream, uint32_t from,
                      const struct descriptor *descriptor)
{
    uint64_t passed = 0;

    for (uint32_t i = from;; i++) {
        i = ledger_next_owed(ledger, stream, i);
        EXPECT(i < stream->record_count);
        const struct descriptor *owed = &stream->records[i].descriptor;

        if (is_same(descriptor, owed)) {
            EXPECT(descriptor->missed == passed + owed->missed || ledger->has_gaps_before_name);
            return i;
        }
        EXPECT(i < ledger->excused_until);
        passed += owed->covers + owed->missed;
    }
}

void ledger_release(struct ledger *ledger, uint32_t from, uint32_t to)
{
    ledger->releases++;
    for (uint32_t i = from; i < to; i++)
        if (!ledger->released_by[i])
            ledger->released_by[i] = ledger->releases;
}

void ledger_undo_releases(struct ledger *ledger, const struct tracked *stream, uint32_t kept)
{
    for (uint32_t i = ledger->first; i < stream->record_count; i++)
        if (ledger->released_by[i] > kept)
            ledger->released_by[i] = 0;
}

void ledger_expect_hold_timeout(const struct ledger *ledger, const struct tracked *stream)
{
    uint64_t timeout_ns = stream->version.spec.hold_timeout_ns;
    uint32_t oldest = ledger_next_owed(ledger, stream, ledger->shed ? 0 : ledger->excused_until);

    EXPECT(timeout_ns && oldest < stream->record_count);
    EXPECT(world.awake_ns - stream->records[oldest].awake_ns >= timeout_ns);
    REACHED(hold_timed_out);
}

/* A consumer loses frames only if it yields or its producer cannot wait; a wait_for name never. */
static void observe_shedding(struct tracked *stream, uint32_t index)
{
    const struct subscriber *subscriber = &stream->real->subscribers[index];
    struct ledger *ledger = stream->ledgers[index];
    const struct tracked *input = stream_root(stream);
    bool yields = subscriber_yields(subscriber);
    bool may_lose_marks =
        subscriber->lagging && !subscriber->awaited[0] && (yields || input->real->intake->sheds);

    ledger->has_gaps_before_name |=
        subscriber->awaited[0] && (subscriber->lagging || subscriber->missed);
    if (!subscriber->client || (subscriber->missed == ledger->shed && !may_lose_marks))
        return;
    if (subscriber->missed != ledger->shed) {
        EXPECT(!subscriber->awaited[0] && (yields || producer_cannot_wait(input->number)));
        world.reached[yields ? PATH_consumer_yielded : PATH_laggard_shed]++;
    }
    ledger->shed = subscriber->missed;
    ledger->excused_until = stream->record_count;
}

void ledgers_observe(struct tracked *stream)
{
    for (uint32_t left = stream->real->lossless; left; left &= left - 1)
        observe_shedding(stream, __builtin_ctz(left));
    for (uint32_t left = stream->real->evicted; left; left &= left - 1) {
        struct ledger *ledger = stream->ledgers[__builtin_ctz(left)];

        if (!ledger->evicted)
            ledger_expect_hold_timeout(ledger, stream);
        ledger->evicted = true;
        ledger->excused_until = stream->record_count;
    }
}
