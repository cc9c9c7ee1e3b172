/* The files of page/, which embed.py puts into the program. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name;
    const char *type;
    const unsigned char *content;
    size_t bytes;
};

/* Ends with a NULL name. */
extern const struct page_file page_files[];
