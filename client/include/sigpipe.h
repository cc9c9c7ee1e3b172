/*
 * libsigpipe: write frames to sigpiped, and read its results, without copying them.
 *
 * A producer is open, acquire, commit, close. A consumer is open, next, release, close.
 *
 * Calls return 0 or more, or a negative errno value; sigpipe_*_error() then gives a message for
 * people. The library never prints, exits, raises SIGPIPE or installs a signal handler.
 *
 * One thread at a time may use a producer or a consumer; different ones are independent. Each
 * belongs to the process that opened it: a forked child may only close its copy.
 *
 * `timeout_ms` is how long a call may wait: 0 not at all, SIGPIPE_FOREVER without limit. A call
 * that waits may return:
 *   -ETIMEDOUT     nothing came in time; call again
 *   -EINTR         a signal handler ran; call again
 *   -ECONNABORTED  the daemon dropped this client, for the reason in the message; final
 *   -ECONNRESET    the daemon went away and reconnect_timeout_ms passed; final
 *   -EIO           this process's work on the GPU failed; final
 * and, where a restarted daemon refuses the client, what open would have returned; final too.
 */
#ifndef SIGPIPE_H
#define SIGPIPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIGPIPE_API __attribute__((visibility("default")))

#define SIGPIPE_FOREVER (-1)
#define SIGPIPE_NO_RECONNECT (-1)

struct sigpipe_producer;
struct sigpipe_consumer;

struct sigpipe_error {
    char message[768];
};

enum sigpipe_layout {
    SIGPIPE_INTERLEAVED = 0,
    SIGPIPE_PLANAR = 1, /* a line holds its channels in turn */
};

/* What a stream's frames look like. A pipeline's are planar, and their samples are bins. */
struct sigpipe_stream_info {
    char format[16];  /* such as "u16", "mono12p", "f32" or "cf32" */
    uint32_t samples; /* a line, for each channel */
    uint32_t lines;   /* a frame, at most */
    uint32_t channels;
    uint32_t layout;      /* enum sigpipe_layout */
    uint64_t line_bits;   /* from the start of one line to the start of the next */
    uint64_t frame_bytes; /* of a frame with all its lines */
    uint32_t slots;       /* the most frames that can be held at once */
    uint32_t instance;    /* tells one run of the daemon from the next */
};

/*
 * Where a client wants its frames. With any but the first, the library loads the CUDA driver when
 * it needs to, and works in the primary context of the slots' GPU, as the CUDA runtime does.
 */
enum sigpipe_memory {
    /* At `data`. The frames of a stream with `memory = gpu` are copied to or from there. */
    SIGPIPE_HOST = 0,
    /*
     * Where they are: those of such a stream have a device pointer, and `data` is NULL, unless the
     * GPU shares the host's memory.
     */
    SIGPIPE_IN_PLACE = 1,
    /* The same, and a host stream's slots are registered with CUDA: they have both pointers. */
    SIGPIPE_GPU = 2,
};

/* How either role connects. Zero everything first: zero is each field's default. */
struct sigpipe_connection {
    const char *runtime_dir; /* NULL: $SIGPIPE_RUNTIME_DIR, else /run/sigpiped */
    const char *name;        /* shown in status and matched by wait_for; NULL: the program's */
    /* How long to keep trying once the daemon has gone. 0: always; or SIGPIPE_NO_RECONNECT. */
    int32_t reconnect_timeout_ms;
    uint32_t spin_us; /* how long a wait polls before it sleeps: lower latency, for a busy core */
    uint32_t memory;  /* enum sigpipe_memory */
    uint32_t device;  /* CUDA's number of the GPU that SIGPIPE_GPU registers host slots with */
    uint64_t reserved[3];
};

/*
 * A slot as a GPU sees it. Queue work on it in any stream, and commit or release it at once: the
 * slot passes on only after all that was queued in the context by then has finished. A thread
 * of the library waits for that, which would spoil the capture of a CUDA graph: flush before one,
 * and commit or release nothing during it. Close and abort wait for the same work without limit,
 * and so may any call after the daemon has gone or the stream has moved. If the process dies before
 * that work has finished, the commit or release does not count. A dead producer's slots pass on
 * once its process has ended, or after job_timeout if it had children.
 */
