/* The known-answer test of one recipe: a back end's results against the float64 reference. */
#include "daemon/engine/selftest.h"

#include "common/reference/bounds.h"
#include "daemon/engine/private_part.h"
#include "daemon/engine/selftest_signal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SPARE_RUNS 2                              /* those that a job's head and tail belong to */
#define MAX_FRAMES (PART_MAX_PIECES - SPARE_RUNS) /* of a job's inputs, or its outputs */
#define FULL_BYTES (256 * MIB)
/* Keeps a run of the full test short where windows overlap heavily and few bins are kept. */
#define FULL_POINTS (128 * MIB)
/* A whole run is tried up to these, which is more than the daemon joins small frames to. */
#define RUN_BYTES (8 * MIB)
#define RUN_POINTS (16 * MIB)
#define DISTINCT_POINTS (512 * KIB) /* caps the frames in which no line repeats */
#define FEW_LINES_BYTES MIB         /* caps the lines that no configured frame asks for */
#define LEAST_LINE_BYTES 128        /* a shorter line takes about as long, and counts as so many */

/* Past this size, the reference works out a few bins only. */
#define WHOLE_SPECTRUM_POINTS (256 * KIB)
#define FEW_BINS 16

/* Every byte: a NaN in a float, and in an integer a value that clamping never gives. */
#define POISON_FLOAT 0xff
#define POISON_INTEGER 0xa5

/* Of the full test's distinct lines. Primes, so that no line is mistaken for one 2^n away. */
#define INTEGER_PERIOD 31 /* a small error moves few codes, so an integer output needs many */
#define INTEGER_POINTS (128 * KIB)
#define SHORT_PERIOD 3 /* where lines are long or have many channels */

static const struct effort {
    uint64_t period;     /* distinct lines, at most */
    uint64_t points;     /* that the reference may transform, unless two lines are more */
    uint64_t head_lines; /* that finish an open run, at most */
} efforts[] = {
    [SELFTEST_QUICK] = {4, 64 * KIB, 2},
    /* A back end may sum up to 32 lines in one way, and more in another. */
    [SELFTEST_FULL] = {7, 256 * KIB, 37},
};

/* One job in its own memory, run as two parts that take different routes. */
struct trial {
    struct private_part job;
    struct part parts[2];
    struct bounds *bounds[2];
};

struct selftest {
    struct backend *backend;
    const struct recipe *recipe;
    struct trial trials[COUNT_OF(efforts)];
};

static bool is_integer(const struct contract *contract)
{
    return contract->output.format.type != SAMPLE_F32;
}

static uint64_t head_lines(const struct contract *contract, enum selftest_depth depth)
{
    return min_u64(efforts[depth].head_lines, contract->run_lines - 1);
}

static uint64_t distinct_lines(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct effort *effort = &efforts[depth];
    uint64_t points = (uint64_t)recipe->transform.size * recipe->contract.output.channels;

    if (depth == SELFTEST_QUICK)
        return effort->period;
    if (is_integer(&recipe->contract) && INTEGER_PERIOD * points <= INTEGER_POINTS)
        return INTEGER_PERIOD;
    return effort->period * points <= effort->points ? effort->period : SHORT_PERIOD;
}

/* A whole run between a head and a tail, or else those two alone, where `most` lines allow it. */
static uint64_t lines_for_runs(const struct contract *contract, uint64_t most)
{
    uint64_t ends = 1 + 2 * head_lines(contract, SELFTEST_FULL);

    if (contract->run_lines > most)
        return min_u64(ends, most);
    return min_u64(ends + contract->run_lines, most);
}

