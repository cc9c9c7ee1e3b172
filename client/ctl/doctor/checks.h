/* The checks of `doctor`. Each reports what it found, and what to do where that is not well. */
#pragma once

#include "client/ctl/doctor/report.h"
#include "common/settings/tuning.h"

/* machine.c: what the kernel tells. */
void check_driver(struct doctor *doctor);
void check_device_nodes(struct doctor *doctor);
void check_memory(struct doctor *doctor);
void check_link_width(struct doctor *doctor);

/* programs.c: what sigpipe's own programs find. */
void check_cuda(struct doctor *doctor);
void check_link_speed(struct doctor *doctor);
void check_self_test(struct doctor *doctor, enum engine_choice engine);
void check_config(struct doctor *doctor);
void check_daemon(struct doctor *doctor);
