/* Sends 100 frames of a rising tone to the input "camera": 1000 lines of 2048 u16 samples. */
#include <sigpipe.h>

#include <math.h>
#include <stdio.h>

enum {
    SAMPLES = 2048,
    LINES = 1000,
    FRAMES = 100
};

static void fill(uint16_t *samples, int bin)
{
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = (uint16_t)(2048 + 2000 * cos(2 * M_PI * bin * i / SAMPLES));
    for (int i = SAMPLES; i < SAMPLES * LINES; i++)
        samples[i] = samples[i - SAMPLES];
}

int main(void)
{
    struct sigpipe_producer_options options = {.format = "u16", .samples = SAMPLES, .lines = LINES};
    struct sigpipe_producer *producer;
    struct sigpipe_error error;
    struct sigpipe_slot slot;
    int rc = 0;

    if (sigpipe_producer_open(&producer, "camera", &options, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (int frame = 0; frame < FRAMES && rc == 0; frame++) {
        rc = sigpipe_producer_acquire(producer, &slot, SIGPIPE_FOREVER);
        if (rc == 0) {
            fill(slot.data, 100 + frame); /* a camera would write here itself */
            rc = sigpipe_producer_commit(producer, &slot);
        }
    }
    if (rc < 0) {
        fprintf(stderr, "%s\n", sigpipe_producer_error(producer));
        sigpipe_producer_abort(producer);
        return 1;
    }
    return sigpipe_producer_close(producer) < 0;
}
