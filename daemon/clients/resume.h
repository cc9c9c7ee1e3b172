/*
 * An input's earlier settings. A daemon leaves those that it has in the handover folder, so that
 * its successor can process the frames that were committed under them.
 */
#pragma once

#include "daemon/daemon.h"

/* Call before `config` comes into force. */
void earlier_save(struct handover *handover, const struct config *config);

/* For dispatch_resume(): gives each pipeline of an input a plan for the settings of `meaning`. */
bool earlier_recall(struct daemon *daemon, struct dispatch *dispatch, uint32_t input,
                    uint64_t meaning, uint32_t generation);
