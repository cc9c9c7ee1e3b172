/* Hands the parts of jobs to engines. */
#pragma once

#include "daemon/dispatch/core/state.h"

void schedule_jobs(struct dispatch *dispatch);
