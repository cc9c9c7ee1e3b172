/* The transforms across lines and channels, for one vector of bins at a time. */
#include "daemon/engine/cpu/frame_loops.h"

#define PREFETCH_FLOATS (2 * (size_t)VARIANT_MAX_LANES) /* along each line, ahead of a column */

/* A vector of bins in each of several lines or channels. */
struct column {
    float *start;
    size_t step; /* floats from one to the next */
    size_t bins; /* those that are left; lanes past them are not written */
};

/* Without `weights`, all have the same `gain`. */
SHARED_INLINE void transform_column(const struct across *across, const float *from, size_t step,
                                    uint32_t count, const float *weights, float gain, float *rows)
{
    for (size_t i = 0; i < count; i++, from += step) {
        __builtin_prefetch(from + PREFETCH_FLOATS, 0, 2);
        row_store(rows + i * ROW_FLOATS,
                  times_real(pairs_load(from), floats_of(weights ? weights[i] : gain)));
    }
    memset(rows + count * ROW_FLOATS, 0, (across->fft.points - count) * ROW_FLOATS * sizeof *rows);
    transform_across(across, rows);
}

/* `turns` may be NULL. */
static void store_complex(const struct across *across, const float *rows, const float *turns,
                          struct column to)
{
    for (size_t place = 0; place < across->fft.points; place++, to.start += to.step) {
        struct complexes x = row_load(rows + across->centred[place]);

        if (turns)
            x = times(x, complexes_of(turns[2 * place], turns[2 * place + 1]));
        __builtin_prefetch(to.start + PREFETCH_FLOATS, 1, 2);
        floats_store_some(to.start, pairs_of(x, 0), 2 * to.bins);
        if (2 * to.bins > LANES)
            floats_store_some(to.start + LANES, pairs_of(x, 1), 2 * to.bins - LANES);
    }
}

static void store_roots(const struct across *across, const float *rows, struct column to)
{
    for (size_t place = 0; place < across->fft.points; place++, to.start += to.step) {
        const float *row = rows + across->centred[place];
        float roots[LANES];

        VECTORISED
        for (size_t lane = 0; lane < LANES; lane++)
            roots[lane] = step_magnitude(row[lane], row[LANES + lane]);
        __builtin_prefetch(to.start + PREFETCH_FLOATS, 1, 2);
        floats_store_some(to.start, floats_load(roots), to.bins);
    }
}

/* The powers are in the order of the rows. */
SHARED_INLINE void add_powers_of(bool is_first, const float *restrict rows, size_t count,
                                 double *restrict powers)
{
    for (size_t i = 0; i < count; i++, rows += ROW_FLOATS, powers += LANES) {
        UNROLLED
        for (size_t lane = 0; lane < LANES; lane += WIDE_LANES) {
            doubles re = doubles_of(rows + lane);
            doubles im = doubles_of(rows + LANES + lane);
            doubles sum = is_first ? (doubles){0} : (doubles)floats_load(powers + lane);

            floats_store(powers + lane, (floats)(sum + (re * re + im * im)));
        }
    }
}

static void store_powers(const struct across *across, const double *powers, struct column to)
{
    const struct scale_step none = {0};

    for (size_t place = 0; place < across->fft.points; place++, to.start += to.step) {
        const double *row = powers + across->centred[place] / 2;
        float roots[LANES];

        VECTORISED
        for (size_t lane = 0; lane < LANES; lane++)
            roots[lane] = step_finish(SCALE_MAGNITUDE, &none, row[lane]);
        floats_store_some(to.start, floats_load(roots), to.bins);
    }
}

/* From the rows to the map. */
static void store_doppler(const struct frame_plan *plan, const struct frame_space *space,
                          uint32_t channel, size_t bin)
{
    const struct recipe *recipe = plan->recipe;
    const struct line_fft_step *step = &recipe->line_fft;
    const struct across *across = &plan->across_lines;
    uint32_t channels = recipe->frame_stage.channels;
    size_t bins = recipe->frame_stage.bins;
    size_t cell = plan->map_is_combined ? bin : channel * bins + bin;
    struct column to = {space->map + (plan->map_is_complex ? 2 : 1) * cell, plan->map_pitch,
                        bins - bin};

    if (plan->map_is_complex) {
        size_t group = channel / (channels / step->transmitters);
        const float *turns = recipe_at(recipe, step->turns);

        return store_complex(across, space->rows, group ? turns + 2 * group * step->size : NULL,
                             to);
    }
    if (!plan->map_is_combined)
        return store_roots(across, space->rows, to);

    double *powers = space->map_powers + bin * step->size;

    if (channel == 0)
        add_powers_of(true, space->rows, step->size, powers);
    else
        add_powers_of(false, space->rows, step->size, powers);
    if (channel == channels - 1)
        store_powers(across, powers, to);
}

void transform_lines(const struct frame_plan *plan, const struct frame_space *space,
                     const float *weights, uint32_t lines, uint32_t first, uint32_t channels)
{
    size_t bins = plan->recipe->frame_stage.bins;

    for (uint32_t member = 0; member < channels; member++) {
        for (size_t bin = 0; bin < bins; bin += LANES) {
            transform_column(&plan->across_lines, space->spectra + 2 * (member * bins + bin),
                             plan->spectra_pitch, lines, weights, 1, space->rows);
            store_doppler(plan, space, first + member, bin);
        }
    }
}

void transform_channels(const struct frame_plan *plan, const struct frame_space *space,
                        const float *from, float *to)
{
    const struct recipe *recipe = plan->recipe;
    const struct across *across = &plan->across_channels;
    size_t bins = recipe->frame_stage.bins;

    for (size_t bin = 0; bin < bins; bin += LANES) {
        transform_column(across, from + 2 * bin, 2 * bins, recipe->frame_stage.channels, NULL,
                         recipe->channel_fft.gain, space->rows);
        if (plan->keeps_phase)
            store_complex(across, space->rows, NULL,
                          (struct column){to + 2 * bin, 2 * bins, bins - bin});
        else
            store_roots(across, space->rows, (struct column){to + bin, bins, bins - bin});
    }
}
