/* Detections in CSV: a row for each, with its frame and where it lies. */
#pragma once

#include "client/files/write/csv_text.h"
#include "client/files/write/output.h"

void csv_put_list_header(struct csv_text *text, const struct sink_output *output);

/* `description` is that of the frame's own settings. `is_uneven`: its number tells no time. */
void csv_put_list(struct csv_text *text, const struct sink_output *output,
                  const json_t *description, const struct sigpipe_frame *frame,
                  const struct line_times *times);
