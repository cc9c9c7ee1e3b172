/* Makes and frees the CPU back end's plans. */
#include "daemon/engine/cpu/plan.h"

#include "daemon/engine/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CPU_STEPS                                                                                  \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(resample) | STEP_BIT(window) |             \
     STEP_BIT(transform) | STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) |        \
     STEP_BIT(average) | STEP_BIT(scale) | STEP_BIT(encode))
#define TILE_BYTES (256 * KIB)
/* FFTW allocates up to this many times its output while it runs a size with a large prime factor.
 */
#define FFTW_APPETITE 4

/* Deals out a block. With no block it only counts, so one function both measures and lays out. */
struct dealer {
    char *block;
    uint64_t bytes;
};

static void *deal(struct dealer *dealer, bool needed, uint64_t count, size_t size)
{
    const uint64_t margin = ARRAY_MARGIN * sizeof(float);
    uint64_t start = dealer->bytes + margin;

    if (!needed)
        return NULL;
    dealer->bytes = round_up(start + count * size + margin, CACHE_LINE);
    return dealer->block ? dealer->block + start : NULL;
}

static struct planes deal_planes(struct dealer *dealer, bool needed, uint64_t count)
{
    struct planes planes;

    planes.re = deal(dealer, needed, count, sizeof(float));
    planes.im = deal(dealer, needed, count, sizeof(float));
    return planes;
}

/* Zeroed, which also takes the page faults now and not during a frame. */
static void *allocate_block(uint64_t bytes)
{
    void *block = aligned_alloc(CACHE_LINE, bytes);

    return block ? memset(block, 0, bytes) : NULL;
}

static uint64_t lay_out_tables(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    struct dealer dealer = {.block = plan->block};
    size_t bins = plan->bin_count;

    plan->twiddles = deal_planes(&dealer, plan->halved, bins);
    plan->pattern = deal_planes(&dealer, recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE, bins);
    plan->tap_bases =
        deal(&dealer, recipe->resample.taps,
             divide_up(recipe->resample.length, plan->variant->lanes), sizeof(*plan->tap_bases));
    return dealer.bytes;
}

/* The two share their memory, which helps a line fit the first cache, unless zeros must last. */
static void deal_signal_and_bins(struct dealer *dealer, const struct backend_plan *plan,
                                 struct workspace *space)
{
    struct dealer for_bins = *dealer;

    space->signal = deal(dealer, true, plan->points, sizeof(fftwf_complex));
    if (plan->recipe->resample.length < plan->recipe->transform.size)
        for_bins = *dealer;
    space->bins = deal_planes(&for_bins, true, plan->bin_count);
    dealer->bytes = max_u64(dealer->bytes, for_bins.bytes);
}

static uint64_t lay_out_workspace(const struct backend_plan *plan, struct workspace *space)
{
    const struct recipe *recipe = plan->recipe;
    const struct geometry *input = &recipe->contract.input;
    struct dealer dealer = {.block = space->block};
    size_t values = plan->line_floats;
    size_t bins = plan->bin_count;
    bool packed = format_is_packed(input->format);
    bool in_place = !recipe->resample.taps && (plan->halved || input->format.is_complex);
    bool frame_mean = recipe->background.kind == BACKGROUND_FRAME_MEAN;
    bool min_variance = recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE;

    space->codes = deal(&dealer, packed || input->channels > 1, values,
                        divide_up(format_value_bits(input->format), 8));
    space->cells = deal(&dealer, packed, values / 4, sizeof(uint64_t));
    deal_signal_and_bins(&dealer, plan, space);
    space->samples = in_place ? space->signal : deal(&dealer, true, values, sizeof(float));
    space->sample_sums = deal(&dealer, frame_mean || recipe->background.kind == BACKGROUND_HIGHPASS,
                              values, sizeof(double));
    space->frame_mean = deal(&dealer, frame_mean, values, sizeof(float));
    space->split = deal_planes(&dealer, recipe->resample.taps && input->format.is_complex,
                               recipe->contract.length);
    space->resampled = deal_planes(&dealer, recipe->resample.taps, recipe->resample.length);
    space->transformed = deal(&dealer, true, plan->points, sizeof(fftwf_complex));
    space->pattern = deal_planes(&dealer, min_variance, bins);
    space->pattern_sums = deal(&dealer, min_variance, bins, (PATTERN_SUMS + 1) * sizeof(double));
    space->run_sums = deal(&dealer, contract_has_runs(&recipe->contract), bins, sizeof(double));
    return dealer.bytes;
}

static void find_spans(struct backend_plan *plan)
{
    for (uint32_t bin = 0; bin < plan->bin_count;) {
        uint32_t from = step_bin_index(&plan->recipe->bins, bin) % plan->points;
        uint32_t count = (uint32_t)min_u64(plan->points - from, plan->bin_count - bin);

        plan->spans[plan->span_count++] = (struct bin_span){bin, from, count};
        bin += count;
    }
}

