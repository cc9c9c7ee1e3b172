/* The checks of `doctor`. Each reports what it found, and what to do where that is not well. */
#pragma once

#include "common/settings/tuning.h"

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

/* machine.c: what the kernel tells. */
void check_driver(struct doctor *doctor);
void check_device_nodes(struct doctor *doctor);
void check_memory(struct doctor *doctor);
void check_link_width(struct doctor *doctor);

/* trials.c: what sigpipe's own programs find. */
void check_cuda(struct doctor *doctor);
void check_link_speed(struct doctor *doctor);
void check_self_test(struct doctor *doctor, enum engine_choice engine);
void check_config(struct doctor *doctor);
void check_daemon(struct doctor *doctor);
