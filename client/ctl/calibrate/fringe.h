/* Finds mirrors' fringes in a recording, with their phase at each sample. */
#pragma once

#include "client/ctl/calibrate/curve.h"
#include "client/ctl/calibrate/gather.h"

#define FRINGE_TERMS 8        /* a fringe's phase is a polynomial of degree 7 */
#define MAX_MIRRORS 16        /* every choice of their sides is tried, so each doubles the work */
#define FRINGE_MIN_SAMPLES 64 /* a shorter line leaves a fringe no room beside zero delay */

#define FAINTEST_SAMPLE 1e-3 /* of what all lines share, in power: less may be interference */
#define MAX_SPARE_LINES 32
#define HELD_OUT_STRETCHES 16

/*
 * A quarter of a recording's lines are kept from the fits, to judge them. They come in stretches,
 * since neighbours share their speckle, and from all over it, since a sample's depth changes.
 */
static inline bool is_held_out(size_t line, size_t count)
{
    return line / max_u64(count / HELD_OUT_STRETCHES, 1) % 4 == 2;
}

struct spare_lines {
    size_t lines[MAX_SPARE_LINES];
    size_t count;
};

/* One depth. */
struct mirror {
    const struct recording *recording;
    size_t line;              /* one that shows it */
    struct spare_lines spare; /* others that do, and had no part in `phase` */
    size_t first_bin;         /* of its recording's echoes */
    double depth;             /* in bins of an unpadded transform */
    double side;              /* of zero delay: 1 or -1, once `resample` has settled it */
    double *phase;            /* rising */
    double *light;            /* the fringe's amplitude */
};

/* A recording's lines after `background`, and perhaps `resample`, as spectra of positive depths. */
struct echoes {
    const struct recording *recording;
    struct lines spectra; /* as long as a line, unwindowed */
    double *profile;      /* their mean power under a window, for each bin up to the middle */
    size_t first_bin;     /* past the source's own spectrum around zero delay */
    bool spans_zero; /* dispersion has spread some to both sides of it, and there is no skirt */
    double rounding; /* a power that float32 alone could leave */
};

/* For mirrors. `positions`, unless NULL, stand in for the pipeline's `resample`. */
int echoes_find(const struct chain *chain, const struct recording *recording, bool resampled,
                const struct table *positions, struct echoes *echoes, struct error *error);

/*
 * For an ordinary sample, resampled: what differs between its lines, whatever the `background`, and
 * only where nothing does, what they share. -EDOM, with the reason, where neither will do.
 */
int echoes_find_sample(const struct chain *chain, const struct recording *recording,
                       struct echoes *echoes, struct error *error);

/* A bin's power under a Hann window, which is three terms of the spectrum. */
double echoes_power(const double complex *spectrum, size_t bin, size_t length);

/* The greatest mean power past the skirt. */
double echoes_peak(const struct echoes *echoes);

/* -EDOM where nothing stands out of the noise. */
int echoes_check(const struct echoes *echoes, struct error *error);

/* Line `line` without its negative depths, as complex samples. */
void echoes_analytic(const struct echoes *echoes, size_t line, size_t first_bin, size_t end_bin,
                     double complex *samples);

/* Adds each depth at which a mirror stood. -EDOM, with the reason, where there is none. */
int echoes_find_mirrors(const struct echoes *echoes, struct mirror *mirrors, size_t *count,
                        struct error *error);

/* The full width of a mirror's peak at half its magnitude, in bins, with the pipeline's window. */
int mirror_width(const struct chain *chain, const struct mirror *mirror,
                 const struct table *resample, const struct table *dispersion, double *width,
                 struct error *error);
