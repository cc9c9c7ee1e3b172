/* Reads SigMF recordings, as a pair of files or in an archive. */
#pragma once

#include "client/files/types/catalog.h"

#define SIGMF_META_SUFFIX ".sigmf-meta"
#define SIGMF_DATA_SUFFIX ".sigmf-data"

/* The length of the path without those, where it names a pair, with or without them; else 0. */
size_t sigmf_stem_length(const char *path);

int sigmf_open(struct opened_file *opened, const char *path, struct error *error);

/* Refuses an archive that does not hold one recording. */
int sigmf_open_archive(const struct catalog *catalog, struct opened_file *opened,
                       struct error *error);
