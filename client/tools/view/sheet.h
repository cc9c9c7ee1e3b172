/* The grid of numbers that a picture shows: a frame, the cells of a list, or an en-face image. */
#pragma once

#include "client/flow/latest_frame.h"

enum sheet_kind {
    SHEET_FRAME,
    SHEET_LIST,   /* what was searched, as one channel. A cell with no detection is NaN */
    SHEET_ENFACE, /* a line for each B-scan, and a bin for each line of that */
};

struct sheet {
    enum sheet_kind kind;
    const struct latest_frame *latest; /* says what the numbers are */
    const void *data;
    uint32_t lines;
    uint32_t channels;
    uint32_t bins;
};

/* Of the frame in hand, be it a list or not. */
struct sheet sheet_of_frame(const struct latest_frame *latest);

void sheet_read(const struct sheet *sheet, struct stretch stretch, float *out);

/* Whether its lines are spectra, which have peaks with widths, and may start with an offset. */
bool sheet_has_spectra(const struct sheet *sheet);

/* What the page calls the numbers. `to_db`: linear levels are shown in decibels. */
const char *sheet_quantity(const struct values *values, bool to_db);

static inline bool values_are_linear(const struct values *values)
{
    return values_are_levels(values) && values->scale != SCALE_DB;
}
