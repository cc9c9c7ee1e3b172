/* Tells which builds of the loops this processor can run. */
#pragma once

#include "daemon/engine/cpu/variant.h"

extern const struct variant variant_baseline;
extern const struct variant variant_avx2;
extern const struct variant variant_avx512;

/* Those that this processor can run, fastest first, then NULL. */
const struct variant *variant_usable(size_t rank);
