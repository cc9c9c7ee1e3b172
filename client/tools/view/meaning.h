/* What a stream's numbers are: what the page calls them, and which of them stand out. */
#pragma once

#include "client/flow/values.h"
#include "client/tools/view/extremes.h"

/* Which of the values under a pixel it shows. */
struct extreme meaning_extreme(const struct values *values, uint32_t channel);

/* Whether they are levels that are not in decibels, but can be shown so. */
bool meaning_is_linear(const struct values *values, uint32_t channel);

/* Whether each has a phase beside its size. */
static inline bool meaning_has_phase(const struct values *values)
{
    return !values->decoding && values->geometry.format.is_complex;
}

bool meaning_has_bands(const json_t *description);

/* Whether its weighting is velocity or displacement. */
bool meaning_is_integral(const json_t *description);

/* The word or unit that goes with a number. `to_db`: linear levels are shown in decibels. */
json_t *meaning_quantity(const json_t *description, const struct values *values, bool to_db);

/* What it is a level of, such as "H1" or "Stokes Q". "" where it is plainly the signal's. */
const char *meaning_subject(const json_t *description, uint32_t channel);

/* The channel that the others are compared with, counted among the results'; or -1. */
int meaning_reference(const struct values *values);

/* Whether two descriptions of one shape and `quantity` give their numbers the same names. */
bool meaning_is_the_same(const json_t *a, const json_t *b);
