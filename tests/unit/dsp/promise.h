/* The accuracy that the manual promises, as the reference's slack. */
#pragma once

#include "common/reference/reference.h"

/* The largest magnitude, that the tolerance is a share of. */
double promised_loudness(const struct recipe *recipe, const struct part *part);

/* Release it with reference_free(). */
struct reference promised_reference(const struct recipe *recipe, const struct part *part,
                                    double loudness);
