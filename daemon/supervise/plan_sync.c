/* What to tell an engine next, so that it has the memory and plans that the daemon wants of it. */
#include "daemon/supervise/plan_sync.h"

#define NS_PER_RING_BYTE 10
#define NS_PER_FFT_POINT 20000 /* planning, and a float64 reference, at a prime length */

static struct order opening_order(const struct daemon_settings *settings, uint32_t device)
{
    struct order order = {
        .protocol = ENGINE_PROTOCOL,
        .kind = ORDER_OPEN,
        .options = {device, settings->workers, settings->wait, settings->transfer},
    };

    /* The first processor is the dispatcher's, unless it is the only one. */
    for (size_t i = settings->cpus.count > 1;
         i < settings->cpus.count && order.cpu_count < LIMIT_WORKERS; i++)
        order.cpus[order.cpu_count++] = (uint16_t)settings->cpus.items[i];
    return order;
}

static void enclose(struct message_fds *fds, const struct shm *shm)
{
    if (shm->data)
        fds->items[fds->count++] = shm->fd;
}

static bool is_wanted(const struct daemon *daemon, uint32_t id)
{
    return rings_have(&daemon->live.rings, id) ||
           (daemon->prepared && rings_have(&daemon->prepared->rings, id));
}

static bool next_drop(const struct daemon *daemon, uint32_t ids[ENGINE_PLACES],
                      enum order_kind kind, struct order *order)
{
    for (size_t place = 0; place < ENGINE_PLACES; place++) {
        if (!ids[place] || is_wanted(daemon, ids[place]))
            continue;
        order->kind = kind;
        order->id = ids[place];
        ids[place] = 0;
        return true;
    }
    return false;
}

static bool claim(uint32_t ids[ENGINE_PLACES], uint32_t id, enum order_kind kind,
                  struct order *order)
{
    if (!id || ids[place_of(id)] == id)
        return false;
    order->kind = kind;
    order->id = ids[place_of(id)] = id;
    return true;
}

/* About what it takes to register a plan's frames, to make it and to test it. */
static uint64_t plan_cost(const struct stream_rings *plan)
{
    const struct recipe *recipe = plan->recipe.data;

    return geometry_bytes(&recipe->input, recipe->input.lines) +
           (uint64_t)recipe->fft_size * recipe->output.channels * 64;
}

static bool add_frames(const struct rings *rings, uint32_t id, struct briefing *briefing,
                       struct order *order, struct message_fds *fds)
{
    const struct stream_rings *stream = rings->streams;

    if (!claim(briefing->frames, id, ORDER_ADD_FRAMES, order))
        return false;
    while (stream->frames_id != id)
        stream++;
    memcpy(order->name, stream->name, sizeof order->name);
    order->slot_bytes = stream->frames.shape.slot_bytes;
    enclose(fds, &stream->frames.shm);
    return true;
}

/* The cheapest plan comes first, since it may serve at once. Its frames come before it. */
static bool next_addition(const struct setup *setup, struct briefing *briefing, struct order *order,
                          struct message_fds *fds)
{
    const struct stream_rings *plan = NULL;

    for (size_t i = 0; setup && i < RINGS_ENTRIES; i++) {
        const struct stream_rings *each = &setup->rings.streams[i];

        if (each->plan_id && briefing->plans[place_of(each->plan_id)] != each->plan_id &&
            (!plan || plan_cost(each) < plan_cost(plan)))
            plan = each;
    }
    if (!plan)
        return false;
    if (add_frames(&setup->rings, plan->input_id, briefing, order, fds) ||
        add_frames(&setup->rings, plan->output_id, briefing, order, fds))
        return true;
    memcpy(order->name, plan->name, sizeof order->name);
    order->input = plan->input_id;
    order->output = plan->output_id;
    order->carry_slot_bytes = plan->carry.shape.slot_bytes;
    order->sums_slot_bytes = plan->sums.shape.slot_bytes;
    enclose(fds, &plan->recipe);
    enclose(fds, &plan->carry.shm);
    enclose(fds, &plan->sums.shm);
    return claim(briefing->plans, plan->plan_id, ORDER_ADD_PLAN, order);
}

bool orders_next(const struct daemon *daemon, uint32_t device, struct briefing *briefing,
                 struct order *order, struct message_fds *fds)
{
    *order = opening_order(&daemon->live.config->daemon, device);
    fds->count = 0;
    if (!briefing->opened)
        return briefing->opened = true;
    order->kind = ORDER_SERVE;
    if (!briefing->serves)
        return briefing->serves = true;
    return next_drop(daemon, briefing->plans, ORDER_DROP_PLAN, order) ||
           next_drop(daemon, briefing->frames, ORDER_DROP_FRAMES, order) ||
           next_addition(&daemon->live, briefing, order, fds) ||
           next_addition(daemon->prepared, briefing, order, fds);
}

void orders_take_back(struct briefing *briefing, const struct order *order)
{
    (order->kind == ORDER_ADD_PLAN ? briefing->plans : briefing->frames)[place_of(order->id)] = 0;
}

uint64_t orders_extra_ns(const struct daemon *daemon)
{
    const struct setup *setup = daemon->prepared ? daemon->prepared : &daemon->live;
    uint64_t fft_size = 0;

    for (uint32_t i = 0; i < setup->config->stream_count; i++)
        if (setup->config->streams[i].recipe)
            fft_size = max_u64(fft_size, setup->config->streams[i].recipe->fft_size);
    return setup->rings.bytes * NS_PER_RING_BYTE + fft_size * NS_PER_FFT_POINT;
}
