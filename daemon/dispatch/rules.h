/* How the dispatcher's files call each other. */
#pragma once

#include "daemon/dispatch/dispatch.h"

/* Runs the body with `index` at each set bit of `mask`, as it was at the start. */
#define FOR_EACH_BIT(index, mask)                                                                  \
    for (uint32_t left_ = (mask), index; left_ && ((index) = __builtin_ctz(left_), true);          \
         left_ &= left_ - 1)

/* Runs the body with `slot` at each frame and mark that a seat has not released, oldest first. */
#define FOR_EACH_KEPT(slot, stream, index)                                                         \
    for (uint32_t slot = (stream)->seats[index].kept ? (stream)->seats[index].oldest : NO_SLOT;    \
         (slot) != NO_SLOT; (slot) = seat_after((stream), (index), (slot)))

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __typeof__(a) was_ = (a);                                                                  \
        (a) = (b);                                                                                 \
        (b) = was_;                                                                                \
    } while (0)

/* publish.c */
uint32_t stream_take_mark(struct stream *stream);
void stream_publish(struct dispatch *dispatch, struct stream *stream,
                    const struct descriptor *descriptor, uint64_t committed_ns);
void stream_enlist(struct stream *stream, uint32_t slot);
void stream_discard(struct stream *stream, uint32_t slot);
uint32_t seat_after(const struct stream *stream, uint32_t index, uint32_t slot);
void stream_release_seat(struct stream *stream, uint32_t slot, uint32_t index);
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

/* Adds an event for the owner's log, and gives it for its numbers to be filled in. */
struct event *dispatch_tell(struct dispatch *dispatch, enum event_kind kind,
                            const struct stream *stream, const struct client *client);

/* producers.c */
int producer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome);
void producer_receive(struct dispatch *dispatch, struct client *client);
void producer_offer(struct dispatch *dispatch, struct client *client);
void producer_take_back_slots(struct stream *stream);
void producer_let_go(struct dispatch *dispatch, struct client *client);
void producer_detach(struct dispatch *dispatch, struct client *client);

/* sessions.c. A session keeps its `id` unless that has ended. Frames up to `sequence` are skipped
 * by the producer, or else lost with an earlier daemon. */
uint32_t session_begin(struct stream *input, uint32_t id, uint32_t fresh_id, uint64_t sequence);
void session_skip_to(struct dispatch *dispatch, struct stream *input, uint64_t sequence);
void stream_count_restart_loss(struct dispatch *dispatch, struct stream *stream, uint64_t first,
                               uint64_t frames);
void session_lose_to(struct dispatch *dispatch, struct stream *input, uint64_t sequence);
void session_publish(struct dispatch *dispatch, struct stream *input,
                     const struct descriptor *commit);
void session_end(struct dispatch *dispatch, struct stream *input, enum descriptor_kind end);

/* resume.c: each stream takes up a session of so many `frames` where its seats need it. */
void session_resume(struct stream *input, uint64_t frames);

/* meanings.c. The border is the first frame that has not been committed yet. */
uint64_t meanings_border(const struct stream *input);
uint32_t meanings_newest_generation(const struct stream *stream);
void meanings_change(struct dispatch *dispatch, struct stream *input,
                     const struct stream *successor);
void meanings_advance(struct dispatch *dispatch, struct stream *input, uint64_t sequence);
/* Has the settings of frames that may come again recalled. Gives the first that is covered. */
uint64_t meanings_recall(struct stream *input, const struct heir *heir, uint32_t *generation);

/* checkpoint.c */
void checkpoint_list_streams(struct dispatch *dispatch);
void checkpoint_note_client(struct client_entry *entry, const struct client *client);
void checkpoint_begin_span(struct stream *input, uint64_t since);
void checkpoint_begin_session(struct stream *input, uint32_t id, uint64_t frames);
void checkpoint_note_seats(struct stream *stream, bool reseated);

/* custody.c: once the consumers' rings are published, and before producers are offered slots. */
void custody_settle(struct dispatch *dispatch);
void custody_unpin(struct dispatch *dispatch, struct stream *input);

/* consumers.c */
int consumer_attach(struct dispatch *dispatch, struct client *client, const struct arrival *arrival,
                    struct wire_welcome *welcome);
void consumer_receive(struct dispatch *dispatch, struct client *client);
void consumer_detach(struct client *client);
void seat_offer(struct seat *seat, const struct descriptor *descriptor);
void seat_evict(struct dispatch *dispatch, struct stream *stream, uint32_t index);
uint64_t seat_owed(const struct stream *stream, uint32_t index);
void seat_release_all(struct stream *stream, uint32_t index);
void seat_vacate(struct stream *stream, uint32_t index);

/* positions.c */
bool seat_has_seen(struct seat *seat, const struct descriptor *descriptor);
/* The start of what it keeps, or of what is published next. */
struct position seat_next(const struct stream *stream, const struct seat *seat);
struct position seat_need(const struct stream *stream, const struct seat *seat);
/* Raises its floor, and releases what it keeps below that. */
void seat_advance(struct stream *stream, uint32_t index, struct position to);
/* Counts what lies between `from` and its next: in `lost_end` and in `unreported`. */
uint64_t seat_missed_sessions(const struct stream *stream, const struct seat *seat);
void seat_reckon(const struct stream *stream, struct seat *seat, struct position from);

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

