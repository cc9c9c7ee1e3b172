/* How the dispatcher's files call each other. */
#pragma once

#include "daemon/dispatch/dispatch.h"

/* Runs the body with `index` at each set bit of `mask`, as it was at the start. */
#define FOR_EACH_BIT(index, mask)                                                                  \
    for (uint32_t left_ = (mask), index; left_ && ((index) = __builtin_ctz(left_), true);          \
         left_ &= left_ - 1)

/* publish.c */
uint32_t stream_take_mark(struct stream *stream);
void stream_publish(struct dispatch *dispatch, struct stream *stream,
                    const struct descriptor *descriptor, uint64_t committed_ns);
void stream_discard(struct stream *stream, uint32_t slot);
void stream_release_seat(struct stream *stream, uint32_t slot, uint32_t seat);
void stream_release_pipeline(struct stream *stream, uint32_t slot);
void stream_release_latest(struct stream *stream, uint32_t slot);
void stream_count_loss(struct dispatch *dispatch, struct stream *stream, enum loss cause,
                       uint64_t frames);

/* clients.c */
void client_fault(struct client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void client_remove(struct dispatch *dispatch, struct client *client, enum link_state state);
void clients_receive(struct dispatch *dispatch);
void clients_send(struct dispatch *dispatch);

/* producers.c */
int producer_attach(struct dispatch *dispatch, struct client *client, uint32_t session,
                    uint64_t sequence, struct wire_welcome *welcome);
void producer_receive(struct dispatch *dispatch, struct client *client);
void producer_offer(struct dispatch *dispatch, struct client *client);
void producer_detach(struct dispatch *dispatch, struct client *client, enum descriptor_kind end);

/* consumers.c */
int consumer_attach(struct dispatch *dispatch, struct client *client, uint32_t token,
                    struct wire_welcome *welcome);
void consumer_receive(struct dispatch *dispatch, struct client *client);
void consumer_detach(struct client *client);
void seat_offer(struct seat *seat, const struct descriptor *descriptor);
void seat_evict(struct dispatch *dispatch, struct stream *stream, uint32_t index);

uint64_t seat_owed(struct stream *stream, uint32_t index);
void seat_vacate(struct stream *stream, uint32_t index);

/* seating.c */
int seats_check(const struct stream *stream, const struct stream *next, struct error *why);
void seats_await(struct stream *stream, const struct stream *next);
void seats_move(struct dispatch *dispatch, struct stream *stream, struct stream *next);

/* latest.c */
void latest_offer(struct dispatch *dispatch, struct seat *seat,
                  const struct descriptor *descriptor);
void latest_post(struct client *client);
bool latest_release(struct stream *stream, struct seat *seat, uint32_t slot);
void latest_detach(struct stream *stream, struct seat *seat);

/* holds.c */
void holds_watch(struct dispatch *dispatch, struct stream *stream);

/* plan.c */
void pipeline_enqueue(struct pipeline *pipeline, const struct descriptor *descriptor);
bool pipeline_at_border(const struct pipeline *pipeline);
struct job *pipeline_plan(struct pipeline *pipeline);
bool pipeline_plan_loss(struct pipeline *pipeline);
bool job_can_take_slots_again(const struct pipeline *pipeline, const struct job *job);
void job_take_slots_again(struct pipeline *pipeline, struct job *job);
void job_quarantine_slots(struct pipeline *pipeline, struct job *job);
void job_part_lines(const struct job *job, uint32_t part, uint64_t *first_line, uint64_t *lines);

/* carry.c */
void carry_forward(struct pipeline *pipeline, const struct job *job);

/* retire.c */
void pipeline_retire(struct dispatch *dispatch, struct pipeline *pipeline);
bool pipeline_flush_run(struct dispatch *dispatch, struct pipeline *pipeline);
void pipeline_leave_input(struct dispatch *dispatch, struct pipeline *pipeline);
void pipeline_discard_run(struct dispatch *dispatch, struct pipeline *pipeline);

/* schedule.c */
void schedule_jobs(struct dispatch *dispatch);
void schedule_self_test(struct dispatch *dispatch, struct engine *engine);

/* engines.c */
void engine_receive(struct dispatch *dispatch, struct engine *engine);
void engine_watch(struct dispatch *dispatch, struct engine *engine);
void doubt_extend(struct doubt *doubt, struct doubt more);

static inline uint32_t worker_load(const struct worker *worker)
{
    return (uint32_t)(worker->tickets.cursor - worker->receipts.cursor);
}

static inline bool recipe_averages(const struct recipe *recipe)
{
    return recipe->average > 1;
}
