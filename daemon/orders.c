/* What the daemon tells a new engine. */
#include "daemon/orders.h"

#include "common/ipc/message.h"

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

static int send_stream(const struct daemon *daemon, uint32_t index, int socket)
{
    const struct config_stream *stream = &daemon->config->streams[index];
    const struct stream_rings *rings = &daemon->rings.streams[index];
    struct message_fds fds = {0};
    struct order order = {
        .protocol = ENGINE_PROTOCOL,
        .kind = stream->recipe ? ORDER_PIPELINE : ORDER_INPUT,
        .stream = index,
        .input = stream->source,
        .slot_bytes = rings->frames.shape.slot_bytes,
        .carry_slot_bytes = rings->carry.shape.slot_bytes,
        .sums_slot_bytes = rings->sums.shape.slot_bytes,
    };

    memcpy(order.name, stream->name, sizeof order.name);
    enclose(&fds, &rings->frames.shm);
    enclose(&fds, &rings->recipe);
    enclose(&fds, &rings->carry.shm);
    enclose(&fds, &rings->sums.shm);
    return message_send(socket, &order, sizeof order, &fds);
}

int orders_send(const struct daemon *daemon, uint32_t device, int socket)
{
    struct order order = opening_order(&daemon->config->daemon, device);
    int rc = message_send(socket, &order, sizeof order, NULL);

    for (uint32_t i = 0; rc == 0 && i < daemon->config->stream_count; i++)
        rc = send_stream(daemon, i, socket);
    order.kind = ORDER_SERVE;
    return rc < 0 ? rc : message_send(socket, &order, sizeof order, NULL);
}

uint64_t orders_extra_ns(const struct daemon *daemon)
{
    uint64_t fft_size = 0;

    for (uint32_t i = 0; i < daemon->config->stream_count; i++)
        if (daemon->config->streams[i].recipe)
            fft_size = max_u64(fft_size, daemon->config->streams[i].recipe->fft_size);
    return daemon->rings.bytes * NS_PER_RING_BYTE + fft_size * NS_PER_FFT_POINT;
}
