/* Queues the kernels for the task's tile. */
#pragma once

#include "cuda/run/task.h"

/* Takes its slices through the chain, as far as `goal` needs. */
int launch_slices(struct task *task, enum goal goal);

/* Joins the sums of those slices, as tile.joining says. */
int launch_join(struct task *task, enum goal goal);