static void fill_bin_tables(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const float *pattern = recipe_at(recipe, recipe->fixed_pattern.table);

    for (size_t bin = 0; bin < plan->bin_count; bin++) {
        uint32_t index = step_bin_index(&recipe->bins, (uint32_t)bin);

        if (step_bin_gain(&recipe->normalize, index) != recipe->normalize.gain)
            plan->edges[plan->edge_count++] = (uint32_t)bin;
        if (plan->halved) {
            double angle = -2 * M_PI * index / recipe->transform.size;

            plan->twiddles.re[bin] = (float)(cos(angle) / 2);
            /* sin(M_PI) is not quite 0, and the last bin of a real signal is real. */
            plan->twiddles.im[bin] = index == plan->points ? 0 : (float)(sin(angle) / 2);
        }
        if (recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE) {
            plan->pattern.re[bin] = pattern[2 * bin];
            plan->pattern.im[bin] = pattern[2 * bin + 1];
        }
    }
}

/* A vector of values whose first taps lie within two vectors of samples needs no gathering. */
static void find_tap_bases(struct backend_plan *plan)
{
    const struct recipe *recipe = plan->recipe;
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    uint32_t lanes = plan->variant->lanes;

    for (uint32_t start = 0; start < recipe->resample.length; start += lanes) {
        uint32_t count = (uint32_t)min_u64(lanes, recipe->resample.length - start);
        int32_t low = first[start];
        int32_t high = low;

        for (uint32_t j = start; j < start + count; j++) {
            low = first[j] < low ? first[j] : low;
            high = first[j] > high ? first[j] : high;
        }
        plan->tap_bases[start / lanes] =
            count == lanes && (uint32_t)(high - low) + TAPS_PER_LOAD(lanes) <= 2 * lanes
                ? low
                : SCATTERED;
    }
}

static int make_tables(struct backend_plan *plan)
{
    plan->block = allocate_block(lay_out_tables(plan));
    if (!plan->block)
        return -ENOMEM;
    lay_out_tables(plan);
    find_spans(plan);
    fill_bin_tables(plan);
    if (plan->recipe->resample.taps)
        find_tap_bases(plan);
    return 0;
}

/*
 * One for each worker, unless that takes too much memory: then the workers take turns. The spare
 * must not wait for them, so it has its own wherever it can be given a line.
 */
static int make_workspaces(struct backend_plan *plan, const struct backend *backend)
{
    uint64_t bytes = lay_out_workspace(plan, &(struct workspace){0});
    uint64_t peak = bytes + (uint64_t)FFTW_APPETITE * plan->points * sizeof(fftwf_complex);
    uint32_t common = (uint32_t)clamp_u64(backend->plan_memory / peak, 1, backend->workers);
    uint32_t count = common + !ticket_is_long(&plan->recipe->contract, 1);

    plan->common_spaces = common;
    plan->spare = backend->workers;
    plan->spaces = calloc(count, sizeof(*plan->spaces));
    if (!plan->spaces)
        return -ENOMEM;
    for (; plan->space_count < count; plan->space_count++) {
        struct workspace *space = &plan->spaces[plan->space_count];

        space->block = allocate_block(bytes);
        if (!space->block)
            return -ENOMEM;
        lay_out_workspace(plan, space);
        pthread_mutex_init(&space->lock, NULL);
    }
    return 0;
}

static int fill_plan(struct backend_plan *plan, const struct backend *backend,
                     const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;

    plan->recipe = recipe;
    plan->variant = backend->variant;
    plan->components = contract->input.format.is_complex ? 2 : 1;
    plan->line_floats = (size_t)contract->length * plan->components;
    plan->bin_count = contract->output.samples;
    plan->channel_bytes = geometry_bytes(&contract->output, 1) / contract->output.channels;
    plan->tile_lines = (uint32_t)divide_up(TILE_BYTES * 8, contract->input.line_bits);
    plan->halved = !recipe->transform.is_complex && recipe->transform.size % 2 == 0;
    plan->points = plan->halved ? recipe->transform.size / 2 : recipe->transform.size;
    if (make_tables(plan) < 0 || make_workspaces(plan, backend) < 0)
        return -ENOMEM;

    /* A plan chosen by timing, or by earlier plans, would round differently in the next engine. */
    fftwf_forget_wisdom();
    plan->transform = fftwf_plan_dft_1d((int)plan->points, (fftwf_complex *)plan->spaces->signal,
                                        (fftwf_complex *)plan->spaces->transformed, FFTW_FORWARD,
                                        FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
    return plan->transform ? 0 : -ENOMEM;
}

int backend_plan(struct backend *backend, const struct recipe *recipe, struct backend_plan **plan,
                 struct error *error)
{
    if (recipe_check_steps(recipe, CPU_STEPS, "the CPU engine", error) < 0)
        return -ENOTSUP;

    struct backend_plan *made = calloc(1, sizeof(*made));

    if (!made || fill_plan(made, backend, recipe) < 0) {
        backend_plan_free(made);
        return error_set(error, -ENOMEM,
                         "too little memory for transforms of size %u; free some, or lower "
                         "fft_size or workers",
                         recipe->transform.size);
    }
    *plan = made;
    return 0;
}

void backend_plan_free(struct backend_plan *plan)
{
    if (!plan)
        return;
    if (plan->transform)
        fftwf_destroy_plan(plan->transform);
    for (uint32_t i = 0; i < plan->space_count; i++) {
        pthread_mutex_destroy(&plan->spaces[i].lock);
        free(plan->spaces[i].block);
    }
    free(plan->spaces);
    free(plan->block);
    free(plan);
}
