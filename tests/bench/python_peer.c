/*
 * The C side of python_consumer.py.
 *
 *   python-peer produce INPUT                     commits reference frames until it is killed
 *   python-peer consume STREAM WARM_UP SECONDS    prints the frames a second that it took
 */
#include "common/base/clock.h"

#include <sigpipe.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLES 2048

static int fail(const char *message)
{
    fprintf(stderr, "python-peer: %s\n", message);
    return 1;
}

/* As with a camera's DMA, filling costs the CPU nothing: each slot is written only once. */
static int produce(const char *input)
{
    struct sigpipe_producer_options options = {.format = "u16", .samples = SAMPLES};
    struct sigpipe_producer *producer;
    struct sigpipe_error error;
    struct sigpipe_slot slot;

    if (sigpipe_producer_open(&producer, input, &options, &error) < 0)
        return fail(error.message);
    while (sigpipe_producer_acquire(producer, &slot, SIGPIPE_FOREVER) == 0) {
        uint16_t *samples = slot.data;

        if (!samples[0])
            for (size_t i = 0; i < slot.bytes / sizeof *samples; i++)
                samples[i] = (uint16_t)(1 + i * i % 4093);
        if (sigpipe_producer_commit(producer, &slot) < 0)
            break;
    }
    return fail(sigpipe_producer_error(producer));
}

/* Negative after a failure. */
static double take_for(struct sigpipe_consumer *consumer, double seconds)
{
    uint64_t began_ns = clock_now_ns();
    struct sigpipe_frame frame;
    double frames = 0, elapsed = 0;

    while (elapsed < seconds) {
        if (sigpipe_consumer_next(consumer, &frame, SIGPIPE_FOREVER) != SIGPIPE_FRAME)
            return -1;
        (void)*(const volatile char *)frame.data;
        sigpipe_consumer_release(consumer, &frame);
        frames++;
        elapsed = (double)(clock_now_ns() - began_ns) / NS_PER_S;
    }
    return frames / elapsed;
}

static int consume(const char *stream, double warm_up, double seconds)
{
    struct sigpipe_consumer *consumer;
    struct sigpipe_error error;

    if (sigpipe_consumer_open(&consumer, stream, NULL, &error) < 0)
        return fail(error.message);
    double rate = take_for(consumer, warm_up) < 0 ? -1 : take_for(consumer, seconds);

    sigpipe_consumer_close(consumer);
    if (rate < 0)
        return fail("the stream ended");
    printf("%f\n", rate);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "produce") == 0)
        return produce(argv[2]);
    if (argc == 5 && strcmp(argv[1], "consume") == 0)
        return consume(argv[2], strtod(argv[3], NULL), strtod(argv[4], NULL));
    return fail("usage: python-peer produce INPUT | consume STREAM WARM_UP SECONDS");
}
