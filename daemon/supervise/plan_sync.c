/* What to tell an engine next, so that it has the memory and plans that the daemon wants of it. */
#include "daemon/supervise/plan_sync.h"

#define NS_PER_SLOT_BYTE 10
#define NS_PER_FFT_POINT 20000 /* planning, and a float64 reference, at a prime length */

static void enclose(struct message_fds *fds, const struct shm *shm)
{
    if (shm->data)
        fds->items[fds->count++] = shm->fd;
}

static bool is_wanted(const struct sync_target *target, uint32_t id)
{
    return slots_have(&target->live->slots, id) ||
           (target->prepared && slots_have(&target->prepared->slots, id));
}

static bool next_drop(const struct sync_target *target, uint32_t ids[ENGINE_PLACES],
                      enum order_kind kind, struct order *order)
{
    for (size_t place = 0; place < ENGINE_PLACES; place++) {
        if (!ids[place] || is_wanted(target, ids[place]))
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
static uint64_t plan_cost(const struct stream_slots *plan)
{
    const struct contract *contract = plan->recipe.data;

    return geometry_bytes(&contract->input, contract->input.lines) +
           contract_line_points(contract) * 64;
}

static bool add_frames(const struct slots *slots, uint32_t id, struct plan_sync *sync,
                       struct order *order, struct message_fds *fds)
{
    const struct stream_slots *stream = slots->streams;

    if (!claim(sync->frames, id, ORDER_ADD_FRAMES, order))
        return false;
    while (stream->frames_id != id)
        stream++;
    memcpy(order->name, stream->name, sizeof order->name);
    order->slot_bytes = stream->frames.shape.slot_bytes;
    enclose(fds, &stream->frames.shm);
    return true;
}

/* The cheapest plan comes first, since it may serve at once. Its frames come before it. */
static bool next_addition(const struct setup *setup, struct plan_sync *sync, struct order *order,
                          struct message_fds *fds)
{
    const struct stream_slots *plan = NULL;

    for (size_t i = 0; setup && i < SLOTS_ENTRIES; i++) {
        const struct stream_slots *each = &setup->slots.streams[i];

        if (each->plan_id && sync->plans[place_of(each->plan_id)] != each->plan_id &&
            (!plan || plan_cost(each) < plan_cost(plan)))
            plan = each;
    }
    if (!plan)
        return false;
    if (add_frames(&setup->slots, plan->input_id, sync, order, fds) ||
        add_frames(&setup->slots, plan->output_id, sync, order, fds))
        return true;
    memcpy(order->name, plan->name, sizeof order->name);
    order->input = plan->input_id;
    order->output = plan->output_id;
    order->carry_slot_bytes = plan->carry.shape.slot_bytes;
    order->sums_slot_bytes = plan->sums.shape.slot_bytes;
    enclose(fds, &plan->recipe);
    enclose(fds, &plan->carry.shm);
    enclose(fds, &plan->sums.shm);
    return claim(sync->plans, plan->plan_id, ORDER_ADD_PLAN, order);
}

bool plan_sync_next(const struct sync_target *target, uint32_t device, struct plan_sync *sync,
                    struct order *order, struct message_fds *fds)
{
    const struct daemon_settings *settings = &target->live->config->daemon;

    *order = (struct order){
        .protocol = ENGINE_PROTOCOL,
        .kind = ORDER_OPEN,
        .options = {device, settings->workers, settings->wait, settings->transfer},
    };
    /* The first processor is the dispatcher's, unless it is the only one. */
    for (size_t i = settings->cpus.count > 1;
         i < settings->cpus.count && order->cpu_count < LIMIT_WORKERS; i++)
        order->cpus[order->cpu_count++] = (uint16_t)settings->cpus.items[i];
    fds->count = 0;
    if (!sync->opened)
        return sync->opened = true;
    order->kind = ORDER_SERVE;
    if (!sync->serves)
        return sync->serves = true;
    return next_drop(target, sync->plans, ORDER_DROP_PLAN, order) ||
           next_drop(target, sync->frames, ORDER_DROP_FRAMES, order) ||
           next_addition(target->live, sync, order, fds) ||
           next_addition(target->prepared, sync, order, fds);
}

uint64_t plan_sync_extra_ns(const struct sync_target *target)
{
    const struct setup *setup = target->prepared ? target->prepared : target->live;
    uint64_t fft_size = 0;

    for (uint32_t i = 0; i < setup->config->stream_count; i++)
        if (setup->config->streams[i].contract)
            fft_size = max_u64(fft_size, setup->config->streams[i].contract->points);
    return setup->slots.budget.bytes * NS_PER_SLOT_BYTE + fft_size * NS_PER_FFT_POINT;
}
