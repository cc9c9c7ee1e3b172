/* What a pipeline must publish, worked out a sample at a time. */
#include "tests/unit/dispatch/sim/actors.h"

#include "common/contract/list.h"
#include "tests/unit/dispatch/sim/signal.h"

#define ENGINES_THAT_FAIL_A_JOB 2
#define FAILURES_THAT_DISABLE 3

static void restart_signal(struct model *model)
{
    model->samples = model->phase = 0;
}

/* No average crosses a border, so by now the open run has been published. */
static void cross_border(struct model *model)
{
    EXPECT(!model->run_lines && !model->group_frames);
    model->flushed = false;
}

void model_forgive(struct tracked *stream)
{
    struct model *model = stream->model;

    if (model->disabled)
        model->forgiven_at = stream->real->pipeline->queue.planned;
    model->disabled = false;
    model->failures_in_a_row = 0;
}

void model_take_plan(struct tracked *stream, const struct plan *plan)
{
    struct model *model = stream->model;

    if (!model->changing)
        model_catch_up(stream);
    if (plan->generation != stream->plan->generation) {
        cross_border(model);
        restart_signal(model);
    } else if (plan->chain.length && model->samples) {
        REACHED(window_outlasted_a_change);
    }
    model_forgive(stream);
    stream->plan = plan;
}

void model_join(struct tracked *stream)
{
    struct tracked *input = world.streams[stream->version.plan->chain.input];

    if (!stream->model) {
        stream->model = world_allocate(sizeof *stream->model);
        stream->plan = stream->version.plan;
    }
    struct model *model = stream->model;

    if (model->input == input)
        return;
    EXPECT(!model->pending.covers && !model->pending.missed);
    model->input = input;
    model->next = input->record_count;
    model->place = stream->real->pipeline->queue.retired;
    model->skipped_before =
        input->real->counts.lost[LOSS_SKIPPED] - stream->real->counts.lost[LOSS_SKIPPED];
}

static void end_run(struct model *model, const struct plan *plan)
{
    struct descriptor *pending = &model->pending;

    if (!pending->lines) {
        pending->averaged = model->run_lines;
        results_begin(plan, model->results);
    }
    results_put(plan, model->results, pending->lines++, model->sums, model->run_lines);
    model->due = true;
    model->spoiled |= model->run_spoiled_by != 0;
    model->run_lines = model->run_spoiled_by = 0;
}

/* `fate` is NULL for a line that is lost. */
static void add_line(struct model *model, const struct plan *plan, const struct fate *fate)
{
    bool ends_run = ++model->phase == plan->chain.average;

    if (ends_run)
        model->phase = 0;
    if (!fate)
        return;
    double checksums[MOST_BINS];

    for (uint32_t bin = 0; bin < plan->chain.bins; bin++)
        checksums[bin] =
            signal_checksum(plan, model->window + MOST_LENGTH - plan_length(plan), bin);
    sums_add(plan, model->sums, checksums, !model->run_lines);
    model->run_lines++;
    if (fate->spoiled)
        model->run_spoiled_by = fate->engine;
    if (ends_run && model->run_lines < plan->chain.average)
        REACHED(run_with_lost_beginning);
    if (ends_run)
        end_run(model, plan);
}

static void add_frame(struct model *model, const struct plan *plan, const struct descriptor *frame,
                      const struct fate *fate)
{
    uint32_t length = plan_length(plan);

    for (uint32_t i = 0; i < frame->lines * plan->shape.samples; i++) {
        memmove(model->window, model->window + 1, sizeof model->window - sizeof *model->window);
        model->window[MOST_LENGTH - 1] = signal_sample(frame->tag, i, plan->shape.bits);
        if (++model->samples >= length && (model->samples - length) % plan_hop(plan) == 0)
            add_line(model, plan, fate);
    }
}

static void add_to_group(struct model *model, const struct plan *plan,
                         const struct descriptor *frame, const struct fate *fate)
{
    const struct chain *chain = &plan->chain;

    if (!model->group_frames) {
        model->group_lines = frame->lines;
        model->group_digest = 0;
    }
    EXPECT(frame->sequence % plan_repeats(plan) == model->group_frames);
    EXPECT(frame->lines == model->group_lines);
    model->group_digest = digest_with(model->group_digest, frame->sequence % 2);
    for (uint32_t i = 0; i < frame->lines * plan->shape.samples; i++)
        model->group_digest =
            digest_with(model->group_digest, signal_sample(frame->tag, i, plan->shape.bits));
    model->spoiled |= fate->spoiled;
    if (++model->group_frames < plan_repeats(plan))
        return;
    if (chain->transformed && frame->lines < plan->shape.lines)
        REACHED(short_frame_transformed);
    model->pending.lines =
        (chain->transformed ? chain->transformed : frame->lines) / chain->average;
    model->pending.averaged = chain->average;
    results_of_group(plan, model->results, model->pending.lines, model->group_digest);
    model->group_frames = 0;
    model->due = true;
}

