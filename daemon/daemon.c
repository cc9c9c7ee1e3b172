/* The daemon's life: takes the runtime directory, starts its parts, and stops them in order. */
#include "daemon/daemon.h"

#include "common/base/clock.h"
#include "daemon/clients/attach.h"
#include "daemon/clients/connections.h"
#include "daemon/clients/resume.h"
#include "daemon/control/changes.h"
#include "daemon/control/server.h"
#include "daemon/event_log.h"
#include "daemon/log/log.h"
#include "daemon/supervise/supervisor.h"
#include "daemon/systemd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAIN_POLL_MS 5

static const int stop_signals[] = {SIGTERM, SIGINT};

/* What is left to do while the daemon stops. */
struct backlog {
    uint64_t unfinished[LIMIT_STREAMS];
    uint64_t total;
    bool working; /* an engine has a job, whose own deadline then applies */
};

struct life {
    struct daemon *daemon;
    struct dispatch *dispatch;
    int lock;
    bool made_runtime_dir;
    bool ready;
    bool closing;
    uv_async_t news;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_signal_t hang_up;
    uv_timer_t drain;
    struct backlog backlog;
    uint64_t progress_ns;
    int result;
    struct error *error;
};

static struct life *life_of(const struct daemon *daemon)
{
    return daemon->loop.data;
}

/* ---- Stopping ---- */

static void close_down(struct life *life)
{
    if (life->closing)
        return;
    life->closing = true;
    uv_timer_stop(&life->drain);
    life->daemon->stopping = true;
    changes_stop(life->daemon->changes);
    attach_close(life->daemon->attach);
    guests_close(life->daemon->guests);
    control_close(life->daemon->control);
    supervisor_stop(life->daemon->supervisor);
}

static void on_engines_stopped(struct daemon *daemon)
{
    uv_stop(&daemon->loop);
}

static void count_backlog(struct dispatch *dispatch, void *argument)
{
    struct backlog *backlog = argument;

    *backlog = (struct backlog){0};
    for (uint32_t i = 0; i < dispatch->stream_count; i++)
        backlog->total += backlog->unfinished[i] =
            dispatch_unfinished(dispatch, dispatch->streams[i]);
    for (uint32_t i = 0; i < dispatch->engine_count; i++)
        backlog->working |= dispatch->engines[i]->jobs > 0;
}

static void give_up_draining(struct life *life, const char *why)
{
    const struct config *config = life->daemon->live.config;

    for (uint32_t i = 0; i < config->stream_count; i++)
        if (life->backlog.unfinished[i])
            log_stream(LOG_ERR, config->streams[i].name,
                       "stopping without %" PRIu64 " frames of %s: %s", life->backlog.unfinished[i],
                       config->streams[i].name, why);
    close_down(life);
}

static void on_drain(uv_timer_t *timer)
{
    struct life *life = timer->loop->data;
    uint64_t patience_ns = clock_seconds_to_ns(life->daemon->live.config->daemon.stop_timeout);
    uint64_t before = life->backlog.total;

    dispatcher_call(life->daemon->dispatcher, count_backlog, &life->backlog);
    if (life->backlog.total != before || life->backlog.working)
        life->progress_ns = clock_now_ns();
    if (!life->backlog.total)
        close_down(life);
    else if (clock_now_ns() - life->progress_ns >= patience_ns)
        give_up_draining(life, "no consumer or engine took them in time (stop_timeout)");
}

static void stop_intake(struct dispatch *dispatch, void *backlog)
{
    dispatch_stop(dispatch);
    count_backlog(dispatch, backlog);
}

static void on_stop_signal(uv_signal_t *signal, int number)
{
    struct life *life = signal->loop->data;

    (void)number;
    if (life->closing)
        return;
    if (life->daemon->stopping || !life->ready) {
        give_up_draining(life, "it was told to stop at once");
        return;
    }
    life->daemon->stopping = true;
    service_stopping();
    changes_stop(life->daemon->changes);
    life->progress_ns = clock_now_ns();
    dispatcher_call(life->daemon->dispatcher, stop_intake, &life->backlog);
    log_info("daemon", "stopping%s",
             life->backlog.total ? " once the frames in hand are delivered; a second "
                                   "signal stops at once"
                                 : "");
    uv_timer_start(&life->drain, on_drain, 0, DRAIN_POLL_MS);
}

/* ---- Serving ---- */

static void on_engines_ready(struct daemon *daemon)
{
    life_of(daemon)->ready = true;
    attach_start(daemon->attach);
    control_start(daemon->control);
    changes_start(daemon->changes);
    service_ready(daemon->service);
    log_info("daemon", "ready in %s, with %u streams in %.1f MiB", daemon->runtime_dir,
             daemon->live.config->stream_count, (double)daemon->live.rings.bytes / MIB);
}

static void on_engines_failed(struct daemon *daemon, const struct error *why)
{
    struct life *life = life_of(daemon);

    *life->error = *why;
    life->result = -EIO;
    close_down(life);
}

static void on_setback(struct daemon *daemon, const struct error *why)
{
    changes_setback(daemon->changes, why);
}

static void on_hang_up(uv_signal_t *signal, int number)
{
    const struct life *life = signal->loop->data;

    (void)number;
    changes_submit(life->daemon->changes, CHANGE_RELOAD, NULL, NULL, NULL);
}

static void on_news(uv_async_t *news)
{
    struct life *life = news->loop->data;
    struct daemon *daemon = life->daemon;

    events_log(daemon->dispatcher);
    supervisor_collect(daemon->supervisor);
    guests_collect(daemon->guests);
    changes_collect(daemon->changes);
}

