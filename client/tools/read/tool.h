/*
 * What the readers share. `sigpipe-read-KIND` reads paths, each with a NUL after it. For each it
 * prints a catalogue: its length as a uint32_t, and then JSON.
 *
 *   {"are_channels": BOOL, "arrays": [{"name": TEXT, ...}, ...]}
 *
 * An array has `shape`, `kind` and `item_bytes` as NumPy has them, and may have `big_endian`,
 * `fortran_order`, `is_image`, `is_matlab` and `is_axis`. A single number has its `value`. A member
 * of an archive has `bytes`. Anything that cannot be read has a `problem`, and `is_nested` if
 * numbers may be inside it. A `remark` is for the user.
 *
 * Items that lie in the file as they are have an `offset`. If they have `has_checksum` too,
 * `sigpipe-read-KIND FILE NAME check` tests it. Others are printed by `sigpipe-read-KIND FILE
 * NAME`, whose standard output is a file where they have `needs_file`, and else a pipe.
 */
#pragma once

#include "common/base/error.h"
#include "common/format/npy.h"

#include <errno.h>
#include <jansson.h>

struct format_reader {
    int (*list)(const char *path, json_t *catalog, struct error *error);
    int (*print)(const char *path, const char *name, struct error *error);
    int (*check)(const char *path, const char *name, struct error *error); /* may be NULL */
};

int tool_read_main(const struct format_reader *reader, char **argv);

/* Adds an entry, and returns it. `header` may be NULL. */
json_t *catalog_add(json_t *catalog, const char *name, const struct npy_header *header);

/* Sets a member of text, whatever bytes that has. */
void catalog_set_text(json_t *entry, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Gives room for a block to print, or NULL. Each call must ask for the same `most_bytes`. */
void *block_take(size_t most_bytes);
int block_print(size_t bytes, struct error *error);
