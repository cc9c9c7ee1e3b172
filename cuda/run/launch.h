/* Queues the kernels for the task's tile. */
#pragma once

#include "cuda/run/task.h"

/* Takes its slices through the chain, as far as `goal` needs. */
int launch_slices(struct task *task, enum goal goal);

/* Joins the sums of those slices, as tile.joining says. */
int launch_join(struct task *task, enum goal goal);

/* These are the frame stage's, and go by tile.frame. */
int launch_across(struct task *task, const struct across_plan *across, uint64_t columns);
int launch_cells(struct task *task, enum kernel kernel);
int launch_lists(struct task *task);
