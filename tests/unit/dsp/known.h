/* Answers worked out on paper, which any back end must give. */
#pragma once

#include <check.h>

TCase *known_answers(void);
