/* Makes channels of several readers, by taking an item from each in turn. */
#include "client/files/read/interleave.h"

#include <string.h>

#define BLOCK_BYTES (256 * KIB) /* of all channels */

struct interleaver {
    struct reader reader;
    size_t count;
    size_t item_bytes;
    size_t block_items;
    size_t filled; /* bytes of `block` */
    size_t taken;
    unsigned char *block;
    unsigned char *items; /* of one channel */
    struct reader *channels[];
};

SHARED_INLINE void spread(unsigned char *to, size_t step, const unsigned char *from, size_t items,
                          size_t size)
{
    for (size_t i = 0; i < items; i++)
        memcpy(to + i * step, from + i * size, size);
}

static int fill(struct interleaver *all, struct error *error)
{
    size_t size = all->item_bytes;
    size_t step = all->count * size;
    size_t items = all->block_items;

    for (size_t i = 0; i < all->count; i++) {
        struct reader *channel = all->channels[i];
        int64_t got = channel->read(channel, all->items, all->block_items * size, error);

        if (got < 0)
            return (int)got;
        items = min_u64(items, (size_t)got / size);
        /* With a size that the compiler knows, an item is one move and no call. */
        if (size == sizeof(uint16_t))
            spread(all->block + i * size, step, all->items, items, sizeof(uint16_t));
        else if (size == sizeof(uint32_t))
            spread(all->block + i * size, step, all->items, items, sizeof(uint32_t));
        else if (size == sizeof(uint64_t))
            spread(all->block + i * size, step, all->items, items, sizeof(uint64_t));
        else
            spread(all->block + i * size, step, all->items, items, size);
    }
    all->filled = items * step;
    all->taken = 0;
    return 0;
}

static int64_t read_interleaved(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct interleaver *all = (struct interleaver *)reader;
    size_t done = 0;

    for (size_t bytes = 1; done < size && bytes; done += bytes) {
        int result = all->taken == all->filled ? fill(all, error) : 0;

        if (result < 0)
            return result;
        bytes = min_u64(size - done, all->filled - all->taken);
        memcpy((char *)data + done, all->block + all->taken, bytes);
        all->taken += bytes;
    }
    return (int64_t)done;
}

static int rewind_channels(struct reader *reader, struct error *error)
{
    struct interleaver *all = (struct interleaver *)reader;
    int result = 0;

    all->filled = all->taken = 0;
    for (size_t i = 0; i < all->count && result == 0; i++)
        result = reader_rewind_all(all->channels[i], error);
    return result;
}

static void close_channels(struct reader *reader)
{
    struct interleaver *all = (struct interleaver *)reader;

    for (size_t i = 0; i < all->count; i++)
        reader_close_all(all->channels[i]);
    free(all);
}

struct reader *interleave_new(size_t count, size_t item_bytes)
{
    size_t items = divide_up(BLOCK_BYTES, count * item_bytes);
    struct interleaver *all =
        calloc(1, sizeof *all + count * sizeof(struct reader *) + (count + 1) * items * item_bytes);

    if (!all)
        return NULL;
    all->reader = (struct reader){read_interleaved, rewind_channels, close_channels, NULL};
    all->item_bytes = item_bytes;
    all->block_items = items;
    all->items = (unsigned char *)(all->channels + count);
    all->block = all->items + items * item_bytes;
    return &all->reader;
}

void interleave_add(struct reader *interleaver, struct reader *channel)
{
    struct interleaver *all = (struct interleaver *)interleaver;

    all->channels[all->count++] = channel;
}
