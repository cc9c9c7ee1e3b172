/* Starts a tool that writes a format, and passes it requests. */
#include "client/files/write/write_tool.h"

#include "client/cli/messages.h"
#include "client/cli/stop.h"
#include "client/cli/subprocess.h"
#include "common/ipc/message.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

struct session {
    const struct write_tool *tool;
    struct write_job *job;
    size_t job_bytes;
    int job_fd;
    int socket;
    struct subprocess child;
    unsigned unanswered;
};

static int share_job(struct session *session, const struct sink_output *output, uint64_t offset,
                     struct error *error)
{
    const json_t *description = output->content.description;
    size_t text_bytes = json_dumpb(description, NULL, 0, JSON_COMPACT);
    struct write_job *job = MAP_FAILED;

    session->job_bytes = sizeof *job + text_bytes + 1;
    session->job_fd = memfd_create("job", MFD_CLOEXEC);
    if (session->job_fd >= 0 && ftruncate(session->job_fd, (off_t)session->job_bytes) == 0)
        job =
            mmap(NULL, session->job_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, session->job_fd, 0);
    if (job == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    session->job = job;
    job->geometry = output->array.geometry;
    job->form = output->array.form;
    job->offset = offset;
    job->is_en_face = output->is_en_face;
    job->live = output->options.live;
    snprintf(job->name, sizeof job->name, "%s", output->file.name);
    memcpy(job->path, output->file.path, sizeof job->path);
    json_dumpb(description, job->description, text_bytes, JSON_COMPACT);
    return 0;
}

/* A tool that has gone shows when its answer is awaited. */
static void send_request(struct session *session, enum write_request request,
                         const struct message_fds *fds)
{
    message_send(session->socket, &request, sizeof request, fds);
    session->unanswered++;
}

/* It begins with signals blocked, or a Ctrl-C could end it before it has left the process group. */
static int start(struct session *session, const struct sink_output *output, struct error *error)
{
    sigset_t all;
    sigset_t before;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int result = subprocess_start(session->tool->program, (const char *[]){NULL}, ends[1],
                                  output->file.fd, &session->child, error);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (session->socket >= 0)
        close(session->socket);
    session->socket = ends[0];
    session->unanswered = 0;
    if (result == -ENOENT)
        return error_set(error, result, "%s needs %s, which this build lacks: %s",
                         output->file.name, session->tool->library, error->text);
    if (result == 0)
        send_request(
            session, WRITE_START,
            &(struct message_fds){{session->job_fd, output->array.file->fd, output->numbers.fd},
                                  output->numbers.fd < 0 ? 2 : 3});
    return result;
}

/* Returns the last answer. -ECANCELED: the tool was killed. */
static int await_answers(struct session *session, struct error *error)
{
    enum write_answer answer = WRITE_DONE;

    while (session->unanswered) {
        if (!session->job->live && stop_wait(session->socket, POLLIN, NO_DEADLINE) < 0)
            return error_set(error, -EINTR, "interrupted");
        ssize_t length = message_receive(session->socket, &answer, sizeof answer, NULL);

        if (length < 0 && length != -EINTR)
            break;
        session->unanswered -= length > 0;
    }
    if (!session->unanswered)
        return (int)answer;
    shutdown(session->socket, SHUT_RDWR);
    if (subprocess_wait(&session->child, error) != -ECANCELED)
        return -EIO;
    error_prefix(error, "the tool that writes %s", session->job->name);
    return -ECANCELED;
}

/* A tool holds nothing of value, so one that was killed is replaced. */
static int ask(struct sink_output *output, enum write_request request, struct error *error)
{
    struct session *session = output->state;
    int result = -ECANCELED;

    for (int tries = 0; tries < 2 && result == -ECANCELED; tries++) {
        result = session->child.pid ? 0 : start(session, output, error);
        if (result < 0)
            return result;
        send_request(session, request, NULL);
        result = await_answers(session, error);
    }
    return result;
}

static int count_frames(void *context, struct array_size size, struct error *error)
{
    const struct sink_output *output = context;
    struct write_job *job = write_tool_job(output);

    (void)error;
    job->is_uneven = output->is_uneven;
    job->lost_time = output->lost_time;
    job->volume = output->array.volume;
    job->bytes = size.bytes;
    return 0;
}

int write_tool_begin(struct sink_output *output, const struct write_tool *tool, uint64_t offset,
                     struct error *error)
{
    int result = output_new_state(output, sizeof(struct session), error);
    struct session *session = output->state;

    if (result < 0)
        return result;
    *session = (struct session){tool, .job_fd = -1, .socket = -1};
    /* With its room taken now, the head can still be written on a full disk. */
    if (offset && (errno = posix_fallocate(output->file.fd, 0, (off_t)offset)))
        return error_from_errno(error, "cannot write %s", output->file.name);
    result = share_job(session, output, offset, error);
    if (result == 0)
        result = array_begin(&output->array, output->array.file == &output->file ? offset : 0,
                             count_frames, output, error);
    if (result == 0)
        result = start(session, output, error);
    return result < 0 || output->options.is_sequel ? result : await_answers(session, error);
}

struct write_job *write_tool_job(const struct sink_output *output)
{
    return ((const struct session *)output->state)->job;
}

int write_tool_update(struct sink_output *output, struct error *error)
{
    return ask(output, WRITE_UPDATE, error);
}

int write_tool_finish(struct sink_output *output, struct error *error)
{
    const struct session *session = output->state;
    int result = ask(output, WRITE_FINISH, error);

    if (result == WRITE_NO_TAIL)
        print_message("%s has all its frames, but there was no room for %s", output->file.name,
                      session->tool->without_tail);
    return result < 0 ? result : 0;
}

void write_tool_close(struct sink_output *output)
{
    struct session *session = output->state;

    if (session->socket >= 0)
        close(session->socket);
    if (output->options.live && session->child.pid)
        subprocess_wait(&session->child, &(struct error){""});
    subprocess_kill(&session->child);
    if (session->job)
        munmap(session->job, session->job_bytes);
    if (session->job_fd >= 0)
        close(session->job_fd);
}
