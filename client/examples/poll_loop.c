/*
 * Counts the frames of the pipeline "spectra" from inside a poll loop that has other work: each
 * line on standard input asks for the totals so far.
 */
#include <sigpipe.h>

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FRAMES_A_TURN = 64
}; /* so that a fast stream cannot keep the loop from its other work */

static uint64_t frames, missed;

/* Only -ETIMEDOUT arms the descriptor. SIGPIPE_FRAME: more may be waiting, so do not sleep. */
static int take_frames(struct sigpipe_consumer *consumer)
{
    struct sigpipe_frame frame;
    int event = SIGPIPE_FRAME;

    for (int i = 0; i < FRAMES_A_TURN && event == SIGPIPE_FRAME; i++) {
        event = sigpipe_consumer_next(consumer, &frame, 0);
        missed += event >= 0 ? frame.missed : 0;
        if (event == SIGPIPE_FRAME) {
            frames++; /* use frame.data here */
            event = sigpipe_consumer_release(consumer, &frame);
        }
    }
    return event;
}

static void report(void)
{
    printf("%" PRIu64 " frames, %" PRIu64 " missed\n", frames, missed);
    fflush(stdout);
}

int main(void)
{
    struct sigpipe_consumer *consumer;
    struct sigpipe_error error;
    char typed[256];
    int event;

    if (sigpipe_consumer_open(&consumer, "spectra", NULL, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = sigpipe_consumer_fd(consumer), .events = POLLIN}};

    while ((event = take_frames(consumer)) == SIGPIPE_FRAME || event == -ETIMEDOUT) {
        if (poll(watched, 2, event == SIGPIPE_FRAME ? 0 : -1) <= 0 || !watched[0].revents)
            continue;
        if (read(STDIN_FILENO, typed, sizeof typed) > 0)
            report();
        else
            watched[0].fd = -1;
    }
    report();
    if (event != SIGPIPE_FINISHED)
        fprintf(stderr, "%s\n", event < 0 ? sigpipe_consumer_error(consumer) : "producer aborted");
    sigpipe_consumer_close(consumer);
    return event != SIGPIPE_FINISHED;
}
