/* The grid of numbers that a picture shows: a frame, a list, an en-face image or a waterfall. */
#pragma once

#include "client/flow/latest_frame.h"
#include "client/tools/view/rows.h"

enum sheet_kind {
    SHEET_FRAME,
    SHEET_LIST,      /* what was searched, as one channel. A cell with no detection is NaN */
    SHEET_ENFACE,    /* a line for each B-scan, and a bin for each line of that */
    SHEET_WATERFALL, /* `data` is a struct rows of one channel. The newest line is the first */
};

struct sheet {
    enum sheet_kind kind;
    const struct latest_frame *latest; /* says what the numbers are */
    const void *data;
    uint32_t lines;
    uint32_t channels;
    uint32_t bins;
    uint32_t grain;     /* bins for each value: 1, but in a very wide waterfall */
    uint32_t rows_each; /* of a waterfall, in a line */
};

/* Of the frame in hand, be it a list or not. */
struct sheet sheet_of_frame(const struct latest_frame *latest);

/* With at most `pixels` lines. */
struct sheet sheet_of_waterfall(const struct latest_frame *latest, const struct rows *rows,
                                uint32_t pixels);

/* One of the rows of a waterfall's line, or NULL. */
const struct row *sheet_waterfall_row(const struct sheet *sheet, uint32_t line, uint32_t which);

/* The stretch counts values. NaN where there is none. */
void sheet_read(const struct sheet *sheet, struct stretch stretch, float *out);

/* Whether its lines are spectra, which have peaks with widths, and may start with an offset. */
bool sheet_has_spectra(const struct sheet *sheet, uint32_t channel);
