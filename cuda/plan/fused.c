/* Decides whether a shape takes the fused kernel, and lays out its blocks and shared memory. */
#include "cuda/plan/fused.h"

#include "cuda/plan/bank.h"
#include "cuda/plan/passes.h"

#define MOST_POINTS (MOST_TEAM * MOST_RADIX)
#define LEAST_BLOCK_THREADS 64
#define USUAL_GROUP_THREADS 128
#define HALF_SECTOR_BITS 128
#define FEW_HELD 16          /* leave a thread registers for its tables */
#define LONG_COLUMN 1024     /* with FEW_HELD, a block has room for too few longer ones */
#define MOST_SUMMING_HELD 18 /* such a thread also holds its sums and its next points */
#define LEAST_PRODUCT_POINTS 128
#define LEAST_BUSY_THREADS 192 /* on a multiprocessor */
#define SUMS_SHARE 0.41        /* of the registers, that sums of products may take */
#define MOST_SEATS_SHARE 1.5   /* of the channels: more transforms cost what spectra in memory do */
#define FEW_TWIDDLES 6
#define USUAL_REGISTERS 128
#define MANY_REGISTERS 168
#define LEAST_STAGE_POINTS 32
#define LEAST_STAGE_GROUP 4
#define UNEVEN_COST                                                                                \
    0.05 /* for each doubling of one stage over the other: large blocks overlap less */
#define MULTIPROCESSOR_REGISTERS 65536
#define BLOCK_RESERVED_BYTES 1024 /* of shared memory, that the driver takes */

/* The least from `bytes` on that is `rest` past the start of a row of banks. */
static uint64_t stagger(uint64_t bytes, uint64_t rest)
{
    return bytes + (rest - bytes) % CACHE_LINE_BYTES;
}

static uint64_t team_bytes(const struct shape *shape, const struct fused_shape *fused)
{
    uint64_t points = fused->points + 1;

    for (uint32_t index = 0; index + 1 < fused->passes; index++) {
        const struct pass *pass = &fused->pass[index];

        points = max_u64(points, (uint64_t)fused->points / pass->done / pass->radix * pass->pitch);
    }

    uint64_t bytes = points * POINT_BYTES;

    if (fused->stage == STAGE_WHOLE) {
        uint64_t sums = shape->background == BACKGROUND_HIGHPASS ? fused->team : 0;

        bytes = max_u64(bytes, (shape_pairs(shape) + sums) * POINT_BYTES);
        bytes = max_u64(bytes, (uint64_t)shape->bins * shape_value_bytes(shape) + VECTOR_BYTES);
    }
    /* The teams that share a warp must not share banks. */
    return stagger(bytes,
                   (uint64_t)POINT_BYTES *
                       (fused->group > 1 ? ceiling(BANK_POINTS, fused->group) : fused->team));
}

static uint64_t staged_bytes(const struct shape *shape)
{
    uint64_t sample_bits = shape_place_bits(shape);
    uint64_t turn_bits = shape->fused.team * sample_bits * (shape->paired ? 2 : 1);

    /* A group of codes and a vector may stick out at either end. */
    return stagger(divide_up(shape->length * sample_bits, 8) + UINT64_C(3) * VECTOR_BYTES,
                   round_up(divide_up(turn_bits, 8), VECTOR_BYTES));
}

static uint32_t product_registers(const struct fused_shape *fused)
{
    return passes_held(fused) <= FEW_HELD ? USUAL_REGISTERS : 2 * USUAL_REGISTERS;
}

