/* Gathers the cells of a CSV file. No program here sets a locale, so numbers have a decimal point.
 */
#pragma once

#include "client/files/write/dimension.h"

#define CELL_BYTES 128 /* more than the longest */

/* Give `file`, and zero the rest. */
struct csv_text {
    const struct outfile *file;
    uint64_t total_bytes; /* of the file, with those that wait */
    int failure;
    struct error error;
    size_t waiting;
    char bytes[64 * KIB];
};

/* Adds a cell, and the comma after it. */
__attribute__((format(printf, 2, 3))) void csv_put(struct csv_text *text, const char *format, ...);

/* With few digits where they are enough to give the same number back. */
void csv_put_exact(struct csv_text *text, const char *lead, double value);

/* In seconds, with every digit. */
void csv_put_timestamp(struct csv_text *text, uint64_t ns);

void csv_end_row(struct csv_text *text);

/* Writes what waits. Returns the first failure since the last call. */
int csv_flush(struct csv_text *text, struct error *error);

/* Such as "frequency (Hz)". Returns `title`. */
const char *csv_title(const struct dimension *dimension, char title[CELL_BYTES]);
