/* Works out how much shared memory each stream gets, within memory_limit. */
#include "daemon/slots/slots.h"

#include "common/base/machine.h"

#define STREAM_BUDGET (128 * MIB) /* 32 reference frames: half keep a GPU's link full */
#define MIN_DEFAULT_SLOTS 4
#define MAX_DEFAULT_SLOTS 4096
#define PAGE_ALIGNED_FROM (64 * KIB) /* large frames get what DMA and direct I/O ask for */
#define PAGE_ALIGNMENT 4096

static struct pool_shape frames_shape(const struct config_stream *stream, uint64_t budget)
{
    uint64_t bytes = geometry_bytes(&stream->geometry, stream->geometry.lines);
    struct pool_shape shape = {
        .slot_bytes = round_up(bytes, bytes < PAGE_ALIGNED_FROM ? PIECE_ALIGNMENT : PAGE_ALIGNMENT),
        .limit = stream->settings->slots,
    };

    if (!shape.limit)
        shape.limit =
            (uint32_t)clamp_u64(budget / shape.slot_bytes, MIN_DEFAULT_SLOTS, MAX_DEFAULT_SLOTS);
    shape.count = shape.limit + 2 * stream->settings->max_latest;
    return shape;
}

static uint64_t stream_bytes(const struct rings *rings, const struct config *config, uint32_t index)
{
    const struct stream_rings *planned = &rings->streams[index];
    const struct recipe *recipe = config->streams[index].recipe;

    return block_bytes(&planned->frames) + block_bytes(&planned->carry) +
           block_bytes(&planned->sums) + (recipe ? recipe->bytes : 0);
}

static int refuse(const struct rings *rings, const struct config *config, struct error *error)
{
    uint32_t largest = 0;

    for (uint32_t i = 1; i < config->stream_count; i++)
        if (stream_bytes(rings, config, i) > stream_bytes(rings, config, largest))
            largest = i;
    const struct config_stream *stream = &config->streams[largest];
    const struct block *frames = &rings->streams[largest].frames;
    uint64_t beside = stream_bytes(rings, config, largest) - block_bytes(frames);

    error_format(
        error,
        "%s: the rings need %.1f MiB, past the memory_limit of %.1f MiB%s. The largest is %s",
        stream->origin, (double)rings->bytes / MIB, (double)rings->limit / MIB,
        config->daemon.memory_limit ? "" : " (half of the memory here)", stream->name);
    if (beside > block_bytes(frames))
        return error_set(error, -ENOMEM,
                         "%s, with %.1f MiB for its tables, overlap and sums; lower `length` or "
                         "`fft_size`, or raise `memory_limit`",
                         error->text, (double)beside / MIB);
    return error_set(error, -ENOMEM,
                     "%s, with %u slots (and %u for max_latest) of %.1f MiB; lower `slots`, "
                     "`max_latest` or `lines`, or raise `memory_limit`",
                     error->text, frames->shape.limit, frames->shape.count - frames->shape.limit,
                     (double)frames->shape.slot_bytes / MIB);
}

static void plan_streams(struct rings *rings, const struct config *config, uint64_t budget)
{
    rings->bytes = 0;
    for (uint32_t i = 0; i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];
        struct stream_rings *planned = &rings->streams[i];

        if (!planned->frames_id && !planned->is_renewed)
            planned->frames.shape = frames_shape(stream, budget);
        if (stream->recipe && !planned->plan_id) {
            planned->carry.shape = dispatch_carry_shape(stream->recipe, budget / 4);
            planned->sums.shape = dispatch_sums_shape(stream->recipe, budget / 4);
        }
        rings->bytes += stream_bytes(rings, config, i);
    }
}

int rings_plan(struct rings *rings, const struct config *config, struct error *error)
{
    rings->limit = config->daemon.memory_limit ? config->daemon.memory_limit : machine_memory() / 2;
    /* What was left to its default shrinks to fit. */
    for (uint64_t budget = STREAM_BUDGET; budget; budget /= 2) {
        plan_streams(rings, config, budget);
        if (rings->bytes <= rings->limit)
            return 0;
    }
    return refuse(rings, config, error);
}
