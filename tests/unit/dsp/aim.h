/* Moves what `detect` looks for to where a drawn signal's results lie. */
#pragma once

#include "tests/unit/dsp/dice.h"

/* Changes the level, or the mask, whose entries are from -1 to 1. Other recipes stay as they are.
 */
void aim_detection(struct dice *dice, struct recipe *recipe, const struct part *job);
