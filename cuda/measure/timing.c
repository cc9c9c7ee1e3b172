/* What the bare tests share: their data, and the timing of their rounds. */
#include "cuda/measure/timing.h"

#include "common/base/clock.h"

#include <stdlib.h>

#define ROUNDS 5
#define ROUND_NS (30 * NS_PER_MS)
#define PATTERN_BYTES 1000003 /* a prime, so that no two lines are alike */
#define FINITE_BYTE_MASK 0x3f /* no float's exponent is then all ones */

void measure_fill(void *data, uint64_t bytes)
{
    uint32_t state = 1;

    for (uint64_t index = 0; index < min_u64(bytes, PATTERN_BYTES); index++) {
        state = state * 1664525 + 1013904223;
        ((uint8_t *)data)[index] = state >> 24 & FINITE_BYTE_MASK;
    }
    for (uint64_t done = PATTERN_BYTES; done < bytes; done += PATTERN_BYTES)
        memcpy((char *)data + done, data, min_u64(bytes - done, PATTERN_BYTES));
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double measure_median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare_doubles);
    return values[count / 2];
}

int measure_rounds(int (*round)(void *context, uint64_t steps, struct error *error), void *context,
                   double *seconds, struct error *error)
{
    double times[ROUNDS];
    uint64_t steps = 1;

    for (int counted = 0; counted < ROUNDS;) {
        uint64_t start = clock_now_ns();
        int result = round(context, steps, error);
        uint64_t elapsed = clock_now_ns() - start;

        if (result < 0)
            return result;
        if (elapsed < ROUND_NS)
            steps *= 2;
        else
            times[counted++] = (double)elapsed / NS_PER_S / (double)steps;
    }
    *seconds = measure_median(times, ROUNDS);
    return 0;
}
