/*
 * sigpipe-write-tiff. The head has the first page's directory, and ImageJ's description, which says
 * how many pages follow that one's pixels. The directories of the others come after the last pixel.
 */
#include "client/cli/members.h"
#include "client/tools/write/serve.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <tiffio.h>

#define MOST_DIRECTORY_BYTES 320 /* of a later page: 15 entries of BigTIFF */
#define BLOCK_DIRECTORIES 256
#define DESCRIPTION_BYTES 1024

struct fraction {
    uint32_t above;
    uint32_t below;
};

/* An axis in ImageJ's terms: pixel i lies at (i - origin) / resolution. */
struct scale {
    const char *unit;
    struct fraction resolution;
    double origin;
};

struct stack {
    const struct contents *contents;
    uint64_t planes; /* ImageJ's channels */
    uint64_t slices;
    uint64_t volumes; /* ImageJ's frames */
    uint64_t pages;
    uint64_t rows;
    uint32_t columns;
    uint64_t page_bytes;
    uint64_t tail_at;
    bool is_big;
    struct scale x;
    struct scale y;

    /* The file as libtiff sees it. Only the head is kept. */
    unsigned char head[TIFF_HEAD_BYTES];
    uint64_t head_bytes;
    uint64_t position;
    bool is_at_pixels;
};

static tmsize_t draft_read(thandle_t handle, void *bytes, tmsize_t count)
{
    (void)handle, (void)bytes, (void)count;
    return 0;
}

static tmsize_t draft_write(thandle_t handle, void *bytes, tmsize_t count)
{
    struct stack *stack = handle;

    if (stack->is_at_pixels)
        return count;
    if (stack->position + (uint64_t)count > sizeof stack->head)
        return -1;
    memcpy(stack->head + stack->position, bytes, (size_t)count);
    stack->position += (uint64_t)count;
    stack->head_bytes = max_u64(stack->head_bytes, stack->position);
    return count;
}

/* libtiff puts everything at the end of the file, so that is where each thing belongs. */
static toff_t draft_size(thandle_t handle)
{
    const struct stack *stack = handle;

    return stack->is_at_pixels ? sizeof stack->head : stack->head_bytes;
}

static toff_t draft_seek(thandle_t handle, toff_t offset, int whence)
{
    struct stack *stack = handle;

    if (whence != SEEK_SET)
        offset += whence == SEEK_CUR ? stack->position : draft_size(handle);
    return stack->position = offset;
}

static int draft_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* The last convergent of its continued fraction that fits. */
static struct fraction nearest_fraction(double value)
{
    struct fraction before = {0, 1};
    struct fraction last = {1, 0};

    for (;;) {
        double whole = floor(value);
        double above = whole * last.above + before.above;
        double below = whole * last.below + before.below;

        if (!(above <= INT32_MAX && below <= INT32_MAX))
            return last;
        before = last;
        last = (struct fraction){(uint32_t)above, (uint32_t)below};
        value = 1 / (value - whole);
    }
}

/* The origin is worked out from the rounded resolution, as it may be 1e9 pixels away. */
static struct scale scale_of(struct dimension dimension, uint64_t count)
{
    if (dimension.wrap_index || dimension.list || (dimension.period && count > dimension.period) ||
        !(dimension.step < INT32_MAX && dimension.step > 1.0 / INT32_MAX))
        return (struct scale){"pixel", {1, 1}, 0};
    struct fraction resolution = nearest_fraction(1 / dimension.step);

    return (struct scale){*dimension.unit ? dimension.unit : dimension.name, resolution,
                          0 - dimension.first * resolution.above / resolution.below};
}

/* Integer results stand for the values of `range`. */
static void describe_values(const struct contents *contents, FILE *text)
{
    const json_t *settings = json_object_get(contents->description, "settings");
    struct format format = contents->job->geometry.format;
    bool is_db = strcmp(member_text(settings, "scale"), "db") == 0;
    bool is_phase = strcmp(member_text(contents->description, "quantity"), "phase") == 0;
    char *colon;
    double low = strtod(member_text(settings, "range"), &colon);
    bool is_mapped = *colon == ':' && !format_is_float(format);

    if (is_mapped)
        fprintf(text, "cf=0\nc0=%.17g\nc1=%.17g\n", low,
                (strtod(colon + 1, NULL) - low) / (ldexp(1, (int)format_value_bits(format)) - 1));
    if (is_db || is_phase || is_mapped)
        fprintf(text, "vunit=%s\n", is_db ? "dB" : is_phase ? "rad" : "value");
}

