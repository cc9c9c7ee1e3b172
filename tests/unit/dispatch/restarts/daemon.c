/* The daemon around the dispatcher's rules: its start and death, leases, and an instant engine. */
#include "tests/unit/dispatch/restarts/world.h"

#include "common/base/clock.h"
#include "common/settings/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_PROCESSES 16
#define MOST_BLOCKS 65536
#define SLOT_BYTES 256

static struct checkpoint *checkpoint;
static struct engine *engine;
static struct ring tickets, receipts;
static struct process *processes[MOST_PROCESSES];
static uint32_t process_count, last_token;
static void *blocks[MOST_BLOCKS];
static size_t block_count;

/* Zeroed, and kept until the world ends, as memory is that a client has mapped. */
static void *allocate(size_t bytes)
{
    bytes = round_up(bytes + 1, FALSE_SHARING_BYTES);
    EXPECT(block_count < MOST_BLOCKS);
    blocks[block_count] = aligned_alloc(FALSE_SHARING_BYTES, bytes);
    EXPECT(blocks[block_count]);
    return memset(blocks[block_count++], 0, bytes);
}

static struct recipe *compile(const char *key, const char *value)
{
    const char *const input_keys[][2] = {{"format", "u8"}, {"samples", "2"}, {"lines", "2"}};
    struct input_settings input;
    struct pipeline_settings pipeline;
    struct recipe *recipe;
    struct error error;

    input_settings_init(&input);
    pipeline_settings_init(&pipeline);
    for (size_t i = 0; i < COUNT_OF(input_keys); i++)
        EXPECT(settings_set(&input.base, input_keys[i][0], input_keys[i][1], NULL, &error) == 0);
    EXPECT(settings_set(&pipeline.base, key, value, NULL, &error) == 0);
    EXPECT(recipe_compile(&input, &pipeline, &recipe, &key, &error) == 0);
    settings_free(&input.base);
    settings_free(&pipeline.base);
    return blocks[block_count++] = recipe;
}

static void add_stream(uint32_t number)
{
    static const char *const chains[STREAMS][3] = {{"raw", "average", "1"},
                                                   {"lines", "average", "1"},
                                                   {"means", "average", "3"},
                                                   {"windows", "length", "10"}};
    static const char awaited[1][NAME_BYTES] = {KEEPER};
    const struct recipe *recipe = compile(chains[number][1], chains[number][2]);
    struct stream_setup setup = {
        .name = chains[number][0],
        .geometry = number == RAW ? recipe->input : recipe->output,
        .shape = {SLOT_BYTES, world.slots[number] + 2, world.slots[number]},
        .data = allocate((size_t)SLOT_BYTES * (world.slots[number] + 2)),
        .max_latest = 1,
        .wait_for = awaited,
        .wait_for_count = 1,
        .meaning = world.meaning,
        .recipe = number == RAW ? NULL : recipe,
        .plan = number,
        .carry_shape = dispatch_carry_shape(recipe, KIB),
        .carry_data = allocate(KIB),
        .sums_shape = dispatch_sums_shape(recipe, KIB),
        .sums_data = allocate(KIB),
    };

    EXPECT(dispatch_add_stream(world.dispatch, &setup) == 0);
}

static struct client *expect(void *context, uint32_t stream, enum wire_role role,
                             const struct client_entry *entry)
{
    struct client *client = allocate(sizeof *client);

    (void)context, (void)stream;
    *client = (struct client){entry->identity, role, .link = link_view(allocate(link_bytes(0)), 0)};
    for (uint32_t i = 0; i < process_count; i++) {
        if (processes[i]->token != entry->token)
            continue;
        processes[i]->client = client;
        client->reached = bookmark_get(&processes[i]->lease.reached);
        return client;
    }
    world_fail(__FILE__, __LINE__, "a client that never was is expected");
}

void daemon_start(void)
{
    const struct checkpoint *former = checkpoint;

    world.dispatch = dispatch_create(UINT64_MAX / 4, NS_PER_S, world.now_ns);
    for (uint32_t i = 0; i < STREAMS; i++)
        add_stream(i);
    checkpoint = calloc(1, sizeof *checkpoint);
    dispatch_resume(world.dispatch, checkpoint, former, expect, NULL);
    free((void *)former);
    engine = allocate(sizeof *engine);
    *engine = (struct engine){.id = 1, .worker_count = 1};
    engine->board = allocate(offsetof(struct board, desks) + sizeof(struct desk));
    tickets = ring_view(engine->board->desks->tickets, WORKER_DEPTH);
    receipts = ring_view(engine->board->desks->receipts, WORKER_DEPTH);
    dispatch_add_engine(world.dispatch, engine);
}

void daemon_kill(void)
{
    dispatch_destroy(world.dispatch);
    world.dispatch = NULL;
    for (uint32_t i = 0; i < process_count; i++)
        processes[i]->client = NULL;
}

/* It hears of a hang-up, or finds a lease that nobody holds. */
static void notice_death(struct process *process)
{
    struct client *client = process->client;

    if (!client || process->lives)
        return;
    client->reached = bookmark_get(&process->lease.reached);
    if (client->expected) {
        client->leaving = process->lease.closed;
        REACHED(died_while_expected);
    }
    dispatch_detach(world.dispatch, client, NULL);
    dispatch_pass(world.dispatch, world.now_ns);
    process->client = NULL;
}

void daemon_step(void)
{
    struct ticket ticket;

    if (one_in(3) && ring_next(&tickets, &ticket)) {
        ring_put(&receipts, &(struct receipt){.duration_ns = 1});
        ring_publish(&receipts);
    } else if (process_count && one_in(2)) {
        notice_death(processes[draw(0, process_count - 1)]);
    } else {
        dispatch_pass(world.dispatch, world.now_ns);
        world.dispatch->event_count = 0;
    }
    for (uint32_t i = 0; i < process_count; i++)
        EXPECT(!processes[i]->client || !processes[i]->client->fault[0]);
}

void daemon_free(void)
{
    daemon_kill();
    free(checkpoint);
    checkpoint = NULL;
    while (block_count)
        free(blocks[--block_count]);
    process_count = 0;
}

bool process_attach(struct process *process, uint32_t stream, enum wire_role role, const char *name,
                    struct position position, uint64_t unreleased, struct wire_welcome *welcome)
{
    uint32_t length = stream_ring_length(world.slots[stream] + 2);
    struct client *client = allocate(sizeof *client);
    struct arrival arrival = {process->lives, process->token, ++last_token, position, unreleased};
    uint32_t known = 0;

    *client = (struct client){.identity.pid = (int32_t)last_token,
                              .role = role,
                              .link = link_view(allocate(link_bytes(length)), length)};
    snprintf(client->identity.name, NAME_BYTES, "%s", name);
    *welcome = (struct wire_welcome){0};
    if (dispatch_attach(world.dispatch, client, stream, &arrival, welcome) < 0)
        return false;
    EXPECT(!process->lives || welcome->token == process->token);
    *process = (struct process){true,
                                welcome->token,
                                process->lives ? process->lease : (struct lease){.closed = false},
                                client,
                                link_view(client->link.memory, length),
                                stream_absent_mark(client->stream)};
    while (known < process_count && processes[known] != process)
        known++;
    processes[known] = process;
    process_count += known == process_count;
    dispatch_pass(world.dispatch, world.now_ns);
    return true;
}

bool process_is_attached(const struct process *process)
{
    return process->client && !process->client->expected;
}

void process_send(struct process *process, struct descriptor descriptor)
{
    ring_put(&process->link.returned, &descriptor);
    ring_publish(&process->link.returned);
}
