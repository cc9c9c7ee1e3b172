/* Reads a whole file of text into memory. */
#pragma once

#include "common/base/error.h"
#include "common/text/text.h"

#include <stdint.h>
#include <stdio.h>

struct text_file {
    char *memory;
    struct text text; /* without a byte order mark, and with no NUL in it or after it */
};

/* -EFBIG past `limit`, which is whole MiB; -EILSEQ if it is not text. Free it in any case. */
int text_file_read(FILE *file, uint64_t limit, struct text_file *text, struct error *error);
void text_file_free(struct text_file *text);
