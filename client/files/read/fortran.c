/* Reorders an array in Fortran order, a tile at a time. */
#include "client/files/read/fortran.h"

#include "client/cli/stop.h"
#include "client/files/read/spool.h"
#include "client/files/write/outfile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STRIP_ITEMS 32      /* gathered side by side, each from a cache line of its own */
#define LEAST_RUN_BYTES KIB /* shorter reads cost more than a copy does */

struct axis {
    uint64_t count;
    uint64_t step; /* in bytes */
};

/* Where the items of a tile lie. The axis that is walked fastest comes first. */
struct layout {
    uint64_t start;
    struct axis axes[NPY_MAX_DIMENSIONS];
};

/* A range of each axis of the array. */
struct tile {
    uint64_t bytes;
    struct layout in_file;
    struct layout in_result;
    struct layout when_reordered; /* walked in the order of the file */
};

/*
 * As a rule tiles are consecutive stretches of the result. But each frame of a stack is spread over
 * the whole file, a few bytes at a time. Such an array is cut into tiles with long runs in both
 * orders, and these are first written to a copy.
 */
struct fortran {
    struct reader reader;
    const struct infile *file;
    struct npy_header array;
    uint64_t tile_shape[NPY_MAX_DIMENSIONS];
    bool needs_copy;
    struct infile copy;
    uint64_t delivered; /* bytes of the result */
    uint64_t tile_number;
    struct tile tile;
    unsigned char *stored; /* the tile as the file has it */
    unsigned char reordered[];
};

static uint64_t offset_of(const struct layout *layout, uint64_t item)
{
    uint64_t offset = layout->start;

    for (const struct axis *axis = layout->axes; item; item /= axis++->count)
        offset += item % axis->count * axis->step;
    return offset;
}

/* The bytes that lie together. */
static uint64_t run_bytes(const struct layout *layout)
{
    uint64_t run = layout->axes[0].step;

    for (size_t a = 0; a < NPY_MAX_DIMENSIONS && layout->axes[a].step == run; a++)
        run *= layout->axes[a].count;
    return run;
}

/* Tiles are numbered in C order. False past the last. */
static bool find_tile(const struct fortran *fortran, uint64_t number, struct tile *tile)
{
    const struct npy_header *array = &fortran->array;
    uint64_t file_step = array->items * array->item_bytes;
    uint64_t result_step = array->item_bytes;

    *tile = (struct tile){.bytes = array->item_bytes, .in_file.start = fortran->file->start};
    for (uint32_t a = array->dimensions; a--;) {
        uint64_t tiles = divide_up(array->shape[a], fortran->tile_shape[a]);
        uint64_t first = number % tiles * fortran->tile_shape[a];
        uint64_t count = min_u64(fortran->tile_shape[a], array->shape[a] - first);

        number /= tiles;
        file_step /= array->shape[a];
        tile->in_file.start += first * file_step;
        tile->in_file.axes[a] = (struct axis){count, file_step};
        tile->in_result.start += first * result_step;
        tile->in_result.axes[array->dimensions - 1 - a] = (struct axis){count, result_step};
        tile->when_reordered.axes[a] = (struct axis){count, tile->bytes};
        tile->bytes *= count;
        result_step *= array->shape[a];
    }
    return number == 0;
}

/* Takes the tile as a matrix. Its columns are as many of the last axes as fill a strip. */
SHARED_INLINE void reorder(struct fortran *fortran, size_t size)
{
    const struct layout *rows = &fortran->tile.when_reordered;
    const struct axis first = rows->axes[0];
    const unsigned char *stored = fortran->stored;
    struct layout columns = {0};
    uint64_t offsets[STRIP_ITEMS];
    uint64_t width = 1;

    for (uint32_t a = fortran->array.dimensions - 1, i = 0; a > 0 && width < STRIP_ITEMS; a--) {
        width *= rows->axes[a].count;
        columns.axes[i++] = (struct axis){rows->axes[a].count, fortran->tile.bytes / width};
    }
    uint64_t height = fortran->tile.bytes / size / width;

    for (uint64_t left = 0; left < width; left += STRIP_ITEMS) {
        uint64_t count = min_u64(STRIP_ITEMS, width - left);

        for (uint64_t i = 0; i < count; i++)
            offsets[i] = offset_of(&columns, left + i);
        for (uint64_t row = 0; row < height; row += first.count) {
            unsigned char *to = fortran->reordered + offset_of(rows, row) + left * size;

            for (uint64_t r = row; r < row + first.count; r++, to += first.step)
                for (uint64_t i = 0; i < count; i++)
                    memcpy(to + i * size, stored + r * size + offsets[i], size);
        }
    }
}

