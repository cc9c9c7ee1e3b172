/* The timing of the bare tests' rounds. */
#include "cuda/measure/timing.h"

#include "common/base/clock.h"

#include <stdlib.h>

#define ROUNDS 5
#define ROUND_NS (30 * NS_PER_MS)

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