static const struct publication *take_next(struct model *model)
{
    EXPECT(!model->due && model->next < model->input->record_count);
    const struct publication *taken = &model->input->records[model->next++];
    const struct descriptor *input = &taken->descriptor;
    struct descriptor *pending = &model->pending;

    if (model->place++ == model->forgiven_at)
        restart_signal(model);
    pending->kind = input->kind;
    pending->session = input->session;
    pending->sequence = input->sequence;
    pending->timestamp_ns = input->timestamp_ns;
    pending->tag = input->tag;
    pending->missed += input->missed;
    if (input->missed || input->kind != DESCRIPTOR_FRAME) {
        cross_border(model);
        restart_signal(model);
    }
    return taken;
}

static bool ends_inside_a_run(const struct plan *plan, const struct descriptor *frame)
{
    return plan->chain.repeats && !plan->chain.transformed && frame->lines % plan->chain.average;
}

static bool is_too_short(const struct plan *plan, const struct descriptor *frame)
{
    return (plan->chain.whole_frames && plan->shape.lines >= MIN_VARIANCE_LINES &&
            frame->lines < MIN_VARIANCE_LINES) ||
           ends_inside_a_run(plan, frame);
}

/* Whether the input's records show that no group can begin with the one that was just taken. */
static bool is_broken(const struct model *model, const struct plan *plan)
{
    const struct publication *first = &model->input->records[model->next - 1];
    uint64_t known = min_u64(plan->chain.repeats, model->input->record_count - model->next + 1);

    for (uint32_t i = 1; i < known; i++) {
        const struct descriptor *frame = &first[i].descriptor;

        if (frame->kind != DESCRIPTOR_FRAME || frame->missed ||
            frame->lines != first->descriptor.lines)
            return true;
    }
    return first->descriptor.sequence % plan->chain.repeats;
}

static void check_incomplete(const struct tracked *stream)
{
    const struct model *model = stream->model;
    const struct pipeline_version *next = stream->real->pipeline->version->next;

    EXPECT(stream->plan->chain.repeats);
    REACHED(group_incomplete);
    if (is_broken(model, stream->plan))
        return;
    EXPECT(model->changing ||
           (next && next->from < model->place - 1 + stream->plan->chain.repeats));
    REACHED(group_cut_by_a_change);
}

static void deliver_next(struct tracked *stream)
{
    struct model *model = stream->model;
    const struct publication *taken = take_next(model);
    const struct fate *fate = &taken->fates[stream->number];

    if (taken->descriptor.kind != DESCRIPTOR_FRAME) {
        model->due = true;
        return;
    }
    EXPECT(!model->flushed && !is_too_short(stream->plan, &taken->descriptor));
    EXPECT(taken->descriptor.generation == stream->plan->input_generation);
    if (taken->descriptor.generation != model->input->version.generation)
        REACHED(frame_kept_its_meaning);
    model->pending.covers++;
    model->delivered++;
    if (fate->engine)
        model->failures_in_a_row = 0;
    if (fate->spoiled)
        engines_note_spoiled(fate->engine, stream, model->place - 1);
    if (chain_reshapes(&stream->plan->chain))
        add_to_group(model, stream->plan, &taken->descriptor, fate);
    else
        add_frame(model, stream->plan, &taken->descriptor, fate);
}

static void deliver_until(struct tracked *stream, uint64_t place)
{
    while (stream->model->place < place)
        deliver_next(stream);
}

void model_catch_up(struct tracked *stream)
{
    deliver_until(stream, stream->real->pipeline->queue.retired);
    EXPECT(!stream->model->due);
    EXPECT(stream->real->pipeline->blame.disabled == stream->model->disabled);
}

static void lose_next(struct tracked *stream, enum loss cause)
{
    struct model *model = stream->model;
    const struct publication *taken = take_next(model);
    const struct fate *fate = &taken->fates[stream->number];

    EXPECT(taken->descriptor.kind == DESCRIPTOR_FRAME);
    cross_border(model);
    model->pending.missed++;
    model->lost[cause]++;
    if (cause == LOSS_TOO_SHORT) {
        EXPECT(is_too_short(stream->plan, &taken->descriptor));
        REACHED(frame_too_short);
        if (ends_inside_a_run(stream->plan, &taken->descriptor))
            REACHED(frame_not_in_whole_runs);
    } else if (cause == LOSS_INCOMPLETE) {
        check_incomplete(stream);
    } else if (cause == LOSS_FAILED) {
        EXPECT(fate->blame >= ENGINES_THAT_FAIL_A_JOB);
        REACHED(frame_failed);
    } else {
        EXPECT(model->was_disabled);
        REACHED(frame_disabled);
    }
    /* Later jobs were cut while this one was in an engine, so their lines keep their places. */
    if (fate->engine)
        add_frame(model, stream->plan, &taken->descriptor, NULL);
    else
        restart_signal(model);
}

