/* What a stream of bands or detections has shown: its newest values, and their recent peaks. */
#include "client/flow/metrics/readings.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/base/clock.h"
#include "common/contract/list.h"

#include <inttypes.h>
#include <stdlib.h>

#define LABEL_DIGITS 6

static const json_t *axis_of(const struct readings *readings)
{
    return json_object_get(readings->description, "axis");
}

const char *readings_unit(const struct readings *readings)
{
    return member_text(axis_of(readings), "unit");
}

const char *readings_quantity(const struct readings *readings)
{
    const char *quantity = member_text(readings->description, "quantity");

    if (strcmp(quantity, "complex") != 0)
        return quantity;
    return readings->values.scale == SCALE_POWER ? "power" : "magnitude";
}

uint32_t readings_channel(const struct readings *readings, uint32_t index)
{
    const json_t *chosen = json_array_get(readings->channels, index);

    return chosen ? (uint32_t)json_integer_value(chosen) : index;
}

static int check_stream(const json_t *description, struct error *error)
{
    const char *name = member_text(description, "name");
    uint64_t bands = member_count(description, "samples");
    uint64_t channels = member_count(description, "channels");

    if (!description_is_pipeline(description))
        return error_set(error, -EINVAL,
                         "%s is an input, whose level is in the metrics already; name a pipeline "
                         "that has 'bands' or 'detect'",
                         name);
    if (description_is_list(description))
        return 0;
    if (!json_object_get(json_object_get(description, "axis"), "edges"))
        return error_set(error, -EINVAL,
                         "%s has neither bands nor detections; give it 'bands', such as bands = "
                         "octave, or 'detect'",
                         name);
    if (description_is_doppler(description))
        return error_set(error, -EINVAL,
                         "the lines of %s are bins of line_fft, so a band has no one level", name);
    if (bands * channels > LIMIT_BAND_LEVELS)
        return error_set(error, -EINVAL,
                         "%s has %" PRIu64 " bands of %" PRIu64 " channels, and the limit is %d "
                         "values; take fewer with 'bands', 'span' or 'channel'",
                         name, bands, channels, LIMIT_BAND_LEVELS);
    return 0;
}

/* A band that is narrow beside its frequency gets more digits. */
static void label_band(struct band *band, double center, const json_t *edges)
{
    double low = json_number_value(json_array_get(edges, 0));
    double high = json_number_value(json_array_get(edges, 1));
    double needed = ceil(log10(fabs(center / (high - low)))) + LABEL_DIGITS - 1;
    int digits = (int)fmin(fmax(needed, fmax(LABEL_DIGITS, ceil(log10(fabs(high) + 1)))), 15);

    snprintf(band->center, sizeof band->center, "%.*g", digits, center);
    snprintf(band->low, sizeof band->low, "%.*g", digits, low);
    snprintf(band->high, sizeof band->high, "%.*g", digits, high);
}

/* The number of the first with the same edges, or `band_count`. */
static uint32_t find_band(const struct readings *readings, const struct band *band)
{
    uint32_t i = 0;

    while (i < readings->band_count && (strcmp(readings->bands[i].low, band->low) != 0 ||
                                        strcmp(readings->bands[i].high, band->high) != 0))
        i++;
    return i;
}

static size_t count_levels(const struct readings *readings)
{
    return (size_t)readings->band_count * readings->values.geometry.channels;
}

static void clear_span(struct readings *readings, uint64_t span)
{
    for (size_t i = 0; i < count_levels(readings); i++)
        readings->levels[i].peaks[span % PEAK_SPANS] = NAN;
    readings->findings[span % PEAK_SPANS] = (struct finding){0};
}

static int make_bands(struct readings *readings, struct error *error)
{
    const json_t *centers = json_object_get(axis_of(readings), "centers");
    const json_t *edges = json_object_get(axis_of(readings), "edges");

    readings->band_count = readings->values.geometry.samples;
    readings->bands = calloc(readings->band_count, sizeof *readings->bands);
    readings->line = calloc(readings->band_count, sizeof *readings->line);
    readings->levels = calloc(count_levels(readings), sizeof *readings->levels);
    if (!readings->bands || !readings->line || !readings->levels)
        return error_set(error, -ENOMEM, "out of memory");
    for (uint32_t i = 0; i < readings->band_count; i++) {
        struct band *band = &readings->bands[i];

        label_band(band, json_number_value(json_array_get(centers, i)), json_array_get(edges, i));
        band->is_repeat = find_band(readings, band) < i;
    }
    return 0;
}

/* A channel that is chosen twice would double its series. */
static bool has_repeats(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (json_equal(json_array_get(list, i), json_array_get(list, earlier)))
                return true;
    return false;
}