static uint64_t job_lines(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    uint64_t input_bytes =
        divide_up(contract->input.line_bits, contract->kept.samples) * contract->hop / 8;
    uint64_t line_bytes = input_bytes + geometry_bytes(&contract->output, 1) / contract->run_lines;
    uint64_t line_cost = max_u64(line_bytes, LEAST_LINE_BYTES);
    uint64_t points = contract_line_points(contract);
    uint64_t work_bytes = sizeof(float) * recipe->transform.size * contract->output.channels;
    uint64_t frame = contract_frame_lines(contract, 1);
    uint64_t few = max_u64(FEW_LINES_BYTES / max_u64(line_cost, work_bytes), 1);
    uint64_t lines = min_u64(distinct_lines(recipe, depth), few);

    if (depth == SELFTEST_FULL) {
        uint64_t most = min_u64(FULL_BYTES / line_cost, FULL_POINTS / points);
        uint64_t joined = min_u64(RUN_BYTES / line_cost, RUN_POINTS / points);

        lines = max_u64(lines, min_u64(frame, most));
        if (contract_has_runs(contract))
            lines = max_u64(lines, lines_for_runs(contract, joined));
    }
    return min_u64(lines, (MAX_FRAMES - 1) * frame);
}

/*
 * For a recipe that needs whole frames. The reference repeats lines within one frame, or else whole
 * frames, so a job has several only where they are short.
 */
static void fit_to_frames(const struct recipe *recipe, enum selftest_depth depth,
                          struct reference_job *job)
{
    const struct contract *contract = &recipe->contract;
    uint64_t frame = contract->kept.lines;
    uint64_t wanted = job->lines;
    uint64_t affordable = DISTINCT_POINTS / recipe->transform.size;

    job->lines = clamp_u64(wanted, contract_kept_lines(contract, contract->min_lines), frame);

    uint64_t two_frames = job->lines + min_u64(job->lines + 1, frame);

    if (depth == SELFTEST_QUICK && two_frames * contract->output.channels <= affordable) {
        job->lines = job->period = two_frames;
    } else if (depth == SELFTEST_FULL && wanted > frame && frame <= affordable) {
        job->lines = round_up(wanted, frame);
        job->period = frame;
    }
}

/* The quick test's first line crosses from one frame to the next. */
static uint64_t first_sample(const struct contract *contract, enum selftest_depth depth)
{
    uint64_t samples = contract->kept.samples;

    if (!contract->continuous)
        return 0;
    return depth == SELFTEST_QUICK ? samples - divide_up(min_u64(samples, contract->length), 3)
                                   : samples / 3;
}

static struct reference_job shape_job(const struct recipe *recipe, enum selftest_depth depth)
{
    const struct contract *contract = &recipe->contract;
    uint64_t transforms = max_u64(efforts[depth].points / recipe->transform.size, 2);
    uint64_t distinct = distinct_lines(recipe, depth);
    struct reference_job job = {
        .start = first_sample(contract, depth),
        .lines = job_lines(recipe, depth),
        .period = min_u64(distinct, transforms),
        .bins = contract->output.samples,
    };

    if (contract->whole_frames)
        fit_to_frames(recipe, depth, &job);
    job.period = min_u64(job.period, job.lines);
    /* A signal that repeats within a line is a few tones. */
    job.is_noisy = job.period == job.lines || job.period * contract->hop >= contract->length;
    job.channels = (uint32_t)min_u64(max_u64(transforms / max_u64(job.period, 1), 2),
                                     contract->output.channels);
    if (recipe->transform.size > WHOLE_SPECTRUM_POINTS)
        job.bins = (uint32_t)min_u64(job.bins, FEW_BINS);
    return job;
}

/* Into a frame of `first` lines, and others of up to `each`. Returns their count. */
static uint32_t cut_frames(struct piece *frames, uint64_t lines, uint64_t first, uint64_t each)
{
    uint32_t count = 0;

    /* Only a continuous signal's line can span this many frames, and the daemon joins those too. */
    each = max_u64(each, divide_up(lines, MAX_FRAMES));
    for (uint64_t next = first; lines > 0; next = each) {
        frames[count].lines = (uint32_t)min_u64(next, lines);
        lines -= frames[count++].lines;
    }
    return count;
}

/* The quick test has a border between frames, however large they are. */
static uint64_t first_input_lines(const struct contract *contract, const struct reference_job *job,
                                  enum selftest_depth depth)
{
    if (depth == SELFTEST_FULL)
        return contract->kept.lines;
    if (!contract->whole_frames)
        return 1;
    return job->lines / 2 >= contract_kept_lines(contract, contract->min_lines) &&
                   job->period == job->lines
               ? job->lines / 2
               : job->lines;
}

