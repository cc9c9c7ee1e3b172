/* Writes results as a grey PNG: a column for each line, and the channels one below the other. */
#pragma once

#include "client/files/write/outfile.h"
#include "common/format/format.h"

#include <jansson.h>

#define LIMIT_PICTURE_SIDE 65535 /* pixels; many viewers open nothing larger */

struct picture;

/* Checks that so many lines, or 0 where that is unknown, of a result can be a picture. */
int picture_check(const struct geometry *geometry, uint64_t lines, struct error *error);

/* The lines wait in an unnamed file beside `file`. Free `*picture` after a failure too. */
int picture_new(const struct outfile *file, const struct geometry *geometry, bool bins_upward,
                struct picture **picture, struct error *error);

int picture_add(struct picture *picture, const void *data, uint64_t lines, struct error *error);

/* Floats get levels chosen for them; u8 and u16 are the pixels. `*shown` is for the sidecar. */
int picture_write(struct picture *picture, json_t **shown, struct error *error);

/* Accepts NULL. */
void picture_free(struct picture *picture);
