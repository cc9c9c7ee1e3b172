/* The checks of `doctor` that only look at the machine. */
#pragma once

#include "client/ctl/doctor/report.h"

void check_driver(struct doctor *doctor);

void check_device_nodes(struct doctor *doctor);

void check_memory(struct doctor *doctor);

void check_link_width(struct doctor *doctor);
