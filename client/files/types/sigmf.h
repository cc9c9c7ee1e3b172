/* Reads SigMF recordings, as a pair of files or in an archive. */
#pragma once

#include "client/files/types/catalog.h"

/* Opens `file` itself. Returns 1, or 0 where `path` does not name a SigMF pair. */
int sigmf_open(struct opened_file *opened, const char *path, struct error *error);

/* Whether no file has this name, but SigMF metadata has it before its suffix. */
bool sigmf_is_stem(const char *path);

/* Refuses an archive that does not hold one recording. */
int sigmf_open_archive(const struct catalog *catalog, struct opened_file *opened,
                       struct error *error);
