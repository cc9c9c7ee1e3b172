/* Signals on which float32 easily loses digits, and which any back end must get right. */
#pragma once

#include <check.h>

TCase *accuracy_tests(void);
