/* Rebuilds a sampled part in private memory, and holds its result against the reference. */
#include "daemon/engine/live_check.h"

#include "common/recipe/recipe.h"
#include "common/reference/bounds.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A larger part is run again only for the sampled lines, and its memory is not registered. */
#define WHOLE_RERUN_BYTES (64 * MIB)

/* Room for every piece of the part. It is zeros, and takes no memory, but where the sample lies. */
struct replica {
    char *data;
    size_t bytes;
};

static void place_pieces(struct replica *replica, struct piece *pieces, uint32_t count,
                         uint64_t line_bits, const struct backend_memory *memory)
{
    for (struct piece *piece = pieces; piece < pieces + count; piece++) {
        piece->data = replica->data ? replica->data + replica->bytes : NULL;
        piece->memory = memory;
        replica->bytes += piece_room(divide_up(piece_line_bit(piece, line_bits, piece->lines), 8));
    }
}

/* Before there is memory, this only counts its bytes. */
static void lay_out(struct replica *replica, struct live_sample *sample,
                    const struct backend_memory *memory)
{
    const struct recipe *recipe = sample->recipe;
    struct part *part = &sample->part;

    replica->bytes = 0;
    place_pieces(replica, sample->inputs, part->input_count, recipe->contract.input.line_bits,
                 memory);
    place_pieces(replica, sample->outputs, part->output_count, recipe->contract.output.line_bits,
                 memory);
    place_pieces(replica, &part->head, 1, 8 * accumulator_bytes(&recipe->contract.sums), memory);
    place_pieces(replica, &part->tail, 1, 8 * accumulator_bytes(&recipe->contract.sums), memory);
    replica->bytes = round_up(replica->bytes, (uint64_t)sysconf(_SC_PAGESIZE));
}

static bool rebuild(struct replica *replica, struct live_sample *sample)
{
    const unsigned char *from = sample->bytes;

    lay_out(replica, sample, NULL);

    void *data = mmap(NULL, replica->bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (data == MAP_FAILED)
        return false;
    madvise(data, replica->bytes, MADV_NOHUGEPAGE);
    replica->data = data;
    lay_out(replica, sample, NULL);
    for (uint32_t i = 0; i < sample->segment_count; i++) {
        const struct live_segment *segment = &sample->segments[i];

        memcpy((char *)segment->piece->data + segment->offset, from, segment->bytes);
        from += segment->bytes;
    }
    return true;
}

/* The sampled result as a part of a job that begins with its source. */
static struct part part_of_result(const struct live_sample *sample)
{
    struct part part = sample->part;

    part.phase += sample->source.first;
    part.first_line = sample->result.first - sample->source.first;
    part.lines = sample->result.count;
    return part;
}

/* NULL without memory. */
static struct bounds *find_bounds(const struct live_sample *sample, const struct part *result)
{
    const struct recipe *recipe = sample->recipe;
    struct reference_job job = {
        .inputs = sample->inputs,
        .start = sample->part.start + sample->source.first * recipe->contract.hop,
        .lines = sample->source.count,
        .period = sample->source.count,
        .channels = 1,
        .bins = sample->bins,
        .first_channel = sample->channel,
        .first_bin = sample->first_bin,
        .any_input = true,
    };
    struct reference reference;

    /* Where frames matter, the reference takes its first piece for the first frame. */
    for (; job.start >= (uint64_t)job.inputs->lines * recipe->contract.kept.samples; job.inputs++)
        job.start -= (uint64_t)job.inputs->lines * recipe->contract.kept.samples;

    struct bounds *bounds =
        reference_compute(recipe, &job, &reference) == 0 ? bounds_of(&reference, result) : NULL;

    reference_free(&reference);
    return bounds;
}

/* In the shape that it had, so that a fault of one route or of one place in a job shows again. */
static int run_again(struct replica *replica, struct live_sample *sample, struct backend *backend,
                     struct backend_plan *plan, uint32_t worker, struct error *error)
{
    bool is_small = replica->bytes <= WHOLE_RERUN_BYTES;
    struct backend_memory *memory = NULL;
    int result =
        is_small ? backend_share(backend, replica->data, replica->bytes, &memory, error) : 0;

    if (result < 0)
        return result;
    lay_out(replica, sample, memory);

    struct part part = sample->part;

    if (!is_small && !sample->recipe->contract.whole_frames) {
        part.first_line = sample->result.first;
        part.lines = sample->result.count;
    }
    result = backend_run(plan, worker, &part, error);
    backend_unshare(backend, memory);
    return result;
}

int live_check(struct live_sample *sample, struct backend *backend, struct backend_plan *plan,
               uint32_t worker, struct error *error)
{
    struct replica replica = {0};

    if (!rebuild(&replica, sample))
        return LIVE_UNDECIDED;

    struct part result = part_of_result(sample);
    struct bounds *bounds = find_bounds(sample, &result);
    int verdict = bounds ? LIVE_RIGHT : LIVE_UNDECIDED;

    if (bounds && bounds_check(bounds, &result, error) < 0) {
        verdict = run_again(&replica, sample, backend, plan, worker, error);
        if (verdict == 0)
            verdict = bounds_check(bounds, &result, error);
        if (verdict == 0 || verdict == -ENOMEM)
            verdict = LIVE_UNDECIDED;
    }
    if (verdict == -EBADMSG)
        error_prefix(error, "a live result was wrong (check the hardware and its driver)");
    bounds_free(bounds);
    munmap(replica.data, replica.bytes);
    return verdict;
}
