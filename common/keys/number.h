/* Reads one number of a value, and checks it against its limits. */
#pragma once

#include "common/base/error.h"
#include "common/text/text.h"

int value_parse_number(struct text text, bool whole, double low, double high, double *number,
                       struct error *error);

/* `text` is how the user wrote the number. */
int value_check_range(struct text text, double number, double low, double high,
                      struct error *error);
