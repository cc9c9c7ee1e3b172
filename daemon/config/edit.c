/* Makes the config that a control request asks for, from the one in force. */
#include "daemon/config/edit.h"

#include "daemon/config/draft.h"
#include "daemon/config/load.h"

#include <errno.h>
#include <string.h>

#define LIVE_ORIGIN "live settings"

/* A key whose value is null goes back to its default: that is, it is not copied. */
static int copy_settings(struct settings *to, const struct config_stream *stream,
                         const json_t *changes, struct error *error)
{
    struct config_stream view = *stream;
    struct settings *from = stream->recipe ? &view.pipeline.base : &view.input.base;
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)changes, name, value) {
        const struct key *key;

        if (key_lookup(from->section, name, &key, error) < 0)
            return -EINVAL;
        from->given &= ~key->bit;
    }
    return settings_merge(to, from, error);
}

static int apply_changes(struct settings *settings, const json_t *changes, struct error *error)
{
    json_t *values = json_copy((json_t *)changes);
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)changes, name, value)
        if (json_is_null(value))
            json_object_del(values, name);
    int rc = settings_from_json(settings, values, error);

    json_decref(values);
    return rc < 0 ? -EINVAL : 0;
}

/* What a request does: each field may be left out. */
struct edit {
    uint64_t removed; /* a bit for each stream */
    const struct config_stream *changed;
    const char *added;
    enum section added_kind;
    const json_t *settings; /* of the one changed or added */
};

static int fill_draft(struct draft *draft, const struct config *config, const struct edit *edit,
                      struct error *error)
{
    int rc = settings_merge(&draft->daemon.base, &config->daemon.base, error);

    for (uint32_t i = 0; rc == 0 && i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];
        const json_t *changes = stream == edit->changed ? edit->settings : NULL;

        if (edit->removed >> i & 1)
            continue;
        rc = draft_add_stream(draft, stream->recipe ? SECTION_PIPELINE : SECTION_INPUT,
                              stream->name, LIVE_ORIGIN, error);
        if (rc == 0)
            rc = copy_settings(&draft->open->base, stream, changes, error);
        if (rc == 0 && changes)
            rc = apply_changes(&draft->open->base, changes, error);
    }
    if (rc < 0 || !edit->added)
        return rc;
    rc = draft_add_stream(draft, edit->added_kind, edit->added, LIVE_ORIGIN, error);
    return rc < 0 ? rc : apply_changes(&draft->open->base, edit->settings, error);
}

static int make_edited(const struct config *config, const struct edit *edit, struct config **edited,
                       struct error *error)
{
    struct draft *draft = draft_new();
    int rc =
        draft ? fill_draft(draft, config, edit, error) : error_set(error, -ENOMEM, "out of memory");

    if (rc == 0)
        rc = config_from_draft(draft, edited, error);
    draft_free(draft);
    return rc < 0 && rc != -ENOMEM ? -EINVAL : rc;
}

int config_set(const struct config *config, const json_t *params, struct config **edited,
               struct error *error)
{
    const char *name = json_string_value(json_object_get(params, "name"));
    struct edit edit = {.settings = json_object_get(params, "settings")};

    if (!name || !json_is_object(edit.settings))
        return error_set(error, -EINVAL, "set takes a stream's `name`, and an object `settings`");
    int index = config_find_stream(config, name, error);

    if (index < 0)
        return index;
    edit.changed = &config->streams[index];
    return make_edited(config, &edit, edited, error);
}

int config_add(const struct config *config, const json_t *params, struct config **edited,
               struct error *error)
{
    const char *kind = json_string_value(json_object_get(params, "kind"));
    struct edit edit = {
        .added = json_string_value(json_object_get(params, "name")),
        .added_kind = kind && strcmp(kind, "input") == 0 ? SECTION_INPUT : SECTION_PIPELINE,
        .settings = json_object_get(params, "settings"),
    };

    if (!kind || strcmp(kind, section_name(edit.added_kind)) != 0 || !edit.added ||
        !json_is_object(edit.settings))
        return error_set(
            error, -EINVAL,
            "add takes a `kind` (input or pipeline), a `name`, and an object `settings`");
    if (name_check(edit.added, error) < 0)
        return -EINVAL;
    if (config_find_stream(config, edit.added, error) >= 0)
        return error_set(error, -EINVAL, "there is a stream %s already; `set` changes it",
                         edit.added);
    return make_edited(config, &edit, edited, error);
}

static int check_orphans(const struct config *config, uint64_t removed, struct error *error)
{
    for (uint32_t i = 0; i < config->stream_count; i++) {
        const struct config_stream *stream = &config->streams[i];

        if (stream->recipe && !(removed >> i & 1) && removed >> stream->source & 1)
            return error_set(error, -EINVAL, "input %s feeds pipeline %s; remove that too",
                             stream->pipeline.input, stream->name);
    }
    return 0;
}

int config_remove(const struct config *config, const json_t *params, struct config **edited,
                  struct error *error)
{
    const json_t *names = json_object_get(params, "names");
    struct edit edit = {0};

    for (size_t i = 0; i < max_u64(json_array_size(names), 1); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int index = name ? config_find_stream(config, name, error)
                         : error_set(error, -EINVAL, "remove takes a list of streams' `names`");

        if (index < 0)
            return index;
        edit.removed |= UINT64_C(1) << index;
    }
    int rc = check_orphans(config, edit.removed, error);

    return rc < 0 ? rc : make_edited(config, &edit, edited, error);
}
