/* Works out how much shared memory each stream gets, within memory_limit. */
#include "daemon/config/budget.h"

#include "common/base/machine.h"
#include "daemon/dispatch/dispatch.h"

#define STREAM_ALLOWANCE (128 * MIB) /* 32 reference frames: half keep a GPU's link full */
#define MOST_ALLOWANCES 4            /* for an input whose pipelines make jobs of many frames */
#define MIN_DEFAULT_SLOTS 4
#define MAX_DEFAULT_SLOTS 4096
#define PAGE_ALIGNED_FROM (64 * KIB) /* large frames get what DMA and direct I/O ask for */
#define PAGE_ALIGNMENT 4096

static uint64_t wanted_slots(const struct config *config, uint32_t index)
{
    uint64_t slots = 0;

    for (const struct config_stream *each = config->streams;
         each < config->streams + config->stream_count; each++)
        if (each->contract && each->source == index)
            slots = max_u64(slots, dispatch_input_slots(each->contract));
    return slots;
}

static struct pool_shape frames_shape(const struct config *config, uint32_t index,
                                      uint64_t allowance)
{
    const struct config_stream *stream = &config->streams[index];
    uint64_t bytes = config_frame_bytes(stream);
    struct pool_shape shape = {
        .slot_bytes = round_up(bytes, bytes < PAGE_ALIGNED_FROM ? PIECE_ALIGNMENT : PAGE_ALIGNMENT),
        .limit = stream->settings->slots,
    };
    uint64_t slots = clamp_u64(wanted_slots(config, index), allowance / shape.slot_bytes,
                               MOST_ALLOWANCES * allowance / shape.slot_bytes);
    /* One group is computed while the next comes, unless memory is short. */
    uint64_t group = config_largest_group(config, index);
    uint64_t least = max_u64(group + group * allowance / STREAM_ALLOWANCE, MIN_DEFAULT_SLOTS);

    if (!shape.limit)
        shape.limit = (uint32_t)clamp_u64(slots, least, MAX_DEFAULT_SLOTS);
    shape.count = shape.limit + 2 * stream->settings->max_latest;
    return shape;
}

static uint64_t stream_bytes(const struct budget *budget, const struct config *config,
                             uint32_t index)
{
    const struct stream_budget *planned = &budget->streams[index];
    const struct contract *contract = config->streams[index].contract;

    return shape_bytes(&planned->frames) + shape_bytes(&planned->carry) +
           shape_bytes(&planned->sums) + (contract ? contract->bytes : 0);
}

static int refuse(const struct budget *budget, const struct config *config, struct error *error)
{
    uint32_t largest = 0;

    for (uint32_t i = 1; i < config->stream_count; i++)
        if (stream_bytes(budget, config, i) > stream_bytes(budget, config, largest))
            largest = i;
    const struct config_stream *stream = &config->streams[largest];
    const struct pool_shape *frames = &budget->streams[largest].frames;
    uint64_t beside = stream_bytes(budget, config, largest) - shape_bytes(frames);

    error_format(
        error,
        "%s: the rings need %.1f MiB, past the memory_limit of %.1f MiB%s. The largest is %s",
        stream->origin, (double)budget->bytes / MIB, (double)budget->limit / MIB,
        config->daemon.memory_limit ? "" : " (half of the memory here)", stream->name);
    if (beside > shape_bytes(frames))
        return error_set(error, -ENOMEM,
                         "%s, with %.1f MiB for its tables, overlap and sums; lower `length` or "
                         "`fft_size`, or raise `memory_limit`",
                         error->text, (double)beside / MIB);
    if (config_largest_group(config, largest) == frames->limit)
        return error_set(
            error, -ENOMEM,
            "%s, with %u slots of %.1f MiB for one group of frames; lower `repeats` or "
            "`lines`, or raise `memory_limit`",
            error->text, frames->limit, (double)frames->slot_bytes / MIB);
    return error_set(error, -ENOMEM,
                     "%s, with %u slots (and %u for max_latest) of %.1f MiB; lower `slots`, "
                     "`max_latest` or `lines`, or raise `memory_limit`",
                     error->text, frames->limit, frames->count - frames->limit,
                     (double)frames->slot_bytes / MIB);
}

static int check_groups(const struct config *config, struct error *error)
{
    for (const struct config_stream *each = config->streams;
         each < config->streams + config->stream_count; each++) {
        const struct config_stream *input = &config->streams[each->source];
        uint32_t frames = each->contract ? each->contract->group_frames : 0;

        if (input->settings->slots && input->settings->slots < frames)
            return error_set(error, -EINVAL,
                             "%s: repeats = %u of %s needs that many frames at once, and %s %s "
                             "has slots = %u; give it %u, or leave `slots` out",
                             each->origin, frames, each->name,
                             input->contract ? "pipeline" : "input", input->name,
                             input->settings->slots, 2 * frames);
    }
    return 0;
}

int budget_plan(struct budget *budget, const struct config *config, struct error *error)
{
    if (check_groups(config, error) < 0)
        return -EINVAL;
    budget->limit =
        config->daemon.memory_limit ? config->daemon.memory_limit : machine_memory() / 2;
    /* What was left to its default shrinks to fit. */
    for (uint64_t allowance = STREAM_ALLOWANCE; allowance; allowance /= 2) {
        budget->bytes = 0;
        for (uint32_t i = 0; i < config->stream_count; i++) {
            const struct config_stream *stream = &config->streams[i];
            struct stream_budget *planned = &budget->streams[i];

            if (!planned->keeps_frames)
                planned->frames = frames_shape(config, i, allowance);
            if (stream->contract && !planned->keeps_plan) {
                planned->carry = dispatch_carry_shape(stream->contract, allowance / 4);
                planned->sums = dispatch_sums_shape(stream->contract, allowance / 4);
            }
            budget->bytes += stream_bytes(budget, config, i);
        }
        if (budget->bytes <= budget->limit)
            return 0;
    }
    return refuse(budget, config, error);
}
