/* Holds what a file says of itself against the settings that it is read with. */
#include "client/files/read/metadata.h"

#include "common/settings/flags.h"

#include <errno.h>
#include <math.h>
#include <string.h>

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
    if (destination->is_config)
        return error_set(error, -EINVAL,
                         "the file has %s = %s, but the settings say %s; override the config with "
                         "--%s %s",
                         key, own, other, flag_of_key(key, flag), own);
    return error_set(error, -EINVAL, "the file has %s = %s, but --%s says %s; leave the flag out",
                     key, own, flag_of_key(key, flag), other);
}

static bool hertz_agree(double own, double other)
{
    return other == 0 || fabs(own - other) < fmin(HERTZ_TOLERANCE, fabs(own) * RELATIVE_TOLERANCE);
}

const char *metadata_difference(const struct metadata *first, const struct metadata *next)
{
    const struct {
        const char *key;
        bool is_same;
    } fields[] = {
        {"kind", first->has_format == next->has_format},
        {"the names of their columns", first->names_digest == next->names_digest},
        {"format",
         format_equal(first->format, next->format) && first->format_bits == next->format_bits},
        {"shape", first->framing == next->framing},
        {"channels", first->channels == next->channels},
        {"layout", first->planar == next->planar},
        {"samples", first->samples == next->samples},
        {"line_stride", first->line_stride == next->line_stride},
        {"sample_rate",
         first->sample_rate == next->sample_rate ||
             (next->sample_rate != 0 && hertz_agree(first->sample_rate, next->sample_rate))},
        {"center_frequency", first->center_frequency == next->center_frequency},
        {"line_rate", first->line_rate == next->line_rate},
        {"chirp_slope", first->chirp_slope == next->chirp_slope},
        {"wavelengths", strcmp(first->wavelengths, next->wavelengths) == 0},
        {"decoding", first->decode == next->decode || json_equal(first->decode, next->decode)},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!fields[i].is_same)
            return fields[i].key;
    return NULL;
}

static int check_numbers(const struct metadata *metadata, const struct destination *destination,
                         const struct geometry *geometry, struct error *error)
{
    const struct input_settings *input = destination->input;
    uint64_t samples = (uint64_t)geometry->samples * geometry->channels;
    uint64_t line_bits = metadata->line_stride ? 8 * metadata->line_stride
                                               : samples * format_sample_bits(geometry->format);
    const struct field {
        const char *key;
        double own; /* 0: the file does not say */
        double other;
        bool may_differ;
    } fields[] = {
        {"channels", metadata->channels, geometry->channels, false},
        {"samples", metadata->samples, geometry->samples, false},
        {"line_stride", (double)line_bits / 8, (double)geometry->line_bits / 8, false},
        /* An input's `lines` is only the most that a frame may have. */
        {"lines", metadata->frame_lines, geometry->lines,
         (destination->name || destination->is_config) && metadata->frame_lines < geometry->lines},
        {"sample_rate", metadata->sample_rate, input->sample_rate,
         hertz_agree(metadata->sample_rate, input->sample_rate)},
        {"center_frequency", metadata->center_frequency, input->center_frequency,
         hertz_agree(metadata->center_frequency, input->center_frequency)},
    };
    char own[NUMBER_TEXT_BYTES];
    char other[NUMBER_TEXT_BYTES];

    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field->own == 0 || field->own == field->other || field->may_differ)
            continue;
        snprintf(own, sizeof own, "%.15g", field->own);
        snprintf(other, sizeof other, "%.15g", field->other);
        return refuse(destination, field->key, own, other, error);
    }
    return 0;
}

int metadata_check(const struct metadata *metadata, const struct destination *destination,
                   const struct geometry *geometry, struct error *error)
{
    static const char *const layouts[] = {"interleaved", "planar"};

    if (!metadata->has_format)
        return 0;
    /*
     * Byte order is how a value is stored and not what it is, so it is made to fit an input. A flag
     * describes the file: a plain name may be meant as the type alone, but one with "be" cannot.
     */
    bool wrong_order =
        !destination->name && geometry->format.big_endian && !metadata->format.big_endian;

    struct format as_pairs = metadata->format;

    as_pairs.is_complex = true;
    if (geometry->format.is_complex && !metadata->format.is_complex && format_name(as_pairs) &&
        metadata->format.type != geometry->format.type && !destination->name)
        return error_set(
            error, -EINVAL, "the file holds %s values, so as I and Q their format is %s and not %s",
            format_name(metadata->format), format_name(as_pairs), format_name(geometry->format));
    if (wrong_order || metadata->format.type != geometry->format.type ||
        metadata->format.is_complex != geometry->format.is_complex)
        return refuse(destination, "format", format_name(metadata->format),
                      format_name(geometry->format), error);
    bool same_channels = !metadata->channels || metadata->channels == geometry->channels;

    if (metadata->has_layout && same_channels && geometry->channels > 1 &&
        metadata->planar != geometry->planar)
        return refuse(destination, "layout", layouts[metadata->planar], layouts[geometry->planar],
                      error);
    return check_numbers(metadata, destination, geometry, error);
}
