/* The shelves that open pages use: one for each stream, shared by all. Any thread may call. */
#pragma once

#include "client/tools/view/shelf.h"

#define MOST_SHELVES 16

struct shelf_place {
    struct shelf *shelf; /* NULL: vacant */
    unsigned borrowers;
    uint64_t expires_ns;
};

/* Give the first three, and zero the rest. */
struct shelves {
    const char *runtime_dir;
    uint64_t most_bytes; /* of each */
    pthread_mutex_t lock;
    struct shelf_place all[MOST_SHELVES];
};

/* Opens the stream's shelf if need be. It is attached, and locked until shelves_return(). */
int shelves_borrow(struct shelves *shelves, const char *stream, struct shelf **shelf,
                   struct error *error);
void shelves_return(struct shelves *shelves, struct shelf *shelf);

/* Closes those that no page has used for a while. */
void shelves_sweep(struct shelves *shelves);

/* Once no other thread is left. */
void shelves_free(struct shelves *shelves);
