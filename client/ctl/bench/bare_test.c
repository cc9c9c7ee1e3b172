/* Runs an engine program with --measure, and reads its answer. */
#include "client/ctl/bench/bare_test.h"

#include "client/cli/subprocess.h"
#include "common/ipc/shm.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120

int bare_measure(enum engine_choice engine, uint32_t device, const char *name,
                 const struct recipe *recipe, double *seconds, struct error *error)
{
    char number[16];
    struct shm copy = {0};
    int result = shm_create(&copy, SHM_SIGPIPE, recipe->contract.bytes, error);

    if (result < 0)
        return result;
    memcpy(copy.data, recipe, recipe->contract.bytes);
    snprintf(number, sizeof number, "%u", device);
    result = subprocess_run(engine == ENGINE_CUDA ? PROGRAM_ENGINE_CUDA : PROGRAM_ENGINE_CPU,
                            (const char *[]){"--measure", number, name, NULL}, copy.fd, TIMEOUT_S,
                            error);
    shm_release(&copy);
    if (result == 0 && !((*seconds = strtod(error->text, NULL)) > 0))
        result = -EIO;
    if (result < 0)
        error_prefix(error, "the engine's bare test %s failed", name);
    return result;
}
