/* The command `bench`: chooses rows, and has each measured and reported. */
#include "client/cli/args.h"
#include "client/cli/members.h"
#include "client/cli/stop.h"
#include "client/ctl/bench/configured.h"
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
    const char *config;
    const char *pipeline;
    struct row configured[CONFIGURED_ROWS];
    const struct row *rows; /* to choose from */
    size_t row_count;
    const struct row *chosen[MAX_OPERANDS];
    size_t chosen_count;
    json_t *report; /* with --json */
};

static const struct row *find_row(const struct bench *bench, const char *name)
{
    for (const struct row *row = bench->rows; row < bench->rows + bench->row_count; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

static const struct row_group *find_group(const struct bench *bench, const char *name)
{
    for (size_t i = 0; !bench->config && i < row_group_count; i++)
        if (strcmp(row_groups[i].name, name) == 0)
            return &row_groups[i];
    return NULL;
}

static int check_name(const struct bench *bench, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};

    if (find_row(bench, name) || find_group(bench, name))
        return 0;
    if (bench->config)
        return error_set(error, -EINVAL, "with --config the rows are stream and kernels, not '%s'",
                         name);
    for (size_t i = 0; i < row_count; i++)
        spelling_offer(&spelling, rows[i].name);
    for (size_t i = 0; i < row_group_count; i++)
        spelling_offer(&spelling, row_groups[i].name);
    if (spelling_close(&spelling))
        return error_set(error, -EINVAL, "there is no row '%s'; did you mean %s?", name,
                         spelling.nearest);
    return error_set(error, -EINVAL, "there is no row '%s'; bench --list names them", name);
}

/* Adds the rows that the engine can run, of `named` if that is given, and with one of any `flags`.
 */
static int choose(struct bench *bench, const struct row *named, unsigned flags, bool on_gpu,
                  struct error *error)
{
    for (const struct row *row = bench->rows; row < bench->rows + bench->row_count; row++) {
        if ((named && row != named) || (flags && !(row->flags & flags)) ||
            (!on_gpu && row->flags & ROW_GPU_ONLY))
            continue;
        if (bench->chosen_count == COUNT_OF(bench->chosen))
            return error_set(error, -EINVAL, "a run takes up to %zu rows", COUNT_OF(bench->chosen));
        bench->chosen[bench->chosen_count++] = row;
    }
    return 0;
}

static int choose_for_engine(struct bench *bench, const struct args *args, bool on_gpu,
                             struct error *error)
{
    unsigned defaults = on_gpu ? ROW_GPU_DEFAULT : ROW_CPU_DEFAULT;
    int result = args->count ? 0
                             : choose(bench, NULL, bench->all || bench->config ? 0 : defaults,
                                      on_gpu, error);

    for (size_t i = 0; result == 0 && i < args->count; i++) {
        const char *name = args->operands[i];
        const struct row_group *group = find_group(bench, name);
        size_t before = bench->chosen_count;

        result = choose(bench, find_row(bench, name), group ? group->flags : 0, on_gpu, error);
        if (result == 0 && bench->chosen_count == before)
            result = error_set(error, -EINVAL, "the row %s needs a GPU, and the engine here is cpu",
                               name);
    }
    return result;
}

static int read_config(struct bench *bench, struct error *error)
{
    struct bench_options *options = &bench->options;

    if (!bench->config)
        return bench->pipeline ? error_set(error, -EINVAL, "--pipeline needs --config FILE") : 0;
    int result = configured_read(bench->config, bench->pipeline, &options->configured,
                                 &options->daemon, error);

    if (result < 0)
        return result;
    rows_of_configured(options->configured.recipe, bench->configured);
    bench->rows = bench->configured;
    bench->row_count = CONFIGURED_ROWS;
    return 0;
}

static void list_rows(const struct bench *bench)
{
    for (const struct row *row = bench->rows; row < bench->rows + bench->row_count; row++)
        printf("%-25s%s%s\n", row->name, row->about, row->flags & ROW_GPU_ONLY ? " (GPU)" : "");
    for (size_t i = 0; !bench->config && i < row_group_count; i++)
        printf("%-25sa group: %s\n", row_groups[i].name, row_groups[i].about);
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

/*
 * What `auto` takes at first holds for every row, so that none falls back to the CPU unseen. A
 * config that the daemon refuses ends the run here, before any limit is timed.
 */
static int settle_engine(struct bench *bench, const struct args *args, struct error *error)
{
    struct trial start = {.lanes = {{.workload = WORKLOAD_CONFIGURED}},
                          .lane_count = bench->config != NULL,
                          .only_starts = true};
    struct outcome engine;
    int result = trial_run(&start, &bench->options, &engine, error);

    if (result < 0)
        return result;
    bool on_gpu = engine.engine == ENGINE_CUDA;

    result = choose_for_engine(bench, args, on_gpu, error);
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
        result = check_name(bench, args->operands[i], error);
    if (result == 0)
        result = settle_engine(bench, args, error);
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
    struct bench bench = {.options.seconds = DEFAULT_SECONDS,
                          .measurer.options = &bench.options,
                          .rows = rows,
                          .row_count = row_count};
    struct bench_options *options = &bench.options;
    struct settings *const sections[] = {&options->daemon.base};
    const struct usage usage = {
        .command = "bench",
        .operands = "[ROW]...",
        .about =
            "Measures this machine against its own limits. Each row goes from a producer "
            "process through a\nprivate daemon to a consumer process that checks the results. "
            "A wrong result is a failure;\na missed target is not. Other work on the machine "
            "or its GPU spoils the figures.\n\n"
            "A ROW may be a group: recipes runs 23 typical recipes, streams only their streams, "
            "and kernels\nonly their GPU kernels. With --config the rows are stream and kernels, "
            "for your own recipe.\nThat leaves a running daemon alone, and flags override the "
            "config's [daemon].",
        .max_operands = MAX_OPERANDS,
        .flags =
            {
                {"json", NULL, "print JSON", .on = &bench.json},
                {"all", NULL, "every row that the engine can run", .on = &bench.all},
                {"list", NULL, "describe the rows", .on = &bench.list},
                {"config", "FILE", "measure a pipeline of this config", .text = &bench.config},
                {"pipeline", "NAME", "which one, where it has several", .text = &bench.pipeline},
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
    int result = read_config(&bench, error);

    if (result == 0 && bench.list)
        list_rows(&bench);
    else if (result == 0)
        result = run(&bench, &args, error);
    workload_free(&options->configured);
    json_decref(bench.report);
    settings_free(&options->daemon.base);
    return result;
}
