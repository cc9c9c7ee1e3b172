/* Holds what a file says of itself against the settings that it is read with. */
#include "client/files/read/metadata.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define NUMBER_BYTES 32

/* A WAV file rounds its rate to a whole number of hertz. */
#define HERTZ_TOLERANCE 1.0
#define RELATIVE_TOLERANCE 1e-4

void metadata_set_full_scale(struct metadata *metadata)
{
    if (!format_is_float(metadata->format))
        metadata->decode = json_pack("{ss}", "full_scale", "auto");
}

bool metadata_wanted_as_pairs(const struct metadata *metadata, const struct input_settings *wanted)
{
    return settings_given(&wanted->base, "format") && wanted->format.is_complex &&
           !metadata->format.is_complex && wanted->format.type == metadata->format.type;
}

static int refuse(const struct destination *destination, const char *key, const char *own,
                  const char *other, struct error *error)
{
    char flag[NAME_BYTES];

    if (destination->name)
        return error_set(error, -EINVAL,
                         "the file has %s = %s, but input %s has %s = %s; feed it to an input "
                         "that matches",
                         key, own, destination->name, key, other);
    snprintf(flag, sizeof flag, "%s", key);
    for (char *letter = flag; (letter = strchr(letter, '_'));)
        *letter = '-';
    return error_set(error, -EINVAL, "the file has %s = %s, but --%s says %s; leave the flag out",
                     key, own, flag, other);
}

static int refuse_number(const struct destination *destination, const char *key, double own,
                         double other, struct error *error)
{
    char own_text[NUMBER_BYTES];
    char other_text[NUMBER_BYTES];

    snprintf(own_text, sizeof own_text, "%.15g", own);
    snprintf(other_text, sizeof other_text, "%.15g", other);
    return refuse(destination, key, own_text, other_text, error);
}

static bool hertz_differ(double own, double other)
{
    return own != 0 && other != 0 &&
           fabs(own - other) >= fmin(HERTZ_TOLERANCE, fabs(own) * RELATIVE_TOLERANCE);
}

static const char *layout_name(bool planar)
{
    return planar ? "planar" : "interleaved";
}

static uint64_t own_line_bits(const struct metadata *metadata, const struct geometry *geometry)
{
    if (metadata->line_stride)
        return 8 * metadata->line_stride;
    return (uint64_t)geometry->samples * geometry->channels * format_sample_bits(geometry->format);
}

static int check_shape(const struct metadata *metadata, const struct destination *destination,
                       const struct geometry *geometry, struct error *error)
{
    if (metadata->channels && metadata->channels != geometry->channels)
        return refuse_number(destination, "channels", metadata->channels, geometry->channels,
                             error);
    if (metadata->has_layout && geometry->channels > 1 && metadata->planar != geometry->planar)
        return refuse(destination, "layout", layout_name(metadata->planar),
                      layout_name(geometry->planar), error);
    if (metadata->samples && metadata->samples != geometry->samples)
        return refuse_number(destination, "samples", metadata->samples, geometry->samples, error);
    if (own_line_bits(metadata, geometry) != geometry->line_bits)
        return refuse_number(destination, "line_stride",
                             (double)own_line_bits(metadata, geometry) / 8,
                             (double)geometry->line_bits / 8, error);
    /* An input's `lines` is only the most that a frame may have. */
    if (metadata->frame_lines && (destination->name ? metadata->frame_lines > geometry->lines
                                                    : metadata->frame_lines != geometry->lines))
        return refuse_number(destination, "lines", metadata->frame_lines, geometry->lines, error);
    return 0;
}

int metadata_check(const struct metadata *metadata, const struct destination *destination,
                   const struct geometry *geometry, struct error *error)
{
    const struct input_settings *input = destination->input;

    if (!metadata->has_format)
        return 0;
    /*
     * Byte order is how a value is stored and not what it is, so it is made to fit an input. A flag
     * describes the file: a plain name may be meant as the type alone, but one with "be" cannot.
     */
    bool wrong_order =
        !destination->name && geometry->format.big_endian && !metadata->format.big_endian;

    if (wrong_order || metadata->format.type != geometry->format.type ||
        metadata->format.is_complex != geometry->format.is_complex)
        return refuse(destination, "format", format_name(metadata->format),
                      format_name(geometry->format), error);
    int result = check_shape(metadata, destination, geometry, error);

    if (result < 0)
        return result;
    if (hertz_differ(metadata->sample_rate, input->sample_rate))
        return refuse_number(destination, "sample_rate", metadata->sample_rate, input->sample_rate,
                             error);
    if (hertz_differ(metadata->center_frequency, input->center_frequency))
        return refuse_number(destination, "center_frequency", metadata->center_frequency,
                             input->center_frequency, error);
    return 0;
}
