/* Writes results as a grey PNG: a column for each line, and the channels one below the other. */
#pragma once

#include "client/files/write/outfile.h"
#include "common/format/format.h"

#include <jansson.h>
#include <sigpipe.h>

#define LIMIT_PICTURE_SIDE 65535 /* pixels; many viewers open nothing larger */

struct picture_options {
    bool axes;
    bool bins_upward;
};

struct picture;

/* "png", "svg" or "pdf", by the path's ending in any letter case; NULL where it is no picture. */
const char *picture_container(const char *path);

/* Checks that so many lines, or 0 where that is unknown, of a result can be a picture. */
int picture_check(const struct geometry *geometry, uint64_t lines, struct error *error);

/* `lines` is how many are to come, or 0 where that is unknown. Free it after a failure too. */
int picture_new(const struct outfile *file, const struct picture_options *options,
                json_t *description, const struct geometry *geometry, uint64_t lines,
                struct picture **picture, struct error *error);

int picture_add(struct picture *picture, const struct sigpipe_frame *frame, struct error *error);

/* Floats get levels chosen for them; u8 and u16 are the pixels. `*shown` is for the sidecar. */
int picture_write(struct picture *picture, json_t **shown, struct error *error);

/* Accepts NULL. */
void picture_free(struct picture *picture);
