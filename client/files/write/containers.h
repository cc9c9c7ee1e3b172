/* The table of containers. */
#pragma once

#include "client/files/write/output.h"

/* By the path's ending, in any letter case. One that promises what cannot be written is refused. */
int container_find(const char *path, bool live, const struct container **container,
                   struct error *error);

/* The only one that a pipe takes. */
extern const struct container raw_container;
