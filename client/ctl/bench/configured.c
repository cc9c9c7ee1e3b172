/* What the benchmark takes from a user's config. It only reads files. */
#include "client/ctl/bench/configured.h"

#include "client/cli/config_recipe.h"
#include "common/recipe/compile.h"

/* Of the keys for a running daemon, only the count of slots bears on speed. The rest name clients.
 */
static int take_stream(struct settings *to, const struct draft_section *section,
                       struct error *error)
{
    struct draft_section slots = *section;
    int result = config_recipe_take(to, section, KEYS_STREAM, error);

    slots.base.given &= key_find("slots")->bit | key_find("max_latest")->bit;
    return result < 0 ? result : config_recipe_take(to, &slots, 0, error);
}

static int take_recipe(const struct config_recipe *config, struct workload *workload,
                       struct error *error)
{
    const struct draft_section *input = config->input;
    const struct draft_section *pipeline = config->pipeline;
    const char *key = NULL;
    struct geometry geometry;

    if (input_geometry(&input->input, &geometry, &key, error) < 0)
        return draft_blame(input, key, error);
    if (recipe_compile(&input->input, &pipeline->pipeline, &workload->recipe, &key, error) < 0)
        return draft_blame(pipeline, key, error);
    snprintf(workload->input_name, NAME_BYTES, "%s", input->name);
    snprintf(workload->pipeline_name, NAME_BYTES, "%s", pipeline->name);

    int result = take_stream(&workload->input.base, input, error);

    return result < 0 ? result : take_stream(&workload->pipeline.base, pipeline, error);
}

int configured_read(const char *path, const char *name, struct workload *workload,
                    struct daemon_settings *daemon, struct error *error)
{
    struct config_recipe config;

    workload_init(workload);
    int result = config_recipe_read(path, name, &config, error);

    if (result == 0)
        result = take_recipe(&config, workload, error);
    if (result == 0)
        result = config_recipe_take(&daemon->base, &config.draft->daemon, 0, error);
    draft_free(config.draft);
    return result;
}
