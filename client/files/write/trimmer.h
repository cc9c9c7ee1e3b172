/* A child process that cuts a raw file back to whole frames if this one is killed. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

struct trimmer;

/* SIGKILL can end a write midway, and a raw file has no header to say which part of it counts. */
int trimmer_start(int fd, struct trimmer **trimmer, struct error *error);

/* The size to cut back to. */
void trimmer_set(struct trimmer *trimmer, uint64_t bytes);

/* Accepts NULL. */
void trimmer_stop(struct trimmer *trimmer);
