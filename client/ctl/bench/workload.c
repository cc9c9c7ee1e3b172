/* The settings and tables of each kind of work, and an engine's bare tests of it. */
#include "client/ctl/bench/workload.h"

#include "client/cli/section.h"
#include "client/cli/subprocess.h"
#include "common/ipc/shm.h"
#include "common/recipe/compile.h"
#include "common/text/text.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BARE_TIMEOUT_S 120
#define WORD_BYTES 64

#define REFERENCE_FRAME "format=u16 lines=1000 samples=2048"
#define OCT "interpolation=cubic dispersion=poly:0,0,35,-12 "
#define OCT_2048 OCT "resample=poly:0,1900,220,-73 bins=0:1024 "
#define CFAR "line_fft=auto combine=sum scale=db detect=cfar:2,4,15"
#define STOKES "polyphase=8 combine=stokes "
#define MICROPHONES "lines=1 channels=64 sample_rate=51200 "
#define THIRDS "normalize=rms weighting=a bands=third-octave scale=db "

enum trait {
    LINE_PATTERN = 1 << 0,
    OCT_TABLES = 1 << 1,
};

/* tests/bench/recipes.py has the same for the peers. */
static const struct {
    const char *input;
    const char *pipeline;
    unsigned traits;
} kinds[WORKLOAD_CONFIGURED] = {
    [WORKLOAD_REFERENCE] = {REFERENCE_FRAME, "bins=0:1024", LINE_PATTERN},
    [WORKLOAD_OCT] = {REFERENCE_FRAME, OCT_2048 "scale=db", LINE_PATTERN | OCT_TABLES},
    [WORKLOAD_PACKED] = {"format=mono12p lines=1000 samples=2048",
                         "bins=0:1024 scale=db output=u8 range=20:130", LINE_PATTERN},
    [WORKLOAD_SMALL] = {"format=u16 lines=1 samples=2048", "bins=0:1024", LINE_PATTERN},
    [WORKLOAD_LONGEST] = {"format=u16 lines=1 samples=16777216 max_latest=0", "max_latest=0",
                          LINE_PATTERN},
    [WORKLOAD_OCT_LIVE] = {REFERENCE_FRAME,
                           OCT_2048 "scale=db background=frame-mean fixed_pattern=min-variance", 0},
    [WORKLOAD_OCT_1664] = {"format=u16 lines=1024 samples=1664",
                           OCT "scale=db resample=poly:0,1544,178,-59 background=highpass:32", 0},
    [WORKLOAD_PLAIN_1536] = {"format=u16 lines=1024 samples=1536", "scale=db", 0},
    [WORKLOAD_SDR] = {"format=cu8 lines=512 samples=4096", "average=64 scale=db", 0},
    [WORKLOAD_WELCH] = {"format=cs16 lines=128 samples=8192",
                        "length=4096 hop=2048 background=line-mean average=256", 0},
    [WORKLOAD_RADAR_128] = {"format=cs16 lines=1024 channels=8 samples=128 layout=planar", "", 0},
    [WORKLOAD_ARRAY_64CH] = {"format=s16 lines=32 channels=64 samples=1024", "scale=db", 0},
    [WORKLOAD_LONG_16K] = {"format=u16 lines=128 samples=16384", "scale=db", 0},
    [WORKLOAD_LONG_64K] = {"format=s8 lines=64 samples=65536", "average=64", 0},
    [WORKLOAD_LONG_1M] = {"format=cs8 lines=4 samples=1048576", "average=4", 0},
    [WORKLOAD_CFAR_128] = {"format=cs16 lines=128 channels=8 samples=128 layout=planar", CFAR, 0},
    [WORKLOAD_CFAR_1024] = {"format=cs16 lines=512 channels=16 samples=1024 layout=planar", CFAR,
                            0},
    [WORKLOAD_EN_FACE] = {REFERENCE_FRAME, OCT_2048 "scale=db bands=100:500 band_mode=mean",
                          OCT_TABLES},
    [WORKLOAD_DECORRELATION] = {REFERENCE_FRAME, OCT_2048 "repeats=4 repeat_mode=decorrelation",
                                OCT_TABLES},
    [WORKLOAD_STOKES] = {"format=s8 lines=512 channels=2 samples=8192", STOKES "average=512", 0},
    [WORKLOAD_STOKES_SMALL] = {"format=s8 lines=16 channels=2 samples=8192", STOKES "average=64",
                               0},
    [WORKLOAD_COHERENCE] = {"format=s32 lines=1 channels=16 samples=131072",
                            "length=4096 hop=2048 combine=coherence average=64", 0},
    [WORKLOAD_COHERENCE_SMALL] = {"format=s16 lines=1 channels=16 samples=4096",
                                  "length=1024 hop=512 combine=coherence average=32", 0},
    [WORKLOAD_THIRDS] = {MICROPHONES "format=s24 samples=65536",
                         THIRDS "length=8192 hop=4096 average=16", 0},
    [WORKLOAD_THIRDS_SMALL] = {MICROPHONES "format=s16 samples=2048", THIRDS "length=2048 hop=1024",
                               0},
};

