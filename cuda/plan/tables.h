/* Copies a recipe's tables to the GPU, in the form that the kernels want. */
#pragma once

#include "cuda/plan/plan.h"

/* Points the launch to them. Release `*tables` with cudaFree(). */
int upload_line_tables(const struct recipe *recipe, const struct shape *shape,
                       struct launch *launch, void **tables, struct error *error);
int frame_plan_upload_tables(struct frame_plan *frames, struct error *error);
