/* Reads a source frame by frame. */
#include "client/files/read/source.h"

#include "client/cli/messages.h"
#include "client/cli/paths.h"
#include "client/files/read/framer.h"
#include "client/files/synthetic/synthetic.h"
#include "client/files/types/file_type.h"

#include <inttypes.h>
#include <stdlib.h>

struct source {
    struct opened_file opened;
    const struct input_settings *input;
    struct geometry geometry;
    struct framer framer;
    bool padding_inferred;
    struct synthetic *synthetic; /* drawn at the first read */
};

static int blame(const struct source *source, int result, struct error *error)
{
    if (result < 0)
        error_prefix(error, "%s", source->opened.name);
    return result;
}

int source_open(const char *path, const struct input_settings *wanted, struct source **source,
                struct error *error)
{
    struct source *made = calloc(1, sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    struct opened_file *opened = &made->opened;

    opened->name = path_is_dash(path) ? "standard input" : path;
    opened->bytes = SIZE_UNKNOWN;
    opened->metadata.is_synthetic = strcmp(path, SOURCE_SYNTHETIC) == 0;
    int result = opened->metadata.is_synthetic ? 0 : detect_and_open(opened, path, wanted, error);

    if (blame(made, result, error) < 0) {
        source_close(made);
        return result;
    }
    opened->metadata.can_rewind = !opened->file || opened->file->seekable;
    *source = made;
    return 0;
}

void source_close(struct source *source)
{
    if (!source)
        return;
    free(source->synthetic);
    sidecar_close(&source->opened.sidecar);
    for (struct reader *reader = source->opened.samples, *from; reader; reader = from) {
        from = reader->from;
        reader_close(reader);
    }
    json_decref(source->opened.metadata.decode);
    free(source);
}

const char *source_name(const struct source *source)
{
    return source->opened.name;
}

const struct metadata *source_metadata(const struct source *source)
{
    return &source->opened.metadata;
}

bool source_reads(const struct source *source, const struct stat *file)
{
    const struct opened_file *opened = &source->opened;

    return opened->file &&
           (is_same_file(&opened->file->status, file) || is_same_file(&opened->companion, file));
}

static void fit_framer(struct source *source, bool padded_frames)
{
    const struct metadata *metadata = &source->opened.metadata;
    struct framer *framer = &source->framer;

    *framer = (struct framer){
        .line_bits = source->geometry.line_bits,
        .frame_lines = metadata->frame_lines ? metadata->frame_lines : source->geometry.lines,
    };
    source->padding_inferred =
        !padded_frames &&
        framer_size_shows_padding(framer->line_bits, framer->frame_lines, source->opened.bytes);
    framer->padded_frames = padded_frames || source->padding_inferred;
    framer_measure(framer, source->opened.bytes);
}

static struct extent measure(const struct source *source)
{
    const struct framer *framer = &source->framer;
    uint64_t lines = framer->total_lines;

    if (source->opened.sidecar.file)
        return source->opened.sidecar.extent;
    if (lines == SIZE_UNKNOWN)
        return (struct extent){SIZE_UNKNOWN, SIZE_UNKNOWN, SIZE_UNKNOWN, SIZE_UNKNOWN};
    return (struct extent){lines, divide_up(lines, framer->frame_lines),
                           lines ? (lines - 1) % framer->frame_lines + 1 : 0,
                           8 * source->opened.bytes / framer->line_bits};
}

static int refuse_empty(const struct source *source, struct error *error)
{
    if (source->opened.sidecar.file || !source->opened.bytes)
        return error_set(error, -ENODATA, "the file is empty: it holds no samples");
    return error_set(error, -ENODATA,
                     "the file holds no whole line: it has %" PRIu64 " byte%s of samples, and a "
                     "line of %" PRIu32 " samples takes %" PRIu64,
                     source->opened.bytes, plural(source->opened.bytes), source->geometry.samples,
                     geometry_bytes(&source->geometry, 1));
}

int source_fit(struct source *source, const struct destination *destination, struct extent *extent,
               struct error *error)
{
    const char *key = NULL;
    int result = input_geometry(destination->input, &source->geometry, &key, error);

