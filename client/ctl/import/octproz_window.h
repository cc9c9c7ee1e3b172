/* OCTproZ's windows, which have a centre and a width of their own. */
#pragma once

#include "common/tables/table.h"

/* As its `window_type` numbers them. */
enum octproz_window {
    OCTPROZ_HANN,
    OCTPROZ_GAUSS,
    OCTPROZ_SINE,
    OCTPROZ_LANCZOS,
    OCTPROZ_RECT,
    OCTPROZ_FLAT_TOP,
};

/* Fills the table. `center` and `fill` are shares of its length, in OCTproZ's precision. */
void octproz_window(enum octproz_window kind, float center, float fill, struct table *table);
