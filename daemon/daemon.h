/* The daemon's life: takes the runtime directory, starts its parts, and stops them in order. */
#pragma once

#include "daemon/slots/setup.h"

/* Serves `live`, which is planned and which changes replace, until a signal says to stop. */
int daemon_run(struct setup *live, const char *config_path, const char *runtime_dir,
               struct error *error);
