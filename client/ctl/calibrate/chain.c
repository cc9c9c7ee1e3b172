/* The pipeline that is being calibrated, and its chain in float64 on lines in memory. */
#include "client/ctl/calibrate/chain.h"

#include "client/cli/control.h"
#include "client/cli/section.h"
#include "common/recipe/compile.h"
#include "common/reference/reference.h"
#include "common/settings/keys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int chain_learn(struct chain *chain, struct error *error)
{
    json_t *description = NULL;
    const char *key;

    input_settings_init(&chain->input);
    pipeline_settings_init(&chain->pipeline);
    int result = control_describe(chain->runtime_dir, chain->name, &description, error);
    const json_t *input = json_object_get(description, "input");

    if (result == 0 && !input)
        result = error_set(error, -EINVAL, "%s is an input; name a pipeline", chain->name);
    if (result == 0 && json_object_get(input, "lineage"))
        result = error_set(error, -EINVAL,
                           "%s reads another pipeline's results; name one that reads an input",
                           chain->name);
    if (result == 0)
        result = settings_from_json(&chain->input.base, json_object_get(input, "settings"), error);
    if (result == 0)
        result = settings_from_json(&chain->pipeline.base, json_object_get(description, "settings"),
                                    error);
    json_decref(description);
    if (result == 0)
        result = recipe_compile(&chain->input, &chain->pipeline, &chain->recipe, &key, error);
    if (result < 0)
        return result;
    if (chain->recipe->contract.continuous)
        return error_set(
            error, -EINVAL,
            "%s cuts its own lines (`length` or `hop`), so no table fits their samples",
            chain->name);
    chain->channels = recipe_decoder(chain->recipe, 0);
    chain->channel_count = chain->recipe->frame_stage.channels;
    return 0;
}

struct chain chain_of_channel(const struct chain *chain, uint32_t index)
{
    struct chain one = *chain;

    one.channels += index;
    one.channel_count = 1;
    one.selected += index;
    return one;
}

int chain_choose_channel(struct chain *chain, uint32_t channel, bool is_clock, struct error *error)
{
    struct pipeline_settings plain;
    struct recipe *recipe = NULL;
    const char *key;

    for (uint32_t i = 0; i < chain->channel_count; i++) {
        if (chain->channels[i].channel == channel) {
            *chain = chain_of_channel(chain, i);
            return 0;
        }
    }
    if (!is_clock || channel >= chain->input.channels)
        return error_set(error, -EINVAL, "%s has no channel %u",
                         is_clock ? chain->pipeline.input : chain->name, channel);
    pipeline_settings_init(&plain);
    plain.crop = chain->pipeline.crop;
    int result = section_set_number(&plain.base, "channel", channel, error);

    if (result == 0)
        result = recipe_compile(&chain->input, &plain, &recipe, &key, error);
    if (result == 0)
        chain->channels = arena_copy(recipe_decoder(recipe, 0), 1, sizeof *chain->channels);
    chain->channel_count = 1;
    settings_free(&plain.base);
    free(recipe);
    return result;
}

void chain_free(struct chain *chain)
{
    settings_free(&chain->input.base);
    settings_free(&chain->pipeline.base);
    free(chain->recipe);
}

static bool is_same(const struct chain *a, const struct chain *b)
{
    return strcmp(a->pipeline.input, b->pipeline.input) == 0 &&
           a->recipe->contract.bytes == b->recipe->contract.bytes &&
           memcmp((const void *)a->recipe, (const void *)b->recipe, a->recipe->contract.bytes) == 0;
}

/* By recipes and not generations, which a restart takes back to 1. */
int chain_confirm(const struct chain *chain, struct error *error)
{
    struct chain now = {.runtime_dir = chain->runtime_dir, .name = chain->name};
    int result = chain_learn(&now, error);

    if (result == -EINVAL || (result == 0 && !is_same(chain, &now)))
        result =
            error_set(error, -EIO, "%s or its input changed meanwhile; try again", chain->name);
    chain_free(&now);
    return result;
}

