/* Decides whether a recipe takes the fused path, and lays out that kernel's shared memory. */
#include "cuda/plan/fused.h"

#define SHORT_BITS 16
#define BOUND_MARGIN 32 /* more than I and Q, a background, resampling and a pattern can add */
/* A high-pass over a longer chunk for each thread would gather too much rounding. */
#define HIGHPASS_MAX_CHUNK 256

/* What the fused kernel can do. A line is plain, and stays in registers, without resampling. */
#define PLAIN_STEPS                                                                                \
    (STEP_BIT(decode) | STEP_BIT(background) | STEP_BIT(window) | STEP_BIT(transform) |            \
     STEP_BIT(bins) | STEP_BIT(fixed_pattern) | STEP_BIT(normalize) | STEP_BIT(average) |          \
     STEP_BIT(scale) | STEP_BIT(encode))
#define FUSED_STEPS (PLAIN_STEPS | STEP_BIT(resample))

static bool has_fused_size(const struct recipe *recipe)
{
    uint32_t size = recipe->transform.size;

    return size >= FUSED_MIN_SIZE && size <= FUSED_MAX_SIZE && (size & (size - 1)) == 0;
}

/*
 * A code, left where it is in its word, goes into the mantissa of a float whose exponent makes its
 * lowest bit worth 1. One subtraction then takes off that float and the offset, if it is exact.
 */
static bool make_short_decoder(const struct recipe *recipe, struct short_decoder *shorts)
{
    struct step_decoder decoder = *recipe_decoder(recipe, 0);
    uint32_t bits = 32 - decoder.right;
    uint32_t sign =
        sample_type_is_signed(recipe->contract.input.format.type) ? 1U << (bits - 1) : 0;
    float base = (float)(1U << (F32_MANTISSA_BITS - recipe->decode.shift));
    double bias = (double)base + sign + decoder.offset;

    shorts->mask = UINT32_MAX >> decoder.right << recipe->decode.shift;
    shorts->flip = step_bits_of_float(base) | sign << recipe->decode.shift;
    shorts->bias = (float)bias;
    shorts->scale = decoder.narrow_scale;
    return (double)shorts->bias == bias && (double)decoder.offset_high == decoder.offset &&
           bias - base - sign == decoder.offset;
}

/* INTAKE_STAGED where neither of the direct ones fits. */
static enum intake direct_intake(struct launch *launch, const struct recipe *recipe)
{
    struct format format = recipe->contract.input.format;

    if (!launch->fused.is_plain || recipe->contract.input.channels > 1 || format.big_endian)
        return INTAKE_STAGED;
    if (format.type == SAMPLE_F32)
        return INTAKE_FLOATS;
    if (launch->code_bits == SHORT_BITS && make_short_decoder(recipe, &launch->fused.shorts))
        return INTAKE_SHORTS;
    return INTAKE_STAGED;
}

/* Whether every line starts on a multiple of `codes`. A rare one that does not is just slower. */
static bool lines_are_aligned(const struct launch *launch, uint32_t codes)
{
    const struct contract *contract = &launch->recipe.contract;

    return contract->input.line_bits % ((uint64_t)codes * launch->code_bits) == 0 &&
           (uint64_t)contract->hop * launch_components(launch) % codes == 0 &&
           (uint64_t)contract->kept.first_sample * launch_components(launch) % codes == 0;
}

/* For integer codes and no table that could be of any size. */
static bool is_bounded(const struct recipe *recipe)
{
    const float *window = recipe_at(recipe, recipe->window.table);
    double gain_low = fminf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double gain_high = fmaxf(recipe->normalize.gain, recipe->normalize.edge_gain);
    double sum = 0;

    if (recipe->decode.bits == 0 || recipe->background.kind == BACKGROUND_TABLE ||
        recipe->fixed_pattern.kind == FIXED_PATTERN_TABLE)
        return false;
    for (uint32_t index = 0; index < recipe->resample.length * (recipe->window.is_complex ? 2 : 1);
         index++)
        sum += fabsf(window[index]);
    for (uint32_t channel = 0; channel < recipe->contract.output.channels; channel++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, channel);
        double one_code = fabs(decoder->scale) * sum;
        double codes = ldexp(1, (int)recipe->decode.bits) + fabs(decoder->offset);

        if (one_code * gain_low / recipe->resample.length < PLAIN_MAGNITUDE_LOW * BOUND_MARGIN ||
            one_code * gain_high * codes > PLAIN_MAGNITUDE_HIGH / BOUND_MARGIN)
            return false;
    }
    return true;
}

