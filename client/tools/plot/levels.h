/* Chooses the values that a colour bar, or the curves' axis, runs between. */
#pragma once

#include "client/tools/plot/meaning.h"

struct levels {
    double low; /* as the grid holds values, or their powers of ten */
    double high;
    bool is_logarithmic;
    bool is_exceeded; /* the offset near bin 0 is above `high` */
    bool has_nan;
    bool has_bars; /* in place of curves */
    double foot;   /* the share at which they begin */
};

/* For a panel and its like. Gives `axis` its span, and the grid panel 0's `black` and `white`. */
struct levels levels_choose(const struct subject *subject, uint32_t panel, struct plot_axis *axis);

/* From 0 at `low` and below, to 1 at `high` and above. */
double levels_share(const struct levels *levels, float value);
