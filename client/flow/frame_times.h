/* Keeps when the lines of a frame began, which the library tells only while the frame is held. */
#pragma once

#include "common/ipc/line_times.h"

#include <sigpipe.h>

/* All zeros for a frame of an input. */
static inline struct line_times frame_times(struct sigpipe_consumer *consumer,
                                            const struct sigpipe_frame *frame)
{
    struct sigpipe_line_time first;
    struct sigpipe_line_time later = {0};

    if (sigpipe_consumer_line_time(consumer, frame, 0, &first) < 0)
        return (struct line_times){0};
    if (first.even_lines != NO_SPLIT)
        sigpipe_consumer_line_time(consumer, frame, first.even_lines, &later);
    return (struct line_times){.first = {first.timestamp_ns, first.sample},
                               .later = {later.timestamp_ns, later.sample},
                               .step = first.step,
                               .sample_seconds = first.sample_seconds,
                               .split = first.even_lines};
}
