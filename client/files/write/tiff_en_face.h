/* Keeps each row of an en-face TIFF at its place in its volume, with blank rows for the missing. */
#pragma once

#include "client/files/write/output.h"

/* As array_append() and array_remove(), which is all that they do to other TIFFs. */
int en_face_append_rows(struct sink_output *output, const struct sigpipe_frame *frames,
                        size_t count, struct error *error);
int en_face_remove_rows(struct sink_output *output, const struct sigpipe_frame *frames,
                        size_t count, struct error *error);

/* Fills the last volume up, and makes a page of each. */
int en_face_split_pages(struct sink_output *output, struct error *error);
