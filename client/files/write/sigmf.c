/* SigMF: an input's samples in NAME.sigmf-data, and NAME.sigmf-meta, with a capture for each gap.
 */
#include "client/cli/paths.h"
#include "client/files/write/output.h"
#include "common/base/clock.h"

#include <stdlib.h>
#include <time.h>

#define META_SUFFIX ".sigmf-meta"
#define DATA_SUFFIX ".sigmf-data"
#define SPECIFICATION "1.2.0"
#define ENDING "\n]}\n"
#define EARLIEST_DATE_NS (1000000000 * NS_PER_S) /* in 2001. Less is some device's own clock */

struct sigmf {
    char other_name[PATH_MAX]; /* of the file that was not named */
    double frequency;
    bool is_retuned;    /* since the last capture */
    uint64_t lost;      /* samples, where each missed frame was whole */
    uint64_t list_at;   /* just after the '[' of the captures */
    uint64_t ending_at; /* just after the last of them */
    size_t last_count;
    struct mark {
        uint64_t ending_at;
        uint64_t lost;
        bool is_retuned;
    } before[BATCH_FRAMES]; /* each frame of the last append */
};

static int plan(struct sink_output *output, const char *path, struct error *error)
{
    bool names_meta = path_ends_with(path, META_SUFFIX);
    bool force = output->options.force;
    int result = output_new_state(output, sizeof(struct sigmf), error);

    if (result < 0)
        return result;
    char *other = ((struct sigmf *)output->state)->other_name;

    result = path_join(other, path, strlen(path) - strlen(META_SUFFIX),
                       names_meta ? DATA_SUFFIX : META_SUFFIX, error);
    if (result == 0)
        result = outfile_plan(&output->file, names_meta ? other : path, force, error);
    return result < 0 ? result
                      : outfile_plan(&output->header, names_meta ? path : other, force, error);
}

/* Writes `object`, which it takes over, between two texts at the end, and closes the document. */
static int add_text(struct sink_output *output, const char *lead, json_t *object, const char *trail,
                    struct error *error)
{
    struct sigmf *sigmf = output->state;
    char *dumped = json_dumps(object, 0);
    char *text = NULL;
    int length = dumped ? asprintf(&text, "%s%s%s" ENDING, lead, dumped, trail) : -1;

    json_decref(object);
    free(dumped);
    if (length < 0)
        return error_set(error, -ENOMEM, "out of memory");
    int result = outfile_write_at(&output->header, text, (size_t)length, sigmf->ending_at, error);

    free(text);
    if (result == 0)
        sigmf->ending_at += (size_t)length - strlen(ENDING);
    return result;
}

static json_t *describe_global(const struct sink_output *output)
{
    const struct geometry *geometry = &output->array.geometry;
    struct format format = geometry->format;
    uint32_t bits = format_value_bits(format);
    double rate = input_number(output->content.description, "sample_rate");
    const char *kind = format_is_signed(format) ? "i" : "u";
    const char *order = format.big_endian ? "_be" : "_le";

    return json_pack("{so so* si ss ss}", "core:datatype",
                     json_sprintf("%s%s%u%s", format.is_complex ? "c" : "r",
                                  format_is_float(format) ? "f" : kind, bits,
                                  bits > 8 ? order : ""),
                     "core:sample_rate", rate > 0 ? json_real(rate) : NULL, "core:num_channels",
                     (int)geometry->channels, "core:version", SPECIFICATION, "core:recorder",
                     "sigpipe " SIGPIPE_VERSION);
}

static struct recoding plan_codes(const struct sink_output *output, const json_t *description)
{
    const struct geometry *geometry = &output->content.geometry;

    return recoding_plan(
        geometry, description,
        (struct recode_target){RECODE_FULL_SCALE, recode_plain_type(geometry->format),
                               .big_endian = output->array.geometry.format.big_endian});
}