    if (result == 0)
        result = metadata_check(&source->opened.metadata, destination, &source->geometry, error);
    if (result < 0)
        return blame(source, result, error);
    source->input = destination->input;
    if (!source->opened.sidecar.file)
        fit_framer(source, destination->padded_frames);
    *extent = measure(source);
    return extent->lines ? 0 : blame(source, refuse_empty(source, error), error);
}

void source_on_idle(struct source *source, struct idle_callback on_idle)
{
    if (source->opened.file)
        source->opened.file->on_idle = on_idle;
}

static int read_synthetic(struct source *source, void *data, struct frame_entry *entry,
                          struct error *error)
{
    if (!source->synthetic)
        source->synthetic = synthetic_new(&source->geometry, source->input);
    if (!source->synthetic)
        return error_set(error, -ENOMEM, "out of memory");
    synthetic_fill(source->synthetic, data);
    entry->lines = source->geometry.lines;
    return 1;
}

static int read_recorded(struct source *source, void *data, struct frame_entry *entry,
                         struct error *error)
{
    struct opened_file *opened = &source->opened;
    int result = sidecar_next(&opened->sidecar, entry, error);

    if (result <= 0)
        return result;
    uint64_t bytes = geometry_bytes(&source->geometry, entry->lines);
    uint64_t stored = opened->sidecar.padded_frame_bytes;

    result = infile_take(opened->file, data, bytes, "a frame", error);
    if (result == 0 && stored)
        result = infile_skip(opened->file, stored - bytes, "a frame", error);
    return result < 0 ? result : 1;
}

static int read_cut(struct source *source, void *data, struct frame_entry *entry,
                    struct error *error)
{
    if (source->padding_inferred)
        print_message("%s: its size shows that each frame begins on a byte, so it is read that way",
                      source->opened.name);
    source->padding_inferred = false;
    int64_t lines = framer_read(&source->framer, source->opened.samples, data, error);

    if (lines <= 0)
        return (int)lines;
    entry->lines = (uint64_t)lines;
    return 1;
}

/* Padding need not hold whole values, so each line is taken by itself. */
static void swap_byte_order(const struct geometry *geometry, unsigned char *data, uint64_t lines)
{
    size_t size = format_value_bits(geometry->format) / 8;
    size_t line_bytes = geometry->line_bits / 8;

    for (; lines--; data += line_bytes)
        for (size_t value = 0; value + size <= line_bytes; value += size)
            for (size_t low = value, high = value + size - 1; low < high; low++, high--) {
                unsigned char byte = data[low];

                data[low] = data[high];
                data[high] = byte;
            }
}

int source_read(struct source *source, void *data, struct frame_entry *entry, struct error *error)
{
    const struct metadata *metadata = &source->opened.metadata;
    int result;

    *entry = (struct frame_entry){0};
    if (metadata->is_synthetic)
        result = read_synthetic(source, data, entry, error);
    else if (source->opened.sidecar.file)
        result = read_recorded(source, data, entry, error);
    else
        result = read_cut(source, data, entry, error);
    if (result > 0 && metadata->has_format &&
        metadata->format.big_endian != source->geometry.format.big_endian)
        swap_byte_order(&source->geometry, data, entry->lines);
    return blame(source, result, error);
}

bool source_is_drained(const struct source *source)
{
    if (source->opened.sidecar.file)
        return source->opened.sidecar.taken == source->opened.sidecar.extent.frames;
    return source->framer.ended || source->framer.lines_read == source->framer.total_lines;
}

int source_rewind(struct source *source, struct error *error)
{
    int result = 0;

    source->framer.lines_read = source->framer.carry_bits = 0;
    source->opened.sidecar.taken = 0;
    for (struct reader *reader = source->opened.samples; reader && result == 0;
         reader = reader->from)
        result = reader->rewind ? reader->rewind(reader, error) : 0;
    return blame(source, result, error);
}

void source_report_left_out(const struct source *source)
{
    const struct geometry *geometry = &source->geometry;
    uint64_t sample_bits = (uint64_t)geometry->channels * format_sample_bits(geometry->format);
    uint64_t samples = source->framer.left_out_bits / sample_bits;
    uint64_t bytes = source->framer.left_out_bits / 8;
    char in_bytes[sizeof " (18446744073709551615 bytes in all)"] = "";

    if (!bytes)
        return;
    if (source->framer.left_out_bits % sample_bits >= 8)
        snprintf(in_bytes, sizeof in_bytes, " (%" PRIu64 " byte%s in all)", bytes, plural(bytes));
    print_message("%s: left out %" PRIu64 " sample%s%s after the last whole line%s",
                  source->opened.name, samples, plural(samples),
                  geometry->channels > 1 ? " of each channel" : "", in_bytes);
}
