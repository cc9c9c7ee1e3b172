/* All that the dispatcher knows. It belongs to the dispatcher's thread. */
#pragma once

#include "common/ipc/wire.h"
#include "daemon/dispatch/checkpoint.h"
#include "daemon/dispatch/meter.h"
#include "daemon/dispatch/pool.h"
#include "daemon/dispatch/rhythm.h"

#define NOT_YET UINT64_MAX
#define MAX_EVENTS (4 * LIMIT_STREAMS)
#define PIPELINE_MAX_JOBS 64
#define MAX_ENGINES (LIMIT_DEVICES + 1) /* the GPUs, and the CPU that stands in for them */
#define MAX_CLIENTS (LIMIT_STREAMS * (LIMIT_CONSUMERS + 1))

enum loss {
    LOSS_SKIPPED,   /* by the producer */
    LOSS_FAILED,    /* its job killed engines, or was part of an average in doubt */
    LOSS_TOO_SHORT, /* fewer lines than the recipe needs */
    LOSS_DISABLED,
    LOSS_CAUSES,
};

/* ---- Clients ---- */

/* Its owner fills in the first group, and keeps it alive until it is `gone`. */
struct client {
    struct identity identity;
    enum wire_role role;
    struct link link;
    struct position reached; /* by its lease, when it is expected or detached */

    struct stream *stream;
    struct seat *seat; /* a consumer's */
    uint32_t token;
    bool moving;   /* it has yet to come for the stream's memory, and its place is kept */
    bool expected; /* the same, and it was an earlier daemon's: it has neither socket nor frames */
    bool wake;     /* it has news, and may be asleep */
    bool leaving;  /* it closed on purpose */
    bool gone;

    /* A consumer's. */
    bool may_lose;       /* as its link says */
    uint64_t unfinished; /* likewise */
    uint64_t unsettled;  /* it has frames before this in hand, from its last link; or 0 */
    bool awaits_check;
    uint64_t check_place;
    uint64_t checks;
    uint64_t doubts;

    char fault[LINK_REASON_BYTES]; /* why it is, or is about to be, dropped */
};

/* A consumer's place in a stream. That of a wait_for name stays while nobody is attached. */
struct seat {
    struct client *client;
    char awaited[NAME_BYTES]; /* the wait_for name, or empty */
    uint32_t held;            /* frames that it has not released */
    uint32_t kept;            /* the same, with end marks */
    uint32_t oldest;          /* the slot of the first of those */
    uint64_t received;
    uint64_t missed;
    bool lagging; /* it lost frames to a producer that cannot wait, and has not caught up */

    struct position need;  /* from where the daemon's successor would have to serve it */
    struct position floor; /* it has released all before this, under an earlier daemon */
    struct position seen;  /* and its consumer has taken all before this */
    bool behind;           /* frames since `floor` may be lost, and it does not know yet */

    struct descriptor
        lost_end;         /* one mark for the sessions that it lost the ends of, for its welcome */
    uint64_t unreported;  /* frames that it lost, for the next descriptor to tell */
    uint64_t unconfirmed; /* frames that its consumer was told of or left, and may die without */
    uint32_t confirming_slot; /* whose release shows that it was told; NO_SLOT after a move */
    uint32_t left_session;    /* the session in which its consumer closed on purpose */
    uint32_t last_session;    /* that of the last frame it released */

    /* latest */
    struct letter letter;
    bool posted; /* the letter is in the mailbox, unless the consumer has taken it */
    unsigned cell;
    uint32_t taken_slot;
};

/* ---- Streams ---- */

/* What is known of a frame slot, or of an end mark, while it is in use. */
struct slot {
    struct descriptor descriptor;
    uint64_t committed_ns;
    uint32_t seats; /* a bit for each lossless seat that has not released it */
    uint32_t older; /* its neighbours in the order of publishing, or NO_SLOT */
    uint32_t newer;
    uint8_t pipelines; /* and one more while it is pinned */
    uint8_t latest;
    bool with_producer;
    bool in_doubt;
};