static void choose_registers(const struct shape *shape, struct fused_shape *fused,
                             const struct gpu_limits *gpu)
{
    uint32_t powers[MOST_RADIX];
    bool is_first = fused->stage == STAGE_FIRST;
    bool sums = !is_first && (shape->averages || shape->pattern == FIXED_PATTERN_MIN_VARIANCE);
    bool holds_few = passes_held(fused) <= FEW_HELD;
    bool has_few_tables =
        !sums && !shape_mixes_samples(shape) && fused->passes == 2 && fused->group == 1 &&
        passes_held(fused) <= MOST_RADIX &&
        passes_powers(fused->pass[1].radix, powers) * fused->pass[1].rounds <= FEW_TWIDDLES;
    /* A block alone on its multiprocessor leaves that idle at every barrier. */
    bool has_room = 2 * MANY_REGISTERS * fused_threads(fused) <= MULTIPROCESSOR_REGISTERS;
    uint32_t registers =
        (sums || has_few_tables) && !holds_few && has_room ? MANY_REGISTERS : USUAL_REGISTERS;
    uint64_t fit = gpu->multiprocessor_shared_bytes / (fused->shared_bytes + BLOCK_RESERVED_BYTES);

    if (shape->products.lanes) {
        registers = product_registers(fused);
        holds_few &= shape->unwindowed; /* a window would not fit beside the sums */
    }
    fused->least_blocks = (uint32_t)clamp_u64(
        MULTIPROCESSOR_REGISTERS / (registers * fused_threads(fused)), 1, max_u64(fit, 1));
    fused->keeps_tables =
        !is_first && fused->stage != STAGE_ACROSS && (holds_few || has_few_tables);
}

/* Returns whether a block's shared memory holds it. */
static bool lay_out(const struct shape *shape, struct fused_shape *fused, uint64_t staged,
                    const struct gpu_limits *gpu)
{
    uint32_t threads = fused->group * fused->team;

    if (!shape->products.lanes)
        fused->groups = threads <= WARP_THREADS && fused->stage == STAGE_WHOLE
                            ? LEAST_BLOCK_THREADS / threads
                            : 1;

    uint64_t team = team_bytes(shape, fused);
    uint64_t lines = max_u64(shape->bank.lines, 1) * fused->groups * fused->group;
    uint64_t staged_at = round_up(team * lines, CACHE_LINE_BYTES);
    uint64_t sums_at =
        staged_at + fused->groups * (staged + shape_bank_pages(shape) * sizeof(uint64_t));
    uint64_t each = shape->bank.taps ? shape->bank.lines * fused->groups
                                     : 2 * fused_threads(fused) / WARP_THREADS;
    uint64_t sums = shape_has_means(shape) ? each : 0;
    uint64_t bytes = sums_at + sums * fused->group * POINT_BYTES;

    fused->team_bytes = (uint32_t)team;
    fused->staged_bytes = (uint32_t)staged;
    fused->staged_at = (uint32_t)staged_at;
    fused->sums_at = (uint32_t)sums_at;
    fused->shared_bytes = (uint32_t)bytes;
    choose_registers(shape, fused, gpu);
    return bytes <= gpu->block_shared_bytes;
}

/* More interleaved channels fill more of each sector of memory, but make fewer, slower blocks. */
static bool is_too_wide(const struct shape *shape, uint32_t channels, uint32_t group)
{
    uint32_t threads = group * shape->fused.team;
    uint32_t half_bits = group / 2 * shape_components(shape) * shape_code_bits(shape);
    uint64_t idle = round_up(channels, group) - channels;
    bool idles = 3 * idle > channels || (3 * idle == channels && channels > group);

    return idles || threads > MOST_TEAM ||
           (threads > USUAL_GROUP_THREADS && half_bits >= HALF_SECTOR_BITS) ||
           (threads > 2 * USUAL_GROUP_THREADS && group > 2 && group >= shape->interleaved);
}

static bool choose_whole(struct shape *shape, uint32_t channels, const struct gpu_limits *gpu)
{
    struct fused_shape *fused = &shape->fused;
    /* A line that is resampled to fewer points still has to pass through the team's registers. */
    uint32_t least_team = shape_mixes_samples(shape) ? ceiling(shape->length, MOST_HELD - 1) : 1;
    bool is_busy = shape_mixes_samples(shape) || shape->pattern == FIXED_PATTERN_MIN_VARIANCE;
    /* It only moves a filter's lines through memory, which more and lighter threads do faster. */
    bool is_light = shape->unwindowed && shape->scale == SCALE_COMPLEX;
    /* Sorted channels need no decoding, which leaves light threads the room for their window. */
    bool is_sorted = shape->is_filtered && !shape->unwindowed;
    uint32_t held = is_busy || is_light || is_sorted ? FEW_HELD : MOST_RADIX;

    *fused = (struct fused_shape){STAGE_WHOLE, shape->points, .columns = 1, .earlier = 1};
    if (shape->points > MOST_POINTS || isinf(passes_choose(fused, held, least_team, MOST_TEAM)))
        return false;
    fused->group = shape->interleaved > 1 ? MOST_GROUP : 1;
    while (fused->group > 1 && is_too_wide(shape, channels, fused->group))
        fused->group /= 2;
    for (; fused->group > 0; fused->group /= 2) {
        struct fused_shape staged = *fused;

        if (!lay_out(shape, fused, 0, gpu))
            continue;
        /* Several channels' lines are too large to stage at the cost of fewer blocks. */
        if (!is_light && shape->interleaved <= 2 * fused->group &&
            lay_out(shape, &staged, staged_bytes(shape), gpu) &&
            (shape->interleaved == 1 || 4 * staged.least_blocks >= 3 * fused->least_blocks))
            *fused = staged;
        return true;
    }
    return false;
}