static int load_tile(struct fortran *fortran, struct error *error)
{
    const struct tile *tile = &fortran->tile;
    size_t size = fortran->array.item_bytes;
    uint64_t run = run_bytes(&tile->in_file);

    for (uint64_t at = 0; at < tile->bytes; at += run) {
        int result = infile_read_at(fortran->file, fortran->stored + at, run,
                                    offset_of(&tile->in_file, at / size), error);

        if (result < 0)
            return result;
    }
    /* With a size that the compiler knows, an item is one move and no call. */
    if (size == sizeof(uint8_t))
        reorder(fortran, sizeof(uint8_t));
    else if (size == sizeof(uint16_t))
        reorder(fortran, sizeof(uint16_t));
    else if (size == sizeof(uint32_t))
        reorder(fortran, sizeof(uint32_t));
    else
        reorder(fortran, size);
    return 0;
}

static int write_copy(struct fortran *fortran, struct error *error)
{
    struct tile *tile = &fortran->tile;
    size_t size = fortran->array.item_bytes;
    fortran->copy.fd = spool_create(fortran->array.items * size, error);
    int result = fortran->copy.fd < 0 ? fortran->copy.fd : 0;
    const struct outfile copy = {.name = "its reordered copy", .fd = fortran->copy.fd};

    for (uint64_t number = 0; result == 0 && find_tile(fortran, number, tile); number++) {
        uint64_t run = run_bytes(&tile->in_result);

        result =
            stop_requested() ? error_set(error, -EINTR, "interrupted") : load_tile(fortran, error);
        for (uint64_t at = 0; at < tile->bytes && result == 0; at += run)
            result = outfile_write_at(&copy, fortran->reordered + at, run,
                                      offset_of(&tile->in_result, at / size), error);
    }
    return result;
}

static int read_tiles(struct fortran *fortran, unsigned char *data, size_t size,
                      struct error *error)
{
    struct tile *tile = &fortran->tile;

    for (size_t done = 0, bytes; done < size; done += bytes) {
        uint64_t at = fortran->delivered + done;

        if (at - tile->in_result.start >= tile->bytes) {
            fortran->tile_number = at ? fortran->tile_number + 1 : 0;
            find_tile(fortran, fortran->tile_number, tile);
            int result = load_tile(fortran, error);

            if (result < 0)
                return result;
        }
        at -= tile->in_result.start;
        bytes = min_u64(size - done, tile->bytes - at);
        memcpy(data + done, fortran->reordered + at, bytes);
    }
    return 0;
}

static int64_t read_fortran(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct fortran *fortran = (struct fortran *)reader;
    int result = fortran->needs_copy && fortran->copy.fd < 0 ? write_copy(fortran, error) : 0;

    size = min_u64(size, fortran->array.items * fortran->array.item_bytes - fortran->delivered);
    if (result == 0)
        result = fortran->needs_copy
                     ? infile_read_at(&fortran->copy, data, size, fortran->delivered, error)
                     : read_tiles(fortran, data, size, error);
    fortran->delivered += size;
    return result < 0 ? result : (int64_t)size;
}

static int rewind_fortran(struct reader *reader, struct error *error)
{
    (void)error;
    ((struct fortran *)reader)->delivered = 0;
    return 0;
}

static void close_fortran(struct reader *reader)
{
    struct fortran *fortran = (struct fortran *)reader;

    if (fortran->copy.fd >= 0)
        close(fortran->copy.fd);
    free(fortran);
}

/* Gives the first axes a run of `run_items`, and then the last ones what is left of `items`. */
static void shape_tiles(struct fortran *fortran, uint64_t items, uint64_t run_items)
{
    const struct npy_header *array = &fortran->array;
    uint64_t *shape = fortran->tile_shape;
    uint64_t taken = 1;

    for (uint32_t a = 0; a < array->dimensions; a++) {
        shape[a] = min_u64(run_items / taken, array->shape[a]);
        taken *= shape[a];
    }
    for (uint32_t a = array->dimensions; a > 0; a--) {
        uint64_t others = max_u64(taken / shape[a - 1], 1);

        shape[a - 1] = min_u64(items / others, array->shape[a - 1]);
        taken = others * shape[a - 1];
    }
}

struct reader *fortran_new(const struct infile *file, const struct npy_header *header,
                           size_t tile_bytes)
{
    uint64_t items = clamp_u64(tile_bytes / header->item_bytes, 1, header->items);
    struct fortran *fortran = calloc(1, sizeof *fortran + 2 * items * header->item_bytes);
    struct tile first;

    if (!fortran)
        return NULL;
    fortran->reader = (struct reader){read_fortran, rewind_fortran, .close = close_fortran};
    fortran->file = file;
    fortran->array = *header;
    fortran->copy.fd = -1;
    fortran->stored = fortran->reordered + items * header->item_bytes;
    shape_tiles(fortran, items, 1);
    find_tile(fortran, 0, &first);
    fortran->needs_copy = run_bytes(&first.in_file) < min_u64(LEAST_RUN_BYTES, first.bytes);
    if (fortran->needs_copy)
        shape_tiles(fortran, items, (uint64_t)sqrt((double)items));
    return &fortran->reader;
}
