/* Makes a config of a draft: checks its sections against each other, and compiles their recipes. */
#include "daemon/config/load.h"

#include "common/recipe/compile.h"
#include "common/text/spelling.h"
#include "daemon/config/budget.h"
#include "daemon/config/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int find_source(const struct config *config, const struct draft *draft,
                       struct config_stream *stream, struct error *error)
{
    const char *name = stream->pipeline.input;
    struct spelling spelling = {.typed = name};

    if (!*name)
        return error_set(error, -EINVAL, "'input' is missing: give the name of an [input NAME]");
    /* The inputs come first, and `stream` itself ends them at the latest. */
    for (uint32_t i = 0; config->streams[i].input.base.section == SECTION_INPUT; i++) {
        stream->source = i;
        if (strcmp(config->streams[i].name, name) == 0)
            return 0;
        spelling_offer(&spelling, config->streams[i].name);
    }
    for (uint32_t i = 0; i < draft->stream_count; i++)
        if (strcmp(draft->streams[i].name, name) == 0)
            return error_set(error, -EINVAL,
                             "'%s' is a pipeline, and only an input can feed a pipeline", name);
    if (!spelling.nearest)
        return error_set(error, -EINVAL, "there is no input '%s'; add [input %s]", name, name);
    return error_set(error, -EINVAL, "there is no input '%s'; the nearest is '%s'", name,
                     spelling.nearest);
}

static int adopt_input(struct config_stream *stream, const struct draft_section *section,
                       const char **key, struct error *error)
{
    stream->input = section->input;
    stream->settings = &stream->input.stream;
    return input_geometry(&stream->input, &stream->geometry, key, error);
}

static int adopt_pipeline(const struct config *config, const struct draft *draft,
                          struct config_stream *stream, const struct draft_section *section,
                          const char **key, struct error *error)
{
    int result;

    stream->pipeline = section->pipeline;
    stream->settings = &stream->pipeline.stream;
    *key = "input";
    result = find_source(config, draft, stream, error);
    if (result < 0)
        return result;
    stream->recipe = malloc(sizeof *stream->recipe);
    if (!stream->recipe)
        return error_set(error, -ENOMEM, "out of memory");
    struct outline outline;

    result = recipe_outline(&config->streams[stream->source].input, &stream->pipeline, &outline,
                            key, error);
    *stream->recipe = outline.contract;
    stream->geometry = outline.contract.output;
    return result;
}

static void blame(const struct draft_section *section, const char *key, struct error *error)
{
    error_prefix(error, "%s: [%s %s]", draft_origin(section, key),
                 section_name(section->base.section), section->name);
}

/* The stream takes over the section's memory, even if its settings turn out wrong. */
static int adopt_stream(struct config *config, const struct draft *draft,
                        struct draft_section *section, struct error *error)
{
    struct config_stream *stream = &config->streams[config->stream_count++];
    const char *key;
    int result = section->base.section == SECTION_INPUT
                     ? adopt_input(stream, section, &key, error)
                     : adopt_pipeline(config, draft, stream, section, &key, error);

    if (result < 0)
        blame(section, key, error);
    memcpy(stream->name, section->name, sizeof stream->name);
    stream->generation = stream->recipe != NULL;
    stream->origin = strdup(section->origin);
    section->base.given = 0;
    return stream->origin ? result : error_set(error, -ENOMEM, "out of memory");
}

/* Replaces the outline of a pipeline's recipe by the whole. */
static int compile(struct config *config, const struct draft_section *section, struct error *error)
{
    struct config_stream *stream =
        &config->streams[config_find_stream(config, section->name, error)];
    const char *key;
    struct recipe *recipe;
    int result = recipe_compile(&config->streams[stream->source].input, &stream->pipeline, &recipe,
                                &key, error);

    free(stream->recipe);
    stream->recipe = recipe_contract(recipe);
    if (result < 0)
        blame(section, key, error);
    return result;
}

static int adopt(struct config *config, struct draft *draft, struct error *error)
{
    int result = 0;

    config->daemon = draft->daemon.daemon;
    draft->daemon.base.given = 0;
    for (enum section kind = SECTION_INPUT; kind <= SECTION_PIPELINE; kind++)
        for (uint32_t i = 0; result == 0 && i < draft->stream_count; i++)
            if (draft->streams[i].base.section == kind)
                result = adopt_stream(config, draft, &draft->streams[i], error);
    /* One recipe's tables can take a gigabyte, so none is computed until all are known to fit. */
    if (result == 0 && budget_plan(&(struct budget){0}, config, error) < 0)
        result = -EINVAL;
    for (uint32_t i = 0; result == 0 && i < draft->stream_count; i++)
        if (draft->streams[i].base.section == SECTION_PIPELINE)
            result = compile(config, &draft->streams[i], error);
    return result;
}

int config_from_draft(struct draft *draft, struct config **config, struct error *error)
{
    *config = calloc(1, sizeof **config);
    int result =
        *config ? adopt(*config, draft, error) : error_set(error, -ENOMEM, "out of memory");

    if (result < 0) {
        config_free(*config);
        *config = NULL;
    }
    return result;
}

int config_read(FILE *file, const char *path, struct config **config, struct error *error)
{
    struct draft *draft = draft_new();
    int result =
        draft ? draft_read(draft, file, path, error) : error_set(error, -ENOMEM, "out of memory");

    *config = NULL;
    if (result == 0)
        result = config_from_draft(draft, config, error);
    draft_free(draft);
    return result;
}

int config_load(const char *path, struct config **config, struct error *error)
{
    FILE *file = fopen(path, "re");
    int result;

    *config = NULL;
    if (!file)
        return error_from_errno(error, "%s: cannot open the config file", path);
    result = config_read(file, path, config, error);
    fclose(file);
    return result;
}
