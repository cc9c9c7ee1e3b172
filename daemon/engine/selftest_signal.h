/* The self-test's known input: noise, in stretches of three loudnesses, written in any format. */
#pragma once

#include "common/reference/reference.h"

/* Fills the `count` inputs of `job`. Padding, and channels that it leaves out, get bytes of 0xff.
 */
void selftest_write_signal(const struct recipe *recipe, const struct reference_job *job,
                           uint32_t count);