struct sigpipe_device_slot {
    void *data;             /* a device pointer, valid while the slot is held */
    int32_t device;         /* CUDA's number of that GPU in this process */
    uint32_t is_registered; /* it is host memory, which kernels reach across the link, if any */
};

/* ---- Producers ---- */

/* What the producer is going to write. A field that differs from the input's is refused by name. */
struct sigpipe_producer_options {
    const char *format;   /* required */
    uint32_t samples;     /* required */
    uint32_t lines;       /* the most in a frame, no more than the input's; 0: the input's */
    uint32_t channels;    /* 0: one */
    uint32_t layout;      /* enum sigpipe_layout */
    uint64_t line_stride; /* bytes; 0: lines are not padded */
    struct sigpipe_connection connection;
};

/* A slot to fill. It is the producer's from acquire until commit or cancel. */
struct sigpipe_slot {
    void *data;   /* aligned to 256 bytes; to 4096 where a frame is 64 KiB or more */
    size_t bytes; /* of a frame with all its lines */
    /* Set by acquire, and yours to change before commit: */
    uint32_t lines;        /* all of them; fewer make a short frame */
    uint64_t timestamp_ns; /* 0: commit takes CLOCK_REALTIME */
    uint64_t tag;          /* 0; travels with the frame and its results */
    uint64_t opaque[4];
};

/*
 * Attaches to `input` as its one producer. `error` may be NULL. Fails with -ECONNREFUSED (no
 * daemon), -ENOENT (no such input), -EACCES, -EBUSY (it has a producer), -EINVAL (the geometry
 * differs), -EPROTO (the daemon speaks another version) or -ENODEV (a GPU is needed, and is
 * missing here or in the daemon).
 */
SIGPIPE_API int sigpipe_producer_open(struct sigpipe_producer **producer, const char *input,
                                      const struct sigpipe_producer_options *options,
                                      struct sigpipe_error *error);

/*
 * Declares a source that goes on whether or not there is a slot, such as a camera. A lossless
 * consumer that lags then loses frames itself, unless wait_for names it, and the others lose none.
 * A skip after an acquire that timed out declares the same, at the price of that one gap.
 */
SIGPIPE_API void sigpipe_producer_cannot_wait(struct sigpipe_producer *producer);

/*
 * Waits for a free slot. Several may be held at once; -EDEADLK when all are, but for those whose
 * frames wait for the rest of their group (`repeats`).
 */
SIGPIPE_API int sigpipe_producer_acquire(struct sigpipe_producer *producer,
                                         struct sigpipe_slot *slot, int timeout_ms);

/* For a slot that is held. -ENOTSUP where it has no device pointer: see enum sigpipe_memory. */
SIGPIPE_API int sigpipe_producer_device_slot(struct sigpipe_producer *producer,
                                             const struct sigpipe_slot *slot,
                                             struct sigpipe_device_slot *on_device);

/*
 * Makes a held slot the next frame. Frames are numbered from 0 in the order of their commits.
 * Never waits. While the daemon is away the frame is kept, and a later call sends it.
 * -EINVAL leaves the slot held: its `lines` are wrong, or the samples plainly do not fit the
 * input's `bits` and `shift`. Then no frame passes until those are changed.
 */
SIGPIPE_API int sigpipe_producer_commit(struct sigpipe_producer *producer,
                                        const struct sigpipe_slot *slot);

/*
 * Waits until no committed frame is kept back, for work on the GPU or for a daemon that was away.
 * A producer that may fall idle, such as a triggered one, calls it now and then, since frames are
 * sent again after a crash only inside calls. After finish: until a daemon has taken every frame.
 */
SIGPIPE_API int sigpipe_producer_flush(struct sigpipe_producer *producer, int timeout_ms);

/* Gives a held slot back unused. */
SIGPIPE_API int sigpipe_producer_cancel(struct sigpipe_producer *producer,
                                        const struct sigpipe_slot *slot);

/* Spends the sequence numbers of `frames` frames that were dropped, so that consumers see a gap. */
SIGPIPE_API int sigpipe_producer_skip(struct sigpipe_producer *producer, uint64_t frames);

