/* Tries every order of radices with every team, and takes the one of the fewest instructions. */
#include "cuda/plan/passes.h"

/* In a thread's instructions, counting a turn of shared memory as the few that it displaces. */
#define LINE_COST 100     /* for each thread */
#define BUTTERFLY_COST 12 /* its addresses and twiddles */
#define EXCHANGE_COST 14  /* for each point, like those below */
#define CONFLICT_COST 6
#define READING_COST 12
#define WRITING_COST 10

struct search {
    uint32_t held;
    uint32_t least_team;
    uint32_t most_team;
    uint32_t most_passes;
    struct fused_shape trial;
    struct fused_shape *best;
    double least_cost;
};

static double arithmetic_cost(uint32_t radix, bool is_twiddled)
{
    double cost = is_twiddled ? 1.5 : -2;

    for (uint32_t prime = 2; radix > 1; prime++)
        for (; radix % prime == 0; radix /= prime)
            cost += prime == 2 ? 3 : prime + 4;
    return cost;
}

uint32_t passes_powers(uint32_t radix, uint32_t powers[MOST_RADIX])
{
    uint32_t count = 0;

    for (uint32_t prime = 2, step = 1; step < radix; prime++)
        for (; radix / step % prime == 0; step *= prime)
            for (uint32_t times = 1; times < prime; times++)
                powers[count++] = times * step;
    return count;
}

uint32_t passes_held(const struct fused_shape *fused)
{
    uint64_t held = 0;

    for (uint32_t index = 0; index < fused->passes; index++)
        held = max_u64(held, (uint64_t)fused->pass[index].rounds * fused->pass[index].radix);
    return (uint32_t)held;
}

/* Fills in all that follows from the radices and the team. */
static void complete(struct fused_shape *fused)
{
    uint32_t powers[MOST_RADIX];
    uint32_t done = 1;

    fused->unpairing_at = 0;
    for (uint32_t index = 0; index < fused->passes; index++) {
        struct pass *pass = &fused->pass[index];
        uint32_t size = done * pass->radix;

        pass->done = done;
        pass->rounds = ceiling(fused->points / pass->radix, fused->team);
        /* So that threads with neighbouring butterflies write to different banks. */
        pass->pitch = done == 1 ? size | 1 : size + (done - size) % BANK_POINTS;
        pass->twiddles_at = fused->unpairing_at;
        fused->unpairing_at += (uint32_t)round_up(
            (uint64_t)passes_powers(pass->radix, powers) * done * fused->earlier, BANK_POINTS);
        done = size;
    }
}

static double cost_of(const struct search *search)
{
    const struct fused_shape *fused = &search->trial;
    double cost = (double)LINE_COST * fused->team;
    double held = passes_held(fused);

    for (uint32_t index = 0; index < fused->passes; index++) {
        const struct pass *pass = &fused->pass[index];
        uint32_t size = pass->done * pass->radix;
        bool is_last = index + 1 == fused->passes;
        /* A warp with no butterfly issues nothing, but takes another's place. */
        double lanes =
            (double)((uint64_t)pass->rounds * fused->team +
                     round_up(fused->points / pass->radix, min_u64(fused->team, WARP_THREADS))) /
            2;
        double each = arithmetic_cost(pass->radix, index > 0) + (index ? 0 : READING_COST) +
                      (is_last ? WRITING_COST : EXCHANGE_COST);

        if (!is_last && pass->pitch != size && size % BANK_POINTS)
            each += CONFLICT_COST;
        cost += lanes * (pass->radix * each + BUTTERFLY_COST);
    }
    if (fused->team < SECTOR_THREADS)
        cost *= 1 + 1.0 / fused->team;
    return held > MOST_HELD ? INFINITY : cost * fmax(held / search->held, 1);
}

static void try_teams(struct search *search)
{
    struct fused_shape *trial = &search->trial;

    for (trial->team = 1; trial->team <= search->most_team;
         trial->team += (uint32_t)min_u64(trial->team, WARP_THREADS)) {
        complete(trial);

        double cost = trial->team < search->least_team ? INFINITY : cost_of(search);

        if (cost < search->least_cost) {
            search->least_cost = cost;
            *search->best = *trial;
        }
    }
}

static void try_radices(struct search *search, uint32_t left) // NOLINT(misc-no-recursion)
{
    struct fused_shape *trial = &search->trial;
    uint32_t index = trial->passes;

    if (left == 1 && index > 0)
        try_teams(search);
    if ((left == 1 && index > 0) || index == search->most_passes)
        return;
    trial->passes++;
    for (uint32_t radix = MOST_RADIX; radix >= min_u64(left, 2); radix--) {
        trial->pass[index].radix = radix;
        if (left % radix == 0)
            try_radices(search, left / radix);
    }
    trial->pass[--trial->passes] = (struct pass){0};
}

double passes_choose(struct fused_shape *fused, uint32_t held, uint32_t least_team,
                     uint32_t most_team)
{
    struct search search = {
        held, least_team, most_team, .trial = *fused, .best = fused, .least_cost = INFINITY};

    /* More than one pass beyond the fewest never pays. */
    for (uint32_t found = 0; found < 2 && search.most_passes < MOST_PASSES;) {
        search.most_passes++;
        try_radices(&search, fused->points);
        found += search.least_cost < INFINITY;
    }
    return search.least_cost / fused->points;
}
