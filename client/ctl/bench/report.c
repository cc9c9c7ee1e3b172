/* The benchmark's results and the hardware, as text and as JSON. */
#include "client/ctl/bench/report.h"

#include "client/cli/members.h"
#include "common/base/machine.h"

#include <sys/utsname.h>

#define PROCESSOR_BYTES 128

static const char *const units[] = {
    [FIGURE_RATE] = "frames/s", [FIGURE_PACED_RATE] = "frames/s",
    [FIGURE_P50] = "us",        [FIGURE_P99] = "us",
    [FIGURE_CORES] = "cores",   [FIGURE_OWN_MEMORY] = "MB",
    [FIGURE_RESIDENT] = "us",   [FIGURE_WORST] = "ms",
};

/* The processor is named by its family, where the kernel names no model. */
static void name_machine(struct utsname *system, char name[PROCESSOR_BYTES])
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[PROCESSOR_BYTES];

    uname(system);
    snprintf(name, PROCESSOR_BYTES, "%s", system->machine);
    while (file && fgets(line, sizeof line, file))
        if (sscanf(line, "model name : %127[^\n]", name) == 1)
            break;
    if (file)
        fclose(file);
    text_make_ascii(name);
}

const char *engine_name(enum engine_choice engine)
{
    return engine == ENGINE_CUDA ? "cuda" : "cpu";
}

static double ratio_of(const struct result *result)
{
    return result->measured / result->limit;
}

static bool is_met(const struct result *result)
{
    return figure_is_rate(result->row->figure) ? ratio_of(result) >= result->target
                                               : ratio_of(result) <= result->target;
}

void print_heading(const struct outcome *engine)
{
    char processor[PROCESSOR_BYTES];
    struct utsname system;

    name_machine(&system, processor);
    printf("%s engine: %s, with %u workers\nhost: %s, %u cores, Linux %s\n\n",
           engine_name(engine->engine), engine->device, engine->workers, processor, machine_cores(),
           system.release);
    printf("%-24s%10s%10s %-9s%7s  %-16s%s\n", "row", "measured", "limit", "", "ratio", "target",
           "cores");
}

/* To three or more digits, and never with an exponent. */
static void print_number(int width, double number)
{
    printf("%*.*f", width, number >= 100 ? 0 : number >= 10 ? 1 : number >= 0.1 ? 3 : 4, number);
}

void print_result(const struct result *result)
{
    const struct outcome *outcome = &result->outcome;
    const double *figures = outcome->figures;
    char target[32] = "";

    if (result->target)
        snprintf(target, sizeof target, "%s %-6g%s",
                 figure_is_rate(result->row->figure) ? ">=" : "<=", result->target,
                 is_met(result) ? "met" : "missed");
    printf("%-24s", result->name);
    print_number(10, result->measured);
    putchar(' ');
    print_number(9, result->limit);
    printf(" %-9s", units[result->row->figure]);
    print_number(7, ratio_of(result));
    printf("  %-16s", target);
    if (outcome->frames)
        printf("%5.2f", figures[FIGURE_CORES]);
    if (result->offered_per_s)
        printf("  p50 %.0f us, p99 %.0f us at %.0f frames/s", figures[FIGURE_P50],
               figures[FIGURE_P99], figures[FIGURE_PACED_RATE]);
    putchar('\n');
}

json_t *report_to_json(const struct outcome *engine, const struct bench_options *options)
{
    char processor[PROCESSOR_BYTES];
    struct utsname system;

    name_machine(&system, processor);
    return json_pack("{ss s{ss ss sI ss sI sI ss} sf so s[]}", "version", SIGPIPE_VERSION,
                     "hardware", "engine", engine_name(engine->engine), "device", engine->device,
                     "workers", (json_int_t)engine->workers, "processor", processor, "cores",
                     (json_int_t)machine_cores(), "memory_bytes", (json_int_t)machine_memory(),
                     "kernel", system.release, "seconds", options->seconds, "settings",
                     settings_to_json(&options->daemon.base), "results");
}

json_t *result_to_json(const struct result *result)
{
    const struct outcome *outcome = &result->outcome;
    const double *figures = outcome->figures;
    json_t *object = json_pack("{ss so so so ss ss}", "name", result->name, "measured",
                               real_or_null(result->measured), "limit", real_or_null(result->limit),
                               "ratio", real_or_null(ratio_of(result)), "unit",
                               units[result->row->figure], "engine", engine_name(outcome->engine));

    if (result->target) {
        json_object_set_new(object, "target", json_real(result->target));
        json_object_set_new(object, "met", json_boolean(is_met(result)));
    }
    if (outcome->frames) {
        json_object_set_new(object, "frames_checked", json_integer((json_int_t)outcome->frames));
        json_object_set_new(object, "frames_per_s", json_real(figures[FIGURE_RATE]));
        json_object_set_new(object, "cores", json_real(figures[FIGURE_CORES]));
    }
    if (result->offered_per_s)
        json_object_set_new(object, "offered_per_s", json_real(result->offered_per_s));
    if (outcome->frames && isfinite(figures[FIGURE_P50])) {
        json_object_set_new(object, "p50_us", json_real(figures[FIGURE_P50]));
        json_object_set_new(object, "p99_us", json_real(figures[FIGURE_P99]));
    }
    return object;
}