/*
 * Ends the stream as finished, and waits until a crash of the daemon could lose no frame: until the
 * results have reached the lossless consumers. It does not wait for a wait_for name that is absent,
 * or for a consumer in this process. Afterwards only finish, flush and close are allowed.
 */
SIGPIPE_API int sigpipe_producer_finish(struct sigpipe_producer *producer, int timeout_ms);

/*
 * Finishes, waiting up to 10 s, and frees the producer with the slots it holds. Returns 0 if a
 * daemon has taken every frame by then, else what finish returned. Accepts NULL.
 */
SIGPIPE_API int sigpipe_producer_close(struct sigpipe_producer *producer);

/* Frees the producer without finishing: consumers see an aborted end, as after a crash. */
SIGPIPE_API void sigpipe_producer_abort(struct sigpipe_producer *producer);

/* Polls readable when acquire may succeed; call it until it times out. Valid until close. */
SIGPIPE_API int sigpipe_producer_fd(const struct sigpipe_producer *producer);
SIGPIPE_API const struct sigpipe_stream_info *
sigpipe_producer_info(const struct sigpipe_producer *producer);
SIGPIPE_API const char *sigpipe_producer_error(const struct sigpipe_producer *producer);

/* ---- Consumers ---- */

enum sigpipe_mode {
    SIGPIPE_LOSSLESS = 0, /* gets every frame; when slow, holds back a producer that can wait */
    SIGPIPE_LATEST = 1,   /* gets the newest frame, one at a time, and slows nobody */
    SIGPIPE_YIELDING = 2, /* gets every frame; when slow, loses its oldest, and slows nobody */
};

struct sigpipe_consumer_options {
    uint32_t mode; /* enum sigpipe_mode */
    struct sigpipe_connection connection;
};

/* What sigpipe_consumer_next() found. */
enum sigpipe_event {
    SIGPIPE_FRAME = 0,
    SIGPIPE_FINISHED = 1, /* the producer closed; another may follow, from sequence 0 */
    SIGPIPE_ABORTED = 2,  /* the producer died, aborted or was dropped */
};

/* A frame. `data` and `info` stay valid and unchanged until it is released. */
struct sigpipe_frame {
    const void *data; /* read-only */
    size_t bytes;
    const struct sigpipe_stream_info *info;
    uint32_t lines; /* with `detect`, one for each detection, so there may be none */
    /*
     * Of the settings: from 1 on a pipeline, and from 0 on an input. 2^31 or more marks a frame
     * that was captured under other settings, before the daemon restarted.
     */
    uint32_t generation;
    /* Those of the producer's frame; where a result needs several, of the one that completed it. */
    uint64_t sequence;
    uint64_t timestamp_ns;
    uint64_t tag;
    uint64_t missed;   /* the producer's frames lost to this consumer just before this one */
    uint64_t averaged; /* lines in each run; less than `average` where a run was cut short */
    uint32_t resumed;  /* 1 on the first frame after a restart, or in a new shape: see `info` */
    uint32_t omitted;  /* detections that were found, but are past max_detections */
    uint64_t opaque[4];
};

/*
 * Attaches to an input or a pipeline. `options` and `error` may be NULL. Fails as
 * sigpipe_producer_open() does; -EBUSY means a limit on consumers, or a wait_for name in use.
 */
SIGPIPE_API int sigpipe_consumer_open(struct sigpipe_consumer **consumer, const char *stream,
                                      const struct sigpipe_consumer_options *options,
                                      struct sigpipe_error *error);

/*
 * Waits for the next frame or end mark, and returns its enum sigpipe_event. An end mark sets only
 * `missed` and is not released. A lossless consumer may hold several frames, a latest one only one;
 * -EDEADLK when it holds all it can: `slots`, or three quarters of them where its producer cannot
 * wait and others would suffer.
 */
SIGPIPE_API int sigpipe_consumer_next(struct sigpipe_consumer *consumer,
                                      struct sigpipe_frame *frame, int timeout_ms);

/* For a frame that is held. -ENOTSUP where it has no device pointer: see enum sigpipe_memory. */
SIGPIPE_API int sigpipe_consumer_device_slot(struct sigpipe_consumer *consumer,
                                             const struct sigpipe_frame *frame,
                                             struct sigpipe_device_slot *on_device);

