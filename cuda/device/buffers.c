/* The workers' buffers on the GPU, shared among plans. */
#include "cuda/device/buffers.h"

#include <stdlib.h>

#define LEAST_BYTES (64 * KIB)

/* Sizes step by a half at most, so all the buffers of a kind come to a few times the largest. */
static uint64_t size_class(uint64_t bytes)
{
    uint64_t size = LEAST_BYTES;

    while (2 * size < bytes)
        size *= 2;
    return bytes <= size ? size : round_up(bytes, size / 2);
}

static int allocate(struct backend *backend, struct buffers *buffers, struct error *error)
{
    int result = 0;

    for (uint32_t worker = 0; result == 0 && worker < backend->options.workers; worker++)
        result = device_allocate(&buffers->of_worker[worker], buffers->bytes, error);
    return result;
}

int buffers_hold(struct backend *backend, enum buffer kind, uint64_t bytes, struct buffers **held,
                 struct error *error)
{
    struct buffers *best = NULL;

    for (struct buffers *each = backend->buffers; each; each = each->next)
        if (each->kind == kind && each->bytes >= bytes && (!best || each->bytes < best->bytes))
            best = each;
    if (best) {
        best->holders++;
        *held = best;
        return 0;
    }
    best = malloc(sizeof(*best));
    if (!best)
        return error_from_errno(error, "cannot plan a recipe");
    *best = (struct buffers){
        .next = backend->buffers, .kind = kind, .bytes = size_class(bytes), .holders = 1};
    backend->buffers = best;

    int result = allocate(backend, best, error);

    if (result < 0)
        buffers_release(backend, best);
    else
        *held = best;
    return result;
}

void buffers_release(struct backend *backend, struct buffers *held)
{
    if (!held || --held->holders > 0)
        return;

    struct buffers **link = &backend->buffers;

    while (*link != held)
        link = &(*link)->next;
    *link = held->next;
    for (uint32_t worker = 0; worker < backend->options.workers && held->of_worker[worker];
         worker++)
        (void)cudaFree(held->of_worker[worker]);
    free(held);
}
