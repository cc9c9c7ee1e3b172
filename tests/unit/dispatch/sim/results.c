/* Sums and results of checksums. Runs of the frame stage are finished by the real arithmetic. */
#include "tests/unit/dispatch/sim/results.h"

#include "common/contract/list.h"
#include "common/recipe/finish.h"
#include "tests/unit/dispatch/sim/signal.h"

#include <complex.h>

static void add_pair(double *sums, size_t bins, double checksum, bool is_new)
{
    double complex x = checksum + I * (double)((uint32_t)checksum % 251 * 256);
    double complex last = sums[PAIR_LAST * bins] + I * sums[(PAIR_LAST + 1) * bins];
    double complex pair = is_new ? 0 : x * conj(last);

    if (is_new) {
        sums[PAIR_SUM * bins] = sums[(PAIR_SUM + 1) * bins] = 0;
        sums[PAIR_FIRST * bins] = creal(x);
        sums[(PAIR_FIRST + 1) * bins] = cimag(x);
    }
    sums[PAIR_SUM * bins] += creal(pair);
    sums[(PAIR_SUM + 1) * bins] += cimag(pair);
    sums[PAIR_LAST * bins] = creal(x);
    sums[(PAIR_LAST + 1) * bins] = cimag(x);
}

void sums_add(const struct plan *plan, double sums[MOST_SUMS], const double checksums[MOST_BINS],
              bool is_new)
{
    for (uint32_t bin = 0; bin < plan->chain.bins; bin++)
        if (plan->chain.pairs)
            add_pair(sums + bin, plan->chain.bins, checksums[bin], is_new);
        else
            sums[bin] = is_new ? checksums[bin] : signal_join(plan, sums[bin], checksums[bin]);
}

void results_begin(const struct plan *plan, void *frame)
{
    if (plan->chain.listed)
        *list_found(frame, plan->chain.listed) = 0;
}

static void enlist(const struct plan *plan, struct detection *list, struct detection detection)
{
    uint32_t room = plan->chain.listed;
    uint32_t listed = (uint32_t)min_u64((*list_found(list, room))++, room);

    for (uint32_t i = 0; i < listed; i++)
        if (detection_precedes(&detection, &list[i]))
            SWAP(detection, list[i]);
    if (listed < room)
        list[listed] = detection;
}

static void put_values(const struct plan *plan, void *frame, uint32_t line, const double *sums,
                       uint64_t lines)
{
    uint32_t values = plan->chain.banded ? 1 : plan->chain.bins;

    EXPECT(values <= MOST_BINS);
    for (uint32_t bin = 0; bin < values; bin++) {
        float value = signal_result(plan, sums[bin], lines);

        if (!plan->chain.listed)
            ((float *)frame)[line * values + bin] = value;
        else if (value > DETECTION_LEVEL)
            enlist(plan, frame, (struct detection){(float)line, 0, (float)bin, value, 0});
    }
}

static void search_run(const struct plan *plan, void *frame, uint32_t line, const double *sums,
                       uint64_t lines)
{
    struct detection own[MOST_LISTED + 1] = {0}; /* and the count */
    uint32_t room = plan->chain.listed;

    finish_list(&plan->recipe->contract, sums, lines, own);
    uint32_t found = *list_found(own, room);
    uint32_t listed = (uint32_t)min_u64(found, room);

    for (uint32_t i = 0; i < listed; i++) {
        own[i].line = (float)line;
        enlist(plan, frame, own[i]);
    }
    *list_found(frame, room) += found - listed;
}

void results_put(const struct plan *plan, void *frame, uint32_t line, const double sums[MOST_SUMS],
                 uint64_t lines)
{
    const struct contract *contract = &plan->recipe->contract;

    if (contract_has_runs(contract) && plan->chain.listed)
        search_run(plan, frame, line, sums, lines);
    else if (contract_has_runs(contract) && (plan->chain.pairs || plan->chain.banded))
        finish_run(contract, sums, lines, (char *)frame + geometry_bytes(&contract->output, line),
                   0, contract->sums.cells);
    else
        put_values(plan, frame, line, sums, lines);
}

void results_of_group(const struct plan *plan, void *frame, uint32_t lines, uint32_t digest)
{
    results_begin(plan, frame);
    for (uint32_t line = 0; line < lines; line++) {
        double values[MOST_BINS];

        for (uint32_t bin = 0; bin < MOST_BINS; bin++)
            values[bin] = (uint16_t)scramble(digest + plan->salt + line * MOST_BINS + bin);
        put_values(plan, frame, line, values, 1);
    }
}
