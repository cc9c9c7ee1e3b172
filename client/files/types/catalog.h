/*
 * The arrays of a file that one of client/tools/read has the library for. That is a process of its
 * own, so a damaged file can crash it, or take its memory, and still only get an error.
 */
#pragma once

#include "client/files/types/file_type.h"
#include "common/base/locate.h"

struct catalog {
    enum program tool;
    struct infile *file;
    const char *kind;
    char path[PATH_MAX]; /* by which the tool opens it */
    json_t *content;     /* as client/tools/read/tool.h describes it */
};

/* Takes `opened->file` for itself. Close it after a failure too. */
int catalog_open(struct catalog *catalog, enum program tool, struct opened_file *opened,
                 struct error *error);
void catalog_close(struct catalog *catalog);

/* Has `opened` give the `bytes` of one of the content's arrays, as they are stored. */
int catalog_read(const struct catalog *catalog, const json_t *array, uint64_t bytes,
                 struct opened_file *opened, struct error *error);