static void notify(void *news)
{
    uv_async_send(news);
}

/* ---- Starting ---- */

/* The lock is on the directory itself, so that a crash leaves no file that could go stale. */
static int take_runtime_dir(struct life *life, struct error *error)
{
    const char *path = life->daemon->runtime_dir;

    life->made_runtime_dir = mkdir(path, 0755) == 0;
    if (life->made_runtime_dir || errno == EEXIST)
        life->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (life->lock < 0)
        return error_from_errno(error,
                                "cannot use %s as the runtime directory (--runtime-dir "
                                "names another)",
                                path);
    if (flock(life->lock, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, -EBUSY,
                         "another sigpiped is running in %s; stop it, or use --runtime-dir", path);
    return 0;
}

static struct client *expect(void *life, uint32_t stream, enum wire_role role,
                             const struct client_entry *entry)
{
    return guests_expect(((struct life *)life)->daemon->guests, stream, role, entry);
}

static bool recall(void *context, uint32_t input, uint64_t meaning, uint32_t generation)
{
    const struct life *life = context;

    return earlier_recall(life->daemon, life->dispatch, input, meaning, generation);
}

/* From the daemon that ran here last, if it left anything. */
static int take_over(struct life *life, struct error *error)
{
    struct handover *handover = &life->daemon->handover;
    int rc = handover_open(handover, life->lock, error);

    if (rc < 0)
        return rc;
    dispatch_resume(life->dispatch, handover->checkpoint.data, handover->former,
                    &(struct heir){expect, recall, life});
    handover->successor_has_work = dispatch_leaves_work(life->dispatch);
    rc = handover_take_over(handover, error);
    earlier_save(handover, life->daemon->live.config);
    return rc;
}

static int start_dispatcher(struct life *life, struct error *error)
{
    struct daemon *daemon = life->daemon;
    const struct daemon_settings *settings = &daemon->live.config->daemon;
    struct dispatcher_options options = {
        .wait = settings->wait,
        .cpu = settings->cpus.count ? (int)settings->cpus.items[0] : -1,
        .notify = notify,
        .context = &life->news,
    };

    life->dispatch =
        dispatch_create(clock_seconds_to_ns(settings->job_timeout),
                        clock_seconds_to_ns(settings->self_test_interval), clock_now_ns());
    if (!life->dispatch)
        return error_set(error, -ENOMEM, "out of memory");
    int rc = rings_create(&daemon->live.rings, daemon->live.config, NULL, life->dispatch, error);

    if (rc == 0)
        rc = take_over(life, error);
    return rc < 0 ? rc : dispatcher_start(&daemon->dispatcher, life->dispatch, &options, error);
}

static int start(struct life *life, struct error *error)
{
    static const struct supervisor_events events = {on_engines_ready, on_engines_failed, on_setback,
                                                    on_engines_stopped};
    struct daemon *daemon = life->daemon;

    uv_async_init(&daemon->loop, &life->news, on_news);
    uv_timer_init(&daemon->loop, &life->drain);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(&daemon->loop, &life->signals[i]);
        uv_signal_start(&life->signals[i], on_stop_signal, stop_signals[i]);
    }
    uv_signal_init(&daemon->loop, &life->hang_up);
    uv_signal_start(&life->hang_up, on_hang_up, SIGHUP);
    int rc = changes_open(daemon, error);

    if (rc == 0)
        rc = guests_open(daemon, error);
    if (rc == 0)
        rc = service_open(daemon, error);
    if (rc == 0)
        rc = take_runtime_dir(life, error);

    /* Whoever waits for control.sock to appear then finds frames.sock too. */
    if (rc == 0)
        rc = attach_open(daemon, error);
    if (rc == 0)
        rc = control_open(daemon, error);
    if (rc == 0)
        rc = start_dispatcher(life, error);
    return rc < 0 ? rc : supervisor_open(daemon, &events, error);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void clean_up(struct life *life)
{
    struct daemon *daemon = life->daemon;

    /* Closing the last signal handle would let a late signal end the process with a failure. */
    sigset_t blocked;

    sigemptyset(&blocked);
    sigaddset(&blocked, SIGHUP);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaddset(&blocked, stop_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);

    attach_close(daemon->attach);
    guests_close(daemon->guests);
    control_close(daemon->control);
    dispatcher_stop(daemon->dispatcher);
    uv_walk(&daemon->loop, close_handle, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    free(daemon->attach);
    guests_free(daemon->guests);
    handover_close(&daemon->handover);
    free(daemon->control);
    changes_free(daemon->changes);
    free(daemon->service);
    free(daemon->supervisor);
    dispatch_destroy(life->dispatch);
    rings_release(&daemon->live.rings, NULL);
    if (life->made_runtime_dir)
        rmdir(daemon->runtime_dir);
    if (life->lock >= 0)
        close(life->lock);
}

int daemon_run(struct daemon *daemon, struct error *error)
{
    struct life life = {.daemon = daemon, .lock = -1, .error = error};
    int rc = uv_loop_init(&daemon->loop);

    if (rc < 0)
        return error_set(error, rc, "cannot make the control loop: %s", uv_strerror(rc));
    daemon->loop.data = &life;
    daemon->started_ns = clock_now_ns();
    life.result = start(&life, error);
    if (life.result == 0)
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
    clean_up(&life);
    daemon->loop.data = NULL;
    return life.result;
}