static bool set_description(TIFF *tiff, const struct stack *stack)
{
    const struct contents *contents = stack->contents;
    char description[DESCRIPTION_BYTES] = "";
    FILE *text = fmemopen(description, sizeof description - 1, "w");

    if (!text)
        return false;
    fprintf(text, "ImageJ=1.11a\nimages=%" PRIu64 "\n", stack->pages);
    if (stack->planes > 1)
        fprintf(text, "channels=%" PRIu64 "\nmode=grayscale\n", stack->planes);
    if (stack->planes > 1 || (stack->slices > 1 && stack->volumes > 1))
        fputs("hyperstack=true\n", text);
    if (stack->slices > 1)
        fprintf(text, "slices=%" PRIu64 "\nzunit=frame\nloop=false\n", stack->slices);
    if (stack->volumes > 1)
        fprintf(text, "frames=%" PRIu64 "\n", stack->volumes);
    fprintf(text, "unit=%s\nyunit=%s\nxorigin=%.17g\nyorigin=%.17g\n", stack->x.unit, stack->y.unit,
            stack->x.origin, stack->y.origin);
    describe_values(contents, text);
    fclose(text);
    return TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
}

static bool draft_first_page(TIFF *tiff, struct stack *stack)
{
    const struct geometry *geometry = &stack->contents->job->geometry;
    int integer = format_is_signed(geometry->format) ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;

    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, stack->columns);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)stack->rows);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)stack->rows);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)format_value_bits(geometry->format));
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 format_is_float(geometry->format) ? SAMPLEFORMAT_IEEEFP : integer);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_SOFTWARE, "sigpipe " SIGPIPE_VERSION);
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 1.0);
    TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 1.0);
    TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE);
    stack->is_at_pixels = true;
    bool has_strip = TIFFWriteRawStrip(tiff, 0, stack->head, (tmsize_t)stack->page_bytes) >= 0;

    stack->is_at_pixels = false;
    return has_strip && set_description(tiff, stack) && TIFFWriteDirectory(tiff);
}

static int draft_head(struct stack *stack, struct error *error)
{
    TIFF *tiff = TIFFClientOpen("libtiff", stack->is_big ? "wl8" : "wl", stack, draft_read,
                                draft_write, draft_seek, draft_close, draft_size, NULL, NULL);
    bool is_done = tiff && (!stack->pages || draft_first_page(tiff, stack));

    if (tiff)
        TIFFClose(tiff);
    return is_done ? 0 : error_set(error, -EIO, "cannot write %s", stack->contents->file.name);
}

static uint64_t get_number(const unsigned char *at, size_t bytes)
{
    uint64_t number = 0;

    memcpy(&number, at, bytes);
    return number;
}

static void put_number(unsigned char *at, size_t bytes, uint64_t number)
{
    memcpy(at, &number, bytes);
}

/* A directory is a count, its entries, and the offset of the next. */
struct directory {
    unsigned char *start;
    size_t count_bytes;
    size_t entry_bytes; /* a tag, a type, a count, and a value or its offset */
    size_t offset_bytes;
};

static struct directory first_directory(struct stack *stack)
{
    size_t offset_bytes = stack->is_big ? sizeof(uint64_t) : sizeof(uint32_t);

    return (struct directory){stack->head + get_number(stack->head + offset_bytes, offset_bytes),
                              stack->is_big ? sizeof(uint64_t) : sizeof(uint16_t),
                              2 * sizeof(uint16_t) + 2 * offset_bytes, offset_bytes};
}

static unsigned char *after_entries(struct directory directory)
{
    return directory.start + directory.count_bytes +
           get_number(directory.start, directory.count_bytes) * directory.entry_bytes;
}

/* Of a tag that it has. */
static unsigned char *entry_of(struct directory directory, uint16_t tag)
{
    unsigned char *entry = directory.start + directory.count_bytes;

    while (get_number(entry, sizeof tag) != tag)
        entry += directory.entry_bytes;
    return entry;
}

static unsigned char *value_of(struct directory directory, uint16_t tag)
{
    return entry_of(directory, tag) + directory.entry_bytes - directory.offset_bytes;
}

/* libtiff keeps it as a float, whose error at 2.4 GHz would be 100 Hz. */
static void set_resolution(struct stack *stack, uint16_t tag, struct fraction resolution)
{
    unsigned char *value = value_of(first_directory(stack), tag);

    memcpy(stack->is_big ? value : stack->head + get_number(value, sizeof(uint32_t)), &resolution,
           sizeof resolution);
}

