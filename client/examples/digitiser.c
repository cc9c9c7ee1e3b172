/*
 * Feeds the input "adc" as a digitiser would: slots are the board's DMA buffers, several are queued
 * at once, and a record that finds none is an overrun, which consumers see as a gap.
 */
#include <sigpipe.h>

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SAMPLES = 1024,
    LINES = 16,
    BUFFERS = 4,
    RECORDS = 200,
    RECORD_US = 1000
};

/* Stands for the driver's wait: the board has filled the oldest buffer, or had none to fill. */
static void await_record(int16_t *buffer, int record)
{
    usleep(RECORD_US);
    for (int i = 0; buffer && i < SAMPLES * LINES; i++)
        buffer[i] = (int16_t)(8000 * sin(2 * M_PI * (10 + record) * i / SAMPLES));
}

static int capture(struct sigpipe_producer *producer, unsigned *overruns)
{
    struct sigpipe_slot queue[BUFFERS];
    unsigned posted = 0, filled = 0;
    int rc = 0;

    for (int record = 0; record < RECORDS && rc == 0; record++) {
        /* The board does not wait, so neither may this. Post each slot's `data` to the driver. */
        while (posted - filled < BUFFERS &&
               (rc = sigpipe_producer_acquire(producer, &queue[posted % BUFFERS], 0)) == 0)
            posted++;
        if (rc < 0 && rc != -ETIMEDOUT && rc != -EDEADLK)
            break;
        struct sigpipe_slot *oldest = posted > filled ? &queue[filled++ % BUFFERS] : NULL;

        await_record(oldest ? oldest->data : NULL, record);
        if (oldest)
            oldest->tag = (uint64_t)record; /* such as the board's count of triggers */
        *overruns += !oldest;
        rc =
            oldest ? sigpipe_producer_commit(producer, oldest) : sigpipe_producer_skip(producer, 1);
    }
    return rc; /* stop the board here: closing unmaps the buffers that are still queued */
}

int main(void)
{
    struct sigpipe_producer_options options = {.format = "s16", .samples = SAMPLES, .lines = LINES};
    struct sigpipe_producer *producer;
    struct sigpipe_error error;
    unsigned overruns = 0;

    if (sigpipe_producer_open(&producer, "adc", &options, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    if (capture(producer, &overruns) < 0) {
        fprintf(stderr, "%s\n", sigpipe_producer_error(producer));
        sigpipe_producer_abort(producer);
        return 1;
    }
    printf("%d records, %u overruns\n", RECORDS, overruns);
    return sigpipe_producer_close(producer) < 0;
}
