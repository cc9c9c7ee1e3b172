/* The daemon's life: takes the runtime directory, starts its parts, and stops them in order. */
#pragma once

#include "daemon/slots/slots.h"

/* Serves `live`, which is planned, until a signal says to stop. Changes replace it meanwhile. */
int daemon_run(struct setup *live, const char *config_path, const char *runtime_dir,
               struct error *error);
