/* Lists the peaks of a frame that pass a level, a mask or their surroundings. */
#pragma once

#include "common/contract/list.h"
#include "common/steps/scale.h"

#define LIMIT_LINE_REACH 4096 /* of CFAR along bins alone */
#define DETECT_STRIDE 8       /* training cells from one look at their sum to the next */

enum detect {
    DETECT_NONE,
    DETECT_ABOVE,
    DETECT_MASK,
    DETECT_CFAR,
};

struct detect_settings {
    struct method method;
    uint32_t most;
};

struct detect_step {
    enum detect kind;
    bool across_lines; /* they are Doppler bins, which wrap. Else each line stands alone */
    uint32_t guard;
    uint32_t reach; /* guard and training cells */
    float level;
    float factor;      /* by which CFAR's power must pass the mean */
    recipe_table mask; /* a float for each bin */
};

STEP_DECLARE(detect);

/* The magnitudes of one channel of a frame: the roots of the power. */
struct detect_map {
    const float *cells;
    uint64_t line_step;
    uint32_t lines;
    uint32_t bins;
};

/* The cells within some distance of one, each counted once. */
struct detect_box {
    int32_t first_offset; /* in lines */
    int32_t last_offset;
    uint32_t first_bin;
    uint32_t end_bin;
};

SHARED_INLINE struct detect_box detect_box(const struct detect_step *step,
                                           const struct detect_map *map, uint32_t bin,
                                           uint32_t distance)
{
    uint32_t others = step->across_lines ? map->lines - 1 : 0;
    uint32_t before = others / 2;
    uint32_t after = others - before;
    struct detect_box box = {-(int32_t)(distance < before ? distance : before),
                             (int32_t)(distance < after ? distance : after),
                             bin > distance ? bin - distance : 0,
                             bin + distance < map->bins ? bin + distance + 1 : map->bins};

    return box;
}

SHARED_INLINE uint32_t detect_box_cells(struct detect_box box)
{
    return (uint32_t)(box.last_offset - box.first_offset + 1) * (box.end_bin - box.first_bin);
}

SHARED_INLINE const float *detect_line(const struct detect_map *map, uint32_t line, int32_t offset)
{
    int32_t at = (int32_t)line + offset;

    at += at < 0 ? (int32_t)map->lines : 0;
    at -= at >= (int32_t)map->lines ? (int32_t)map->lines : 0;
    return map->cells + (uint32_t)at * map->line_step;
}

/* Whether no neighbour exceeds the cell. */
SHARED_INLINE bool detect_is_peak(const struct detect_step *step, const struct detect_map *map,
                                  uint32_t line, uint32_t bin)
{
    struct detect_box box = detect_box(step, map, bin, 1);
    float own = detect_line(map, line, 0)[bin];
    bool is_exceeded = false;

    for (int32_t offset = -1; offset <= 1; offset++) {
        bool is_there = offset >= box.first_offset && offset <= box.last_offset;
        const float *cells = detect_line(map, line, is_there ? offset : 0);

        is_exceeded |=
            (cells[box.first_bin] > own) | (cells[bin] > own) | (cells[box.end_bin - 1] > own);
    }
    return !is_exceeded;
}

/* Adds squares to `sum`, but stops early once it is at the limit, as it soon is around noise. */
SHARED_INLINE float detect_squares(float sum, float limit, const float *cells, uint32_t first,
                                   uint32_t end, float factor)
{
    for (; first < end && sum < limit; first += DETECT_STRIDE) {
        float more = 0;

        for (uint32_t i = 0; i < DETECT_STRIDE; i++) {
            float value = first + i < end ? cells[first + i] * factor : 0;

            more += value * value;
        }
        sum += more;
    }
    return sum;
}

/* Whether the cell stands out from its training cells. Then `*mean` is the root of their power. */
SHARED_INLINE bool detect_cfar(const struct detect_step *step, const struct detect_map *map,
                               uint32_t line, uint32_t bin, float *mean)
{
    struct detect_box outer = detect_box(step, map, bin, step->reach);
    struct detect_box inner = detect_box(step, map, bin, step->guard);
    struct step_split own = step_split_power(detect_line(map, line, 0)[bin], 0);
    float inverse = step_inverse_of_unit(own.unit);
    float cells = (float)(detect_box_cells(outer) - detect_box_cells(inner));
    float limit = own.power * cells / step->factor;
    float sum = 0;

    for (int32_t offset = outer.first_offset; offset <= outer.last_offset && sum < limit;
         offset++) {
        const float *row = detect_line(map, line, offset);
        bool is_guarded = offset >= inner.first_offset && offset <= inner.last_offset;

        sum = detect_squares(sum, limit, row, outer.first_bin, is_guarded ? inner.first_bin : bin,
                             inverse);
        sum = detect_squares(sum, limit, row, is_guarded ? inner.end_bin : bin, outer.end_bin,
                             inverse);
    }
    *mean = sqrtf(sum / cells) * own.unit;
    return sum < limit;
}

/* Whether a peak is a detection. Then it fills in `found`, but for the channel. */
SHARED_INLINE bool detect_passes(const struct detect_step *step, const struct scale_step *scale,
                                 const float *mask, const struct detect_map *map, uint32_t line,
                                 uint32_t bin, struct detection *found)
{
    float mean = 0;

    if (step->kind == DETECT_CFAR && !detect_cfar(step, map, line, bin, &mean))
        return false;
    found->line = (float)line;
    found->bin = (float)bin;
    found->level = step_scale(scale->kind, scale, detect_line(map, line, 0)[bin], 0);
    if (step->kind == DETECT_CFAR) {
        found->threshold = step_scale(scale->kind, scale, mean, 0);
        return true;
    }
    found->threshold = step->kind == DETECT_MASK ? mask[bin] : step->level;
    return found->level > found->threshold;
}
