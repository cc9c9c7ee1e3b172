/* Chooses how large a self-test's job is, and how much of it the reference works out. */
#pragma once

#include "common/reference/reference.h"
#include "daemon/engine/selftest_depth.h"

#define SPARE_RUNS 2                              /* those that a job's head and tail belong to */
#define MAX_FRAMES (PART_MAX_PIECES - SPARE_RUNS) /* of a job's inputs, or its outputs */

/* The job, but for its inputs. */
struct reference_job selftest_size(const struct recipe *recipe, enum selftest_depth depth);
/* Of a job that has a frame_period. */
uint64_t selftest_frames(const struct recipe *recipe, enum selftest_depth depth);
/* The most lines with which a part finishes an open run. */
uint64_t selftest_head_lines(const struct contract *contract, enum selftest_depth depth);
