/* Forks the benchmark's clients, and reports the first that fails. */
#include "client/ctl/bench/crew.h"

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

int crew_open(struct crew **crew, struct error *error)
{
    void *memory =
        mmap(NULL, sizeof **crew, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return error_from_errno(error, "cannot get memory to share with the clients");
    *crew = memory;
    return 0;
}

static int judge_exit(const struct crew *crew, size_t member, int status, struct error *error)
{
    if (WIFSIGNALED(status))
        return error_set(error, -ECHILD, "the %s died: %s", crew->roles[member],
                         strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status))
        return error_set(error, -ECHILD, "the %s failed: %s", crew->roles[member],
                         crew->tallies[member].error.text);
    return 0;
}

/* Sleeps, and then reaps. Returns how many members still run. */
static int look(struct crew *crew, uint64_t deadline_ns, struct error *error)
{
    int running = 0;

    stop_sleep_until(deadline_ns);
    if (stop_requested())
        return error_set(error, -EINTR, "interrupted");
    for (size_t member = 0; member < crew->count; member++) {
        int status;

        if (crew->pids[member] && waitpid(crew->pids[member], &status, WNOHANG) > 0) {
            crew->pids[member] = 0;
            if (judge_exit(crew, member, status, error) < 0)
                return -ECHILD;
        }
        running += crew->pids[member] != 0;
    }
    return running;
}

static int add_member(struct crew *crew, const char *role,
                      int (*life)(const struct client_task *task, struct error *error),
                      struct client_task *task, struct error *error)
{
    size_t member = crew->count;
    pid_t parent = getpid();
    int result = 0;

    task->phase = &crew->phase;
    task->tally = &crew->tallies[member];
    pid_t pid = fork();

    if (pid < 0)
        return error_from_errno(error, "cannot start a %s", role);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, role);
        _exit(getppid() == parent && life(task, &task->tally->error) == 0 ? 0 : EXIT_FAILED);
    }
    crew->pids[member] = pid;
    crew->roles[member] = role;
    crew->count++;
    while (result >= 0 && !atomic_load(&task->tally->ready))
        result = look(crew, clock_now_ns() + LOOK_NS, error);
    return result < 0 ? result : 0;
}

int crew_add_consumer(struct crew *crew, struct client_task task, struct error *error)
{
    return add_member(crew, "consumer", client_consume, &task, error);
}

int crew_add_producer(struct crew *crew, struct client_task task, struct error *error)
{
    return add_member(crew, "producer", client_produce, &task, error);
}

int crew_watch(struct crew *crew, double seconds, struct error *error)
{
    uint64_t end_ns = clock_now_ns() + clock_seconds_to_ns(seconds);
    int result = 0;

    for (uint64_t now_ns; result >= 0 && (now_ns = clock_now_ns()) < end_ns;)
        result = look(crew, min_u64(now_ns + WATCH_NS, end_ns), error);
    return result < 0 ? result : 0;
}

int crew_finish(struct crew *crew, struct error *error)
{
    int running;

    atomic_store(&crew->phase, PHASE_FINISH);
    while ((running = look(crew, clock_now_ns() + LOOK_NS, error)) > 0)
        continue;
    return running;
}

void crew_close(struct crew *crew)
{
    if (!crew)
        return;
    for (size_t member = 0; member < crew->count; member++) {
        if (!crew->pids[member])
            continue;
        kill(crew->pids[member], SIGKILL);
        while (waitpid(crew->pids[member], NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    munmap(crew, sizeof *crew);
}
