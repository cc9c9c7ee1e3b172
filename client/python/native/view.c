/* Maps slots a second time, and swaps such a mapping for a private copy. */
#include "client/python/native/view.h"

#include "common/base/numbers.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOT_ALIGNMENT 256

struct pages {
    char *start;
    size_t bytes;
};

static struct pages pages_around(const char *data, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t lead = (uintptr_t)data % page;

    return (struct pages){(char *)data - lead, round_up(lead + bytes, page)};
}

static void unmap(struct view *view)
{
    if (view->data) {
        struct pages pages = pages_around(view->data, view->bytes);

        munmap(pages.start, pages.bytes);
    }
    *view = (struct view){0};
}

static struct view *entry_for(struct view_cache *cache, const char *slot, size_t bytes)
{
    return &cache->entries[(uintptr_t)slot / round_up(bytes, SLOT_ALIGNMENT) % VIEW_CACHE_ENTRIES];
}

void view_cache_clear(struct view_cache *cache)
{
    for (size_t i = 0; i < VIEW_CACHE_ENTRIES; i++)
        if (cache->entries[i].data)
            unmap(&cache->entries[i]);
}

int view_open(struct view *view, struct view_cache *cache, uint64_t pool, const void *slot,
              size_t bytes)
{
    struct view *entry = entry_for(cache, slot, bytes);

    if (pool != cache->pool) {
        view_cache_clear(cache);
        cache->pool = pool;
    }
    if (entry->slot == slot && entry->bytes == bytes) {
        *view = *entry;
        *entry = (struct view){0};
        return 0;
    }
    struct pages pages = pages_around(slot, bytes);
    /* An old size of 0 asks for the same shared pages again, with the same protection. */
    char *start = mremap(pages.start, 0, pages.bytes, MREMAP_MAYMOVE);

    if (start == MAP_FAILED)
        return -errno;
    *view = (struct view){slot, pool, start + ((const char *)slot - pages.start), bytes};
    return 0;
}

int view_make_private(struct view *view, bool writable)
{
    struct pages pages = pages_around(view->data, view->bytes);
    char *copy = mmap(NULL, pages.bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (copy == MAP_FAILED)
        return -errno;
    memcpy(copy + (view->data - pages.start), view->data, view->bytes);
    if ((!writable && mprotect(copy, pages.bytes, PROT_READ) < 0) ||
        mremap(copy, pages.bytes, pages.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) ==
            MAP_FAILED) {
        int cause = errno;

        munmap(copy, pages.bytes);
        return -cause;
    }
    view->slot = NULL;
    return 0;
}

void view_close(struct view *view, struct view_cache *cache)
{
    if (cache && view->slot && view->pool == cache->pool) {
        struct view *entry = entry_for(cache, view->slot, view->bytes);

        unmap(entry);
        *entry = *view;
        *view = (struct view){0};
    }
    unmap(view);
}
