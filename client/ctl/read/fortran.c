/* Reorders an array in Fortran order, a tile at a time. */
#include "client/ctl/read/fortran.h"

#include <stdlib.h>
#include <string.h>

#define WINDOW_BYTES (256 * KIB)
#define CHEAP_GAP_BYTES (4 * KIB) /* reading past this much costs about as much as another call */

/*
 * A tile is a stretch of the reordered array: one index of each axis before `axis`, a range of
 * `axis`, and all of each later axis. Its items are fetched in the order of the file.
 */
struct fortran {
    struct reader reader;
    const struct infile *file;
    struct npy_header array;
    uint64_t file_step[NPY_MAX_DIMENSIONS]; /* bytes from one index of an axis to the next */
    uint64_t tile_step[NPY_MAX_DIMENSIONS];
    uint32_t axis;
    uint64_t range; /* indices of `axis` in a tile, at most */

    uint64_t delivered; /* bytes of the reordered array */
    uint64_t tile_start;
    uint64_t tile_end;
    unsigned char *tile;

    uint64_t window_start; /* in the stored array */
    uint64_t window_end;
    unsigned char window[WINDOW_BYTES];
};

static uint64_t array_bytes(const struct fortran *fortran)
{
    return fortran->array.items * fortran->array.item_bytes;
}

/* Reads from `offset`: to `run_end`, and on where the next run is close behind. */
static int move_window(struct fortran *fortran, uint64_t offset, uint64_t run_end, uint64_t count,
                       struct error *error)
{
    uint64_t step = fortran->file_step[fortran->axis];
    uint64_t gap = (fortran->array.shape[fortran->axis] - count + 1) * step;
    uint64_t end = gap <= CHEAP_GAP_BYTES ? array_bytes(fortran) : run_end;

    if (step > CHEAP_GAP_BYTES)
        end = offset + fortran->array.item_bytes;
    fortran->window_start = offset;
    fortran->window_end = min_u64(end, offset + WINDOW_BYTES);
    return infile_read_at(fortran->file, fortran->window, fortran->window_end - offset,
                          fortran->file->start + offset, error);
}

/* Copies `count` items along `axis`. */
static int copy_run(struct fortran *fortran, uint64_t offset, unsigned char *to, uint64_t count,
                    struct error *error)
{
    size_t size = fortran->array.item_bytes;
    uint64_t step = fortran->file_step[fortran->axis];
    uint64_t run_end = offset + (count - 1) * step + size;

    for (uint64_t i = 0; i < count; i++, offset += step) {
        if (offset < fortran->window_start || offset + size > fortran->window_end) {
            int result = move_window(fortran, offset, run_end, count, error);

            if (result < 0)
                return result;
        }
        memcpy(to + i * fortran->tile_step[fortran->axis],
               fortran->window + (offset - fortran->window_start), size);
    }
    return 0;
}

static int load_tile(struct fortran *fortran, struct error *error)
{
    const struct npy_header *array = &fortran->array;
    uint64_t index[NPY_MAX_DIMENSIONS] = {0};
    uint64_t from = 0;
    uint64_t to = 0;

    for (uint32_t a = 0; a <= fortran->axis; a++) {
        index[a] = fortran->delivered / fortran->tile_step[a] % array->shape[a];
        from += index[a] * fortran->file_step[a];
    }
    uint64_t count = min_u64(fortran->range, array->shape[fortran->axis] - index[fortran->axis]);

    fortran->tile_start = fortran->delivered;
    fortran->tile_end = fortran->delivered + count * fortran->tile_step[fortran->axis];
    for (;;) {
        int result = copy_run(fortran, from, fortran->tile + to, count, error);
        uint32_t a = fortran->axis + 1;

        for (; a < array->dimensions && ++index[a] == array->shape[a]; a++) {
            from -= (index[a] - 1) * fortran->file_step[a];
            to -= (index[a] - 1) * fortran->tile_step[a];
            index[a] = 0;
        }
        if (result < 0 || a == array->dimensions)
            return result;
        from += fortran->file_step[a];
        to += fortran->tile_step[a];
    }
}

static int64_t read_fortran(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct fortran *fortran = (struct fortran *)reader;

    size = min_u64(size, array_bytes(fortran) - fortran->delivered);
    for (size_t done = 0; done < size;) {
        int result = fortran->delivered == fortran->tile_end ? load_tile(fortran, error) : 0;

        if (result < 0)
            return result;
        size_t bytes = min_u64(size - done, fortran->tile_end - fortran->delivered);

        memcpy((char *)data + done, fortran->tile + (fortran->delivered - fortran->tile_start),
               bytes);
        done += bytes;
        fortran->delivered += bytes;
    }
    return (int64_t)size;
}

static int rewind_fortran(struct reader *reader, struct error *error)
{
    struct fortran *fortran = (struct fortran *)reader;

    (void)error;
    fortran->delivered = 0;
    if (fortran->tile_start)
        fortran->tile_end = 0;
    return 0;
}

static void close_fortran(struct reader *reader)
{
    free(((struct fortran *)reader)->tile);
    free(reader);
}

struct reader *fortran_new(const struct infile *file, const struct npy_header *header,
                           size_t tile_bytes)
{
    struct fortran *fortran = calloc(1, sizeof *fortran);
    uint64_t before = header->item_bytes;

    if (!fortran)
        return NULL;
    fortran->reader = (struct reader){read_fortran, rewind_fortran, close_fortran};
    fortran->file = file;
    fortran->array = *header;
    for (uint32_t a = 0; a < header->dimensions; a++) {
        fortran->file_step[a] = before;
        before *= header->shape[a];
        fortran->tile_step[a] = array_bytes(fortran) / before * header->item_bytes;
    }
    while (fortran->axis + 1 < header->dimensions && fortran->tile_step[fortran->axis] > tile_bytes)
        fortran->axis++;
    uint64_t slab = fortran->tile_step[fortran->axis];

    fortran->range = clamp_u64(tile_bytes / slab, 1, header->shape[fortran->axis]);
    fortran->tile = malloc(fortran->range * slab);
    if (!fortran->tile) {
        free(fortran);
        return NULL;
    }
    return &fortran->reader;
}
