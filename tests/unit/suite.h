/* What every unit test program defines. */
#pragma once

#include <check.h>

Suite *test_suite(void);
