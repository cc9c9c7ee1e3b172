/* Finds percentiles in a random sample of the values, the same sample each time. */
#include "client/files/write/levels.h"

#include "common/base/numbers.h"

#include <math.h>
#include <stdlib.h>

/* The darkest quarter of a spectrum is noise, as a rule, and a few peaks may dwarf the rest. */
#define BLACK_QUANTILE 0.25
#define WHITE_QUANTILE 0.998

#define SILENCE_DB (-299.0F) /* what digital silence gives would take up the whole scale */

void levels_add(struct levels *levels, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]) || values[i] < SILENCE_DB)
            continue;
        uint64_t place = levels->seen++;

        if (place >= LEVELS_SAMPLE) {
            /* Knuth's linear congruential generator. */
            levels->random = levels->random * UINT64_C(6364136223846793005) + 1;
            place = (levels->random >> 32) * levels->seen >> 32;
        }
        if (place < LEVELS_SAMPLE)
            levels->kept[place] = values[i];
    }
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

struct contrast levels_choose(struct levels *levels)
{
    size_t count = min_u64(levels->seen, LEVELS_SAMPLE);

    if (!count)
        return (struct contrast){0, 1};
    qsort(levels->kept, count, sizeof *levels->kept, compare);
    struct contrast contrast = {levels->kept[(size_t)(BLACK_QUANTILE * (double)count)],
                                levels->kept[(size_t)(WHITE_QUANTILE * (double)count)]};

    if (contrast.white <= contrast.black)
        contrast = (struct contrast){levels->kept[0], levels->kept[count - 1]};
    if (contrast.white <= contrast.black)
        contrast.white = contrast.black + fmax(1, fabs(contrast.black));
    return contrast;
}
