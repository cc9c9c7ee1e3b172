/* The one measure by which tables of resampling and of dispersion are fitted and judged. */
#pragma once

#include "client/ctl/calibrate/fringe.h"

/* Room for `most` fringes, of which there are none yet. */
struct lines fringes_alloc(size_t most, size_t length);

/*
 * Adds a line, windowed and without the skirt of zero delay. Each has the same power, so that one
 * glint does not decide. It loses its negative depths, unless the echoes span zero delay.
 */
void fringes_add(struct lines *fringes, const struct echoes *echoes, size_t line);

/* The sharpness of each of some lines, under one setting. */
struct scores {
    double *values;
    size_t count;
};

struct scores scores_alloc(size_t most);

/* Adds, for each fringe less `phase`, `weight` times the sum of |X|^4 over positive depths. */
void scores_add(struct scores *scores, const struct lines *fringes, const double *phase,
                double weight);

double scores_sum(const struct scores *scores);

/* The score of a mirror with this light and a perfectly straight phase. */
double sharpness_limit(const double *light, size_t length);

/* Prints what the figures are measured on. */
void sharpness_print_heading(size_t lines, bool are_held_out);

/* -EDOM unless `tried` is sharper than `present`, on the same lines, by `least_gain` and more than
 * chance. */
int sharpness_confirm(const struct scores *present, const struct scores *tried, double least_gain,
                      const char *key, struct error *error);
