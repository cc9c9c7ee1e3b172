/*
 * chaos-consumer STREAM NAME lossless|latest: checks every value of every frame, and exits at the
 * first that is wrong. It lists each frame and end mark on standard output, before releasing it:
 * "EVENT PRODUCER SEQUENCE COVERS MISSED RESUMED COMMITTED_NS".
 */
#include "tests/chaos/content.h"

#include <sigpipe.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BINS = SAMPLES / 2 + 1,
    HELD = 3, /* frames kept at once, and checked again at their release */
    WAIT_MS = 10,
    RETRY_US = 5000,
};

#define TOLERANCE 2e-6 /* of a line's largest magnitude */

static int16_t patterns[PATTERNS][SAMPLES];
static double powers[PATTERNS][BINS];
static bool is_raw;

/* The DFT by its definition. */
static void fill_powers(void)
{
    double cosines[SAMPLES], sines[SAMPLES];

    for (unsigned i = 0; i < SAMPLES; i++)
        sincos(2 * M_PI * i / SAMPLES, &sines[i], &cosines[i]);
    for (unsigned pattern = 0; pattern < PATTERNS; pattern++) {
        for (unsigned bin = 0; bin < BINS; bin++) {
            double real = 0, imaginary = 0;

            for (unsigned i = 0; i < SAMPLES; i++) {
                real += patterns[pattern][i] * cosines[i * bin % SAMPLES];
                imaginary += patterns[pattern][i] * sines[i * bin % SAMPLES];
            }
            powers[pattern][bin] = real * real + imaginary * imaginary;
        }
    }
}

/* Whether `got` averages `count` lines, from line `first` of the frame with that tag onwards. */
static bool is_spectrum_of(const float *got, uint64_t tag, unsigned first, unsigned count,
                           double gain)
{
    double sums[BINS] = {0}, largest = 0;

    for (unsigned line = first; line < first + count; line++) {
        const double *power = powers[pattern_of(tag + line / LINES, line % LINES)];

        for (unsigned bin = 0; bin < BINS; bin++)
            sums[bin] += power[bin];
    }
    for (unsigned bin = 0; bin < BINS; bin++) {
        sums[bin] = gain * sqrt(sums[bin] / count);
        largest = sums[bin] > largest ? sums[bin] : largest;
    }
    for (unsigned bin = 0; bin < BINS; bin++)
        if (!(fabs(got[bin] - sums[bin]) <= TOLERANCE * largest))
            return false;
    return true;
}

static uint64_t frames_covered(const struct sigpipe_frame *frame)
{
    return frame->lines * frame->averaged / LINES;
}

static bool is_right_line(const struct sigpipe_frame *frame, size_t line, double gain)
{
    unsigned averaged = (unsigned)frame->averaged;

    if (is_raw)
        return !memcmp((const int16_t *)frame->data + line * SAMPLES,
                       patterns[pattern_of(frame->tag, line)], sizeof patterns[0]);
    return is_spectrum_of((const float *)frame->data + line * BINS,
                          frame->tag + 1 - frames_covered(frame), line * averaged, averaged, gain);
}

/*
 * The driver switches the input's gain between 1 and 2, and nothing else alters results. The
 * generations of an earlier daemon's settings do not show which it was.
 */
static double gain_of(const struct sigpipe_frame *frame)
{
    if (frame->generation >> 31)
        return is_right_line(frame, 0, 1) ? 1 : 2;
    return frame->generation % 2 ? 1 : 2;
}

static bool check(const struct sigpipe_frame *frame, const char *when)
{
    bool right = frame->tag == tag_of(frame->tag >> SEQUENCE_BITS, frame->sequence) &&
                 frame->lines && frame->lines * frame->averaged % LINES == 0;
    double gain = right ? gain_of(frame) : 0;

    for (size_t line = 0; right && line < frame->lines; line++)
        right = is_right_line(frame, line, gain);
    if (!right)
        fprintf(stderr, "frame %" PRIu64 " with tag %#" PRIx64 " is wrong %s\n", frame->sequence,
                frame->tag, when);
    return right;
}

static void list(int event, const struct sigpipe_frame *frame)
{
    printf("%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu32 " %" PRIu64 "\n", event,
           frame->tag >> SEQUENCE_BITS, frame->sequence, frames_covered(frame), frame->missed,
           frame->resumed, frame->timestamp_ns);
}

/* Returns only once something is wrong. */
static void consume(struct sigpipe_consumer *consumer, unsigned most_held)
{
    struct sigpipe_frame frames[HELD];
    uint64_t taken = 0, released = 0;

    for (;;) {
        struct sigpipe_frame *frame = &frames[taken % HELD];
        int event = sigpipe_consumer_next(consumer, frame, WAIT_MS);

        if (event < 0 && event != -ETIMEDOUT && event != -EINTR)
            break;
        if (event == SIGPIPE_FRAME && !check(frame, "on arrival"))
            return;
        if (event >= 0)
            list(event, frame);
        taken += event == SIGPIPE_FRAME;
        if (taken - released < (event == SIGPIPE_FRAME ? most_held : 1))
            continue;
        frame = &frames[released++ % HELD];
        if (!check(frame, "at its release"))
            return;
        if (sigpipe_consumer_release(consumer, frame) < 0)
            break;
    }
    fprintf(stderr, "%s\n", sigpipe_consumer_error(consumer));
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    bool latest = !strcmp(argv[3], "latest");
    struct sigpipe_consumer_options options = {
        .mode = latest ? SIGPIPE_LATEST : SIGPIPE_LOSSLESS,
        .connection.name = argv[2],
    };
    struct sigpipe_consumer *consumer;
    struct sigpipe_error error;
    int rc;

    is_raw = !strcmp(argv[1], "raw");
    setlinebuf(stdout);
    fill_patterns(patterns);
    fill_powers();
    while ((rc = sigpipe_consumer_open(&consumer, argv[1], &options, &error)) == -ECONNREFUSED)
        usleep(RETRY_US);
    if (rc < 0)
        fprintf(stderr, "%s\n", error.message);
    else
        consume(consumer, latest ? 1 : HELD);
    sigpipe_consumer_close(consumer);
    return 1;
}