static void cut_job(struct private_part *own, const struct contract *contract,
                    const struct reference_job *job, enum selftest_depth depth)
{
    uint64_t samples = job->start + contract_samples(contract, job->lines);
    uint64_t lines = divide_up(samples, contract->kept.samples);
    uint64_t runs =
        job->lines / contract->run_lines + (contract_has_runs(contract) ? SPARE_RUNS : 0);
    uint64_t first_input = first_input_lines(contract, job, depth);
    uint64_t first_output = depth == SELFTEST_QUICK ? 1 : contract->output.lines;

    own->part = (struct part){
        .inputs = own->inputs,
        .input_count = cut_frames(own->inputs, lines, first_input, contract->kept.lines),
        .outputs = own->outputs,
        .output_count = cut_frames(own->outputs, runs, first_output, contract->output.lines),
        .start = job->start,
        .lines = job->lines,
    };
    /* One skipped line tries that path, and takes little memory. */
    own->inputs->skipped = contract->kept.first_line > 0;
}

static int out_of_memory(struct error *error)
{
    return error_set(error, -ENOMEM,
                     "too little memory for the self-test; free some, or lower lines or fft_size");
}

/* The whole job, as under load; then alone, from its second line, and finishing an open run. */
static void make_parts(struct trial *trial, const struct contract *contract,
                       enum selftest_depth depth)
{
    struct part *other = &trial->parts[1];
    uint64_t run_lines = contract->run_lines;

    *other = trial->parts[0] = trial->job.part;
    other->alone = true;
    other->first_line = other->lines > 1 && !contract->whole_frames;
    other->lines -= other->first_line;
    if (run_lines == ENDLESS_RUN) {
        other->phase = 1;
    } else if (contract_has_runs(contract)) {
        uint64_t head = min_u64(head_lines(contract, depth), divide_up(other->lines, 2));
        uint64_t rest = other->lines - head;

        /* A tail as long as the head, where the recipe lets a part end anywhere. */
        if (!contract->whole_frames)
            other->lines -= (rest - min_u64(head, rest)) % run_lines;
        other->phase = run_lines - other->first_line - head;
    }
}

static int find_answers(struct trial *trial, const struct recipe *recipe,
                        const struct reference_job *job)
{
    struct reference reference;
    int result = reference_compute(recipe, job, &reference);

    for (size_t i = 0; result == 0 && i < COUNT_OF(trial->parts); i++) {
        trial->bounds[i] = bounds_of(&reference, &trial->parts[i]);
        if (!trial->bounds[i])
            result = -ENOMEM;
    }
    reference_free(&reference);
    return result;
}

static int open_trial(struct selftest *test, enum selftest_depth depth, struct error *error)
{
    const struct recipe *recipe = test->recipe;
    const struct contract *contract = &recipe->contract;
    struct trial *trial = &test->trials[depth];
    struct reference_job job = shape_job(recipe, depth);

    cut_job(&trial->job, contract, &job, depth);
    if (!private_part_map(&trial->job, contract, false))
        return out_of_memory(error);

    int result = private_part_share(&trial->job, test->backend, error);

    if (result < 0)
        return result;
    job.inputs = trial->job.inputs;
    /* An integer output would clamp the loud lines, and every run that has one. */
    if (!selftest_write_signal(recipe, &job, trial->job.part.input_count,
                               depth == SELFTEST_FULL && is_integer(contract)))
        return out_of_memory(error);
    make_parts(trial, contract, depth);
    return find_answers(trial, recipe, &job) < 0 ? out_of_memory(error) : 0;
}

static void close_trial(struct selftest *test, enum selftest_depth depth)
{
    struct trial *trial = &test->trials[depth];

    for (size_t i = 0; i < COUNT_OF(trial->bounds); i++)
        bounds_free(trial->bounds[i]);
    private_part_unmap(&trial->job, test->backend);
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

    memset(results, is_integer(contract) ? POISON_INTEGER : POISON_FLOAT,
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

    for (size_t i = 0; i < COUNT_OF(trial->parts); i++) {
        poison(&trial->job, &test->recipe->contract);

        int result = backend_run(plan, worker, &trial->parts[i], error);

        if (result < 0)
            return result;
        if (bounds_check(trial->bounds[i], &trial->parts[i], error) < 0) {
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