/* Returns its cost for each point, which grows as fewer columns share a sector of memory. */
static double choose_stage(const struct shape *shape, struct fused_shape *fused,
                           const struct gpu_limits *gpu)
{
    uint32_t held = fused->points > FEW_HELD * FEW_HELD ? MOST_RADIX : FEW_HELD;
    double cost = passes_choose(fused, held, SECTOR_THREADS, MOST_TEAM / LEAST_STAGE_GROUP);
    uint32_t most = MOST_GROUP * fused->team > MOST_TEAM / 2 ? MOST_GROUP / 2 : MOST_GROUP;

    for (fused->group = most; !isinf(cost) && fused->group >= LEAST_STAGE_GROUP; fused->group /= 2)
        if (fused->group * fused->team <= MOST_TEAM && lay_out(shape, fused, 0, gpu))
            return cost * (1 + 2.0 / fused->group);
    return INFINITY;
}

static bool choose_stages(struct shape *shape, const struct gpu_limits *gpu)
{
    struct shape trial = *shape;
    double least = INFINITY;

    trial.mirrors = shape->paired;
    trial.paired = false;
    trial.points = shape->size;
    for (uint32_t first = LEAST_STAGE_POINTS; first <= MOST_POINTS / LEAST_STAGE_GROUP; first++) {
        uint32_t second = trial.size / first;

        if (trial.size % first || second < LEAST_STAGE_POINTS ||
            second > MOST_POINTS / LEAST_STAGE_GROUP)
            continue;
        trial.first_stage = (struct fused_shape){STAGE_FIRST, first, second, .earlier = 1};
        trial.fused = (struct fused_shape){STAGE_SECOND, second,
                                           trial.mirrors ? first / 2 + 1 : first, .earlier = first};

        double cost =
            choose_stage(&trial, &trial.first_stage, gpu) + choose_stage(&trial, &trial.fused, gpu);

        cost *= 1 + UNEVEN_COST * fabs(log2((double)first / second));
        if (cost < least) {
            least = cost;
            *shape = trial;
        }
    }
    return !isinf(least);
}

void fused_choose(struct shape *shape, uint32_t channels, const struct gpu_limits *gpu)
{
    if (!choose_whole(shape, channels, gpu) && !choose_stages(shape, gpu))
        shape->fused = (struct fused_shape)NO_TEAMS;
}

bool fused_choose_bank(struct shape *shape, const struct recipe *recipe,
                       const struct gpu_limits *gpu)
{
    struct fused_shape *fused = &shape->fused;
    uint32_t most_lines = shape->bank.lines;

    *fused = (struct fused_shape){STAGE_WHOLE, shape->points, .columns = 1, .earlier = 1};
    shape->bank.lines = 1;
    if (shape->points > MOST_TEAM * FEW_HELD ||
        isinf(passes_choose(fused, FEW_HELD, SECTOR_THREADS, MOST_TEAM)) ||
        !bank_choose_group(shape, recipe) || !lay_out(shape, fused, 0, gpu))
        return false;

    const uint32_t blocks = fused->least_blocks;

    /* A second line is worth half of the blocks, and a third a quarter. Each needs registers. */
    for (struct shape more = *shape; ++more.bank.lines <= most_lines; *shape = more)
        if (!lay_out(&more, &more.fused, 0, gpu) ||
            4 * more.fused.least_blocks < more.bank.lines * blocks ||
            more.bank.lines * shape_bank_codes(shape) > 2 * MOST_BANK_CODES)
            break;
    return true;
}