void model_lose(struct tracked *stream, enum loss cause, uint64_t frames)
{
    struct model *model = stream->model;

    deliver_until(stream, stream->real->pipeline->queue.retired - frames);
    while (frames--)
        lose_next(stream, cause);
    if (cause == LOSS_FAILED && ++model->failures_in_a_row == FAILURES_THAT_DISABLE)
        model->disabled = model->was_disabled = true;
}

void model_discard_run(struct tracked *stream)
{
    struct model *model = stream->model;

    model_catch_up(stream);
    if (!model->run_lines)
        return;
    REACHED(run_discarded);
    model->run_lines = model->run_spoiled_by = 0;
    model->delivered -= model->pending.covers;
    model->lost[LOSS_FAILED] += model->pending.covers;
    model->pending.missed += model->pending.covers;
    model->pending.covers = 0;
}

static void count_verified(const struct plan *plan, const struct descriptor *frame)
{
    const struct chain *chain = &plan->chain;

    REACHED(frame_verified);
    world.reached[PATH_group_verified] += chain->repeats > 0;
    world.reached[PATH_pairs_verified] += chain->pairs;
    if (!chain->listed)
        return;
    world.reached[PATH_list_empty] += !frame->lines;
    world.reached[PATH_list_overfull] += frame->lines > chain->listed;
    world.reached[PATH_list_of_runs] += frame->lines && contract_has_runs(&plan->recipe->contract);
}

static void check_frame(const struct tracked *stream, const struct descriptor *frame)
{
    struct model *model = stream->model;
    const struct descriptor *expected = &model->pending;
    const struct plan *plan = stream->plan;
    uint32_t room = plan->chain.listed;
    uint64_t held = room ? min_u64(frame->lines, room) : frame->lines;

    EXPECT(frame->timestamp_ns == expected->timestamp_ns && frame->tag == expected->tag);
    EXPECT(frame->averaged == expected->averaged && frame->generation == plan->generation);
    EXPECT(room || frame->lines == expected->lines);
    model->detections += room ? frame->lines : 0;
    model->omitted += frame->lines - held;
    if (model->spoiled)
        return;
    EXPECT(!room || frame->lines == *list_found(model->results, room));
    EXPECT(memcmp(memory_slot(plan->output, frame->slot), model->results,
                  geometry_bytes(&plan->recipe->contract.output, held)) == 0);
    count_verified(plan, frame);
}

void model_check_publishing(struct tracked *stream, const struct descriptor *descriptor)
{
    struct model *model = stream->model;
    struct descriptor *expected = &model->pending;

    if (!model->changing)
        deliver_until(stream, stream->real->pipeline->queue.retired);
    if (!model->due && model->run_lines) {
        end_run(model, stream->plan);
        model->flushed = true;
        REACHED(run_flushed);
    }
    if (model->due) {
        EXPECT(descriptor->kind == expected->kind && descriptor->session == expected->session);
        EXPECT(descriptor->sequence == expected->sequence);
    } else { /* it leaves its input in mid-session */
        EXPECT(model->changing && descriptor->kind == DESCRIPTOR_FINISHED);
    }
    EXPECT(descriptor->covers == expected->covers && descriptor->missed == expected->missed);
    if (descriptor->kind == DESCRIPTOR_FRAME)
        check_frame(stream, descriptor);
    else
        EXPECT(!engines_have_spoiled(stream));
    expected->covers = expected->missed = expected->lines = 0;
    model->due = model->spoiled = false;
}

uint32_t model_frames_in_flight(const struct model *model)
{
    uint32_t frames = 0;

    for (uint32_t i = model->next; i < model->input->record_count; i++)
        frames += model->input->records[i].descriptor.kind == DESCRIPTOR_FRAME;
    return frames;
}

bool model_is_settled(const struct tracked *stream)
{
    const struct model *model = stream->model;
    uint32_t left = model->input->record_count - model->next;

    if (!left)
        return !model->run_lines;
    if (!world.dispatch->closed || left != model_frames_in_flight(model) ||
        left >= stream->plan->chain.repeats)
        return false;
    REACHED(group_left_at_a_stop);
    return true;
}
