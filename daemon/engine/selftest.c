/* The known-answer test of one recipe: a back end's results against the float64 reference. */
#include "daemon/engine/selftest.h"

#include "common/reference/bounds.h"
#include "daemon/engine/selftest_job.h"
#include "daemon/engine/selftest_signal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Every byte: a NaN in a float, and in an integer a value that clamping never gives. */
#define POISON_FLOAT 0xff
#define POISON_INTEGER 0xa5

struct trial {
    struct selftest_job job;
    struct bounds *bounds[2]; /* of each part. The second is NULL where it has the first's lines */
};

struct selftest {
    struct backend *backend;
    const struct recipe *recipe;
    struct trial trials[SELFTEST_FULL + 1];
};

static int out_of_memory(struct error *error)
{
    return error_set(error, -ENOMEM,
                     "too little memory for the self-test; free some, or lower lines or fft_size");
}

static int find_answers(struct trial *trial, const struct recipe *recipe)
{
    const struct part *parts = trial->job.parts;
    size_t count = parts[1].first_line || parts[1].phase ? 2 : 1;
    struct reference reference;
    int result = reference_compute(recipe, &trial->job.reference, &reference);

    for (size_t i = 0; result == 0 && i < count; i++) {
        trial->bounds[i] = bounds_of(&reference, &parts[i]);
        if (!trial->bounds[i])
            result = -ENOMEM;
    }
    reference_free(&reference);
    return result;
}

static int open_trial(struct selftest *test, enum selftest_depth depth, struct error *error)
{
    const struct recipe *recipe = test->recipe;
    struct trial *trial = &test->trials[depth];
    struct selftest_job *job = &trial->job;

    selftest_job_shape(job, recipe, depth);
    if (!private_part_map(&job->own, &recipe->contract, false))
        return out_of_memory(error);

    int result = private_part_share(&job->own, test->backend, error);

    if (result < 0)
        return result;
    if (!selftest_write_signal(recipe, &job->reference, job->own.part.input_count,
                               depth == SELFTEST_FULL))
        return out_of_memory(error);
    selftest_job_make_parts(job, recipe, depth);
    return find_answers(trial, recipe) < 0 ? out_of_memory(error) : 0;
}

static void close_trial(struct selftest *test, enum selftest_depth depth)
{
    struct trial *trial = &test->trials[depth];

    for (size_t i = 0; i < COUNT_OF(trial->bounds); i++)
        bounds_free(trial->bounds[i]);
    private_part_unmap(&trial->job.own, test->backend);
    *trial = (struct trial){0};
}

int selftest_open(struct backend *backend, const struct recipe *recipe, struct selftest **test,
                  struct error *error)
{
    if (recipe_check_steps(recipe, REFERENCE_STEPS, "the self-test", error) < 0)
        return -ENOTSUP;

    struct selftest *made = calloc(1, sizeof(*made));

    if (!made)
        return out_of_memory(error);
    made->backend = backend;
    made->recipe = recipe;

    int result = open_trial(made, SELFTEST_QUICK, error);

    if (result == 0)
        result = open_trial(made, SELFTEST_FULL, error);
    if (result < 0) {
        selftest_close(made);
        return result;
    }
    *test = made;
    return 0;
}

void selftest_trim(struct selftest *test)
{
    close_trial(test, SELFTEST_FULL);
}

void selftest_close(struct selftest *test)
{
    if (!test)
        return;
    close_trial(test, SELFTEST_FULL);
    close_trial(test, SELFTEST_QUICK);
    free(test);
}

/* So that a result left from the last run, or never written, cannot pass. */
static void poison(const struct private_part *job, const struct contract *contract)
{
    char *results = job->outputs->data;

    memset(results, contract->output.format.type == SAMPLE_F32 ? POISON_FLOAT : POISON_INTEGER,
           job->data + job->bytes - results);
    if (contract_has_runs(contract)) {
        memset(job->part.head.data, POISON_FLOAT, accumulator_bytes(&contract->sums));
        memset(job->part.tail.data, POISON_FLOAT, accumulator_bytes(&contract->sums));
    }
}

static int run_trial(const struct selftest *test, enum selftest_depth depth,
                     struct backend_plan *plan, uint32_t worker, struct error *error)
{
    const struct trial *trial = &test->trials[depth];

    for (size_t i = 0; i < COUNT_OF(trial->job.parts); i++) {
        poison(&trial->job.own, &test->recipe->contract);

        int result = backend_run(plan, worker, &trial->job.parts[i], error);

        if (result < 0)
            return result;
        if (bounds_check(trial->bounds[trial->bounds[i] ? i : 0], &trial->job.parts[i], error) <
            0) {
            error_prefix(error,
                         "the self-test failed (check the hardware and its driver, or rebuild): a "
                         "known input of %s, with fft_size = %u, gave a wrong result",
                         format_name(test->recipe->contract.input.format),
                         test->recipe->transform.size);
            return -EBADMSG;
        }
    }
    return 0;
}

int selftest_run(struct selftest *test, struct backend_plan *plan, uint32_t worker,
                 enum selftest_depth depth, struct error *error)
{
    int result = run_trial(test, SELFTEST_QUICK, plan, worker, error);

    if (result == 0 && depth == SELFTEST_FULL)
        result = run_trial(test, SELFTEST_FULL, plan, worker, error);
    return result;
}
