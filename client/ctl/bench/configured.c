/* What the benchmark takes from a user's config. It only reads files. */
#include "client/ctl/bench/configured.h"

#include "client/cli/config_recipe.h"
#include "client/ctl/bench/detached.h"
#include "common/recipe/compile.h"
#include "common/recipe/source.h"

#include <stdlib.h>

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

/* Leaves the last pipeline's recipe in `*recipe`, and what it reads in `source`. */
static int compile_lineage(const struct config_recipe *config, struct input_settings *source,
                           struct recipe **recipe, struct error *error)
{
    const char *key = NULL;
    struct geometry geometry;

    *source = config->input->input;
    if (input_geometry(source, &geometry, &key, error) < 0)
        return draft_blame(config->input, key, error);
    for (uint32_t i = 1; i < config->section_count; i++) {
        const struct draft_section *section = config->sections[i];

        if (i > 1 && recipe_source(source, &config->sections[i - 1]->pipeline, source, error) < 0)
            return draft_blame(section, "input", error);
        free(*recipe);
        *recipe = NULL;
        if (recipe_compile(source, &section->pipeline, recipe, &key, error) < 0)
            return draft_blame(section, key, error);
    }
    return 0;
}

static int take_recipe(const struct config_recipe *config, struct workload *workload,
                       struct error *error)
{
    const struct draft_section *read = config->sections[config->section_count - 2];
    struct input_settings source;
    int result = compile_lineage(config, &source, &workload->recipe, error);

    snprintf(workload->input_name, NAME_BYTES, "%s", read->name);
    snprintf(workload->pipeline_name, NAME_BYTES, "%s", config->pipeline->name);
    if (result == 0)
        result = take_stream(&workload->pipeline.base, config->pipeline, error);
    if (result < 0)
        return result;
    return read == config->input ? take_stream(&workload->input.base, read, error)
                                 : detach_workload(workload, &source, error);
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
