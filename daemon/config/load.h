/* Reads the daemon's config files into checked settings and compiled recipes. */
#pragma once

#include "daemon/config/config.h"

struct draft;

/* Reads `path`, then conf.d/NAME.conf beside it in order of name. Errors begin "file:line: ". */
int config_load(const char *path, struct config **config, struct error *error);

/* The same, where `file` holds the text of `path`. */
int config_read(FILE *file, const char *path, struct config **config, struct error *error);

/* Checks the sections against each other and compiles them. The draft is still to be freed. */
int config_from_draft(struct draft *draft, struct config **config, struct error *error);
