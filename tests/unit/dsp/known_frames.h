/* Small frames worked out on paper, whose results any back end and the reference must give. */
#pragma once

#include <check.h>

TCase *known_frame_answers(void);