/* Makes that of a later page in `room`: a copy of the first, but for the description. */
static struct directory copy_directory(struct directory first, unsigned char *room)
{
    struct directory later = first;
    const unsigned char *description = entry_of(first, TIFFTAG_IMAGEDESCRIPTION);
    const unsigned char *rest = description + first.entry_bytes;

    later.start = room;
    memcpy(mempcpy(room, first.start, (size_t)(description - first.start)), rest,
           (size_t)(after_entries(first) - rest));
    put_number(room, first.count_bytes, get_number(room, first.count_bytes) - 1);
    put_number(entry_of(later, TIFFTAG_STRIPOFFSETS) + sizeof(uint16_t), sizeof(uint16_t),
               first.offset_bytes == sizeof(uint64_t) ? TIFF_LONG8 : TIFF_LONG);
    return later;
}

/* libtiff before 4.4 reads every directory again to add one, which takes hours for a long stack. */
static int write_tail(struct stack *stack, struct error *error)
{
    static unsigned char block[BLOCK_DIRECTORIES * MOST_DIRECTORY_BYTES];
    struct directory first = first_directory(stack);
    struct directory later = copy_directory(first, (unsigned char[MOST_DIRECTORY_BYTES]){0});
    unsigned char *pixels = value_of(later, TIFFTAG_STRIPOFFSETS);
    unsigned char *next = after_entries(later);
    size_t size = (size_t)(next - later.start) + later.offset_bytes;
    uint64_t written = stack->tail_at;
    size_t waiting = 0;
    int result = 0;

    put_number(after_entries(first), first.offset_bytes, stack->tail_at);
    for (uint64_t page = 1; page < stack->pages && result == 0; page++) {
        bool is_last = page + 1 == stack->pages;

        put_number(pixels, later.offset_bytes, sizeof stack->head + page * stack->page_bytes);
        put_number(next, later.offset_bytes, is_last ? 0 : stack->tail_at + page * size);
        memcpy(block + waiting, later.start, size);
        waiting += size;
        if (!is_last && waiting + size <= sizeof block)
            continue;
        result = outfile_write_at(&stack->contents->file, block, waiting, written, error);
        written += waiting;
        waiting = 0;
    }
    return result;
}

static void lay_out(struct stack *stack)
{
    const struct contents *contents = stack->contents;
    const struct write_job *job = contents->job;
    const uint64_t *shape = contents->array.shape;
    uint32_t lines_axis = (job->form != ARRAY_LINES) + (contents->volume > 0);
    const struct dimension *lines = &contents->dimensions[lines_axis];

    stack->planes = job->geometry.channels;
    stack->volumes = contents->volume ? shape[0] : 1;
    stack->slices = lines_axis ? shape[lines_axis - 1] : 1;
    stack->rows = shape[lines_axis];
    stack->columns = job->geometry.samples;
    stack->x = scale_of(dimension_of_samples(contents->description), stack->columns);
    stack->y = scale_of(*lines, stack->rows);
    if (!job->is_en_face)
        return;
    stack->planes *= stack->columns;
    stack->columns = job->geometry.lines;
    stack->rows = stack->slices;
    stack->slices = 1;
    stack->x = (struct scale){"line", {1, 1}, 0};
    stack->y = (struct scale){"frame", {1, 1}, 0};
}

static int write_tiff(const struct contents *contents, struct error *error)
{
    const struct write_job *job = contents->job;
    struct stack stack = {contents, .tail_at = round_up(job->offset + contents->bytes, 2)};

    lay_out(&stack);
    if (stack.rows > UINT32_MAX)
        return error_set(error, -ERANGE,
                         "%s: a page of TIFF takes under 2^32 lines; give --keep-frames",
                         job->name);
    stack.pages = contents->bytes ? stack.volumes * stack.slices * stack.planes : 0;
    stack.page_bytes = contents->bytes / max_u64(stack.pages, 1);
    stack.is_big = stack.tail_at + stack.pages * MOST_DIRECTORY_BYTES > UINT32_MAX;
    int result = draft_head(&stack, error);

    if (result == 0 && stack.pages) {
        set_resolution(&stack, TIFFTAG_XRESOLUTION, stack.x.resolution);
        set_resolution(&stack, TIFFTAG_YRESOLUTION, stack.y.resolution);
    }
    if (result == 0 && contents->has_tail && stack.pages > 1)
        result = write_tail(&stack, error);
    if (result == 0)
        result = contents_settle(contents, error);
    return result < 0 ? result
                      : outfile_write_at(&contents->file, stack.head, sizeof stack.head, 0, error);
}

int main(void)
{
    return serve(write_tiff);
}
