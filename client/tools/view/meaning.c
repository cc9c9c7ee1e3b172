/* What a stream's numbers are: what the page calls them, and which of them stand out. */
#include "client/tools/view/meaning.h"

#include "client/cli/members.h"

/* The settings of a pipeline (0), or of the one `up` steps before it whose bins it passes on. */
static const json_t *settings_at(const json_t *description, size_t up)
{
    const json_t *lineage = json_object_get(json_object_get(description, "input"), "lineage");
    const json_t *settings = json_object_get(description, "settings");
    size_t streams = json_array_size(lineage); /* the first is the input */

    for (size_t step = 1; step <= up; step++) {
        if (step >= streams || strcmp(member_text(settings, "transform"), "none") != 0)
            return NULL;
        settings = json_object_get(json_array_get(lineage, streams - step), "settings");
    }
    return settings;
}

/* Of the last of those in which `key` is not "none"; or NULL. */
static const json_t *settings_with(const json_t *description, const char *key)
{
    const json_t *settings;

    for (size_t up = 0; (settings = settings_at(description, up)); up++)
        if (strcmp(member_text(settings, key), "none") != 0)
            break;
    return settings;
}

static const char *in_force(const json_t *description, const char *key)
{
    return member_text(settings_with(description, key), key);
}

static bool is_in_force(const json_t *description, const char *key, const char *word)
{
    return strcmp(in_force(description, key), word) == 0;
}

static bool sums_bands(const json_t *description)
{
    return strcmp(member_text(settings_with(description, "bands"), "band_mode"), "sum") == 0;
}

/* Noise has a kurtosis of 1. A steady tone has less, and a pulse has more. */
struct extreme meaning_extreme(const struct values *values, uint32_t channel)
{
    const struct bands_settings *bands = &values->settings.pipeline.bands;

    if (values->scale == SCALE_PHASE)
        return (struct extreme){.kind = EXTREME_FIRST};
    if (values->is_stokes && channel > 0)
        return (struct extreme){EXTREME_FURTHEST, 0};
    if (values->ratio && strcmp(values->ratio, "kurtosis") == 0 &&
        (bands->method.kind == BANDS_NONE || bands->mode != BAND_SUM))
        return (struct extreme){EXTREME_FURTHEST, 1};
    return HIGHEST;
}

bool meaning_is_linear(const struct values *values, uint32_t channel)
{
    return values_are_levels(values) && values->scale != SCALE_DB &&
           meaning_extreme(values, channel).kind == EXTREME_HIGHEST;
}

bool meaning_has_bands(const json_t *description)
{
    return json_object_get(json_object_get(description, "axis"), "edges");
}

bool meaning_is_integral(const json_t *description)
{
    return is_in_force(description, "weighting", "velocity") ||
           is_in_force(description, "weighting", "displacement");
}

/* H1 is a ratio of two bins, from which their weighting and normalisation cancel. */
json_t *meaning_quantity(const json_t *description, const struct values *values, bool to_db)
{
    if (values->decoding)
        return json_string("value");
    if (!values_are_levels(values))
        return json_string(values->ratio ? values->ratio : "rad");
    bool is_power = values->scale == SCALE_POWER;
    bool in_db = to_db || values->scale == SCALE_DB;
    const char *name = in_db ? "dB" : is_power ? "power" : "magnitude";

    if (is_in_force(description, "combine", "h1"))
        return json_string(name);
    bool is_density = is_in_force(description, "normalize", "density") && !sums_bands(description);
    const char *ear = is_in_force(description, "weighting", "a")   ? "(A)"
                      : is_in_force(description, "weighting", "c") ? "(C)"
                                                                   : "";

    return json_sprintf("%s%s%s", name, ear, !is_density ? "" : in_db || is_power ? "/Hz" : "/√Hz");
}

const char *meaning_subject(const json_t *description, uint32_t channel)
{
    static const char *const stokes[] = {"Stokes I", "Stokes Q", "Stokes U", "Stokes V"};

    if (is_in_force(description, "combine", "h1"))
        return "H1";
    if (is_in_force(description, "combine", "stokes") &&
        member_count(description, "channels") == COUNT_OF(stokes))
        return stokes[channel];
    if (meaning_is_integral(description))
        return in_force(description, "weighting");
    return is_in_force(description, "combine", "cross") ? "cross" : "";
}

int meaning_reference(const struct values *values)
{
    const struct pipeline_settings *pipeline = &values->settings.pipeline;
    const struct index_list *named = &pipeline->combine.reference;
    const struct index_list *selected = &pipeline->decode.channel;
    enum combine kind = values->decoding ? COMBINE_NONE : pipeline->combine.kind;

    if (kind != COMBINE_CROSS && kind != COMBINE_H1 && kind != COMBINE_COHERENCE)
        return -1;
    for (uint32_t i = 0; named->count && i < selected->count; i++)
        if (selected->items[i] == named->items[0])
            return (int)i;
    return named->count ? (int)named->items[0] : 0;
}

bool meaning_is_the_same(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"combine", "weighting", "normalize"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!is_in_force(a, keys[i], in_force(b, keys[i])))
            return false;
    return true;
}
