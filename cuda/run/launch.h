/* Queues the kernels for the task's tile. */
#pragma once

#include "cuda/run/task.h"

/* The chain from the input to the output, for a recipe that does not average. */
int launch_results(struct task *task);

/* The chain as far as the kept bins, into `spectra`: normalised, or else as the transform gave. */
int launch_spectra(struct task *task, bool normalised);

/* One of the kernels that mix lines. It chooses `lanes` itself. */
int launch_reduction(struct task *task, enum kernel kernel, struct reduction reduction);
