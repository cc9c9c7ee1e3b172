/* A part whose pieces lie in the engine's own memory, where no client can write. */
#pragma once

#include "common/recipe/backend.h"

struct private_part {
    struct part part; /* of the pieces below */
    struct piece inputs[PART_MAX_PIECES];
    struct piece outputs[PART_MAX_PIECES];

    char *data; /* the inputs, outputs, head and tail, in turn */
    size_t bytes;
    struct backend_memory *memory;
};

/*
 * Points every piece at zeros with room for its lines. Where `is_sparse`, only the pages that are
 * written take memory. False without memory.
 */
bool private_part_map(struct private_part *own, const struct contract *contract, bool is_sparse);
/* Readies that memory for the back end, as the daemon's slots are. */
int private_part_share(struct private_part *own, struct backend *backend, struct error *error);
/* Accepts one that is not mapped. */
void private_part_unmap(struct private_part *own, struct backend *backend);
