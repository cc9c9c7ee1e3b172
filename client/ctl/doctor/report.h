/* What the checks of `doctor` have found so far. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* worth knowing; sigpipe works */
    VERDICT_FAIL,
};

struct doctor {
    const char *runtime_dir;
    const char *config; /* NULL: the default */
    uint32_t device;
    bool has_driver;
    bool gpu_works;
    unsigned failures;
};

void doctor_report(struct doctor *doctor, enum verdict verdict, const char *subject,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));