static int apply(struct settings *settings, const struct override *overrides, struct error *error)
{
    int result = 0;

    for (; result == 0 && overrides->key; overrides++)
        if (overrides->text)
            result = settings_set(settings, overrides->key, overrides->text, NULL, error);
        else if (overrides->table)
            result = settings_set_table(settings, overrides->key, "table", overrides->table, error);
        else if (overrides->count)
            result = section_set_number(settings, overrides->key, (double)overrides->count, error);
    return result;
}

size_t chain_row(const struct chain *chain, size_t rows)
{
    return rows == chain->input.channels ? chain->channels->channel : chain->selected;
}

/* Those that make one line's complex bins. It shares the chain's memory. */
static struct pipeline_settings line_steps_of(const struct chain *chain)
{
    static const char *const names[] = {"background", "resample",   "interpolation",
                                        "window",     "dispersion", "fft_size",
                                        "spectrum",   "bins",       "fixed_pattern"};
    struct pipeline_settings steps = chain->pipeline;
    struct table *background = &steps.background.method.numbers;

    steps.base.given = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        steps.base.given |= key_find(names[i])->bit;
    if (background->rows)
        *background = table_row(background, chain_row(chain, background->rows));
    return steps;
}

/* The lines become one frame of an input that needs no decoding. */
static int compile(const struct chain *chain, const struct lines *decoded,
                   const struct override *overrides, struct recipe **recipe, struct error *error)
{
    /* A step across lines is refused for an input whose frames are all too short. */
    uint64_t least_lines = max_u64(chain_min_lines(chain), 2);
    const struct override plain_input[] = {
        {"format", .text = chain->input.format.is_complex ? "cf64" : "f64"},
        {"samples", .count = decoded->length},
        {"lines", .count = max_u64(decoded->count, least_lines)},
        {0},
    };
    struct pipeline_settings line_steps = line_steps_of(chain);
    struct input_settings input;
    struct pipeline_settings pipeline;
    const char *key;

    input_settings_init(&input);
    input.sample_rate = chain->input.sample_rate;
    input.chirp_slope = chain->input.chirp_slope; /* which decides `spectrum = auto` */
    pipeline_settings_init(&pipeline);
    int result = apply(&input.base, plain_input, error);

    if (result == 0)
        result = settings_merge(&pipeline.base, &line_steps.base, error);
    if (result == 0)
        result = apply(&pipeline.base, overrides, error);
    if (result == 0)
        result = recipe_compile(&input, &pipeline, recipe, &key, error);
    settings_free(&input.base);
    settings_free(&pipeline.base);
    return result;
}

double *lines_as_doubles(const struct lines *lines, bool is_complex)
{
    size_t count = lines->count * lines->length;

    if (is_complex)
        return (double *)lines->values;
    double *reals = arena_alloc(count, sizeof *reals);

    for (size_t i = 0; i < count; i++)
        reals[i] = creal(lines->values[i]);
    return reals;
}

int chain_transform(const struct chain *chain, const struct lines *decoded,
                    const struct override *overrides, struct lines *bins, struct error *error)
{
    struct recipe *recipe = NULL;
    struct reference reference;
    int result = compile(chain, decoded, overrides, &recipe, error);

    if (result != 0)
        return result;
    struct piece frame = {.data = lines_as_doubles(decoded, chain->input.format.is_complex),
                          .lines = (uint32_t)decoded->count};
    struct reference_job job = {.inputs = &frame,
                                .lines = decoded->count,
                                .period = decoded->count,
                                .channels = 1,
                                .bins = recipe->contract.output.samples};

    *bins = (struct lines){arena_alloc(job.lines * job.bins, sizeof *bins->values), job.lines,
                           job.bins};
    if (reference_compute(recipe, &job, &reference) < 0)
        result = error_set(error, -ENOMEM, "out of memory");
    else
        memcpy(bins->values, reference.values, job.lines * job.bins * sizeof *bins->values);
    reference_free(&reference);
    free(recipe);
    return result;
}