_Static_assert(LIMIT_CONSUMERS <= 32, "a seat is a bit of a uint32_t");

struct stream {
    char name[NAME_BYTES];
    uint32_t index;
    struct geometry geometry;
    uint32_t generation;
    uint64_t meaning; /* of an input's newest settings */
    uint32_t max_latest;
    uint64_t hold_timeout_ns;
    struct stream_entry *entry;

    struct pool pool;
    struct slot *slots; /* the pool's, then STREAM_MARKS more */
    uint64_t marks_busy;
    uint32_t oldest; /* of those that a lossless seat or a pipeline has, or NO_SLOT */
    uint32_t newest;

    struct seat seats[LIMIT_CONSUMERS];
    uint32_t lossless_seats; /* a bit for each seat that gets every frame */
    uint32_t latest_seats;
    uint32_t evicted_seats; /* wait_for names that hold_timeout gave up on */

    struct position position; /* how far publishing has come */
    struct position floor;    /* where its seats took up a session from an earlier daemon */
    enum descriptor_kind last_end;
    uint64_t unfinished; /* see struct link_memory */

    struct intake *intake;     /* an input's */
    struct pipeline *pipeline; /* a pipeline's */

    /* In the producers' frames: produced = delivered + lost + those in a pipeline's queue. */
    uint64_t produced;
    uint64_t delivered;
    uint64_t lost[LOSS_CAUSES];
    uint64_t frames;
    uint64_t dropped_clients;
    uint64_t dropped_frames;
    uint64_t last_loss_ns;
    uint64_t held_since_ns; /* 0 while its writer has, or can get, a slot */
    struct meter meter;
    struct rhythm rhythm;
};

/* Where an input's settings change. */
struct turn {
    uint64_t sequence;
    uint32_t generation;
};

/* The writing side of an input. */
struct intake {
    struct client *producer;
    uint32_t offered; /* slots that the producer has */
    uint32_t mark;    /* kept for its end, before it gets any slot */
    uint32_t session;
    uint64_t sequence;       /* the next that is new to the stream */
    uint64_t least_sequence; /* the next that the producer can send: less, where it sends again */
    uint64_t untold; /* skipped in sessions that had no mark, for the next descriptor to tell */
    struct position restarted;       /* the end of the frames that an earlier daemon had */
    struct position position_before; /* the stream's, when this session began */
    uint64_t last_frame_ns;
    bool finished;    /* its end mark is published, and it stays until its frames are safe */
    bool paused;      /* for a change: its commits wait in the ring */
    bool cannot_wait; /* it lasts until the next producer, for the sake of this one's last frames */
    bool sheds;       /* so those that lag lose frames */

    uint64_t safe;    /* as the producer was told */
    bool pins_frames; /* the newest slots are kept from it until they are safe */
    uint32_t pins;
    uint32_t oldest_pin;

    struct turn turns[LIMIT_EDITIONS]; /* that lie ahead */
    uint32_t turn_count;

    uint64_t aborted;
    bool is_abandoned; /* the last producer aborted */
    struct identity last_aborted;

    struct pipeline *pipelines[LIMIT_STREAMS];
    uint32_t pipeline_count;
};

/* ---- Pipelines ---- */

enum job_state {
    JOB_RUNNING,
    JOB_DONE,
    JOB_TO_REDO, /* its engine went down; it has no output slots */
    JOB_LOST,    /* for `cause`; it has none either */
};

struct job {
    enum job_state state;
    enum loss cause;
    uint64_t first; /* its first frame's place in the queue */
    uint32_t frames;
    uint32_t outputs; /* how many of them complete a line */

    uint64_t start;
    uint64_t phase;
    uint64_t lines;
    uint32_t carry_slot;
    uint32_t carry_lines;
    uint32_t sums_slot;

    struct engine *engine; /* NULL where it has no line to compute */
    uint32_t parts;
    uint32_t parts_sent;
    uint32_t parts_done;

    uint32_t strikes;   /* engines that went down with this job alone in them */
    uint32_t struck_by; /* the last of them */
    uint32_t recalls;   /* engines that went down with it, alone or not */
    uint32_t recalled_from;
};

