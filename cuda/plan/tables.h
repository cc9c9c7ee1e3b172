/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#pragma once

#include "cuda/plan/plan.h"

int plan_upload_tables(struct backend_plan *plan, struct error *error);
int frame_plan_upload_tables(struct frame_plan *frames, struct error *error);