/* Returns whether a block can have so many teams. Planar channels are a group each. */
static bool seat_teams(struct shape *shape, uint32_t teams, const struct gpu_limits *gpu)
{
    struct fused_shape *fused = &shape->fused;
    struct product_shape *products = &shape->products;
    uint32_t threads = teams * fused->team;
    uint32_t pairs = ceiling(shape->points, 2);
    uint32_t sets = (uint32_t)clamp_u64(threads / pairs, 1, teams - 1);

    fused->group = shape->interleaved > 1 ? teams : 1;
    fused->groups = teams / fused->group;
    products->lanes = threads / sets;
    products->partners = ceiling(teams - 1, sets);

    uint32_t sums = 2 * ceiling(pairs, products->lanes) * (1 + 3 * products->partners);

    return threads % WARP_THREADS == 0 && !(fused->group & (fused->group - 1)) &&
           shape->interleaved <= (shape->bank.taps ? 1 : 2) * fused->group &&
           threads * product_registers(fused) <= MULTIPROCESSOR_REGISTERS &&
           sums <= SUMS_SHARE * product_registers(fused) &&
           ((!shape->bank.taps && lay_out(shape, fused, staged_bytes(shape), gpu)) ||
            lay_out(shape, fused, 0, gpu)) &&
           fused->least_blocks * threads >= LEAST_BUSY_THREADS;
}

/* For threads that hold about so many points. Takes the block with the fewest transforms. */
static struct shape choose_seats(const struct shape *shape, uint32_t held,
                                 const struct gpu_limits *gpu)
{
    uint32_t channels = shape->frame.channels;
    uint32_t most = (uint32_t)(MOST_SEATS_SHARE * channels);
    struct shape best = *shape;
    struct shape trial = *shape;

    trial.fused = (struct fused_shape){STAGE_WHOLE, shape->points, .columns = 1, .earlier = 1};
    if (isinf(passes_choose(&trial.fused, held, WARP_THREADS / 2, MOST_TEAM / 2)) ||
        passes_held(&trial.fused) > MOST_RADIX)
        return best;
    for (uint32_t teams = 2; teams <= MOST_GROUP; teams++) {
        if (seat_teams(&trial, teams, gpu) && shape_seats(&trial, channels) <= most) {
            most = shape_seats(&trial, channels);
            best = trial;
        }
    }
    return best;
}

bool fused_choose_products(struct shape *shape, const struct gpu_limits *gpu)
{
    /* A group that filters only some interleaved channels takes neighbours, and so no reference. */
    if (shape->frame.channels < 2 || shape->points < LEAST_PRODUCT_POINTS ||
        (shape->bank.taps && shape->fused.group < shape->interleaved))
        return false;

    struct shape light = choose_seats(shape, FEW_HELD, gpu);
    struct shape heavy = choose_seats(shape, MOST_RADIX, gpu);
    bool saves_pass = heavy.fused.passes < light.fused.passes && !shape->bank.taps;

    *shape = heavy.products.lanes && (saves_pass || !light.products.lanes) ? heavy : light;
    return shape->products.lanes > 0;
}

bool fused_choose_across(struct shape *shape, const struct gpu_limits *gpu)
{
    struct fused_shape *fused = &shape->fused;
    uint32_t held = shape->points > LONG_COLUMN ? MOST_RADIX : FEW_HELD;

    *fused = (struct fused_shape){STAGE_ACROSS, shape->points, .columns = 1, .earlier = 1};
    if (shape->points <= MOST_POINTS && !isinf(passes_choose(fused, held, 1, MOST_TEAM)) &&
        (!shape->averages || passes_held(fused) <= MOST_SUMMING_HELD)) {
        bool is_large = !shape->averages && fused->team * MOST_GROUP > MOST_TEAM / 2;

        /* Two blocks hide each other's loads, unless a block does that by itself. */
        fused->group = is_large ? MOST_GROUP / 2 : MOST_GROUP;
        while (fused->group * fused->team < USUAL_GROUP_THREADS)
            fused->group *= 2;
        for (; fused->group > 0; fused->group /= 2)
            if (fused->group * fused->team <= MOST_TEAM && lay_out(shape, fused, 0, gpu))
                return true;
    }
    *fused = (struct fused_shape)NO_TEAMS;
    return false;
}
