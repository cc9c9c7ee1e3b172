/* CURVE keys, in files of one line of Z85 each. */
#pragma once

#include "client/tools/zmq/peer.h"

/* Reads up to `most` keys, and gives their count. Blank lines and those after a # are left out. */
int keys_load(const char *path, char (*keys)[KEY_TEXT_BYTES], size_t most, struct error *error);
