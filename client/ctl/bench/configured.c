/* What the benchmark takes from a user's config. It only reads files. */
#include "client/ctl/bench/configured.h"

#include "common/recipe/compile.h"
#include "common/settings/draft.h"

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
        return error_set(error, -EINVAL, "%s has no [pipeline NAME] to measure", path);
    if (!name && count > 1)
        return error_set(error, -EINVAL, "%s has %u pipelines; choose one with --pipeline: %s",
                         path, count, names.text);
    for (uint32_t i = 0; i < draft->stream_count; i++)
        if (is_pipeline(&draft->streams[i]) && (!name || strcmp(draft->streams[i].name, name) == 0))
            return (int)i;
    return error_set(error, -EINVAL, "%s has no pipeline '%s'; it has %s", path, name, names.text);
}

/* Of the keys for a running daemon, only the count of slots bears on speed. The rest name clients.
 */
static int take_stream(struct settings *to, const struct draft_section *section,
                       struct error *error)
{
    struct draft_section view = *section;

    for (const struct key *key = keys; key < keys + key_count; key++)
        if (key->group == KEYS_STREAM && key_is_in(key, view.base.section) &&
            key != key_find("slots") && key != key_find("max_latest"))
            view.base.given &= ~key->bit;
    return settings_merge(to, &view.base, error);
}

static int take_daemon(struct daemon_settings *daemon, const struct draft *draft,
                       struct error *error)
{
    struct daemon_settings view = draft->daemon.daemon;

    view.base.given &= ~daemon->base.given;
    return settings_merge(&daemon->base, &view.base, error);
}

static int take_recipe(const struct draft *draft, const struct draft_section *pipeline,
                       struct workload *workload, struct error *error)
{
    const struct draft_section *input = NULL;
    const char *key = "input";
    struct geometry geometry;

    if (draft_find_input(draft, pipeline->pipeline.input, &input, error) < 0)
        return draft_blame(pipeline, key, error);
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
    struct draft *draft = draft_new();

    workload_init(workload);
    if (!draft)
        return error_set(error, -ENOMEM, "out of memory");

    int result = draft_read(draft, NULL, path, error) < 0 ? -EINVAL
                                                          : find_pipeline(draft, path, name, error);

    if (result >= 0)
        result = take_recipe(draft, &draft->streams[result], workload, error);
    if (result == 0)
        result = take_daemon(daemon, draft, error);
    draft_free(draft);
    return result;
}
