/* Makes the shared memory of every stream, and passes it from one generation to the next. */
#include "daemon/slots/slots.h"

#include "common/base/clock.h"
#include "daemon/config/edit.h"

#include <unistd.h>

static bool same_frames(const struct config_stream *a, const struct config_stream *b)
{
    return geometry_equal(&a->geometry, &b->geometry) && a->settings->slots == b->settings->slots &&
           a->settings->max_latest == b->settings->max_latest;
}

/* Frames keep the shape that they had, which the default for `slots` may no longer give. */
void rings_inherit(struct rings *rings, const struct config *config, const struct rings *live,
                   const struct config *live_config, uint64_t renewed)
{
    rings->last_id = live->last_id;
    for (uint32_t i = 0; i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];
        const struct config_stream *before = config_counterpart(live_config, stream);

        if (!before || !same_frames(stream, before))
            continue;
        const struct stream_rings *had = &live->streams[before - live_config->streams];

        if (renewed >> i & 1)
            rings->streams[i] =
                (struct stream_rings){.frames.shape = had->frames.shape, .is_renewed = true};
        else if (stream->recipe && config_same_recipe(stream, before) &&
                 rings->streams[stream->source].frames_id == had->input_id)
            rings->streams[i] = *had;
        else
            rings->streams[i] = (struct stream_rings){.frames_id = had->frames_id,
                                                      .frames = had->frames,
                                                      .read_only_fd = had->read_only_fd};
    }
}

static int create_block(struct block *block, enum shm_writer writer, struct error *error)
{
    if (!block->shape.count)
        return 0;
    return shm_create(&block->shm, writer, block_bytes(block) + PIECE_SLACK, error);
}

static int create_frames(struct stream_rings *rings, enum shm_writer writer, struct error *error)
{
    int rc = create_block(&rings->frames, writer, error);

    rings->read_only_fd = rc < 0 ? rc : shm_read_only_fd(&rings->frames.shm, error);
    return rings->read_only_fd < 0 ? rings->read_only_fd : 0;
}

static int create_plan(struct stream_rings *rings, const struct recipe *recipe, struct error *error)
{
    int rc = create_block(&rings->carry, SHM_SIGPIPE, error);

    if (rc == 0)
        rc = create_block(&rings->sums, SHM_SIGPIPE, error);
    if (rc == 0)
        rc = shm_create(&rings->recipe, SHM_SIGPIPE, recipe->bytes, error);
    if (rc == 0)
        memcpy(rings->recipe.data, recipe, recipe->bytes);
    return rc;
}

bool rings_have(const struct rings *rings, uint32_t id)
{
    for (size_t i = 0; rings && id && i < RINGS_ENTRIES; i++)
        if (rings->streams[i].frames_id == id || rings->streams[i].plan_id == id)
            return true;
    return false;
}

static bool place_is_taken(const struct rings *rings, bool for_plan, uint32_t place)
{
    for (size_t i = 0; rings && i < RINGS_ENTRIES; i++) {
        uint32_t id = for_plan ? rings->streams[i].plan_id : rings->streams[i].frames_id;

        if (id && place_of(id) == place)
            return true;
    }
    return false;
}

static uint32_t new_id(struct rings *rings, const struct rings *live, bool for_plan)
{
    do
        rings->last_id++;
    while (!rings->last_id || place_is_taken(rings, for_plan, place_of(rings->last_id)) ||
           place_is_taken(live, for_plan, place_of(rings->last_id)));
    return rings->last_id;
}

static int create_stream(struct rings *rings, struct stream_rings *stream,
                         const struct config_stream *config, const struct rings *live,
                         struct error *error)
{
    int rc = 0;

    memcpy(stream->name, config->name, NAME_BYTES);
    if (!stream->frames_id) {
        stream->frames_id = new_id(rings, live, false);
        rc = create_frames(stream, config->recipe ? SHM_SIGPIPE : SHM_CLIENT, error);
    }
    if (rc < 0 || !config->recipe || stream->plan_id)
        return rc;
    stream->plan_id = new_id(rings, live, true);
    stream->input_id = rings->streams[config->source].frames_id;
    stream->output_id = stream->frames_id;
    return create_plan(stream, config->recipe, error);
}

