/* What one daemon gave a client: its rings and the stream's slots, mapped while any is held. */
#pragma once

#include "common/ipc/message.h"
#include "common/ipc/shm.h"
#include "common/ipc/wire.h"

#include <sigpipe.h>

struct attachment {
    struct attachment *older;
    struct wire_welcome welcome;
    struct sigpipe_stream_info info;
    struct shm link_memory;
    struct shm slot_memory;
    struct link link;
    uint64_t serial; /* which of the client's attachments this is, from 1 */
    uint32_t kept;   /* slots that the user holds, or that wait to be sent again */
    uint64_t doubts_read;
    uint64_t checks_asked;
    uint64_t receipts[]; /* for each slot: nonzero while the user holds it, and new each time */
};

/* The caller closes the descriptors that it leaves in `fds`. */
int attachment_open(struct attachment **attachment, const struct wire_welcome *welcome,
                    struct message_fds *fds, bool writable, struct error *error);
void attachment_close(struct attachment *attachment);

static inline void *attachment_slot(const struct attachment *attachment, uint32_t slot)
{
    return (char *)attachment->slot_memory.data + slot * attachment->welcome.slot_bytes;
}

static inline size_t attachment_frame_bytes(const struct attachment *attachment, uint32_t lines)
{
    return divide_up(lines * attachment->info.line_bits, 8);
}
