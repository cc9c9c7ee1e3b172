/* Prints the strongest bin in the first line of each frame of the pipeline "spectra". */
#include <sigpipe.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_BIN = 2
}; /* past the window's share of DC */

static uint32_t strongest(const float *line, uint32_t bins)
{
    uint32_t best = FIRST_BIN;

    for (uint32_t bin = FIRST_BIN; bin < bins; bin++)
        if (line[bin] > line[best])
            best = bin;
    return best;
}

int main(void)
{
    struct sigpipe_consumer *consumer;
    struct sigpipe_error error;
    struct sigpipe_frame frame;
    int event;

    if (sigpipe_consumer_open(&consumer, "spectra", NULL, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    while ((event = sigpipe_consumer_next(consumer, &frame, SIGPIPE_FOREVER)) == SIGPIPE_FRAME) {
        printf("frame %" PRIu64 ": bin %" PRIu32 ", %" PRIu64 " missed\n", frame.sequence,
               strongest(frame.data, frame.info->samples), frame.missed);
        sigpipe_consumer_release(consumer, &frame);
    }
    if (event < 0)
        fprintf(stderr, "%s\n", sigpipe_consumer_error(consumer));
    sigpipe_consumer_close(consumer);
    return event != SIGPIPE_FINISHED;
}
