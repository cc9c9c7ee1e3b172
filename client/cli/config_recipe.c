/* Takes one pipeline, and all that leads to it, out of a user's config. */
#include "client/cli/config_recipe.h"

#include <errno.h>
#include <string.h>

static bool is_pipeline(const struct draft_section *section)
{
    return section->base.section == SECTION_PIPELINE;
}

/* Returns how many there are. */
static uint32_t list_pipelines(const struct draft *draft, struct error *list)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < draft->stream_count; i++) {
        if (!is_pipeline(&draft->streams[i]))
            continue;
        error_format(list, "%s%s%s", count ? list->text : "", count ? ", " : "",
                     draft->streams[i].name);
        count++;
    }
    return count;
}

static int find_pipeline(const struct draft *draft, const char *path, const char *name,
                         struct error *error)
{
    struct error names;
    uint32_t count = list_pipelines(draft, &names);

    if (count == 0)
        return error_set(error, -EINVAL, "%s has no [pipeline NAME]", path);
    if (!name && count > 1)
        return error_set(error, -EINVAL, "%s has %u pipelines; choose one with --pipeline: %s",
                         path, count, names.text);
    for (uint32_t i = 0; i < draft->stream_count; i++)
        if (is_pipeline(&draft->streams[i]) && (!name || strcmp(draft->streams[i].name, name) == 0))
            return (int)i;
    return error_set(error, -EINVAL, "%s has no pipeline '%s'; it has %s", path, name, names.text);
}

int config_recipe_read(const char *path, const char *name, struct config_recipe *recipe,
                       struct error *error)
{
    struct draft *draft = draft_new();

    *recipe = (struct config_recipe){.draft = draft};
    if (!draft)
        return error_set(error, -ENOMEM, "out of memory");
    int index = draft_read(draft, NULL, path, error) < 0 ? -EINVAL
                                                         : find_pipeline(draft, path, name, error);

    if (index < 0)
        return index;
    recipe->pipeline = &draft->streams[index];
    int count = draft_lineage(draft, recipe->pipeline, recipe->sections, error);

    if (count < 0)
        return count;
    recipe->section_count = (uint32_t)count;
    recipe->input = recipe->sections[0];
    return 0;
}

int config_recipe_take(struct settings *to, const struct draft_section *section, unsigned left_out,
                       struct error *error)
{
    struct draft_section view = *section;

    view.base.given &= ~to->given;
    for (const struct key *key = keys; key < keys + key_count; key++)
        if (key->group & left_out && key_is_in(key, view.base.section))
            view.base.given &= ~key->bit;
    return settings_merge(to, &view.base, error);
}
