/* The self-test's known input: noise and a tone, in stretches of three loudnesses, in any format.
 */
#pragma once

#include "common/reference/reference.h"

/*
 * Fills the `count` inputs of `job`. Padding, and channels that it leaves out, get bytes of 0xff.
 * Where `at_level`, every line is sized to land inside `range`, or about the level that `detect`
 * looks for, if the recipe has either; some other steps too get lines that are equally loud. False
 * without memory.
 */
bool selftest_write_signal(const struct recipe *recipe, const struct reference_job *job,
                           uint32_t count, bool at_level);
