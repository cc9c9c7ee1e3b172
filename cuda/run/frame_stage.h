/* Takes a part through the line stage and the frame stage, a batch of spectra at a time. */
#pragma once

#include "cuda/run/task.h"

/* `fresh` has queued nothing yet. */
int frame_stage_queue(const struct task *fresh);
