/* Draws the progress bar. */
#include "client/cli/progress.h"

#include "common/base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

static const char full_bar[] = "##############################";

void progress_start(struct progress *progress, uint64_t total_lines)
{
    *progress = (struct progress){
        .enabled = isatty(STDERR_FILENO), .total_lines = total_lines, .started_ns = clock_now_ns()};
}

void progress_show(struct progress *progress, uint64_t lines)
{
    const int width = sizeof full_bar - 1;
    uint64_t now = progress->enabled ? clock_now_ns() : 0;

    if (now < progress->drawn_ns + REDRAW_NS)
        return;
    progress->drawn = true;
    progress->drawn_ns = now;
    if (!progress->total_lines || !lines) {
        fprintf(stderr, ERASE_LINE "%" PRIu64 " lines", lines);
        return;
    }
    double done = (double)lines / (double)progress->total_lines;
    double seconds = (double)(now - progress->started_ns) / NS_PER_S;

    fprintf(stderr, ERASE_LINE "[%-*.*s] %3.0f%%  %" PRIu64 " lines  %.0f s left", width,
            (int)(done * width), full_bar, 100 * done, lines, seconds / done - seconds);
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
