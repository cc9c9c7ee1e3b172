/* Lays out many arrays in one block of memory. */
#include "daemon/engine/cpu/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void *block_take(struct block *block, bool needed, uint64_t count, size_t size)
{
    const uint64_t margin = ARRAY_MARGIN * sizeof(float);
    uint64_t start = block->bytes + margin;

    if (!needed)
        return NULL;
    block->bytes = round_up(start + count * size + margin, CACHE_LINE);
    return block->memory ? block->memory + start : NULL;
}

struct planes block_take_planes(struct block *block, bool needed, uint64_t count)
{
    struct planes planes;

    planes.re = block_take(block, needed, count, sizeof(float));
    planes.im = block_take(block, needed, count, sizeof(float));
    return planes;
}

bool block_allocate(struct block *block)
{
    size_t alignment = block->bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE;
    void *memory;

    if (posix_memalign(&memory, alignment, block->bytes) != 0)
        return false;
    block->memory = memory;
    if (alignment == HUGE_PAGE)
        madvise(memory, block->bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    /* This also takes the page faults now, and not during a frame. */
    memset(block->memory, 0, block->bytes);
    block->bytes = 0;
    return true;
}