static int begin(struct sink_output *output, struct error *error)
{
    struct sigmf *sigmf = output->state;
    const json_t *description = output->content.description;
    int result = output_refuse_results(output, "SigMF", error);

    sigmf->frequency = input_number(description, "center_frequency");
    if (result == 0)
        result = array_recode(&output->array, plan_codes(output, description), error);
    if (result == 0)
        result = add_text(output, "{\n\"global\": ", describe_global(output),
                          ",\n\"annotations\": [],\n\"captures\": [", error);
    sigmf->list_at = sigmf->ending_at;
    return result < 0 || !output->options.live ? result
                                               : array_start_trimmer(&output->array, error);
}

static void change(struct sink_output *output, const json_t *description)
{
    struct sigmf *sigmf = output->state;
    double frequency = input_number(description, "center_frequency");
    struct recoding recoding = plan_codes(output, description);

    sigmf->is_retuned |= frequency != sigmf->frequency;
    sigmf->frequency = frequency;
    if (geometry_equal(&recoding.to, &output->array.geometry))
        array_recode(&output->array, recoding, &(struct error){""});
}

static json_t *describe_time(uint64_t timestamp_ns)
{
    time_t seconds = (time_t)(timestamp_ns / NS_PER_S);
    char text[sizeof "2000-01-01T00:00:00"];

    if (timestamp_ns < EARLIEST_DATE_NS)
        return NULL;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &(struct tm){0}));
    return json_sprintf("%s.%06uZ", text, (unsigned)(timestamp_ns % NS_PER_S / 1000));
}

static int add_capture(struct sink_output *output, uint64_t start, uint64_t timestamp_ns,
                       struct error *error)
{
    struct sigmf *sigmf = output->state;
    json_t *capture =
        json_pack("{sI sI so* so*}", "core:sample_start", (json_int_t)start, "core:global_index",
                  (json_int_t)min_u64(start + sigmf->lost, INT64_MAX), "core:frequency",
                  sigmf->frequency != 0 || sigmf->is_retuned ? json_real(sigmf->frequency) : NULL,
                  "core:datetime", describe_time(timestamp_ns));

    sigmf->is_retuned = false;
    return add_text(output, sigmf->ending_at == sigmf->list_at ? "\n" : ",\n", capture, "", error);
}

/* Forgets the captures of the last append, from that of frame `index` on. */
static int go_back(struct sink_output *output, size_t index, struct error *error)
{
    struct sigmf *sigmf = output->state;
    struct mark mark = sigmf->before[index];
    int result = outfile_write_at(&output->header, ENDING, strlen(ENDING), mark.ending_at, error);

    sigmf->last_count = index;
    sigmf->ending_at = mark.ending_at;
    sigmf->lost = mark.lost;
    sigmf->is_retuned = mark.is_retuned;
    return result < 0 ? result
                      : outfile_truncate(&output->header, mark.ending_at + strlen(ENDING), error);
}

/* A capture goes before its samples, so that a kill leaves no gap unstated. */
static int append(struct sink_output *output, const struct sigpipe_frame *frames, size_t count,
                  struct error *error)
{
    struct sigmf *sigmf = output->state;
    const struct geometry *geometry = &output->array.geometry;
    uint64_t start = output->array.size.lines * geometry->samples;
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++) {
        bool follows_gap = output_follows_gap(output, frames, i);

        sigmf->before[i] = (struct mark){sigmf->ending_at, sigmf->lost, sigmf->is_retuned};
        if (follows_gap)
            sigmf->lost += frames[i].missed * geometry->lines * geometry->samples;
        if (start == 0 || follows_gap || sigmf->is_retuned)
            result = add_capture(output, start, frames[i].timestamp_ns, error);
        start += (uint64_t)frames[i].lines * geometry->samples;
    }
    sigmf->last_count = count;
    if (result == 0)
        result = array_append(&output->array, frames, count, error);
    if (result < 0)
        go_back(output, 0, &(struct error){""});
    return result;
}

static int remove_frames(struct sink_output *output, const struct sigpipe_frame *frames,
                         size_t count, struct error *error)
{
    const struct sigmf *sigmf = output->state;
    int result = array_remove(&output->array, frames, count, error);

    return result < 0 || !count ? result : go_back(output, sigmf->last_count - count, error);
}

const struct container sigmf_container = {
    "sigmf",          {META_SUFFIX, DATA_SUFFIX}, .plan = plan,     .begin = begin,
    .append = append, .remove = remove_frames,    .change = change,
};
