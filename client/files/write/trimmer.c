/* Trims a file once its writer has gone. */
#include "client/files/write/trimmer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 1024 /* more than recording every stream opens */

/* In memory that the child shares. */
struct trimmer {
    _Atomic uint64_t bytes;
    int lifeline; /* the child sees its end when this process has stopped writing for good */
    pid_t pid;
};

static _Noreturn void stand_by(const struct trimmer *trimmer, int fd, int lifeline)
{
    sigset_t all;
    char nothing;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    for (int other = 0; other < MOST_DESCRIPTORS; other++)
        if (other != fd && other != lifeline)
            close(other);
    if (read(lifeline, &nothing, 1) < 0 || ftruncate(fd, (off_t)atomic_load(&trimmer->bytes)) < 0)
        _exit(EXIT_FAILED);
    _exit(EXIT_SUCCESS);
}

int trimmer_start(int fd, struct trimmer **trimmer, struct error *error)
{
    struct trimmer *made =
        mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int ends[2];

    if (made == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    if (pipe2(ends, O_CLOEXEC) < 0) {
        munmap(made, sizeof *made);
        return error_from_errno(error, "cannot make a pipe");
    }
    pid_t pid = fork();

    if (pid == 0) {
        close(ends[1]);
        stand_by(made, fd, ends[0]);
    }
    int result = pid < 0 ? error_from_errno(error, "cannot start a process") : 0;

    close(ends[0]);
    made->lifeline = ends[1];
    made->pid = pid;
    if (result < 0)
        trimmer_stop(made);
    else
        *trimmer = made;
    return result;
}

void trimmer_set(struct trimmer *trimmer, uint64_t bytes)
{
    atomic_store(&trimmer->bytes, bytes);
}

void trimmer_stop(struct trimmer *trimmer)
{
    if (!trimmer)
        return;
    close(trimmer->lifeline);
    while (trimmer->pid > 0 && waitpid(trimmer->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    munmap(trimmer, sizeof *trimmer);
}
