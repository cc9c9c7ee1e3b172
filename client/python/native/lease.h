/* A lease: holds a slot for as long as an array refers to it, and the memory for longer. */
#pragma once

#include "client/python/native/native.h"

extern PyType_Spec lease_spec;
extern PyTypeObject *lease_type;

/* These two raise on failure, and leave the frame or slot with the caller. */
struct lease *lease_of_frame(struct client *client, const struct sigpipe_frame *frame);
struct lease *lease_of_slot(struct client *client, const struct sigpipe_slot *slot);

/* Stops counting the slot as held, and tells the library nothing. */
void lease_unlink(struct lease *lease);

/* Releases the frame or cancels the slot, and returns what the library did. */
int lease_hand_back(struct lease *lease);
