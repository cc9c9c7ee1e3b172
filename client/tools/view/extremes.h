/* Cuts indices into cells, and gives each cell the most extreme of its values. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MOST_PIXELS 4096

/* `count` cells of `each` indices, of which only the last may have fewer; or cells at `starts`. */
struct cells {
    uint32_t first;
    uint32_t indices;
    uint32_t each;
    uint32_t count;
    const uint32_t *starts; /* NULL, or one for each cell. Several may share an index */
};

/* At most `pixels` cells for indices `first` to `end` - 1, moved to within `total`. */
struct cells cells_cut(uint32_t first, uint32_t end, uint32_t total, uint32_t pixels);

/* Exactly `pixels` cells, on a logarithmic axis whose 0 is at index `zero`, before the first. */
struct cells cells_cut_log(struct cells indices, double zero, uint32_t pixels, uint32_t *starts);

uint32_t cells_start(const struct cells *cells, uint32_t cell);

/* Of the line's values, `grain` indices share each. How many do the cells touch? */
uint32_t cells_values(const struct cells *cells, uint32_t grain);

/* A NaN is passed over. Where there is nothing else, the result is infinite. */
struct extreme {
    enum {
        EXTREME_HIGHEST,
        EXTREME_LOWEST,
        EXTREME_FURTHEST, /* from the centre, to either side */
        EXTREME_FIRST,    /* the extremes of phases mean nothing */
    } kind;
    float centre;
};

#define HIGHEST ((struct extreme){.kind = EXTREME_HIGHEST})
#define LOWEST ((struct extreme){.kind = EXTREME_LOWEST})

void extreme_clear(struct extreme extreme, float *so_far, size_t count);
void extreme_join(struct extreme extreme, float *so_far, const float *values, size_t count);

/* `values` are those that the cells touch. */
void extreme_pool(struct extreme extreme, const float *values, uint32_t grain,
                  const struct cells *cells, float *out);

/* Gives each cell the one of `values` at which `levels` is highest. */
void extreme_pick(const float *levels, const float *values, const struct cells *cells, float *out);
