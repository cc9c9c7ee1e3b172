/* A pipeline that reads another, made to do the same work on an input of its own. */
#include "client/ctl/bench/detached.h"

#include "client/cli/section.h"

#include <errno.h>
#include <stdlib.h>

#define STRETCH_BYTES sizeof ",4294967295:4294967295"

static int take_shape(struct settings *input, const struct input_settings *source,
                      struct error *error)
{
    int result = settings_merge(input, &source->base, error);

    if (result == 0 && source->line_rate > 0)
        result = section_set_number(input, "line_rate", source->line_rate, error);
    if (result == 0 && source->sample_rate > 0)
        result = section_set_number(input, "sample_rate", source->sample_rate, error);
    return result;
}

static int restate_span(struct settings *pipeline, const struct recipe *recipe, struct error *error)
{
    char bins[STRETCH_BYTES];
    int result = settings_set(pipeline, "span", "all", NULL, error);

    snprintf(bins, sizeof bins, "%u:%u", recipe->bins.first,
             recipe->bins.first + recipe->frame_stage.bins);
    return result < 0 ? result : settings_set(pipeline, "bins", bins, NULL, error);
}

static int restate_weighting(struct settings *pipeline, const struct recipe *recipe,
                             struct error *error)
{
    const float *gains = recipe_at(recipe, recipe->weighting.gains);
    uint32_t bins = recipe->frame_stage.bins;
    struct table table = {.values = calloc(bins, sizeof(double)), .count = bins};

    if (!table.values)
        return error_set(error, -ENOMEM, "out of memory");
    for (uint32_t i = 0; i < bins; i++)
        table.values[i] = gains[i];
    int result = settings_set_table(pipeline, "weighting", "table", &table, error);

    free(table.values);
    return result;
}

/* Each band keeps its count of bins. */
static int restate_bands(struct settings *pipeline, const struct recipe *recipe,
                         struct error *error)
{
    const struct bin_band *bands = recipe_at(recipe, recipe->bands.table);
    char *list = calloc(recipe->bands.count, STRETCH_BYTES);
    char *end = list;

    if (!list)
        return error_set(error, -ENOMEM, "out of memory");
    for (const struct bin_band *band = bands; band < bands + recipe->bands.count; band++) {
        uint32_t first = recipe->bins.first +
                         (uint32_t)min_u64(band->first, recipe->frame_stage.bins - band->count);

        end += snprintf(end, STRETCH_BYTES, ",%u:%u", first, first + band->count);
    }
    int result = settings_set(pipeline, "bands", list + 1, NULL, error);

    free(list);
    return result;
}

int detach_workload(struct workload *workload, const struct input_settings *source,
                    struct error *error)
{
    const struct recipe *recipe = workload->recipe;
    struct settings *pipeline = &workload->pipeline.base;
    int result = take_shape(&workload->input.base, source, error);

    if (result < 0 || !(recipe->steps & STEP_BIT(bypass)))
        return result;
    result = restate_span(pipeline, recipe, error);
    if (result == 0 && recipe->steps & STEP_BIT(weighting))
        result = restate_weighting(pipeline, recipe, error);
    if (result == 0 && recipe->steps & STEP_BIT(bands))
        result = restate_bands(pipeline, recipe, error);
    /* auto may have taken that from the source. */
    if (result == 0 && recipe->scale.kind == SCALE_DB)
        result = settings_set(pipeline, "scale", "db", NULL, error);
    return result;
}
