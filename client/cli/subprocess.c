/* Runs one of sigpipe's programs, and takes the little that it prints. */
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

/* Its output fits in the pipe, which hangs up at its end. One stuck in a driver is not awaited. */
static int await(pid_t pid, int output, int messages, unsigned timeout_s, struct error *said)
{
    int status = 0;
    int result = stop_wait(output, POLLHUP, clock_now_ns() + timeout_s * NS_PER_S);

    if (result < 0) {
        kill(pid, SIGKILL);
        return result == -EINTR ? error_set(said, result, "interrupted")
                                : error_set(said, result, "it hung for %u s", timeout_s);
    }
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    lseek(messages, 0, SEEK_SET);
    read_text(output, said);
    if (status != 0 || !*said->text)
        read_text(messages, said);
    if (WIFSIGNALED(status))
        error_format(said, "it was ended by %s. %s", strsignal(WTERMSIG(status)), said->text);
    return status == 0 ? 0 : -EIO;
}

int subprocess_run(enum program program, const char *const *words, int input, unsigned timeout_s,
                   struct error *said)
{
    char path[PATH_MAX];
    char *argv[SUBPROCESS_MAX_WORDS + 2] = {path};
    int output[2] = {-1, -1};
    pid_t pid = 0;
    int result = locate_program(program, path, said);

    if (result < 0)
        return result;
    for (size_t i = 0; i < SUBPROCESS_MAX_WORDS && words[i]; i++)
        argv[i + 1] = (char *)words[i];
    int messages = memfd_create("messages", MFD_CLOEXEC);

    if (messages < 0 || pipe2(output, O_CLOEXEC) < 0 ||
        spawn(argv, input, output[1], messages, &pid) < 0)
        result = error_from_errno(said, "cannot start %s", path);
    close(output[1]);
    if (result == 0)
        result = await(pid, output[0], messages, timeout_s, said);
    close(output[0]);
    close(messages);
    return result;
}