/* Copies the `bytes` of a frame that is held to host memory, wherever it lies. */
SIGPIPE_API int sigpipe_consumer_copy(struct sigpipe_consumer *consumer,
                                      const struct sigpipe_frame *frame, void *to);

/*
 * Hands a frame back, in any order. -ECONNABORTED: the consumer was dropped while it held the
 * frame (hold_timeout), so what it read may have been overwritten.
 */
SIGPIPE_API int sigpipe_consumer_release(struct sigpipe_consumer *consumer,
                                         const struct sigpipe_frame *frame);

/*
 * Waits until the GPU has finished the work before every release; at once without device pointers.
 * 0 then says of that work what release says of the host's: it read whole frames.
 */
SIGPIPE_API int sigpipe_consumer_flush(struct sigpipe_consumer *consumer, int timeout_ms);

/* What a release would return, with the frame still held: for a copy that is yet to be passed on.
 */
SIGPIPE_API int sigpipe_consumer_verify(struct sigpipe_consumer *consumer,
                                        const struct sigpipe_frame *frame);

/*
 * When a line of results began. A frame's timestamp is taken for the time of its first sample, and
 * without a line_rate, lines are taken to follow each other with no pause. A window that `length`
 * lays over what `crop` or `keep_lines` cut may be placed as if nothing had been cut.
 */
struct sigpipe_line_time {
    uint64_t timestamp_ns; /* on the producer's clock. Without a rate, that of the input's frame */
    /* Of one channel of the input, from the producer's first on. Skipped frames count as whole. */
    uint64_t sample;
    double sample_seconds; /* 0 where the input has no rate */
    uint64_t step;         /* samples to the next line. 0 where all have the start of their frame */
    uint32_t even_lines;   /* from this one on that lie at that step; UINT32_MAX: all the rest */
    uint32_t reserved[3];
};

/*
 * For `line` of a frame that is held, or for the line that a detection names. -ENOTSUP on an input,
 * whose frames begin at their timestamp.
 */
SIGPIPE_API int sigpipe_consumer_line_time(struct sigpipe_consumer *consumer,
                                           const struct sigpipe_frame *frame, uint32_t line,
                                           struct sigpipe_line_time *time);

/*
 * How far the consumer has come: the sequence number after its last frame, or at first the one that
 * it starts from. `*session` tells one producer from the next on every stream of an input; it is 0,
 * as is the result, between producers.
 */
SIGPIPE_API uint64_t sigpipe_consumer_position(const struct sigpipe_consumer *consumer,
                                               uint32_t *session);

/* Frames whose engine was found, after they were delivered, to compute wrongly. */
struct sigpipe_doubt {
    uint32_t session; /* as sigpipe_consumer_position() gives it. 0: every frame */
    uint64_t first;   /* sequence numbers, both included */
    uint64_t last;
};

/*
 * Gives the next stretch of frames in doubt and returns 1, or returns 0. Never waits. A doubt comes
 * up to some seconds after its frames, and always before their end mark.
 */
SIGPIPE_API int sigpipe_consumer_doubt(struct sigpipe_consumer *consumer,
                                       struct sigpipe_doubt *doubt);

/*
 * Waits until every frame so far is in doubt or vouched for by a self-test, for a consumer that
 * stops before the end mark. -ENOTCONN: their daemon died first.
 */
SIGPIPE_API int sigpipe_consumer_await_check(struct sigpipe_consumer *consumer, int timeout_ms);

/* Frees the consumer. Frames not released are kept for a wait_for successor. Accepts NULL. */
SIGPIPE_API void sigpipe_consumer_close(struct sigpipe_consumer *consumer);

/* Polls readable when next may succeed; call it until it times out. Valid until close. */
SIGPIPE_API int sigpipe_consumer_fd(const struct sigpipe_consumer *consumer);
/* Valid until the next call of next: a live change or a restart may bring another shape. */
SIGPIPE_API const struct sigpipe_stream_info *
sigpipe_consumer_info(const struct sigpipe_consumer *consumer);
SIGPIPE_API const char *sigpipe_consumer_error(const struct sigpipe_consumer *consumer);

#ifdef __cplusplus
}
#endif

#endif
