/* Merges accumulators on the host. */
#include "common/contract/accumulator.h"

void accumulator_merge(const struct accumulator *accumulator, double *to, const double *from,
                       uint64_t first, uint64_t cells, bool is_new)
{
    enum merge rule = accumulator->rule;

    if (rule == MERGE_PAIRS && !is_new) {
        for (uint64_t i = first; i < first + cells; i++)
            merge_pair_cell(to + i, accumulator->cells, from + i, accumulator->cells);
        return;
    }
    for (uint32_t number = 0; number < accumulator->numbers; number++, first += accumulator->cells)
        for (uint64_t i = first; i < first + cells; i++)
            to[i] = is_new ? from[i] : merged(rule, to[i], from[i]);
}
