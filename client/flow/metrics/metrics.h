/* The command `metrics`, as far as sigpiped-ctl and the program that listens share it. */
#pragma once

#include "client/cli/args.h"
#include "client/flow/metrics/follower.h"

struct metrics {
    const char *runtime_dir;
    const char *listen; /* NULL without --listen */
    struct stream_names levels;
    struct follower followers[LIMIT_STREAMS];
};

void metrics_parse(char **words, struct metrics *metrics);

/*
 * Begins to follow the streams of --levels, or refuses one. Without --listen it also waits for a
 * frame of each. A daemon that is away is no failure. Call metrics_close() in any case.
 */
int metrics_open(struct metrics *metrics, struct error *error);

/* Asks the daemon, and prints Prometheus text. Where that fails it prints sigpipe_up 0. */
int metrics_print(struct metrics *metrics, FILE *file, struct error *error);

void metrics_close(struct metrics *metrics);
