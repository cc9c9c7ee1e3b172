/* The settings and tables of each kind of work. */
#include "client/ctl/bench/workload.h"

#include "client/cli/section.h"
#include "common/base/limits.h"
#include "common/recipe/compile.h"

#include <math.h>
#include <stdlib.h>

#define MOST_KEYS 4

static const struct {
    const char *format;
    const char *lines;
    const char *keys[MOST_KEYS][2];
} kinds[WORKLOAD_KINDS] = {
    [WORKLOAD_REFERENCE] = {"u16", "1000", {{NULL}}},
    [WORKLOAD_OCT] = {"u16",
                      "1000",
                      {{"resample", "poly:0,1900,220,-73"},
                       {"interpolation", "cubic"},
                       {"dispersion", "poly:0,0,35,-12"},
                       {"scale", "db"}}},
    [WORKLOAD_PACKED] = {"mono12p",
                         "1000",
                         {{"scale", "db"}, {"output", "u8"}, {"range", "20:130"}}},
    [WORKLOAD_SMALL] = {"u16", "1", {{NULL}}},
    [WORKLOAD_LONGEST] = {"u16", "1", {{"bins", "all"}, {"max_latest", "0"}}},
};

/* A source's spectrum, and a weak ripple in depth. */
static int set_oct_tables(struct settings *pipeline, struct error *error)
{
    enum {
        BINS = WORKLOAD_SAMPLES / 2 + 1
    };
    double background[WORKLOAD_SAMPLES];
    double fixed[2 * BINS];

    for (size_t i = 0; i < COUNT_OF(background); i++)
        background[i] = 1800 + 300 * sin(M_PI * (double)i / WORKLOAD_SAMPLES);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        fixed[i] = 500 * cos((double)i);
    int result = settings_set_table(pipeline, "background", "table",
                                    &(struct table){background, WORKLOAD_SAMPLES, false}, error);

    if (result < 0)
        return result;
    return settings_set_table(pipeline, "fixed_pattern", "table",
                              &(struct table){fixed, BINS, true}, error);
}

static int set_keys(enum workload_kind kind, struct workload *workload, struct error *error)
{
    struct settings *input = &workload->input.base;
    struct settings *pipeline = &workload->pipeline.base;
    int result = settings_set(input, "format", kinds[kind].format, NULL, error);

    if (result == 0)
        result = settings_set(input, "lines", kinds[kind].lines, NULL, error);
    if (result == 0)
        result = section_set_number(
            input, "samples", kind == WORKLOAD_LONGEST ? LIMIT_FFT_SIZE : WORKLOAD_SAMPLES, error);
    if (result == 0 && kind == WORKLOAD_LONGEST)
        result = section_set_number(input, "max_latest", 0, error);
    if (result == 0)
        result = settings_set(pipeline, "bins", "0:1024", NULL, error);
    for (size_t i = 0; result == 0 && i < MOST_KEYS && kinds[kind].keys[i][0]; i++)
        result =
            settings_set(pipeline, kinds[kind].keys[i][0], kinds[kind].keys[i][1], NULL, error);
    return result == 0 && kind == WORKLOAD_OCT ? set_oct_tables(pipeline, error) : result;
}

int workload_make(enum workload_kind kind, uint64_t slots, struct workload *workload,
                  struct error *error)
{
    const char *key;

    input_settings_init(&workload->input);
    pipeline_settings_init(&workload->pipeline);
    workload->recipe = NULL;
    int result = set_keys(kind, workload, error);

    if (result == 0 && slots)
        result = section_set_number(&workload->input.base, "slots", (double)slots, error);
    if (result == 0 && slots)
        result = section_set_number(&workload->pipeline.base, "slots", (double)slots, error);
    if (result < 0)
        return result;
    return recipe_compile(&workload->input, &workload->pipeline, &workload->recipe, &key, error);
}

void workload_free(struct workload *workload)
{
    settings_free(&workload->input.base);
    settings_free(&workload->pipeline.base);
    free(workload->recipe);
    workload->recipe = NULL;
}
