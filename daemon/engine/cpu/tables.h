/* Makes a plan's tables. */
#pragma once

#include "daemon/engine/cpu/plan.h"

/* After plan_choose(). They are in its `memory`. False for want of that. */
bool tables_make(struct backend_plan *plan);
