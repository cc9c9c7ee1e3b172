/* Which of an engine's workers gets a ticket. A short one never waits behind a long one. */
#include "daemon/dispatch/jobs/workers.h"

#include "common/base/clock.h"

#define LONG_TICKET_NS (3 * NS_PER_MS)
#define SELF_TEST_LINES 64         /* for its deadline: more than a quick test computes */
#define DEADLINE_NS_PER_SAMPLE 500 /* a prime length on one slow core is still quicker */

double samples_in(const struct contract *contract, uint64_t lines)
{
    return (double)lines * (double)contract_line_points(contract);
}

bool part_is_long(const struct engine_link *engine, const struct pipeline *pipeline, uint64_t lines)
{
    return ticket_is_long(pipeline->contract, lines) ||
           engine->records[pipeline->number].line_ns * (double)lines > LONG_TICKET_NS;
}

bool self_test_is_long(const struct engine_link *engine, const struct pipeline *pipeline)
{
    return part_is_long(engine, pipeline, 1) ||
           engine->records[pipeline->number].test_ns > LONG_TICKET_NS;
}

static struct worker *least_loaded(struct engine_link *engine, bool shuns_long)
{
    struct worker *best = NULL;

    for (uint32_t i = 0; i < engine_regulars(engine) && (!best || worker_load(best)); i++) {
        struct worker *worker = &engine->workers[i];

        if (!(shuns_long && worker->long_tickets) &&
            (!best || worker_load(worker) < worker_load(best)))
            best = worker;
    }
    return best;
}

struct worker *worker_choose(struct engine_link *engine, bool is_long)
{
    struct worker *worker = least_loaded(engine, !is_long);

    if (!worker)
        worker = engine->has_spare ? &engine->workers[engine_regulars(engine)]
                                   : least_loaded(engine, false);
    return worker_load(worker) < WORKER_DEPTH ? worker : NULL;
}

void worker_assign(struct dispatch *dispatch, struct engine_link *engine, struct worker *worker,
                   const struct ticket *ticket, struct assignment assignment)
{
    double extra_ns = samples_in(assignment.pipeline->contract,
                                 assignment.job ? ticket->lines : SELF_TEST_LINES) *
                      DEADLINE_NS_PER_SAMPLE;

    assignment.lines = ticket->lines;
    assignment.allowed_ns =
        dispatch->job_timeout_ns + (extra_ns < 1e18 ? (uint64_t)extra_ns : UINT64_C(1) << 60);
    if (!worker_load(worker))
        worker->since_ns = dispatch->now_ns;
    worker->assignments[worker->tickets.cursor % WORKER_DEPTH] = assignment;
    worker->long_tickets += assignment.is_long;
    ring_put(&worker->tickets, ticket);
    ring_publish(&worker->tickets);
    worker->unposted++;
    engine->tickets++;
    dispatch->progress = true;
}
