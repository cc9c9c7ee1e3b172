/*
 * Gives each slot a second address, which NumPy arrays use in place of the library's.
 *
 * An array cannot be told to move, and may outlive its slot, its client and its daemon. A view
 * belongs to none of them, and a private copy can take its place under the array at any time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A prime, so that no slot size crowds a few entries. A process may have only 65,530 mappings. */
#define VIEW_CACHE_ENTRIES 4093

struct view {
    const char *slot; /* the library's address; NULL once the view is private */
    uint64_t pool;
    char *data; /* NULL: no view */
    size_t bytes;
};

/* Views of one pool's slots, kept because a new one faults in each of its pages again. */
struct view_cache {
    uint64_t pool;
    struct view entries[VIEW_CACHE_ENTRIES];
};

/* `pool` names the memory that `slot` lies in: a later pool may lie at the same address. */
int view_open(struct view *view, struct view_cache *cache, uint64_t pool, const void *slot,
              size_t bytes);

/* Puts a copy where the slot was seen. Other threads may be reading meanwhile. */
int view_make_private(struct view *view, bool writable);

/* `cache` may be NULL. */
void view_close(struct view *view, struct view_cache *cache);

void view_cache_clear(struct view_cache *cache);
