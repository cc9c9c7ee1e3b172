/* The windows, periodic as scipy.signal.get_window() gives them. */
#pragma once

#include "common/settings/settings.h"

/* Sample `j` of a window of `length`, which a table must match. */
double window_at(const struct method *window, uint32_t j, uint32_t length);
