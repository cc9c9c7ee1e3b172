/* The command `metrics`, as far as sigpiped-ctl and the program that listens share it. */
#pragma once

#include "client/cli/args.h"

/* `*listen` stays NULL without --listen. */
struct args metrics_parse(char **words, const char **listen);

/* Asks the daemon, and prints Prometheus text. Where that fails it prints sigpipe_up 0. */
int metrics_print(const char *runtime_dir, FILE *file, struct error *error);