/* A source's spectrum, and a weak ripple in depth. */
static int set_oct_tables(struct settings *pipeline, struct error *error)
{
    enum {
        BINS = REFERENCE_SAMPLES / 2 + 1
    };
    double background[REFERENCE_SAMPLES];
    double fixed[2 * BINS];

    for (size_t i = 0; i < COUNT_OF(background); i++)
        background[i] = 1800 + 300 * sin(M_PI * (double)i / REFERENCE_SAMPLES);
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        fixed[i] = 500 * cos((double)i);
    int result = settings_set_table(
        pipeline, "background", "table",
        &(struct table){.values = background, .count = REFERENCE_SAMPLES, .is_complex = false},
        error);

    if (result < 0)
        return result;
    return settings_set_table(pipeline, "fixed_pattern", "table",
                              &(struct table){.values = fixed, .count = BINS, .is_complex = true},
                              error);
}

/* From KEY=VALUE words. */
static int set_keys(struct settings *settings, const char *words, struct error *error)
{
    struct text rest = text_of(words);
    int result = 0;

    while (result == 0 && !text_is_empty(rest)) {
        struct text word = text_take(&rest, " ");
        char key[WORD_BYTES];

        snprintf(key, sizeof key, "%.*s", (int)text_length(word), word.start);
        char *value = strchrnul(key, '=');

        *value++ = '\0';
        result = settings_set(settings, key, value, NULL, error);
    }
    return result;
}

static int compile(struct workload *workload, uint64_t slots, struct error *error)
{
    const char *key;
    int result =
        slots ? section_set_number(&workload->input.base, "slots", (double)slots, error) : 0;

    if (result == 0 && slots)
        result = section_set_number(&workload->pipeline.base, "slots", (double)slots, error);
    if (result < 0)
        return result;
    return recipe_compile(&workload->input, &workload->pipeline, &workload->recipe, &key, error);
}

void workload_init(struct workload *workload)
{
    input_settings_init(&workload->input);
    pipeline_settings_init(&workload->pipeline);
    workload->recipe = NULL;
    workload->make_pattern = pattern_of_cycle;
}

int workload_make(enum workload_kind kind, uint64_t slots, struct workload *workload,
                  struct error *error)
{
    workload_init(workload);
    if (kinds[kind].traits & LINE_PATTERN)
        workload->make_pattern = pattern_of_lines;
    int result = set_keys(&workload->input.base, kinds[kind].input, error);

    if (result == 0)
        result = set_keys(&workload->pipeline.base, kinds[kind].pipeline, error);
    if (result == 0 && kinds[kind].traits & OCT_TABLES)
        result = set_oct_tables(&workload->pipeline.base, error);
    return result < 0 ? result : compile(workload, slots, error);
}

int workload_copy(const struct workload *from, uint64_t slots, struct workload *workload,
                  struct error *error)
{
    workload_init(workload);
    int result = settings_merge(&workload->input.base, &from->input.base, error);

    if (result == 0)
        result = settings_merge(&workload->pipeline.base, &from->pipeline.base, error);
    return result < 0 ? result : compile(workload, slots, error);
}

void workload_free(struct workload *workload)
{
    settings_free(&workload->input.base);
    settings_free(&workload->pipeline.base);
    free(workload->recipe);
}

int workload_measure(const struct workload *workload, enum engine_choice engine, uint32_t device,
                     const char *const *names, double *seconds, struct error *error)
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
                            (const char *[]){"--measure", number, names[0], names[1], NULL},
                            copy.fd, BARE_TIMEOUT_S, error);
    shm_release(&copy);
    char *rest = error->text;

    for (size_t i = 0; result == 0 && names[i]; i++)
        if (!((seconds[i] = strtod(rest, &rest)) > 0))
            result = -EIO;
    if (result < 0)
        error_prefix(error, "the engine's bare test %s%s%s failed", names[0],
                     names[1] ? " or " : "", names[1] ? names[1] : "");
    return result;
}