static uint64_t staged_bytes(const struct launch *launch)
{
    const struct contract *contract = &launch->recipe.contract;
    uint64_t channels = contract->input.planar ? 1 : contract->input.channels;
    uint64_t codes = contract->length * channels * launch_components(launch);

    /* A group and a vector may stick out at either end. */
    codes += UINT64_C(2) * launch->group_codes;
    return round_up(divide_up(codes * launch->code_bits, 8), VECTOR_BYTES) +
           UINT64_C(2) * VECTOR_BYTES;
}

/* Returns the bytes for one line. */
static uint64_t lay_out(struct backend_plan *plan, enum intake intake)
{
    struct launch *launch = &plan->launch;
    struct fused_layout *layout = &launch->fused;
    const struct recipe *recipe = plan->recipe;
    bool is_highpass = recipe->background.kind == BACKGROUND_HIGHPASS;
    uint64_t team = plan_team(plan);
    uint64_t value_bytes = plan_keeps_spectra(plan) ? POINT_BYTES : launch->value_bytes;
    uint64_t decoded = round_up(max_u64(recipe->contract.length, recipe->transform.size) *
                                    launch_components(launch) * sizeof(float),
                                VECTOR_BYTES);
    uint64_t first = max_u64((launch->points + team) * POINT_BYTES, decoded);
    uint64_t second = recipe->resample.taps || is_highpass ? decoded : 0;
    uint64_t staged = intake == INTAKE_STAGED ? staged_bytes(launch) : 0;
    bool needs_sums = is_highpass || recipe->background.kind == BACKGROUND_LINE_MEAN;

    first = round_up(max_u64(first, (launch->points + 1) * value_bytes + CACHE_LINE_BYTES),
                     VECTOR_BYTES);
    layout->intake = intake;
    layout->keeps_bytes = staged && !launch->recipe.contract.input.planar && launch->channels > 1;

    uint64_t bytes_at = layout->keeps_bytes ? first + second : first;
    uint64_t sums_at = max_u64(first + second, bytes_at + staged);
    uint64_t total = sums_at + (needs_sums ? team * sizeof(float) : 0);

    layout->second_at = (uint32_t)first;
    layout->bytes_at = (uint32_t)bytes_at;
    layout->sums_at = (uint32_t)sums_at;
    layout->line_bytes = (uint32_t)total;
    return total;
}

void plan_choose_fused(struct backend_plan *plan)
{
    struct launch *launch = &plan->launch;
    const struct recipe *recipe = plan->recipe;
    const struct contract *contract = &recipe->contract;
    uint32_t team = plan_team(plan);

    if (!recipe_within(recipe, FUSED_STEPS) || !has_fused_size(recipe) ||
        (recipe->background.kind == BACKGROUND_HIGHPASS &&
         contract->length / team > HIGHPASS_MAX_CHUNK))
        return;
    launch->fused.is_plain = recipe_within(recipe, PLAIN_STEPS) &&
                             recipe->background.kind != BACKGROUND_HIGHPASS &&
                             contract->length == recipe->transform.size &&
                             (launch->paired || contract->input.format.is_complex);
    plan->fused_threads = (uint32_t)max_u64(team, FUSED_MIN_THREADS);
    plan->fused_teams = plan->fused_threads / team;

    uint64_t room = plan->backend->gpu.sharedMemPerBlockOptin / plan->fused_teams;
    enum intake intake =
        lines_are_aligned(launch, 2) ? direct_intake(launch, recipe) : INTAKE_STAGED;

    if (lay_out(plan, intake) > room && lay_out(plan, INTAKE_SCATTERED) > room)
        return;
    launch->fused.is_bounded = is_bounded(recipe);
    plan->fused = fused_kernel_address(launch->points, launch->paired);
    plan->reads_once =
        launch->fused.intake != INTAKE_SCATTERED && !contract->whole_frames &&
        (!contract->continuous || (launch->dense && contract->hop >= contract->length));
}
