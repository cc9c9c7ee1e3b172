/* Saves each input's settings for a successor, and makes plans of those that a predecessor saved.
 */
#include "daemon/clients/resume.h"

#include "daemon/config/edit.h"
#include "daemon/config/history.h"

void earlier_save(struct handover *handover, const struct config *config)
{
    for (uint32_t i = 0; i < config->stream_count && !config->streams[i].recipe; i++) {
        json_t *settings = config_meaning_to_json(&config->streams[i]);

        handover_save_settings(handover, config_meaning(&config->streams[i]), settings);
        json_decref(settings);
    }
}

/* The config in force with that input's saved settings, unless they no longer fit it; or NULL. */
static struct config *make_config(struct daemon *daemon, uint32_t input, uint64_t meaning)
{
    const struct config *live = daemon->live.config;
    json_t *params = json_pack("{ss so}", "name", live->streams[input].name, "settings",
                               handover_load_settings(&daemon->handover, meaning));
    struct config *config = NULL;
    struct error ignored;
    bool fits = config_set(live, params, &config, &ignored) == 0 &&
                config_meaning(&config->streams[input]) == meaning;

    json_decref(params);
    for (uint32_t i = 0; fits && i < live->stream_count; i++)
        fits = geometry_equal(&config->streams[i].geometry, &live->streams[i].geometry);
    if (fits)
        return config;
    config_free(config);
    return NULL;
}

bool earlier_recall(struct daemon *daemon, struct dispatch *dispatch, uint32_t input,
                    uint64_t meaning, uint32_t generation)
{
    struct config *config = make_config(daemon, input, meaning);
    struct stream_setup setups[LIMIT_STREAMS];
    bool made = config != NULL;

    for (uint32_t i = 0; made && i < config->stream_count; i++) {
        struct config_stream *stream = &config->streams[i];

        if ((stream->recipe ? stream->source : i) != input) {
            stream->generation = daemon->live.config->streams[i].generation;
            continue;
        }
        stream->generation = generation;
        made =
            !stream->recipe || rings_add_earlier(&daemon->live.rings, i, stream, &setups[i]) == 0;
    }
    made = made && dispatch_put_versions_first(dispatch, input, setups) == 0;
    if (made)
        history_add(&daemon->history, config, daemon->live.config);
    config_free(config);
    return made;
}
