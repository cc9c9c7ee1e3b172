/* Reads SigMF's metadata. */
#pragma once

#include "client/files/read/metadata.h"

#include <limits.h>

/* The data file, and its bytes that are not samples. */
struct sigmf_dataset {
    char name[NAME_MAX + 1]; /* "": as the metadata's */
    uint64_t header;
    uint64_t trailer;
    bool has_sidecar; /* which lists its gaps and changes, so that they need not be refused */
};

/* Give `has_sidecar`, and zero the rest. */
int sigmf_read_meta(FILE *file, struct metadata *metadata, struct sigmf_dataset *dataset,
                    struct error *error);
