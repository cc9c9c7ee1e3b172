/* Forks the benchmark's clients, and reports the first that fails. */
#include "client/ctl/bench/client_group.h"

#include "client/cli/stop.h"
#include "common/base/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_NS (2 * NS_PER_MS)
#define WATCH_NS (100 * NS_PER_MS) /* seldom, so that watching disturbs no measurement */

int client_group_open(struct client_group **group, struct error *error)
{
    void *memory =
        mmap(NULL, sizeof **group, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return error_from_errno(error, "cannot get memory to share with the clients");
    *group = memory;
    return 0;
}

static int judge_exit(const struct client_group *group, size_t member, int status,
                      struct error *error)
{
    if (WIFSIGNALED(status))
        return error_set(error, -ECHILD, "the %s died: %s", group->roles[member],
                         strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        return error_set(error, -ECHILD, "the %s failed: %s", group->roles[member],
                         group->tallies[member].error.text);
    return 0;
}

/* Sleeps, and then reaps. Returns how many members still run. */
static int look(struct client_group *group, uint64_t deadline_ns, struct error *error)
{
    int running = 0;

    stop_sleep_until(deadline_ns);
    if (stop_requested())
        return error_set(error, -EINTR, "interrupted");
    for (size_t member = 0; member < group->count; member++) {
        int status;

        if (group->pids[member] && waitpid(group->pids[member], &status, WNOHANG) > 0) {
            group->pids[member] = 0;
            if (judge_exit(group, member, status, error) < 0)
                return -ECHILD;
        }
        running += group->pids[member] != 0;
    }
    return running;
}

static int add_member(struct client_group *group, const char *role,
                      int (*life)(const struct client_task *task, struct error *error),
                      struct client_task *task, struct error *error)
{
    size_t member = group->count;
    pid_t parent = getpid();
    int result = 0;

    task->phase = &group->phase;
    task->tally = &group->tallies[member];
    pid_t pid = fork();

    if (pid < 0)
        return error_from_errno(error, "cannot start a %s", role);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, role);
        _exit(getppid() == parent && life(task, &task->tally->error) == 0 ? 0 : EXIT_FAILED);
    }
    group->pids[member] = pid;
    group->roles[member] = role;
    group->count++;
    while (result >= 0 && !atomic_load(&task->tally->ready))
        result = look(group, clock_now_ns() + LOOK_NS, error);
    return result < 0 ? result : 0;
}

int client_group_add_consumer(struct client_group *group, struct client_task task,
                              struct error *error)
{
    return add_member(group, "consumer", client_consume, &task, error);
}

int client_group_add_producer(struct client_group *group, struct client_task task,
                              struct error *error)
{
    return add_member(group, "producer", client_produce, &task, error);
}

int client_group_watch(struct client_group *group, double seconds, struct error *error)
{
    uint64_t end_ns = clock_now_ns() + clock_seconds_to_ns(seconds);
    int result = 0;

    for (uint64_t now_ns; result >= 0 && (now_ns = clock_now_ns()) < end_ns;)
        result = look(group, min_u64(now_ns + WATCH_NS, end_ns), error);
    return result < 0 ? result : 0;
}

int client_group_finish(struct client_group *group, struct error *error)
{
    int running;

    atomic_store(&group->phase, PHASE_FINISH);
    while ((running = look(group, clock_now_ns() + LOOK_NS, error)) > 0)
        continue;
    return running;
}

void client_group_close(struct client_group *group)
{
    if (!group)
        return;
    for (size_t member = 0; member < group->count; member++) {
        if (!group->pids[member])
            continue;
        kill(group->pids[member], SIGKILL);
        while (waitpid(group->pids[member], NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    munmap(group, sizeof *group);
}
