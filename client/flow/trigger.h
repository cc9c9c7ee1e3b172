/* The stream of `record --trigger`, whose detections say which frames every recorder keeps. */
#pragma once

#include "client/flow/coverage.h"
#include "common/base/limits.h"

#include <pthread.h>
#include <stdbool.h>

/* Frames of the input, both ends included, or else the end of a producer's session. */
struct burst {
    struct burst *next;
    uint32_t session; /* 0 in an end that had no frame before it */
    bool is_end;
    uint64_t first;
    uint64_t last;
};

/* One recorder's bursts, oldest first. */
struct burst_queue {
    struct burst_queue *next;
    struct burst *oldest;
    struct burst *newest;
    int wakeup; /* an eventfd, written when there is news while `is_waiting` */
    bool is_waiting;
};

/* Give the first five, and zero the rest. Once recorders run, hold `lock` for all the rest. */
struct trigger {
    const char *stream;
    uint64_t before;
    uint64_t after;
    const char *runtime_dir;
    pthread_mutex_t lock;

    json_t *description;
    struct coverage coverage;
    struct sigpipe_consumer *consumer; /* NULL where a recorder of this stream passes it on */
    struct burst_queue *queues;
    uint32_t session;
    uint64_t position;   /* as sigpipe_consumer_position() gives it */
    uint64_t drained_ns; /* when the stream last had no frame ready */
    uint64_t fired;      /* frames that had a detection */
    uint64_t unsearched; /* frames of the input that it missed */
    bool has_begun;
    bool is_in_doubt;
    int failure; /* ends every recorder, whichever of them met it */
    struct error error;
};

/* Learns the stream, and refuses one that cannot be a trigger. Call trigger_close() in any case. */
int trigger_prepare(struct trigger *trigger, struct error *error);

int trigger_attach(struct trigger *trigger, const struct sigpipe_consumer_options *options,
                   struct error *error);

/* Takes what `consumer`, of the trigger's stream, has just been given by its next(). */
int trigger_note(struct trigger *trigger, const struct sigpipe_consumer *consumer, int event,
                 const struct sigpipe_frame *frame, struct error *error);

/* Takes all that is ready for its own consumer, if it has one. */
int trigger_poll(struct trigger *trigger, struct error *error);

/* No burst that is still to come in the trigger's session begins before this frame. */
static inline uint64_t trigger_horizon(const struct trigger *trigger)
{
    return sequence_before(trigger->position, trigger->coverage.shared + trigger->before);
}

void burst_queue_pop(struct burst_queue *queue);

/* Fails if a burst may have gone unnoticed. */
int trigger_judge(const struct trigger *trigger, struct error *error);

void trigger_close(struct trigger *trigger);
