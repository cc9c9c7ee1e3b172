/* Reads NumPy arrays: which axes hold frames, lines, channels and samples. */
#include "common/format/npy.h"

#include "client/cli/messages.h"
#include "client/files/read/convert.h"
#include "client/files/read/fortran.h"
#include "client/files/types/file_type.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* So that the bits of any array, converted, can be counted in 64. */
#define LIMIT_ARRAY_BYTES (UINT64_C(1) << 58)

/* The axes that have not been given a meaning yet. */
struct axes {
    uint64_t shape[NPY_MAX_DIMENSIONS];
    uint32_t count;
};

static ssize_t read_cookie(void *cookie, char *data, size_t size)
{
    struct infile *file = cookie;
    int64_t got = file->reader.read(&file->reader, data, size, &(struct error){""});

    return got < 0 ? -1 : got;
}

int npy_take_header(struct infile *file, struct npy_header *header, struct error *error)
{
    FILE *stream = fopencookie(file, "r", (cookie_io_functions_t){.read = read_cookie});

    if (!stream)
        return error_set(error, -ENOMEM, "out of memory");
    setvbuf(stream, NULL, _IONBF, 0); /* or it would read on into the items */
    int result = npy_read_header(stream, header, error);

    fclose(stream);
    return result < 0 ? -EBADMSG : 0;
}

static int choose_format(const struct npy_header *header, struct format *format,
                         enum conversion *conversion, struct error *error)
{
    if (header->kind == 'b' && header->item_bytes == 1) {
        format->type = SAMPLE_U8;
    } else if (header->kind == 'f' && header->item_bytes == 2) {
        format->type = SAMPLE_F32;
        *conversion = CONVERT_FLOAT16;
    } else if ((header->kind == 'i' || header->kind == 'u') && header->item_bytes == 8) {
        format->type = SAMPLE_F64;
        *conversion = header->kind == 'i' ? CONVERT_INT64 : CONVERT_UINT64;
    } else if (npy_get_format(header, format, error) < 0) {
        return -EBADMSG;
    }
    return 0;
}

static int check_size(const struct opened_file *opened, const struct npy_header *header,
                      struct error *error)
{
    uint64_t bytes = header->items * header->item_bytes;
    uint64_t present = infile_left(opened->file);

    if (header->dimensions == 0)
        return error_set(error, -EBADMSG, "the array is one number, with no axis of samples");
    if (bytes == 0)
        return error_set(error, -ENODATA, "the array is empty: it holds no samples");
    if (bytes > present)
        return error_set(error, -EBADMSG,
                         "the file is truncated: its header promises %" PRIu64
                         " bytes of items, and it has %" PRIu64,
                         bytes, present);
    if (bytes > LIMIT_ARRAY_BYTES)
        return error_set(error, -EFBIG, "the array is over the limit of 2^58 bytes");
    if (present != SIZE_UNKNOWN && present > bytes)
        print_message("%s: %" PRIu64 " byte%s after the array left out", opened->name,
                      present - bytes, plural(present - bytes));
    return 0;
}

/* Counts from the last axis, which is 0. Gives 0 past the first. */
static uint64_t axis(const struct axes *axes, uint32_t from_last)
{
    return from_last < axes->count ? axes->shape[axes->count - 1 - from_last] : 0;
}

static void take_pairs(struct metadata *metadata, struct axes *axes)
{
    if (axis(axes, 0) == 2 && axes->count > 1)
        axes->count--;
    else if (axis(axes, 0) % 2 == 0)
        axes->shape[axes->count - 1] /= 2;
    else
        return;
    metadata->format.is_complex = true;
}

enum channel_place {
    CHANNELS_IN_LINE, /* the last axis is a whole line, in either layout */
    CHANNELS_LAST,    /* (..., samples, channels) */
    CHANNELS_PLANAR,  /* (..., lines, channels, samples) */
    CHANNELS_FIRST,   /* (channels, time) */
};

static enum channel_place find_channels(const struct axes *axes,
                                        const struct input_settings *wanted)
{
    uint64_t channels = wanted->channels;
    uint64_t samples = settings_given(&wanted->base, "samples") ? wanted->samples : 0;
    bool interleaved =
        settings_given(&wanted->base, "layout") && wanted->layout == LAYOUT_INTERLEAVED;
    bool last = axis(axes, 0) == channels;
    bool before_last = channels > 1 && axis(axes, 1) == channels;

    if (axes->count == 1 || wanted->line_stride || samples * channels == axis(axes, 0))
        return CHANNELS_IN_LINE;
    if (before_last && axes->count > 2 && !(interleaved && (last || !samples)))
        return CHANNELS_PLANAR;
    if (last && (channels > 1 || samples))
        return CHANNELS_LAST;
    return before_last && samples && axes->count == 2 ? CHANNELS_FIRST : CHANNELS_IN_LINE;
}