static struct stream_setup setup_of(const struct config_stream *stream,
                                    const struct stream_rings *rings)
{
    return (struct stream_setup){
        .name = stream->name,
        .geometry = stream->geometry,
        .shape = rings->frames.shape,
        .data = rings->frames.shm.data,
        .max_latest = stream->settings->max_latest,
        .hold_timeout_ns = clock_seconds_to_ns(stream->settings->hold_timeout),
        .wait_for = (const char(*)[NAME_BYTES])stream->settings->wait_for.items,
        .wait_for_count = stream->settings->wait_for.count,
        .recipe = rings->recipe.data,
        .plan = rings->plan_id,
        .generation = stream->generation,
        .meaning = stream->recipe ? 0 : config_meaning(stream),
        .input = stream->source,
        .carry_shape = rings->carry.shape,
        .carry_data = rings->carry.shm.data,
        .sums_shape = rings->sums.shape,
        .sums_data = rings->sums.shm.data,
    };
}

int rings_create(struct rings *rings, const struct config *config, const struct rings *live,
                 struct dispatch *dispatch, struct error *error)
{
    for (uint32_t i = 0; i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];
        int rc = create_stream(rings, &rings->streams[i], stream, live, error);

        if (rc < 0) {
            error_prefix(error, "stream %s", stream->name);
            return rc;
        }
        struct stream_setup setup = setup_of(stream, &rings->streams[i]);

        if (dispatch_add_stream(dispatch, &setup) < 0)
            return error_set(error, -ENOMEM, "stream %s: out of memory", stream->name);
    }
    return 0;
}

static uint64_t plan_bytes(const struct stream_rings *plan)
{
    return block_bytes(&plan->carry) + block_bytes(&plan->sums) + plan->recipe.bytes;
}

uint64_t rings_earlier_bytes(const struct rings *rings)
{
    uint64_t bytes = 0;

    for (size_t i = LIMIT_STREAMS; i < RINGS_ENTRIES; i++)
        bytes += plan_bytes(&rings->streams[i]);
    return bytes;
}

int rings_add_earlier(struct rings *rings, uint32_t index, const struct config_stream *pipeline,
                      struct stream_setup *setup)
{
    struct stream_rings plan = rings->streams[index];
    struct error ignored;

    plan.plan_id = new_id(rings, NULL, true);
    plan.carry.shm = plan.sums.shm = plan.recipe = (struct shm){0};
    int rc = rings->bytes + rings_earlier_bytes(rings) + plan_bytes(&rings->streams[index]) >
                     rings->limit
                 ? -ENOMEM
                 : create_plan(&plan, pipeline->recipe, &ignored);

    if (rc == 0)
        rings_keep_plan(rings, &plan);
    *setup = setup_of(pipeline, &plan);
    if (rings_have(rings, plan.plan_id))
        return 0;
    rings_release_plan(&plan);
    return -ENOMEM;
}

void rings_keep_plan(struct rings *rings, const struct stream_rings *plan)
{
    for (size_t i = LIMIT_STREAMS; i < RINGS_ENTRIES && !rings_have(rings, plan->plan_id); i++) {
        if (rings->streams[i].plan_id)
            continue;
        rings->streams[i] = *plan;
        rings->streams[i].frames_id = 0;
    }
}

void rings_release_plan(struct stream_rings *plan)
{
    shm_release(&plan->carry.shm);
    shm_release(&plan->sums.shm);
    shm_release(&plan->recipe);
    *plan = (struct stream_rings){0};
}

void rings_release(struct rings *rings, const struct rings *kept)
{
    for (size_t i = 0; i < RINGS_ENTRIES; i++) {
        struct stream_rings *stream = &rings->streams[i];

        if (stream->frames_id && !rings_have(kept, stream->frames_id)) {
            if (stream->read_only_fd >= 0)
                close(stream->read_only_fd);
            shm_release(&stream->frames.shm);
        }
        if (!rings_have(kept, stream->plan_id))
            rings_release_plan(stream);
        *stream = (struct stream_rings){0};
    }
}
