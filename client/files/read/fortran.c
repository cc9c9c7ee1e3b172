/* Reorders an array in Fortran order, a tile at a time. */
#include "client/files/read/fortran.h"

#include "client/files/read/transpose.h"

#include <stdlib.h>
#include <unistd.h>

#define WINDOW_BYTES (256 * KIB)
#define CHEAP_GAP_BYTES (4 * KIB) /* reading past this much costs about as much as another call */
#define MOST_PASSES 4             /* as dear as a transposed copy */

/*
 * A tile is a stretch of the reordered array: one index of each axis before `axis`, a range of
 * `axis`, and all of each later axis. Its items are fetched in the order of the file.
 *
 * In a stack of frames each frame is spread over the whole file, and each tile would take a pass
 * over it. There the leading axes are first moved to the slow end, in a transposed copy.
 */
struct fortran {
    struct reader reader;
    const struct infile *file;
    struct npy_header array;
    uint64_t file_step[NPY_MAX_DIMENSIONS]; /* bytes from one index of an axis to the next */
    uint64_t tile_step[NPY_MAX_DIMENSIONS];
    uint32_t axis;
    uint64_t range; /* indices of `axis` in a tile, at most */

    struct matrix transposed; /* no rows: the file is read as it is */
    struct infile copy;
    uint64_t stretch; /* the file is made of such, and each is used from start to end */
    size_t tile_bytes;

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
    uint64_t end = gap <= CHEAP_GAP_BYTES ? round_up(run_end, fortran->stretch) : run_end;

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
    uint64_t to_step = fortran->tile_step[fortran->axis];

    for (uint64_t done = 0, items; done < count; done += items, offset += items * step) {
        if (offset < fortran->window_start || offset + size > fortran->window_end) {
            int result = move_window(fortran, offset, run_end, count, error);

            if (result < 0)
                return result;
        }
        items = min_u64(count - done, (fortran->window_end - offset - size) / step + 1);
        copy_items(to + done * to_step, to_step, fortran->window + (offset - fortran->window_start),
                   step, items, size);
    }
    return 0;
}

/*
 * Copies the runs after the one at `offset`, up to `most`, that the window holds too, and returns
 * how many. It goes across them, because writes along a run are a line apart and miss the cache.
 */
static uint64_t copy_neighbours(struct fortran *fortran, uint64_t offset, unsigned char *to,
                                uint64_t count, uint64_t most)
{
    size_t size = fortran->array.item_bytes;
    const uint64_t *steps = &fortran->file_step[fortran->axis];
    const uint64_t *to_steps = &fortran->tile_step[fortran->axis];
    uint64_t run_end = offset + (count - 1) * steps[0] + size;
    uint64_t runs = min_u64(most, (fortran->window_end - run_end) / steps[1]);

    for (uint64_t i = 0; runs && i < count; i++)
        copy_items(to + i * to_steps[0] + to_steps[1], to_steps[1],
                   fortran->window + (offset + i * steps[0] + steps[1] - fortran->window_start),
                   steps[1], runs, size);
    return runs;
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

        if (result == 0 && a < array->dimensions && from >= fortran->window_start) {
            uint64_t runs = copy_neighbours(fortran, from, fortran->tile + to, count,
                                            array->shape[a] - 1 - index[a]);

            index[a] += runs;
            from += runs * fortran->file_step[a];
            to += runs * fortran->tile_step[a];
        }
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

    if (fortran->transposed.rows && fortran->file != &fortran->copy) {
        int result = transpose(fortran->file, fortran->transposed, fortran->tile_bytes / 4,
                               &fortran->copy, error);

        if (result < 0)
            return result;
        fortran->file = &fortran->copy;
    }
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
    struct fortran *fortran = (struct fortran *)reader;

    if (fortran->file == &fortran->copy)
        close(fortran->copy.fd);
    free(fortran->tile);
    free(fortran);
}

/* With `axis` no earlier than `first`. */
static void choose_tile(struct fortran *fortran, uint32_t first)
{
    uint32_t axis = first;

    while (axis + 1 < fortran->array.dimensions && fortran->tile_step[axis] > fortran->tile_bytes)
        axis++;
    fortran->axis = axis;
    fortran->range =
        clamp_u64(fortran->tile_bytes / fortran->tile_step[axis], 1, fortran->array.shape[axis]);
}

/* What fetching the tiles costs, in passes over the file. */
static uint64_t passes(const struct fortran *fortran)
{
    uint64_t step = fortran->file_step[fortran->axis];
    uint64_t gap = (fortran->array.shape[fortran->axis] - fortran->range) * step;
    uint64_t run = fortran->range * min_u64(step, CHEAP_GAP_BYTES) + min_u64(gap, CHEAP_GAP_BYTES);

    return run / (fortran->range * fortran->array.item_bytes);
}

/* Moves as many leading axes as leave a tile long runs. */
static void plan_transposing(struct fortran *fortran)
{
    size_t size = fortran->array.item_bytes;
    bool runs_are_short = fortran->range * size < CHEAP_GAP_BYTES;
    uint32_t moved =
        fortran->axis + (runs_are_short && fortran->axis + 1 < fortran->array.dimensions);
    uint64_t columns = fortran->file_step[moved] / size;
    uint64_t rows = fortran->array.items / columns;

    fortran->transposed = (struct matrix){rows, columns, size};
    fortran->stretch = rows * size;
    for (uint32_t a = 0; a < fortran->array.dimensions; a++)
        fortran->file_step[a] =
            a < moved ? fortran->file_step[a] * rows : fortran->file_step[a] / columns;
    choose_tile(fortran, moved);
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
    fortran->stretch = array_bytes(fortran);
    fortran->tile_bytes = tile_bytes;
    choose_tile(fortran, 0);
    if (passes(fortran) > MOST_PASSES)
        plan_transposing(fortran);
    fortran->tile = malloc(fortran->range * fortran->tile_step[fortran->axis]);
    if (!fortran->tile) {
        free(fortran);
        return NULL;
    }
    return &fortran->reader;
}
