/* Runs an engine program with --measure, and reads its answer. */
#include "client/ctl/bench/bare.h"

#include "common/base/locate.h"
#include "common/ipc/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(char *const words[], int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);

    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!failure)
        failure = posix_spawn(pid, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -(errno = failure);
}

/* The program says on standard error why it failed. Its one line of output fits in the pipe. */
static int await_answer(pid_t pid, int answers, double *seconds)
{
    char text[64] = "";
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0 || read(answers, text, sizeof text - 1) <= 0)
        return -EIO;
    *seconds = strtod(text, NULL);
    return *seconds > 0 ? 0 : -EIO;
}

static int run(char *const words[], int input, double *seconds, struct error *error)
{
    int ends[2];
    pid_t pid = 0;

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_from_errno(error, "cannot make a pipe");
    int result = spawn(words, input, ends[1], &pid);

    if (result < 0)
        error_from_errno(error, "cannot start %s", words[0]);
    else if ((result = await_answer(pid, ends[0], seconds)) < 0)
        error_format(error, "the engine's bare test %s failed", words[3]);
    close(ends[0]);
    close(ends[1]);
    return result;
}

int bare_measure(enum engine_choice engine, uint32_t device, const char *name,
                 const struct recipe *recipe, double *seconds, struct error *error)
{
    char program[PATH_MAX];
    char number[16];
    struct shm copy = {0};
    int result = locate_program(engine == ENGINE_CUDA ? PROGRAM_ENGINE_CUDA : PROGRAM_ENGINE_CPU,
                                program, error);

    if (result >= 0)
        result = shm_create(&copy, SHM_SIGPIPE, recipe->bytes, error);
    if (result < 0)
        return result;
    memcpy(copy.data, recipe, recipe->bytes);
    snprintf(number, sizeof number, "%u", device);
    result =
        run((char *[]){program, "--measure", number, (char *)name, NULL}, copy.fd, seconds, error);
    shm_release(&copy);
    return result;
}
