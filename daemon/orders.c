/* What to tell an engine next, so that it has the memory and plans that the daemon wants of it. */
#include "daemon/orders.h"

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

/* Inputs come first among the streams, so a plan follows the frames that it names. */
static bool next_addition(const struct setup *setup, struct briefing *briefing, struct order *order,
                          struct message_fds *fds)
{
    for (uint32_t i = 0; setup && i < setup->config->stream_count; i++) {
        const struct config_stream *stream = &setup->config->streams[i];
        const struct stream_rings *rings = &setup->rings.streams[i];

        memcpy(order->name, stream->name, sizeof order->name);
        if (claim(briefing->frames, rings->frames_id, ORDER_ADD_FRAMES, order)) {
            order->slot_bytes = rings->frames.shape.slot_bytes;
            enclose(fds, &rings->frames.shm);
            return true;
        }
        if (claim(briefing->plans, rings->plan_id, ORDER_ADD_PLAN, order)) {
            order->input = setup->rings.streams[stream->source].frames_id;
            order->output = rings->frames_id;
            order->carry_slot_bytes = rings->carry.shape.slot_bytes;
            order->sums_slot_bytes = rings->sums.shape.slot_bytes;
            enclose(fds, &rings->recipe);
            enclose(fds, &rings->carry.shm);
            enclose(fds, &rings->sums.shm);
            return true;
        }
    }
    return false;
}

bool orders_next(const struct daemon *daemon, uint32_t device, struct briefing *briefing,
                 struct order *order, struct message_fds *fds)
{
    *order = opening_order(&daemon->live.config->daemon, device);
    fds->count = 0;
    if (!briefing->opened)
        return briefing->opened = true;
    if (next_drop(daemon, briefing->plans, ORDER_DROP_PLAN, order) ||
        next_drop(daemon, briefing->frames, ORDER_DROP_FRAMES, order) ||
        next_addition(&daemon->live, briefing, order, fds) ||
        next_addition(daemon->prepared, briefing, order, fds))
        return true;
    order->kind = ORDER_SERVE;
    return !briefing->serves && (briefing->serves = true);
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
