/* Descriptions of replaced generations, whose frames may still wait for a consumer. */
#include "daemon/config/history.h"

#include <stdlib.h>
#include <string.h>

#define MOST_GENERATIONS 256
#define MOST_WHOLE_BYTES (4 * MIB) /* settings hold tables, which may be large */
#define WHOLE "whole"

/* The description without settings, and under WHOLE all of it, as text: a tenth of the memory. */
static json_t *make_entry(const struct config *config, uint32_t index)
{
    json_t *entry = config_describe(config, index);
    char *whole = json_dumps(entry, JSON_COMPACT);

    json_object_del(entry, "settings");
    json_object_del(json_object_get(entry, "input"), "settings");
    json_object_set_new(entry, WHOLE, json_string(whole));
    free(whole);
    return entry;
}

static void forget_oldest(json_t *history)
{
    uint64_t bytes = 0;

    while (json_array_size(history) > MOST_GENERATIONS)
        json_array_remove(history, 0);
    for (size_t i = json_array_size(history); i-- > 0;) {
        json_t *entry = json_array_get(history, i);

        bytes += json_string_length(json_object_get(entry, WHOLE));
        if (bytes > MOST_WHOLE_BYTES)
            json_object_del(entry, WHOLE);
    }
}

void history_add(json_t *history, const struct config *before, const struct config *after)
{
    for (uint32_t i = 0; i < before->stream_count; i++) {
        const struct config_stream *now = config_counterpart(after, &before->streams[i]);

        if (!now || now->generation != before->streams[i].generation)
            json_array_append_new(history, make_entry(before, i));
    }
    forget_oldest(history);
}

static json_int_t generation_of(const json_t *entry)
{
    return json_integer_value(json_object_get(entry, "generation"));
}

/* The newest entry of that name and generation, or of any where that is negative; or NULL. */
static json_t *find(const json_t *history, const char *name, json_int_t generation)
{
    for (size_t i = json_array_size(history); i-- > 0;) {
        json_t *entry = json_array_get(history, i);
        const char *its_name = json_string_value(json_object_get(entry, "name"));

        if (its_name && strcmp(its_name, name) == 0 &&
            (generation < 0 || generation_of(entry) == generation))
            return entry;
    }
    return NULL;
}

void history_continue(const json_t *history, const struct config *before, struct config *after)
{
    for (uint32_t i = 0; i < after->stream_count; i++) {
        struct config_stream *stream = &after->streams[i];
        const json_t *last = find(history, stream->name, -1);

        if (last && !config_counterpart(before, stream))
            stream->generation = (uint32_t)generation_of(last) + 1;
    }
}

json_t *history_recall(const json_t *history, const char *name, json_int_t generation)
{
    json_t *entry = find(history, name, generation);
    const char *whole = json_string_value(json_object_get(entry, WHOLE));

    if (!entry || generation_of(entry) != generation)
        return NULL;
    return whole ? json_loads(whole, 0, NULL) : json_incref(entry);
}
