/* A progress bar on standard error, drawn only on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    bool enabled;
    bool drawn;
    uint64_t total_lines; /* 0: unknown */
    uint64_t started_ns;
    uint64_t drawn_ns;
};

void progress_start(struct progress *progress, uint64_t total_lines);

/* Cheap to call often: it draws a few times a second. */
void progress_show(struct progress *progress, uint64_t lines);

void progress_erase(struct progress *progress);
