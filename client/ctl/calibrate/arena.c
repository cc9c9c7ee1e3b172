/* Working memory for one calibration, freed all at once. */
#include "client/ctl/calibrate/arena.h"

#include "client/cli/messages.h"
#include "common/base/error.h"
#include "common/reference/fft.h"

#include <stdlib.h>
#include <string.h>

struct arena_block {
    struct arena_block *older;
    max_align_t data[];
};

static struct arena_block *blocks;
static struct reference_fft *fft;
static size_t fft_size;

static void *or_exit(void *memory)
{
    if (memory)
        return memory;
    print_message("out of memory");
    exit(EXIT_FAILED);
}

void *arena_alloc(size_t count, size_t size)
{
    struct arena_block *block = or_exit(calloc(1, sizeof *block + count * size));

    block->older = blocks;
    blocks = block;
    return block->data;
}

void *arena_copy(const void *from, size_t count, size_t size)
{
    return memcpy(arena_alloc(count, size), from, count * size);
}

void arena_fft(double complex *values, size_t size)
{
    if (size != fft_size) {
        reference_fft_close(fft);
        fft = or_exit(reference_fft_open(size));
        fft_size = size;
    }
    reference_fft_run(fft, values);
}

struct arena_block *arena_mark(void)
{
    return blocks;
}

void arena_free_since(const struct arena_block *mark)
{
    while (blocks != mark) {
        struct arena_block *older = blocks->older;

        free(blocks);
        blocks = older;
    }
}

void arena_free_all(void)
{
    reference_fft_close(fft);
    fft = NULL;
    fft_size = 0;
    arena_free_since(NULL);
}
