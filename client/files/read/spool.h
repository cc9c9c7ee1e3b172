/* Unnamed temporary files, for what cannot be read as it comes. */
#pragma once

#include "client/files/read/infile.h"

/* Returns the descriptor of an empty file with room for `bytes`, which may be SIZE_UNKNOWN. */
int spool_create(uint64_t bytes, struct error *error);

/* Appends to such a file, and fails after a request to stop. */
int spool_write(int fd, const void *data, size_t size, struct error *error);

/* Takes the descriptor over, to read what was written. Close `*file` after a failure too. */
int spool_open(int fd, struct infile **file, struct error *error);

/* All three, for the rest of `reader`. */
int spool_copy(struct reader *reader, uint64_t bytes, struct infile **file, struct error *error);
