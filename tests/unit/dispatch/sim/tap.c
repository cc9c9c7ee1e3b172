/* Listens, by the linker's --wrap, to what the rules publish and lose, and checks it there. */
#include "tests/unit/dispatch/sim/actors.h"

#include "daemon/dispatch/delivery/publish.h"
#include "daemon/dispatch/jobs/retire.h"
#include "daemon/dispatch/jobs/switchover.h"

__typeof__(stream_publish) __real_stream_publish, __wrap_stream_publish;
__typeof__(stream_count_loss) __real_stream_count_loss, __wrap_stream_count_loss;
__typeof__(pipeline_discard_run) __real_pipeline_discard_run, __wrap_pipeline_discard_run;
__typeof__(pipeline_take_version) __real_pipeline_take_version, __wrap_pipeline_take_version;

static bool discarding;

static struct tracked *tracked_of(const struct stream *real)
{
    for (uint32_t i = 0; i < STREAMS; i++)
        if (world.streams[i] && world.streams[i]->real == real)
            return world.streams[i];
    world_fail(__FILE__, __LINE__, "a stream that is not in force was used");
}

static void note(struct tracked *stream, const struct descriptor *descriptor)
{
    struct memory *frames = stream->version.frames;

    EXPECT(stream->record_count < MOST_RECORDS);
    struct publication *record = &stream->records[stream->record_count];

    *record = (struct publication){.descriptor = *descriptor, .awake_ns = world.awake_ns};
    record->descriptor.previous_end = stream->last_end;
    if (descriptor->kind == DESCRIPTOR_FRAME) {
        record->digest =
            memory_digest(frames, descriptor->slot, version_bytes(&stream->version, descriptor));
        EXPECT(!frames->uses[descriptor->slot].writers && !frames->uses[descriptor->slot].readers);
        frames->uses[descriptor->slot].record = stream->record_count;
    } else {
        stream->last_end = descriptor->kind;
    }
    stream->record_count++;
}

void __wrap_stream_publish(struct dispatch *dispatch, struct stream *stream,
                           const struct descriptor *descriptor, uint64_t committed_ns)
{
    struct tracked *tracked = tracked_of(stream);

    if (tracked->model)
        model_check_publishing(tracked, descriptor);
    else
        producer_check_publishing(tracked, descriptor);
    note(tracked, descriptor);
    __real_stream_publish(dispatch, stream, descriptor, committed_ns);
}

void __wrap_stream_count_loss(struct dispatch *dispatch, struct stream *stream, enum loss cause,
                              uint64_t frames)
{
    if (cause != LOSS_SKIPPED && !discarding)
        model_lose(tracked_of(stream), cause, frames);
    __real_stream_count_loss(dispatch, stream, cause, frames);
}

void __wrap_pipeline_discard_run(struct dispatch *dispatch, struct pipeline *pipeline)
{
    EXPECT(engines_any_failed_test());
    model_discard_run(tracked_of(pipeline->output));
    discarding = true;
    __real_pipeline_discard_run(dispatch, pipeline);
    discarding = false;
}

void __wrap_pipeline_take_version(struct dispatch *dispatch, struct pipeline *pipeline)
{
    const struct pipeline_version *next = pipeline->version->next;

    model_take_plan(tracked_of(pipeline->output), plan_find(next->plan, next->generation));
    __real_pipeline_take_version(dispatch, pipeline);
}
