/* Runs one of sigpipe's programs, and takes its messages. */
#include "client/cli/subprocess.h"

#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(char *const *argv, int input, int output, int messages, pid_t *pid)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    int failure = input < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    if (!failure)
        failure = posix_spawn(pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -(errno = failure);
}

static void read_text(int fd, struct error *text)
{
    ssize_t length = read(fd, text->text, sizeof text->text - 1);

    while (length > 0 && text->text[length - 1] == '\n')
        length--;
    text->text[length > 0 ? length : 0] = '\0';
    for (char *newline = text->text; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    text_make_printable(text->text);
}

int subprocess_start(enum program program, const char *const *words, int input, int output,
                     struct subprocess *child, struct error *error)
{
    char path[PATH_MAX];
    char *argv[SUBPROCESS_MAX_WORDS + 2] = {path};
    int result = locate_program(program, path, error);

    *child = (struct subprocess){0};
    if (result < 0)
        return result;
    for (size_t i = 0; i < SUBPROCESS_MAX_WORDS && words[i]; i++)
        argv[i + 1] = (char *)words[i];
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, a failure would look like success */
    child->messages = memfd_create("messages", MFD_CLOEXEC);
    if (child->messages >= 0 && spawn(argv, input, output, child->messages, &child->pid) == 0)
        return 0;
    result = error_from_errno(error, "cannot start %s", path);
    close(child->messages);
    *child = (struct subprocess){0};
    return result;
}

int subprocess_wait(struct subprocess *child, struct error *said)
{
    int status = 0;

    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    lseek(child->messages, 0, SEEK_SET);
    read_text(child->messages, said);
    close(child->messages);
    *child = (struct subprocess){0};
    if (WIFSIGNALED(status))
        return error_set(said, -ECANCELED, "it was ended by %s. %s", strsignal(WTERMSIG(status)),
                         said->text);
    if (status == 0)
        return 0;
    return WEXITSTATUS(status) == EXIT_USAGE ? -EINVAL : -EIO;
}

void subprocess_kill(struct subprocess *child)
{
    if (!child->pid)
        return;
    kill(child->pid, SIGKILL);
    subprocess_wait(child, &(struct error){""});
}

/* Its output fits in the pipe, which hangs up at its end. One stuck in a driver is not awaited. */
static int await(struct subprocess *child, int output, unsigned timeout_s, struct error *said)
{
    struct error printed;
    int result = stop_wait(output, POLLHUP, clock_now_ns() + timeout_s * NS_PER_S);

    if (result < 0) {
        kill(child->pid, SIGKILL);
        close(child->messages);
        return result == -EINTR ? error_set(said, result, "interrupted")
                                : error_set(said, result, "it hung for %u s", timeout_s);
    }
    if (subprocess_wait(child, said) < 0)
        return -EIO;
    read_text(output, &printed);
    if (*printed.text)
        *said = printed;
    return 0;
}

int subprocess_run(enum program program, const char *const *words, int input, unsigned timeout_s,
                   struct error *said)
{
    struct subprocess child;
    int output[2];

    if (pipe2(output, O_CLOEXEC) < 0)
        return error_from_errno(said, "cannot make a pipe");
    int result = subprocess_start(program, words, input, output[1], &child, said);

    close(output[1]);
    if (result == 0)
        result = await(&child, output[0], timeout_s, said);
    close(output[0]);
    return result;
}
