/* Takes interleaved channels from their codes to their powers, as abreast.h describes it. */
#include "daemon/engine/cpu/butterfly.h"
#include "daemon/engine/cpu/walk.h"

#define BATCH_VECTORS (ABREAST_BATCH / LANES)
#define HALF_RADIX (ABREAST_RADIX / 2)

/* Some channels of one line. */
struct batch {
    const struct backend_plan *plan;
    const char *codes; /* the line's first sample */
    size_t vectors;
    size_t firsts[BATCH_VECTORS]; /* the channel in lane 0 of each */
};

struct code_kind {
    size_t bytes;
    bool is_signed;
    bool is_bare;
};

/* As step_decode(), for the channels of a sample from `first` on. */
SHARED_INLINE floats values_at(struct code_kind kind, const struct abreast *abreast,
                               const struct step_decoder *decoder, const char *sample, size_t first)
{
    const char *from = sample + first * kind.bytes;
    words raw = kind.bytes == 3 ? (words)triples_load(from) : words_widen(kind.bytes, from);
    words top = raw << decoder->left;
    indices codes =
        kind.is_signed ? (indices)top >> decoder->right : (indices)(top >> decoder->right);

    if (kind.is_bare && kind.bytes < 3)
        codes = kind.is_signed ? indices_widen(kind.bytes, from) : (indices)raw;

    floats x = __builtin_convertvector(codes, floats);

    if (kind.is_bare)
        return x;
    return (x - floats_load(abreast->offset_high + first) -
            floats_load(abreast->offset_low + first)) *
           floats_load(abreast->scale + first);
}

/* Windows a butterfly's points. It gives the sums of those half a line apart, then the differences.
 */
SHARED_INLINE void take_points(struct code_kind kind, const struct batch batch, size_t row,
                               floats (*restrict points)[ABREAST_RADIX])
{
    const struct backend_plan *plan = batch.plan;
    const struct step_decoder *decoder = plan->channels->decoder;
    const float *window = (const float *)recipe_at(plan->recipe, plan->recipe->window.table) + row;
    size_t rows = plan->abreast.fft.points;
    size_t stride = plan->sample_stride;
    const char *early = batch.codes + row * stride;

    for (size_t n = 0; n < HALF_RADIX; n++, early += rows * stride, window += rows) {
        const char *late = early + HALF_RADIX * rows * stride;
        floats early_weight = floats_of(window[0]);
        floats late_weight = floats_of(window[HALF_RADIX * rows]);
        size_t ahead = stride + batch.firsts[0] * kind.bytes;

        __builtin_prefetch((const void *)((uintptr_t)early + ahead));
        __builtin_prefetch((const void *)((uintptr_t)late + ahead));
        UNROLLED
        for (size_t v = 0; v < BATCH_VECTORS; v++) {
            if (v == batch.vectors)
                break;

            floats a =
                values_at(kind, &plan->abreast, decoder, early, batch.firsts[v]) * early_weight;
            floats b = values_at(kind, &plan->abreast, decoder, late, batch.firsts[v]);

            points[v][n] = floats_fma(b, late_weight, a);
            points[v][n + HALF_RADIX] = floats_fma(-b, late_weight, a);
        }
    }
}

/*
 * The rest of it, by split radix. Each round gives the odd bins from the differences, and leaves
 * the even ones to the sums. The last two sums are samples of the tangled strand.
 */
SHARED_INLINE void real_butterfly(const struct abreast *abreast, const floats *points, size_t row,
                                  float *strands)
{
    const float *twiddle = abreast->twiddles + 2 * row * STRANDS;
    size_t pitch = abreast->strand_floats;
    size_t rows = abreast->fft.points;
    floats x[ABREAST_RADIX];

    UNROLLED
    for (int n = 0; n < ABREAST_RADIX; n++)
        x[n] = points[n];
    UNROLLED
    for (int round = 0; round < 3; round++) {
        const int quarter = ABREAST_RADIX / 4 >> round;
        struct complexes odd[ABREAST_RADIX / 4];

        UNROLLED
        for (int n = 0; n < quarter; n++)
            odd[n] =
                turned((struct complexes){x[n + 2 * quarter], -x[n + 3 * quarter]}, n, 4 * quarter);
        if (quarter > 1)
            butterfly_simple(quarter, odd);
        UNROLLED
        for (int k = 0; k < quarter; k++, strands += pitch, twiddle += 2)
            row_store(strands + row * ROW_FLOATS,
                      times(odd[k], complexes_of(twiddle[0], twiddle[1])));
        if (quarter == 1)
            break;
        UNROLLED
        for (int n = 0; n < quarter; n++) {
            floats sum = x[n] + x[n + quarter];

            x[n + quarter] = x[n] - x[n + quarter];
            x[n] = sum;
        }
    }
    floats_store(strands + row * LANES, x[0] * 0.5F);
    floats_store(strands + (row + rows) * LANES, x[1] * 0.5F);
}

