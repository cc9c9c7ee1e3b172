/* One bin of many lines, through the steps from line_fft to combine. */
#pragma once

#include "common/reference/joins.h"

struct column;

/* Frames of a job that follow each other. */
struct frame_span {
    uint32_t first;
    uint32_t count;
    uint64_t first_line; /* of the job */
    uint64_t lines;
};

/* Whether the recipe moves or transforms the lines of a frame. Else frames need not be known. */
bool column_needs_frames(const struct recipe *recipe);
/* Of the results that are made from the column. */
uint32_t column_channels(const struct reference *reference);
/* After so many of the lines that `frames` become, they repeat or end. */
uint64_t column_period(const struct reference *reference, struct frame_span frames);

/* For spans with a period of up to `period`. NULL without memory. */
struct column *column_open(const struct reference *reference, uint64_t period);
void column_close(struct column *column);

/*
 * The lines of the first channel in the reference's bin `which`; each other channel is a cell
 * further on. They last until the next call.
 */
struct series column_of(struct column *column, struct frame_span frames, uint32_t which);
