/* What differs between two configs, and so which streams begin a new generation. */
#include "daemon/config/compare.h"

#include "common/settings/keys.h"

#include <errno.h>
#include <string.h>

static int check_daemon(const struct config *next, const struct config *config, struct error *error)
{
    json_t *wanted = settings_to_json(&next->daemon.base);
    json_t *in_force = settings_to_json(&config->daemon.base);
    int rc = wanted && in_force ? 0 : error_set(error, -ENOMEM, "out of memory");
    const char *key;
    json_t *value;

    json_object_foreach (wanted, key, value)
        if (rc == 0 && strcmp(key, "memory_limit") != 0 && strcmp(key, "stop_timeout") != 0 &&
            !json_equal(value, json_object_get(in_force, key)))
            rc = error_set(error, -EINVAL,
                           "[daemon]: `%s` changes only at a restart, so nothing was changed", key);
    json_decref(wanted);
    json_decref(in_force);
    return rc;
}

bool config_same_recipe(const struct config_stream *a, const struct config_stream *b)
{
    return a->recipe->bytes == b->recipe->bytes &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
           memcmp(a->recipe, b->recipe, a->recipe->bytes) == 0;
}

/* Whether results would differ, in their values or in what their bins stand for. */
static bool results_differ(const struct config *next, const struct config_stream *stream,
                           const struct config *config, const struct config_stream *before)
{
    const struct input_settings *input = &next->streams[stream->source].input;
    const struct input_settings *input_before = &config->streams[before->source].input;

    return !config_same_recipe(stream, before) ||
           strcmp(stream->pipeline.input, before->pipeline.input) != 0 ||
           input->sample_rate != input_before->sample_rate ||
           input->center_frequency != input_before->center_frequency;
}

/* FNV-1a */
static int add_to_digest(const char *text, size_t length, void *argument)
{
    uint64_t *digest = argument;

    for (size_t i = 0; i < length; i++)
        *digest = (*digest ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    return 0;
}

json_t *config_meaning_to_json(const struct config_stream *input)
{
    json_t *settings = settings_to_json(&input->input.base);
    json_t *meaning = json_object();

    for (const struct key *key = keys; key < keys + key_count; key++)
        if (key_is_in(key, SECTION_INPUT) && key->group != KEYS_STREAM &&
            strcmp(key->name, "lines") != 0)
            json_object_set_new(meaning, key->name,
                                json_pack("O?", json_object_get(settings, key->name)));
    json_decref(settings);
    return meaning;
}

uint64_t config_meaning(const struct config_stream *input)
{
    json_t *meaning = config_meaning_to_json(input);
    uint64_t digest = UINT64_C(0xcbf29ce484222325);

    json_dump_callback(meaning, add_to_digest, &digest, JSON_SORT_KEYS);
    json_decref(meaning);
    return digest;
}

/* Whether the same bytes would stand for other samples. */
static bool samples_differ(const struct config_stream *input, const struct config_stream *before)
{
    return config_meaning(input) != config_meaning(before) ||
           input->geometry.lines != before->geometry.lines;
}

int config_succeed(struct config *next, const struct config *config, struct error *error)
{
    for (uint32_t i = 0; i < next->stream_count; i++) {
        struct config_stream *stream = &next->streams[i];
        const struct config_stream *before = config_counterpart(config, stream);

        if (before)
            stream->generation =
                before->generation + (stream->recipe ? results_differ(next, stream, config, before)
                                                     : samples_differ(stream, before));
    }
    return check_daemon(next, config, error);
}
