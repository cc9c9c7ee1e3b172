/* Syncs frames before the sidecar that lists them, and both before the sidecar says so. */
#include "client/files/write/checkpoint.h"

#include <errno.h>

int checkpoint_contents(const struct checkpoint *checkpoint, struct error *error)
{
    int result = outfile_sync(checkpoint->file, error);

    return result < 0 ? result : outfile_sync(checkpoint->notes->file, error);
}

/* A link may have led the two to different folders. */
int checkpoint_names(struct checkpoint *checkpoint, struct error *error)
{
    if (!atomic_exchange(&checkpoint->has_new_name, false))
        return 0;
    int result = outfile_sync_name(checkpoint->file, error);

    return result < 0 ? result : outfile_sync_name(checkpoint->notes->file, error);
}

int checkpoint_take(struct checkpoint *checkpoint, const json_t *end, struct error *error)
{
    /* The kernel tells of a failure once, and may have dropped the pages. */
    if (checkpoint->has_failed)
        return error_set(error, -EIO, "%s may not be whole on the disk", checkpoint->file->name);
    bool has_changed = atomic_exchange(&checkpoint->has_changed, false);
    uint64_t frames = checkpoint->frames;
    int result = has_changed ? checkpoint_contents(checkpoint, error) : 0;

    if (result == 0 && has_changed)
        result = sidecar_set_synced(checkpoint->notes, frames, error);
    if (result == 0 && end)
        result = sidecar_finish(checkpoint->notes, end, error);
    if (result == 0 && (end || (has_changed && frames)))
        result = outfile_sync(checkpoint->notes->file, error);
    if (result == 0)
        result = checkpoint_names(checkpoint, error);
    checkpoint->has_failed = result < 0;
    return result;
}