SHARED_INLINE void start_strands_as(struct code_kind kind, const struct batch batch, float *strands)
{
    struct abreast abreast = batch.plan->abreast;
    floats points[BATCH_VECTORS][ABREAST_RADIX];

    for (size_t row = 0; row < abreast.fft.points; row++) {
        take_points(kind, batch, row, points);
        for (size_t v = 0; v < batch.vectors; v++)
            real_butterfly(&abreast, points[v], row, strands + v * STRANDS * abreast.strand_floats);
    }
}

static __attribute__((noinline)) void start_strands(const struct batch *batch, float *strands)
{
    const struct backend_plan *plan = batch->plan;
    bool is_signed = sample_type_is_signed(plan->recipe->contract.input.format.type);

#define START_AS(...) start_strands_as((struct code_kind){__VA_ARGS__}, *batch, strands)
#define START(bytes, sign)                                                                         \
    if (plan->sample_bytes == (bytes) && is_signed == (sign))                                      \
        return plan->abreast.is_bare ? START_AS(bytes, sign, true) : START_AS(bytes, sign, false);
    /* clang-format off */
    START(1, false) START(1, true) START(2, false) START(2, true) START(3, true)
    /* clang-format on */
#undef START
#undef START_AS
}

static void scale_edges(const struct backend_plan *plan, float *powers)
{
    for (size_t i = 0; i < plan->edge_count; i++) {
        float *edge = powers + plan->abreast.places[plan->spans->from + plan->edges[i]];

        floats_store(edge, floats_load(edge) * plan->edge_ratio * plan->edge_ratio);
    }
}

/* Gives each lane's kept powers a line of their own. */
static void take_lines(const struct backend_plan *plan, const float *powers, float *lines)
{
    const uint32_t *places = plan->abreast.places + plan->spans->from;
    size_t pitch = stored_plane_floats(plan);
    size_t count = plan->bin_count;

    for (size_t at = 0; at < count; at += LANES) {
        const void *bins[LANES];
        floats columns[QUAD];

        UNROLLED
        for (size_t i = 0; i < LANES; i++)
            bins[i] = powers + places[at + i];
        UNROLLED
        for (size_t first = 0; first < LANES; first += QUAD) {
            quads_transpose(bins, first * sizeof(float), columns);
            UNROLLED
            for (size_t i = 0; i < QUAD; i++)
                floats_store(lines + (first + i) * pitch + at, columns[i]);
        }
    }
}

/* Lane 0 of `powers` is member `first`. Those before `done` are finished already. */
static void finish_vector(const struct walk *walk, size_t first, size_t done, char *to)
{
    const struct backend_plan *plan = walk->plan;
    const struct abreast_space *space = &walk->space->abreast;

    scale_edges(plan, space->powers);
    take_lines(plan, space->powers, space->lines);
    for (size_t lane = done - first; lane < LANES; lane++) {
        struct chain chain = chain_of(walk, (uint32_t)(first + lane));
        const float *powers = space->lines + lane * stored_plane_floats(plan);

        if (to)
            write_powers(&chain, powers, to + (first + lane) * plan->channel_bytes);
        else
            add_powers(&chain, powers);
    }
}

void walk_abreast(const struct walk *walk, const char *codes, uintptr_t next, char *to)
{
    const struct backend_plan *plan = walk->plan;
    const struct abreast_space *space = &walk->space->abreast;

    for (size_t done = 0; done < walk->channels;) {
        struct batch batch = {
            .plan = plan,
            .codes = codes + plan->channels->first_byte,
            .vectors = min_u64(divide_up(walk->channels - done, LANES), BATCH_VECTORS),
        };

        /* The last vector ends with the last channel, and so may overlap the one before. */
        for (size_t v = 0; v < batch.vectors; v++)
            batch.firsts[v] =
                walk->first_channel + min_u64(done + v * LANES, walk->channels - LANES);
        start_strands(&batch, space->strands);
        for (size_t v = 0; v < batch.vectors; v++, done += LANES) {
            transform_strands(
                &plan->abreast, space->strands + v * STRANDS * plan->abreast.strand_floats,
                space->powers,
                prefetch_of(next + plan->channels[batch.firsts[v]].fresh_byte,
                            LANES * plan->fresh_bytes, (size_t)LANES * plan->fft.points));
            finish_vector(walk, batch.firsts[v] - walk->first_channel, done, to);
        }
    }
}
