/* The settings and tables of each kind of work, and an engine's bare tests of it. */
#include "client/ctl/bench/workload.h"

#include "client/cli/section.h"
#include "client/cli/subprocess.h"
#include "common/base/limits.h"
#include "common/ipc/shm.h"
#include "common/recipe/compile.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_KEYS 4

#define BARE_TIMEOUT_S 120

/* Beside `samples`, and `bins` = 0:1024. */
static const struct {
    const char *input[MOST_KEYS][2];
    const char *pipeline[MOST_KEYS][2];
} kinds[WORKLOAD_KINDS] = {
    [WORKLOAD_REFERENCE] = {.input = {{"format", "u16"}, {"lines", "1000"}}},
    [WORKLOAD_OCT] = {{{"format", "u16"}, {"lines", "1000"}},
                      {{"resample", "poly:0,1900,220,-73"},
                       {"interpolation", "cubic"},
                       {"dispersion", "poly:0,0,35,-12"},
                       {"scale", "db"}}},
    [WORKLOAD_PACKED] = {{{"format", "mono12p"}, {"lines", "1000"}},
                         {{"scale", "db"}, {"output", "u8"}, {"range", "20:130"}}},
    [WORKLOAD_SMALL] = {.input = {{"format", "u16"}, {"lines", "1"}}},
    [WORKLOAD_LONGEST] = {{{"format", "u16"}, {"lines", "1"}, {"max_latest", "0"}},
                          {{"bins", "all"}, {"max_latest", "0"}}},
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

static int set_keys(struct settings *settings, const char *const keys[MOST_KEYS][2], uint64_t slots,
                    struct error *error)
{
    int result = slots ? section_set_number(settings, "slots", (double)slots, error) : 0;

    for (size_t i = 0; result == 0 && i < MOST_KEYS && keys[i][0]; i++)
        result = settings_set(settings, keys[i][0], keys[i][1], NULL, error);
    return result;
}

int workload_make(enum workload_kind kind, uint64_t slots, struct workload *workload,
                  struct error *error)
{
    const char *key;

    input_settings_init(&workload->input);
    pipeline_settings_init(&workload->pipeline);
    workload->recipe = NULL;
    int result =
        section_set_number(&workload->input.base, "samples",
                           kind == WORKLOAD_LONGEST ? LIMIT_FFT_SIZE : WORKLOAD_SAMPLES, error);

    if (result == 0)
        result = set_keys(&workload->input.base, kinds[kind].input, slots, error);
    if (result == 0)
        result = settings_set(&workload->pipeline.base, "bins", "0:1024", NULL, error);
    if (result == 0)
        result = set_keys(&workload->pipeline.base, kinds[kind].pipeline, slots, error);
    if (result == 0 && kind == WORKLOAD_OCT)
        result = set_oct_tables(&workload->pipeline.base, error);
    if (result < 0)
        return result;
    return recipe_compile(&workload->input, &workload->pipeline, &workload->recipe, &key, error);
}

void workload_free(struct workload *workload)
{
    settings_free(&workload->input.base);
    settings_free(&workload->pipeline.base);
    free(workload->recipe);
}

int workload_measure(const struct workload *workload, enum engine_choice engine, uint32_t device,
                     const char *name, double *seconds, struct error *error)
{
    const struct recipe *recipe = workload->recipe;
    char number[16];
    struct shm copy = {0};
    int result = shm_create(&copy, SHM_SIGPIPE, recipe->contract.bytes, error);

    if (result < 0)
        return result;
    memcpy(copy.data, recipe, recipe->contract.bytes);
    snprintf(number, sizeof number, "%u", device);
    result = subprocess_run(engine == ENGINE_CUDA ? PROGRAM_ENGINE_CUDA : PROGRAM_ENGINE_CPU,
                            (const char *[]){"--measure", number, name, NULL}, copy.fd,
                            BARE_TIMEOUT_S, error);
    shm_release(&copy);
    if (result == 0 && !((*seconds = strtod(error->text, NULL)) > 0))
        result = -EIO;
    if (result < 0)
        error_prefix(error, "the engine's bare test %s failed", name);
    return result;
}
