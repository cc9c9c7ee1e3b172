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

/*
 * For bounds of only some lines of `part`, whose results come `shift` lines later in its outputs.
 * Checks the output line `line`, or the list that it was searched for. Where the bounds have no
 * whole run, it checks the head or tail instead.
 */
int bounds_check_one(const struct bounds *bounds, const struct part *part, uint64_t shift,
                     uint64_t line, struct error *error);
