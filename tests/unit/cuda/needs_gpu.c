/* Linked into a test program, skips it on a machine with no NVIDIA driver. */
#include "common/recipe/backend.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_SKIPPED 77

/* A child asks, because CUDA does not survive the forks that Check makes later. */
__attribute__((constructor)) static void skip_without_a_driver(void)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        struct backend_options options = {.workers = 1};
        struct backend *backend;
        struct backend_info info;
        struct error error;

        _exit(backend_open(&options, &backend, &info, &error) == -ENODEV ? EXIT_SKIPPED : 0);
    }
    if (waitpid(child, &status, 0) == child && WEXITSTATUS(status) == EXIT_SKIPPED) {
        puts("skipped: no NVIDIA driver is installed");
        exit(EXIT_SKIPPED);
    }
}
