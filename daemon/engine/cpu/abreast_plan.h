/* Settles whether channels go abreast, and makes the tables for it. */
#pragma once

#include "daemon/engine/cpu/plan.h"

/* After plan_choose(). */
void abreast_choose(struct backend_plan *plan);
void abreast_lay_out(struct backend_plan *plan, struct block *block);
/* False for want of memory. */
bool abreast_fill(struct backend_plan *plan);
