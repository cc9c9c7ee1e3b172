/* What the checks of `doctor` have found, and how they say it. */
#pragma once

#include "client/cli/messages.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* worth knowing; sigpipe works */
    VERDICT_FAIL,
};

/* What the checks have found so far. */
struct doctor {
    const char *runtime_dir;
    const char *config; /* NULL: the default */
    uint32_t device;
    bool has_driver;
    bool gpu_works;
    unsigned failures;
};

static inline const char *count_verdict(struct doctor *doctor, enum verdict verdict)
{
    doctor->failures += verdict == VERDICT_FAIL;
    return verdict == VERDICT_OK ? "ok" : verdict == VERDICT_NOTE ? "note" : "FAIL";
}

/* Each check says at once what it found, and what to do where that is not well. */
#define report(doctor, verdict, subject, format, ...)                                              \
    (print_line(stdout, "%-5s %-10s " format, count_verdict(doctor, verdict), subject,             \
                ##__VA_ARGS__),                                                                    \
     (void)fflush(stdout))
