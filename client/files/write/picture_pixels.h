/* Writes results as a grey PNG: a column for each line, and the channels one below the other. */
#pragma once

#include "client/files/write/outfile.h"
#include "client/files/write/picture_grid.h"

#include <jansson.h>

struct pixels;

/* The lines wait in an unnamed file beside `file`. Free `*pixels` after a failure too. */
int pixels_new(const struct outfile *file, const struct geometry *geometry, uint64_t lines,
               struct picture_style style, struct pixels **pixels, struct error *error);

int pixels_add(struct pixels *pixels, const void *data, uint64_t lines, struct error *error);

/* Floats get levels chosen for them; u8 and u16 are the pixels. */
int pixels_write(struct pixels *pixels, json_t **shown, struct error *error);

/* Accepts NULL. */
void pixels_free(struct pixels *pixels);

/* Of a result that is not complex. */
static inline float result_value(enum sample_type type, const void *data, uint64_t index)
{
    if (type == SAMPLE_U8)
        return ((const uint8_t *)data)[index];
    if (type == SAMPLE_U16)
        return ((const uint16_t *)data)[index];
    return ((const float *)data)[index];
}
