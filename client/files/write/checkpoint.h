/* Gets a file and its sidecar onto the disk, in an order that a power cut cannot make misleading.
 */
#pragma once

#include "client/files/sidecar/writer.h"

#include <stdatomic.h>

/* Give the first two, and zero the rest. */
struct checkpoint {
    const struct outfile *file;
    struct sidecar_writer *notes;

    /* Set by the writer, which may be another thread than the one that syncs. */
    _Atomic uint64_t frames; /* that the sidecar lists */
    atomic_bool has_changed; /* after `frames` */
    atomic_bool has_new_name;

    bool has_failed;
};

int checkpoint_contents(const struct checkpoint *checkpoint, struct error *error);

/* Does nothing unless `has_new_name`. */
int checkpoint_names(struct checkpoint *checkpoint, struct error *error);

/* For a recording: both of those, and then "synced", and `end` unless that is NULL. */
int checkpoint_take(struct checkpoint *checkpoint, const json_t *end, struct error *error);