/* shedding.c */
void shed_laggards(struct dispatch *dispatch, struct stream *input);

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
/* A job that is partly in the open run cannot be redone. */
void pipeline_finish_folding(struct dispatch *dispatch, struct pipeline *pipeline);
bool pipeline_flush_run(struct dispatch *dispatch, struct pipeline *pipeline);
void pipeline_start_at(struct pipeline *pipeline, struct position position);
void pipeline_join(struct pipeline *pipeline, struct stream *input);
void pipeline_leave_input(struct dispatch *dispatch, struct pipeline *pipeline);
void pipeline_discard_run(struct dispatch *dispatch, struct pipeline *pipeline);

/* editions.c. One waits for its input's next generation, or else takes the last one's place. */
void pipeline_add_edition(struct dispatch *dispatch, struct pipeline *pipeline,
                          struct edition *edition, const struct stream *next_input);
void pipeline_take_edition(struct dispatch *dispatch, struct pipeline *pipeline);
void pipeline_forgive(struct pipeline *pipeline);
bool pipeline_is_tested(const struct dispatch *dispatch, const struct pipeline *pipeline);

/* schedule.c */
void schedule_jobs(struct dispatch *dispatch);

/* workers.c */
double samples_in(const struct recipe *recipe, uint64_t lines);
bool part_is_long(const struct engine *engine, const struct pipeline *pipeline, uint64_t lines);
bool self_test_is_long(const struct engine *engine, const struct pipeline *pipeline);
struct worker *worker_choose(struct engine *engine, bool is_long); /* NULL where none has room */
void worker_assign(struct dispatch *dispatch, struct engine *engine, struct worker *worker,
                   const struct ticket *ticket, struct assignment assignment);

/* selftests.c */
uint64_t self_test_spacing(const struct dispatch *dispatch);
void self_test_schedule(struct dispatch *dispatch, struct engine *engine);
void self_test_pass(struct dispatch *dispatch, struct engine *engine, uint64_t duration_ns);

/* doubts.c */
void doubt_extend(struct doubt *doubt, struct doubt more);
/* Whether all that it has retired is vouched for or in doubt. If not, engines test themselves. */
bool pipeline_vouch(const struct dispatch *dispatch, struct pipeline *pipeline);
void doubts_ask(struct dispatch *dispatch, struct client *client);
void doubts_answer(const struct dispatch *dispatch, struct client *client);
/* For a link that gets no more results: says so, unless some are not vouched for. */
void doubts_close(const struct dispatch *dispatch, struct client *client);
void doubts_tell_kept(struct client *client, uint32_t index);
void doubts_cast(struct dispatch *dispatch, struct engine *engine, struct pipeline *pipeline);

/* engines.c */
void engine_receive(struct dispatch *dispatch, struct engine *engine);
void engine_watch(struct dispatch *dispatch, struct engine *engine);

/*
 * A descriptor that was just filled in is copied a field at a time. Wider loads would wait for
 * those stores to reach the cache, which was a third of all the time that a small frame takes here.
 */
static inline void descriptor_copy(struct descriptor *to, const struct descriptor *from,
                                   unsigned previous_end)
{
    to->sequence = from->sequence;
    to->timestamp_ns = from->timestamp_ns;
    to->tag = from->tag;
    to->covers = from->covers;
    to->missed = from->missed;
    to->averaged = from->averaged;
    to->session = from->session;
    to->generation = from->generation;
    to->lines = from->lines;
    to->label = descriptor_label(from->slot, from->kind, previous_end);
}

/* The input's frame or end mark that is the next to be published, or NULL. */
static inline const struct descriptor *pipeline_oldest(const struct pipeline *pipeline)
{
    if (pipeline->retired == pipeline->queued)
        return NULL;
    uint32_t slot = pipeline_frame(pipeline, pipeline->retired)->input_slot;

    return &pipeline->input->slots[slot].descriptor;
}

static inline bool doubt_begins_before(const struct doubt *doubt, uint64_t place)
{
    return doubt->frames && doubt->from_place < place;
}

static inline uint32_t worker_load(const struct worker *worker)
{
    return (uint32_t)(worker->tickets.cursor - worker->receipts.cursor);
}

static inline uint32_t engine_regulars(const struct engine *engine)
{
    return engine->worker_count - engine->has_spare;
}

static inline bool engine_has_plan(const struct engine *engine, const struct pipeline *pipeline)
{
    uint32_t plan = pipeline->edition->plan;

    return !engine->planning || engine->plans[place_of(plan)] == plan;
}

static inline bool recipe_averages(const struct recipe *recipe)
{
    return recipe->average > 1;
}

static inline bool recipe_spans_frames(const struct recipe *recipe)
{
    return recipe->continuous || recipe_averages(recipe);
}

static inline bool stream_spans_frames(const struct stream *stream)
{
    return stream->pipeline && recipe_spans_frames(stream->pipeline->recipe);
}

/* Whether no frame from before a restart is still to come. */
static inline bool intake_is_current(const struct stream *input)
{
    return input->intake->sequence >= meanings_border(input);
}

/* Whether it has lost frames, and has yet to show that it knows. */
static inline bool seat_has_news(const struct seat *seat)
{
    return seat->lost_end.kind || seat->unreported || seat->unconfirmed;
}

/* Whether a seat has not released `slot`, which may be any number. */
static inline bool seat_keeps(const struct stream *stream, uint32_t index, uint32_t slot)
{
    return slot < stream_absent_mark(stream) && stream->slots[slot].seats >> index & 1;
}

/* Whether `next` has new memory of the same shape, into which all that waits can be copied. */
static inline bool stream_is_copied(const struct stream *stream, const struct stream *next)
{
    return next && next->pool.data != stream->pool.data &&
           geometry_equal(&next->geometry, &stream->geometry) &&
           next->pool.shape.count == stream->pool.shape.count &&
           next->pool.shape.limit == stream->pool.shape.limit;
}
