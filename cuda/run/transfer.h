/* Brings a tile's input within reach of the kernels, and its output back to the host. */
#pragma once

#include "cuda/run/task.h"

struct route transfer_choose_route(const struct backend_plan *plan, const struct part *part);

/* Sets tile.input for those lines of the job. Unless mapped, they must fit a tile. */
int transfer_in(struct task *task, uint64_t first_line, uint64_t lines);

/* From now on the results stay on the GPU, in that buffer, which starts with line `first_output`.
 */
void transfer_keep(struct task *task, enum buffer kind, uint64_t first_output);

/* Sets tile.output for those lines of the outputs, and the tile's channels. */
int transfer_aim(struct task *task, uint64_t first_output, uint64_t lines);

/* Queues the copies that bring the same lines to the host, if any are needed. */
int transfer_out(struct task *task, uint64_t first_output, uint64_t lines);

/* Queues a copy of the open run's sums, for the tile's channels, to a part's head or tail. */
int transfer_sums(struct task *task, const struct piece *piece);

/* The same for the frame stage, whose sums are a whole accumulator. */
int transfer_accumulator(struct task *task, const struct piece *piece);
