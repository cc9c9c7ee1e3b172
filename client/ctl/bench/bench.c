/* The command `bench`: chooses rows, and has each measured and reported. */
#include "client/cli/args.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "client/ctl/bench/measure.h"
#include "client/ctl/bench/report.h"
#include "client/ctl/commands.h"
#include "common/base/machine.h"
#include "common/text/spelling.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/utsname.h>

#define DEFAULT_SECONDS 2
#define MOST_SECONDS 3600

static const unsigned sweep_percents[] = {1, 10, 25, 40, 55, 70, 80, 90, 95};

struct bench {
    struct bench_options options;
    struct measurer measurer;
    bool json;
    bool all;
    bool list;
    const struct row *chosen[MAX_OPERANDS];
    size_t chosen_count;
    json_t *report; /* with --json */
};

static int choose_named(struct bench *bench, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};

    for (const struct row *row = rows; row < rows + row_count; row++) {
        if (strcmp(row->name, name) == 0) {
            bench->chosen[bench->chosen_count++] = row;
            return 0;
        }
        spelling_offer(&spelling, row->name);
    }
    if (spelling_close(&spelling))
        return error_set(error, -EINVAL, "there is no row '%s'; did you mean %s?", name,
                         spelling.nearest);
    return error_set(error, -EINVAL, "there is no row '%s'; bench --list names them", name);
}

static int choose_for_engine(struct bench *bench, bool on_gpu, struct error *error)
{
    for (size_t i = 0; i < bench->chosen_count; i++)
        if (!on_gpu && bench->chosen[i]->flags & ROW_GPU_ONLY)
            return error_set(error, -EINVAL, "the row %s needs a GPU, and the engine here is cpu",
                             bench->chosen[i]->name);
    if (bench->chosen_count)
        return 0;
    for (const struct row *row = rows; row < rows + row_count; row++)
        if (bench->all ? on_gpu || !(row->flags & ROW_GPU_ONLY)
                       : row->flags & (on_gpu ? ROW_GPU_DEFAULT : ROW_CPU_DEFAULT))
            bench->chosen[bench->chosen_count++] = row;
    return 0;
}

static int give_result(struct bench *bench, const struct row *row, unsigned percent,
                       struct error *error)
{
    struct result result;

    fflush(stdout); /* the table grows as rows are done */
    int rc = measure_row(&bench->measurer, row, percent, &result, error);

    if (rc < 0)
        return rc;
    if (!bench->json)
        print_result(&result);
    else if (json_array_append_new(json_object_get(bench->report, "results"),
                                   result_to_json(&result)) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    return 0;
}

/* What `auto` takes at first holds for every row, so that none falls back to the CPU unseen. */
static int settle_engine(struct bench *bench, struct error *error)
{
    struct outcome engine;
    int result = measure_trial(&bench->measurer, &trial_empty, &engine, error);

    if (result < 0)
        return result;
    bool on_gpu = engine.engine == ENGINE_CUDA;

    result = choose_for_engine(bench, on_gpu, error);
    if (result == 0)
        result = settings_set(&bench->options.daemon.base, "engine", engine_name(engine.engine),
                              NULL, error);
    if (result == 0 && bench->json)
        bench->report = report_to_json(&engine, &bench->options);
    else if (result == 0)
        print_heading(&engine);
    return result;
}

static int run(struct bench *bench, const struct args *args, struct error *error)
{
    if (bench->all && args->count)
        return error_set(error, -EINVAL, "name rows or give --all, not both");
    if (bench->options.seconds > MOST_SECONDS)
        return error_set(error, -EINVAL, "--seconds takes at most %d", MOST_SECONDS);
    int result = stop_install(error);

    for (size_t i = 0; result == 0 && i < args->count; i++)
        result = choose_named(bench, args->operands[i], error);
    if (result == 0)
        result = settle_engine(bench, error);
    for (size_t i = 0; result == 0 && i < bench->chosen_count; i++) {
        bool sweeps = bench->chosen[i]->flags & ROW_SWEEP;

        for (size_t k = 0; result == 0 && k < (sweeps ? COUNT_OF(sweep_percents) : 1); k++)
            result = give_result(bench, bench->chosen[i], sweeps ? sweep_percents[k] : 0, error);
    }
    if (result == 0 && bench->json) {
        json_dumpf(bench->report, stdout,
                   JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6) | JSON_INDENT(2));
        putchar('\n');
    }
    return result;
}

int command_bench(char **words, struct error *error)
{
    struct bench bench = {.options.seconds = DEFAULT_SECONDS, .measurer.options = &bench.options};
    struct bench_options *options = &bench.options;
    struct settings *const sections[] = {&options->daemon.base};
    const struct usage usage = {
        .command = "bench",
        .operands = "[ROW]...",
        .about = "Measures this machine against its own limits. Each row goes from a producer "
                 "process through a\nprivate daemon to a consumer process that checks the results. "
                 "A wrong result is a failure;\na missed target is not. Other work on the machine "
                 "or its GPU spoils the figures.",
        .max_operands = MAX_OPERANDS,
        .flags =
            {
                {"json", NULL, "print JSON", .on = &bench.json},
                {"all", NULL, "every row that the engine can run", .on = &bench.all},
                {"list", NULL, "describe the rows", .on = &bench.list},
                {"seconds", "S", "how long each is measured (2)", .number = &options->seconds},
                {"slots", "N", "for each stream (auto)", .count = &options->slots},
                {"spin-us", "N", "how long clients poll before they sleep (not at all)",
                 .count = &options->spin_us},
            },
        .settings = sections,
        .settings_count = COUNT_OF(sections),
        .key_groups = KEYS_DAEMON,
    };

    daemon_settings_init(&options->daemon);
    struct args args = args_parse(&usage, words);
    int result = bench.list ? 0 : run(&bench, &args, error);

    for (const struct row *row = rows; bench.list && row < rows + row_count; row++)
        printf("%-22s%s%s\n", row->name, row->about, row->flags & ROW_GPU_ONLY ? " (GPU)" : "");
    json_decref(bench.report);
    settings_free(&options->daemon.base);
    return result;
}