/* NULL unless each channel of the results is one of those that `channel` chose. */
static const json_t *chosen_channels(const json_t *description)
{
    const json_t *chosen = json_object_get(json_object_get(description, "settings"), "channel");
    const json_t *list = json_object_get(description, "detections");

    if (json_object_get(description, "channel_axis") ||
        json_array_size(chosen) != member_count(list ? list : description, "channels"))
        return NULL;
    return list || !has_repeats(chosen) ? chosen : NULL;
}

int readings_create(json_t *description, struct readings **readings, struct error *error)
{
    int result = check_stream(description, error);

    if (result < 0)
        return result;
    struct readings *made = calloc(1, sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->description = json_incref(description);
    result = values_init(&made->values, description, error);
    if (result == 0 && !made->values.is_list)
        result = make_bands(made, error);
    if (result < 0) {
        readings_free(made);
        return result;
    }
    made->bins = dimension_of_samples(description);
    made->channels = chosen_channels(description);
    for (uint64_t span = 0; span < PEAK_SPANS; span++)
        clear_span(made, span);
    *readings = made;
    return 0;
}

void readings_free(struct readings *readings)
{
    if (!readings)
        return;
    json_decref(readings->description);
    values_free(&readings->values);
    free(readings->bands);
    free(readings->levels);
    free(readings->line);
    free(readings);
}

void readings_inherit(struct readings *readings, const struct readings *former)
{
    uint32_t channels = readings->values.geometry.channels;

    if (!former || readings->values.is_list != former->values.is_list ||
        channels != former->values.geometry.channels ||
        (readings->channels != former->channels &&
         !json_equal(readings->channels, former->channels)) ||
        strcmp(readings_unit(readings), readings_unit(former)) != 0 ||
        strcmp(readings_quantity(readings), readings_quantity(former)) != 0)
        return;
    readings->span = former->span;
    memcpy(readings->findings, former->findings, sizeof readings->findings);
    for (uint32_t band = 0; band < readings->band_count; band++) {
        uint32_t was = find_band(former, &readings->bands[band]);

        for (size_t i = 0; was < former->band_count && i < channels; i++)
            readings->levels[i * readings->band_count + band] =
                former->levels[i * former->band_count + was];
    }
}

/* Spans count from PEAK_SPANS, so that 0 is always long ago. */
static uint64_t span_at(uint64_t now_ns)
{
    return now_ns / (PEAK_SPAN_S * NS_PER_S) + PEAK_SPANS;
}

static void add_line(struct readings *readings, const void *frame, uint32_t line)
{
    struct level *level = readings->levels;

    for (uint32_t channel = 0; channel < readings->values.geometry.channels; channel++) {
        values_read(&readings->values, frame,
                    (struct stretch){line, channel, .count = readings->band_count}, readings->line);
        for (uint32_t band = 0; band < readings->band_count; band++, level++) {
            float *peak = &level->peaks[readings->span % PEAK_SPANS];

            level->newest = readings->line[band];
            *peak = fmaxf(*peak, level->newest);
        }
    }
}

static void merge_finding(struct finding *into, struct finding more)
{
    uint64_t most = max_u64(into->most, more.most);

    if (more.most && (!into->most || more.level > into->level))
        *into = more;
    into->most = most;
}

void readings_add(struct readings *readings, const void *frame, uint32_t lines, uint32_t omitted,
                  uint64_t now_ns)
{
    uint64_t span = span_at(now_ns);
    const struct detection *strongest = frame;

    for (uint64_t i = 0; i < min_u64(span - readings->span, PEAK_SPANS); i++)
        clear_span(readings, span - i);
    readings->span = span;
    readings->detected = (uint64_t)lines + omitted;
    if (!readings->values.is_list)
        for (uint32_t line = 0; line < lines; line++)
            add_line(readings, frame, line);
    else if (lines)
        merge_finding(
            &readings->findings[span % PEAK_SPANS],
            (struct finding){readings->detected, strongest->level,
                             dimension_position(&readings->bins, (uint64_t)strongest->bin),
                             readings_channel(readings, (uint32_t)strongest->channel)});
}

float readings_peak(const struct readings *readings, const struct level *level, uint64_t now_ns)
{
    float peak = NAN;

    for (uint64_t span = span_at(now_ns) - PEAK_SPANS + 1; span <= readings->span; span++)
        peak = fmaxf(peak, level->peaks[span % PEAK_SPANS]);
    return peak;
}

bool readings_finding(const struct readings *readings, uint64_t now_ns, struct finding *finding)
{
    uint64_t oldest = span_at(now_ns) - PEAK_SPANS + 1;

    *finding = (struct finding){0};
    for (uint64_t span = oldest; span <= readings->span; span++)
        merge_finding(finding, readings->findings[span % PEAK_SPANS]);
    return oldest <= readings->span;
}
