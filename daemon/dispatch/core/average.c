/* Joins the sums of the runs that span parts and jobs. */
#include "daemon/dispatch/core/average.h"

#include "common/recipe/finish.h"

/* In one pass, so that other pipelines do not wait long. */
#define FOLD_VALUES (UINT64_C(1) << 16)

/* A stretch of a line's values, on its way through a job's sums. */
struct folding {
    uint64_t first;
    uint64_t values;
    uint64_t run_lines;
};

/* Line `line` of the job's outputs, joined. */
static void *output_line(const struct geometry *output, const struct job *job,
                         const struct queue *queue, const struct pool *outputs, uint64_t line)
{
    uint64_t place = job->first;

    while (line >= queue_at(queue, place)->output_lines)
        line -= queue_at(queue, place++)->output_lines;
    return (char *)pool_slot(outputs, queue_at(queue, place)->output_slot) +
           geometry_bytes(output, line);
}

static void add_to_run(const struct pipeline_version *version, struct folding *folding,
                       const double *sums, uint64_t lines)
{
    if (lines)
        accumulator_merge(&version->contract->sums, version->run, sums, folding->first,
                          folding->values, !folding->run_lines);
    folding->run_lines += lines;
}

uint64_t average_fold(struct average *average, const struct pipeline_version *version,
                      const struct job *job, const struct queue *queue, const struct pool *outputs)
{
    const struct contract *contract = version->contract;
    const double *sums = pool_slot(&version->sums, job->sums_slot);
    uint64_t stride = sums_stride(contract) / sizeof *sums;
    uint64_t first_run_lines = contract->run_lines;
    struct folding folding = {average->folded,
                              min_u64(contract->sums.cells - average->folded, FOLD_VALUES),
                              average->lines};

    for (uint32_t part = 0; part < job->parts; part++, sums += 2 * stride) {
        uint64_t first_line, lines;

        job_part_lines(job, part, &first_line, &lines);
        uint64_t position = job->phase + first_line;
        struct runs runs = runs_of(contract->run_lines, position, lines);

        add_to_run(version, &folding, sums, runs.head_lines);
        if (runs.head_lines && position + runs.head_lines == runs.first * contract->run_lines) {
            finish_run(contract, version->run, folding.run_lines,
                       output_line(&contract->output, job, queue, outputs, runs.first - 1),
                       folding.first, folding.values);
            first_run_lines = min_u64(first_run_lines, folding.run_lines);
            folding.run_lines = 0;
        }
        add_to_run(version, &folding, sums + stride, runs.tail_lines);
    }
    average->folded = (folding.first + folding.values) % contract->sums.cells;
    if (!average->folded)
        average->lines = folding.run_lines;
    return first_run_lines;
}
