/* Keeps a producer from committing samples that do not fit its input's `bits` and `shift`. */
#pragma once

#include "common/format/code_fit.h"

#include <sigpipe.h>

/* Zeroed, it has seen no frame. */
struct code_guard {
    bool is_off; /* for frames whose samples stand for nothing */
    struct code_fit_manner manner;

    uint64_t rule; /* from code_fit_rule() */
    struct code_fit fit;
    int verdict;
    struct error why;
};

/* A refusal stands until the rule changes, since not every frame shows that it does not fit. */
int code_guard_check(struct code_guard *guard, uint64_t rule,
                     const struct sigpipe_stream_info *info, const void *frame, uint32_t lines,
                     struct error *error);

/* For sigpipe's own producers, to set its first group or to zero it. */
struct code_guard *producer_code_guard(struct sigpipe_producer *producer);

/* That of the input's newest settings, or 0 until the daemon has told it. No system call. */
uint64_t producer_code_rule(const struct sigpipe_producer *producer);
