/* Puts a source through a private daemon into a sink. */
#pragma once

#include "client/ctl/process/setup.h"
#include "client/files/write/sink.h"

/* The sink has begun, and is finished unless something failed or any frame was lost. */
int process_run(const struct setup *setup, struct source *source, struct sink *sink, bool quiet,
                struct error *error);
