/* The rest of the chain in float64, as the bounds that a part's results must lie within. */
#pragma once

#include "common/reference/reference.h"

struct bounds;

/*
 * Looks only at which lines `part` has; frames and their parity are those of the reference's job.
 * The recipe outlives the bounds. NULL without memory.
 */
struct bounds *bounds_of(const struct reference *reference, const struct part *part);
void bounds_free(struct bounds *bounds);

/* Checks the outputs, head and tail of such a part. -EBADMSG names the first wrong value. */
int bounds_check(const struct bounds *bounds, const struct part *part, struct error *error);