/* A stretch of published frames. */
struct doubt {
    uint64_t frames;
    uint64_t from_sequence;
    uint64_t from_timestamp_ns;
    uint64_t from_place; /* in the pipeline's queue */
};

/* Where the next job takes up the signal. */
struct cursor {
    uint64_t start; /* of the next line, in samples from the first carried line */
    uint64_t phase;
    uint32_t carry_slot;
    uint32_t carry_lines;
};

/* A pipeline's settings, and the memory that goes with them. */
struct edition {
    const struct recipe *recipe;
    uint32_t plan; /* what engines know the recipe by */
    uint32_t generation;
    uint32_t max_jobs;
    struct pool carry; /* raw lines that the next window begins in; used in rotation */
    struct pool sums;
    uint32_t max_parts; /* that a sums slot has room for */
    double *run;        /* the sums of the open one */

    uint64_t from;             /* the place in the queue at which it takes over, or NOT_YET */
    uint32_t input_generation; /* whose first frame will settle that */
    struct edition *next;
};

struct pipeline {
    struct stream *input;
    struct stream *output;
    struct edition *edition;     /* in force; later ones follow it */
    const struct recipe *recipe; /* that one's */
    uint32_t number;             /* of its record in each engine */

    /* The input's frames and end marks: retired < in jobs < planned <= waiting < queued. */
    struct job_frame *queue;
    uint64_t queue_length; /* a power of two */
    uint64_t retired;
    uint64_t planned;
    uint64_t queued;
    uint64_t pause_at; /* for a change: nothing from this place on is planned; else UINT64_MAX */
    uint32_t frames_queued;
    bool changing;

    struct job jobs[PIPELINE_MAX_JOBS];
    uint64_t first_job;
    uint64_t next_job;
    uint32_t jobs_to_redo;
    struct job *sending; /* a job with parts that no worker has yet */

    struct cursor cursor;

    /* The open run, and the input frames since the last descriptor. */
    uint64_t run_lines;
    uint64_t folded; /* values of the oldest job's sums that are in it already */
    struct descriptor pending;
    uint64_t pending_committed_ns;
    uint32_t pending_lines; /* of the input's frame */

    uint32_t failures_in_a_row;
    bool disabled;
    uint64_t vouch_until; /* engines test themselves at once for what they did before this place */
    struct doubt doubt;
    bool doubt_is_new; /* it has grown since the last reload */
};

/* ---- Engines ---- */

struct assignment {
    struct pipeline *pipeline;
    struct job *job; /* NULL for a self-test */
    bool is_long;
    uint64_t lines;
    uint64_t allowed_ns;
};

struct worker {
    struct ring tickets;
    struct ring receipts;
    struct assignment assignments[WORKER_DEPTH];
    uint32_t long_tickets;
    uint64_t since_ns; /* when it could begin its oldest ticket */
    uint32_t unposted; /* posts due to its semaphore: one for each ticket, or one to rouse it */
};

enum engine_end {
    ENGINE_SERVING,
    ENGINE_FAILED, /* it said so, on its board */
    ENGINE_HUNG,
    ENGINE_EXITED,
    ENGINE_RETIRED, /* asked to, and idle */
};

/* What one engine has done for one pipeline. */
struct record {
    struct doubt before_test; /* published since the last pass, before the running test began */
    struct doubt since_test;
    uint64_t test_ns; /* the quickest self-test so far */
    double line_ns;   /* likewise for a line of a part */
};

/* Its owner fills in the first group, and keeps it alive until `end` is set. */
struct engine {
    uint32_t id; /* never 0, never used again */
    struct board *board;
    uint32_t worker_count; /* with the spare, which is the last */
    bool has_spare;
    uint32_t part_bytes;
    bool needs_cores;
    bool planning;                 /* it lacks plans still; its owner clears this by a message */
    uint32_t plans[ENGINE_PLACES]; /* those that it has meanwhile, by their place */

