/* Merges accumulators on the host. */
#include "common/contract/accumulator.h"

static void merge_pairs(uint64_t stride, double *to, const double *from, uint64_t cells)
{
    double *sum = to + PAIR_SUM * stride;
    double *last = to + PAIR_LAST * stride;
    const double *next = from + PAIR_FIRST * stride;

    for (uint64_t re = 0, im = stride; re < cells; re++, im++) {
        sum[re] += from[PAIR_SUM * stride + re] + (next[re] * last[re] + next[im] * last[im]);
        sum[im] += from[PAIR_SUM * stride + im] + (next[im] * last[re] - next[re] * last[im]);
        last[re] = from[PAIR_LAST * stride + re];
        last[im] = from[PAIR_LAST * stride + im];
    }
}

void accumulator_merge(const struct accumulator *accumulator, double *to, const double *from,
                       uint64_t first, uint64_t cells, bool is_new)
{
    enum merge rule = accumulator->rule;

    if (rule == MERGE_PAIRS && !is_new) {
        merge_pairs(accumulator->cells, to + first, from + first, cells);
        return;
    }
    for (uint32_t number = 0; number < accumulator->numbers; number++, first += accumulator->cells)
        for (uint64_t i = first; i < first + cells; i++)
            to[i] = is_new ? from[i] : merged(rule, to[i], from[i]);
}
