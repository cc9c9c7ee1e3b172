/* Tells the words in a sheet from its numbers: columns of remarks, and values with a fault. */
#pragma once

#include "common/tables/cells.h"

/* Whether it begins as a number does, even if it goes on otherwise. */
bool cell_starts_like_a_number(struct text cell);

/* Right above a column, "about 0.5" is more likely a value than "Channel 1" is. */
bool cell_ends_in_a_fraction(struct text cell);

/* Whether it is a number with O for 0 or l for 1, or holds no letter at all. */
bool cell_looks_mistyped(struct text cell);

/* Whether the header's last name is one such as "note". */
bool header_ends_in_remarks(struct text header);

/* How many columns lie to the left of those of remarks, from `rows` on. 0: there are no remarks. */
size_t columns_before_remarks(struct rows rows, struct text header, char separator);
