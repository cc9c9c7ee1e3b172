/* Cuts a self-test's job into frames, outputs and parts. */
#pragma once

#include "common/reference/reference.h"
#include "daemon/engine/private_part.h"
#include "daemon/engine/selftest_depth.h"

/* One job in its own memory, run as two parts that take different routes. */
struct selftest_job {
    struct private_part own;
    struct reference_job reference;
    struct part parts[2];
    struct piece outputs[2][PART_MAX_PIECES];
};

/* Leaves `own` ready to be mapped, with only the distinct frames as its inputs. */
void selftest_job_shape(struct selftest_job *job, const struct recipe *recipe,
                        enum selftest_depth depth);

/* Once `own` is mapped and shared. Frames that repeat take the memory of the distinct ones. */
void selftest_job_make_parts(struct selftest_job *job, const struct recipe *recipe,
                             enum selftest_depth depth);
