/* Writes results as a picture: bare pixels in a PNG, or a plot with axes. */
#pragma once

#include "client/files/write/outfile.h"
#include "common/format/format.h"

#include <jansson.h>
#include <sigpipe.h>

enum orientation {
    ORIENTATION_AUTO,
    ORIENTATION_UP,
    ORIENTATION_DOWN,
};

struct picture_options {
    bool axes;
    enum orientation orientation; /* of the bins */
    bool has_frames;              /* that mean something, and are not only parts of the lines */
};

struct picture;

/* "png", "svg" or "pdf", by the path's ending in any letter case; NULL where it is no picture. */
const char *picture_container(const char *path);

/* From the flags --axes and --orientation, which may be NULL, for the file at `path`. */
int picture_read_flags(const char *path, bool axes, const char *orientation,
                       struct picture_options *options, struct error *error);

/*
 * `lines` is how many are to come, or 0 where that is unknown. `description` must outlive the
 * picture. Free that after a failure too.
 */
int picture_new(const struct outfile *file, const struct picture_options *options,
                json_t *description, const struct geometry *geometry, uint64_t lines,
                struct picture **picture, struct error *error);

int picture_add(struct picture *picture, const struct sigpipe_frame *frame, struct error *error);

/* `*shown` is for the sidecar: the levels, and which way the bins run. */
int picture_write(struct picture *picture, json_t **shown, struct error *error);

/* Accepts NULL. */
void picture_free(struct picture *picture);
