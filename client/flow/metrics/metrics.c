/* The command `metrics`, as far as sigpiped-ctl and the program that listens share it. */
#include "client/flow/metrics/metrics.h"

#include "client/cli/control.h"
#include "client/cli/stop.h"
#include "client/flow/metrics/counters.h"
#include "client/flow/metrics/gauges.h"

#include <string.h>

#define DEFAULT_PORT "9753"

void metrics_parse(char **words, struct metrics *metrics)
{
    static char default_listen[] = "--listen=" DEFAULT_PORT;
    const struct usage usage = {
        .command = "metrics",
        .about = "Prints the daemon's counters and its inputs' levels as Prometheus text, or "
                 "serves them over HTTP.",
        .flags = {{"listen", "[[HOST:]PORT]",
                   "serve /metrics; on loopback unless a host is given, port " DEFAULT_PORT,
                   .text = &metrics->listen},
                  {"levels", "STREAM", "add its bands or its count of detections; may be repeated",
                   .streams = &metrics->levels}},
    };

    /* A bare --listen takes the default address. */
    for (char **word = words; *word; word++)
        if (strcmp(*word, "--listen") == 0 && (!word[1] || word[1][0] == '-'))
            *word = default_listen;
    *metrics = (struct metrics){0};
    metrics->runtime_dir = args_parse(&usage, words).runtime_dir;
    for (size_t i = 0; i < metrics->levels.count; i++)
        metrics->followers[i] =
            (struct follower){metrics->levels.items[i], metrics->runtime_dir, !metrics->listen,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

int metrics_open(struct metrics *metrics, struct error *error)
{
    struct follower *end = metrics->followers + metrics->levels.count;
    int result = metrics->listen || metrics->levels.count ? stop_install(error) : 0;

    for (struct follower *each = metrics->followers; result == 0 && each < end; each++) {
        result = follower_attach(each, error);
        if (result == -ECONNREFUSED || result == -ECONNRESET || result == -ETIMEDOUT)
            result = 0;
        else if (result < 0)
            error_prefix(error, "--levels");
    }
    for (struct follower *each = metrics->followers; result == 0 && each < end; each++)
        if (metrics->listen || each->consumer)
            result = follower_start(each, error);
    for (struct follower *each = metrics->followers; result == 0 && each < end; each++)
        if (!metrics->listen)
            follower_join(each);
    return result;
}

int metrics_print(struct metrics *metrics, FILE *file, struct error *error)
{
    json_t *state = NULL;
    int result = control_ask_state(metrics->runtime_dir, &state, error);

    counters_print(file, result == 0 ? state : NULL);
    gauges_print(file, metrics->followers, metrics->levels.count, result == 0);
    json_decref(state);
    return result;
}

void metrics_close(struct metrics *metrics)
{
    if (metrics->levels.count)
        stop_request();
    for (size_t i = 0; i < metrics->levels.count; i++)
        follower_free(&metrics->followers[i]);
}
