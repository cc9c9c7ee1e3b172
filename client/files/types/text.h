/* Tells text from raw samples that happen to be printable. */
#pragma once

#include "client/files/read/infile.h"

/* How long a look ahead may wait for a pipe, so that a slow stream of samples is not held up. */
uint64_t text_deadline_ns(void);

/* Whether the file begins with words or numbers. With `has_format`, it takes more to show that. */
bool text_begins(struct infile *file, bool has_format);

/* Whether it begins with PSRDADA's header. */
bool text_is_dada(struct infile *file);
