/* Makes the CPU engine one that certain frames bring down. A frame's first bytes name its trap. */
#include "daemon/engine/cpu/plan.h"
#include "daemon/engine/protocol.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    TRAP_BYTES = 8,
    JUNK_BYTES = 64, /* no more than a line of results */
    GHOST_PAUSE_US = 100,
    GHOST_LIFE_S = 120,
    HOLD_PAUSE_US = 1000,
    HOLD_PAUSES = 120000,
};

int __real_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error);
int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error);

static bool has_trap(const struct part *part, const char *name)
{
    for (uint32_t i = 0; i < part->input_count; i++)
        if (!memcmp(part->inputs[i].data, name, TRAP_BYTES))
            return true;
    return false;
}

static void write_junk(const struct part *part)
{
    for (uint32_t i = 0; i < part->output_count; i++)
        memset(part->outputs[i].data, 0x55, JUNK_BYTES);
    if (part->head.data) {
        memset(part->head.data, 0x55, JUNK_BYTES);
        memset(part->tail.data, 0x55, JUNK_BYTES);
    }
}

/* Spoils every value that the part wrote, and nothing else. */
static void spoil_results(const struct recipe *recipe, const struct part *part)
{
    struct runs runs =
        runs_of(recipe->contract.run_lines, part->phase + part->first_line, part->lines);
    uint64_t line = 0;

    for (uint32_t i = 0; i < part->output_count; i++)
        for (uint32_t own = 0; own < part->outputs[i].lines; own++, line++)
            if (line >= runs.first && line < runs.first + runs.whole)
                memset((char *)part->outputs[i].data +
                           geometry_bytes(&recipe->contract.output, own),
                       0x55, geometry_bytes(&recipe->contract.output, 1));
    if (runs.head_lines)
        memset(part->head.data, 0x55, accumulator_bytes(&recipe->contract.sums));
    if (runs.tail_lines)
        memset(part->tail.data, 0x55, accumulator_bytes(&recipe->contract.sums));
}

/*
 * Stands for a transfer that outlives the kill of its engine: a process that goes on writing the
 * part's slots while the file $SIGPIPE_GHOST exists. Only the engine that creates the file has one.
 */
static bool start_ghost(const struct part *part)
{
    const char *path = getenv("SIGPIPE_GHOST");
    int file = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;

    if (file < 0)
        return false;
    if (fork() != 0)
        return true;
    close(ENGINE_FD_MESSAGES);
    close(ENGINE_FD_DOORBELL);
    alarm(GHOST_LIFE_S);
    dprintf(file, "%d\n", getpid());
    while (access(path, F_OK) == 0) {
        write_junk(part);
        usleep(GHOST_PAUSE_US);
    }
    _exit(0);
}

/*
 * Stands for a new plan's self-test that takes long: while the file $SIGPIPE_HOLD exists, the main
 * thread waits in its next run. It writes a line to the file as it begins to.
 */
static void hold_new_plan(void)
{
    const char *path = gettid() == getpid() ? getenv("SIGPIPE_HOLD") : NULL;
    int file = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;

    if (file < 0)
        return;
    dprintf(file, "held\n");
    close(file);
    for (int i = 0; i < HOLD_PAUSES && access(path, F_OK) == 0; i++)
        usleep(HOLD_PAUSE_US);
}

int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error)
{
    static atomic_bool gone_wrong; /* for the rest of this process's life, self-tests included */

    hold_new_plan();
    if (has_trap(part, "wrong!!!"))
        atomic_store(&gone_wrong, true);
    if (has_trap(part, "crash!!!")) {
        write_junk(part);
        abort();
    }
    if (has_trap(part, "hang!!!!") || (has_trap(part, "ghost!!!") && start_ghost(part)))
        for (;;)
            pause();

    int rc = __real_backend_run(plan, worker, part, error);

    if (atomic_load(&gone_wrong))
        spoil_results(plan->recipe, part);
    return rc;
}
