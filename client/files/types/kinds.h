/* The kinds of file that are known, and so never taken for raw samples. */
#pragma once

#include "client/files/types/file_type.h"

struct file_kind {
    const char *name;     /* follows "this is" */
    const char *suffixes; /* with a space after each; or NULL */
    /* The bytes that it begins with, '?' for any; or NULL. They are too many to come by chance, */
    const char *start;
    size_t start_bytes;
    bool (*confirm)(struct infile *file); /* or else this looks further */
    file_type_open *open;
    const char *remedy; /* where it is not read */
};

/* The first kind that the file's next bytes fit, or NULL. */
const struct file_kind *kind_by_content(struct infile *file);

/* The first kind that has the path's suffix, or NULL. */
const struct file_kind *kind_by_name(const char *path);