/* Gives the samples in a line whose channels, and perhaps padding, all lie in the last axis. */
static int split_line(struct opened_file *opened, const struct axes *axes,
                      const struct input_settings *wanted, uint64_t *samples, struct error *error)
{
    uint64_t values = axis(axes, 0);
    uint64_t bytes = values * format_sample_bits(opened->metadata.format) / 8;

    if (wanted->line_stride == bytes && settings_given(&wanted->base, "samples")) {
        opened->metadata.line_stride = bytes;
        *samples = wanted->samples;
        return 0;
    }
    if (values % wanted->channels)
        return error_set(error, -EINVAL,
                         "channels = %" PRIu32 " does not fit: no axis is that long, and the "
                         "last one, of %" PRIu64 ", cannot be shared among them",
                         wanted->channels, values);
    *samples = values / wanted->channels;
    if (wanted->channels > 1 && axes->count == 2 && axis(axes, 1) == wanted->channels &&
        !settings_given(&wanted->base, "samples"))
        print_message(
            "%s: each row is read as one line of all channels; if it is one channel's signal, "
            "give --samples",
            opened->name);
    return 0;
}

/* What is left of the axes once a line's are gone. */
static int take_frames(struct metadata *metadata, const struct axes *axes, uint64_t samples,
                       struct error *error)
{
    uint64_t frame_lines = axes->count > 1 ? axis(axes, 0) : 0;

    if (samples > UINT32_MAX || frame_lines > UINT32_MAX)
        return error_set(error, -EFBIG, "a frame of this array is over the limit of 4 GiB");
    metadata->framing = frame_lines ? FRAMING_FRAMES : FRAMING_LINES;
    metadata->is_stack = frame_lines;
    metadata->samples = (uint32_t)samples;
    metadata->frame_lines = (uint32_t)frame_lines;
    return 0;
}

static int read_axes(struct opened_file *opened, struct npy_header *header,
                     const struct input_settings *wanted, struct error *error)
{
    struct metadata *metadata = &opened->metadata;
    struct axes axes = {.count = header->dimensions};

    memcpy(axes.shape, header->shape, sizeof axes.shape);
    bool pairs = metadata_wanted_as_pairs(metadata, wanted);

    if (pairs)
        take_pairs(metadata, &axes);
    enum channel_place place = find_channels(&axes, wanted);

    if (place == CHANNELS_FIRST && pairs)
        place = CHANNELS_IN_LINE;
    metadata->has_layout = place != CHANNELS_IN_LINE;
    metadata->planar = place == CHANNELS_PLANAR;
    if (place == CHANNELS_FIRST) { /* read it transposed */
        header->shape[0] = axis(&axes, 0);
        header->shape[1] = axis(&axes, 1);
        header->fortran_order = !header->fortran_order;
    }
    if (place == CHANNELS_PLANAR)
        axes.shape[axes.count - 2] = axis(&axes, 0);
    if (place != CHANNELS_IN_LINE)
        axes.count--;
    if (axes.count == 1)
        return 0;
    uint64_t samples = axis(&axes, 0);
    int result = place == CHANNELS_IN_LINE ? split_line(opened, &axes, wanted, &samples, error) : 0;

    axes.count--;
    return result < 0 ? result : take_frames(metadata, &axes, samples, error);
}

static int add_reordering(struct opened_file *opened, const struct npy_header *header,
                          struct error *error)
{
    if (!header->fortran_order || header->dimensions < 2)
        return 0;
    if (!opened->file->seekable)
        return error_set(error, -ESPIPE,
                         "an array in Fortran order, or with a row for each channel, cannot be "
                         "read from a pipe; save it to a file");
    return opened_add_filter(opened, fortran_new(opened->file, header, FORTRAN_TILE_BYTES), error);
}

int npy_open(struct opened_file *opened, const struct input_settings *wanted, struct error *error)
{
    struct npy_header header;
    enum conversion conversion = CONVERT_NONE;
    int result = npy_take_header(opened->file, &header, error);

    if (result == 0)
        result = check_size(opened, &header, error);
    if (result == 0)
        result = choose_format(&header, &opened->metadata.format, &conversion, error);
    if (result < 0)
        return result;
    opened->metadata.has_format = true;
    opened->bytes = header.items * format_sample_bits(opened->metadata.format) / 8;
    infile_mark_samples(opened->file, header.items * header.item_bytes);
    result = read_axes(opened, &header, wanted, error);
    if (result == 0)
        result = add_reordering(opened, &header, error);
    if (result < 0 || conversion == CONVERT_NONE)
        return result;
    return opened_add_filter(opened, convert_new(conversion, header.big_endian, NULL), error);
}