    enum engine_end end;
    bool retiring;
    struct worker workers[ENGINE_WORKERS];
    uint32_t tickets; /* not yet answered */
    uint32_t jobs;    /* running */
    bool redoing;     /* its one job is being redone, so it takes no other */
    uint64_t jobs_done;
    uint64_t self_tests;
    uint64_t next_test_ns; /* of its round; UINT64_MAX while that one runs */
    uint64_t tests_begun;
    const struct pipeline *tested; /* by the self-test that runs, or NULL */
    struct record records[LIMIT_STREAMS];
};

/* ---- The whole ---- */

enum event_kind {
    EVENT_DISABLED,
    EVENT_DOUBT,
    EVENT_ABORTED,
    EVENT_LAGGING,
    EVENT_LOST_IN_RESTART,
};

/* What the owner is to put in its log. */
struct event {
    enum event_kind kind;
    char stream[NAME_BYTES];
    struct identity client;
    uint64_t first;
    uint64_t frames;
    uint64_t timestamp_ns;
};

struct dispatch {
    uint64_t job_timeout_ns;
    uint64_t self_test_interval_ns;
    uint64_t now_ns;
    uint64_t next_tick_ns;
    uint64_t commits;          /* of all producers */
    uint32_t committers_slots; /* of the input that had the last */
    bool stopping;
    bool closed;
    bool progress;   /* this pass did something, so another may find more to do */
    bool owner_news; /* a client is gone, an engine has ended, or either list below has grown */
    struct edition *spent;
    struct event events[MAX_EVENTS + 1]; /* the last takes those that there is no room for */
    uint32_t event_count;

    struct checkpoint *checkpoint;
    bool reseated; /* so the checkpoint's lists of seats are out of date */

    struct stream *streams[LIMIT_STREAMS];
    uint32_t stream_count;
    struct pipeline *pipelines[LIMIT_STREAMS];
    uint32_t pipeline_count;
    uint32_t next_pipeline; /* they take turns */
    struct client *clients[MAX_CLIENTS];
    uint32_t client_count;
    struct engine *engines[MAX_ENGINES];
    uint32_t engine_count;
};

static inline bool stream_is_mark(const struct stream *stream, uint32_t slot)
{
    return slot >= stream->pool.shape.count;
}

/* The number of an end mark that came in a welcome, and has no place among the stream's. */
static inline uint32_t stream_absent_mark(const struct stream *stream)
{
    return stream->pool.shape.count + STREAM_MARKS;
}

static inline const struct stream *stream_input(const struct stream *stream)
{
    return stream->pipeline ? stream->pipeline->input : stream;
}

/* Whether the producer has no slot, or has asked for one more than it was offered. */
static inline bool intake_lacks_slot(const struct intake *intake)
{
    if (!intake->offered)
        return true;
    const struct ring *offers = &intake->producer->link.offered;

    return ring_acknowledged(offers) == offers->cursor;
}

/* The length of a client's rings: an entry for each slot and mark, and three for the end mark in
 * its welcome, a check and its goodbye. */
static inline uint32_t stream_ring_length(uint32_t slot_count)
{
    return UINT32_C(1) << (32 - __builtin_clz(slot_count + STREAM_MARKS + 2));
}

static inline struct job_frame *pipeline_frame(const struct pipeline *pipeline, uint64_t place)
{
    return &pipeline->queue[place & (pipeline->queue_length - 1)];
}

/* Whether the queue has, at `place`, something that may be planned. */
static inline bool pipeline_has(const struct pipeline *pipeline, uint64_t place)
{
    const struct edition *next = pipeline->edition->next;

    return place < min_u64(pipeline->queued, pipeline->pause_at) && (!next || place < next->from);
}

/* Whether what a seat is offered has to be kept for a consumer that is not there to read it. */
static inline bool seat_is_absent(const struct seat *seat)
{
    return !seat->client || seat->client->moving;
}

static inline struct job *pipeline_job(struct pipeline *pipeline, uint64_t number)
{
    return &pipeline->jobs[number % PIPELINE_MAX_JOBS];
}
