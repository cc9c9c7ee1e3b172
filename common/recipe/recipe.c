/* What back ends ask of a recipe as a whole. */
#include "common/recipe/recipe.h"

#include "common/steps/dither.h"

/*
 * Samples in a line. Half a last place in each comes to 1.5e-6 of the largest bin of noise, or with
 * the second, of a signal whose bins are all alike.
 */
#define MOST_UNDITHERED 8192
#define MOST_UNDITHERED_FLAT 512
/* Resampling rounds once more for each tap. This is for a tapered window. */
#define MOST_UNDITHERED_TAPS 4096

int recipe_check_steps(const struct recipe *recipe, uint64_t steps, const char *who,
                       struct error *error)
{
#define STEP(name) #name,
    static const char *const names[] = {EACH_STEP};
#undef STEP

    if (recipe_within(recipe, steps))
        return 0;
    return error_set(error, -ENOTSUP, "%s cannot do the step '%s'", who,
                     names[__builtin_ctzll(recipe->steps & ~steps)]);
}

static void keep_line_contract(struct contract *contract, const struct frame_stage_step *stage)
{
    struct geometry *output = &contract->output;

    contract->channels = stage->channels;
    contract->transformed_lines = contract->list_lines = 0;
    contract->frame_run = contract->group_frames = 1;
    contract->run_lines = contract->finish_cells = 1;
    contract->sums = (struct accumulator){(uint64_t)stage->channels * stage->bins, 1, MERGE_SUM};
    output->format = (struct format){.type = SAMPLE_F32, .is_complex = stage->takes_complex};
    output->samples = stage->bins;
    output->channels = stage->channels;
    output->lines = (uint32_t)contract_frame_lines(contract, 1);
    output->line_bits = contract->sums.cells * format_sample_bits(output->format);
}

struct recipe *recipe_line_stage(const struct recipe *recipe)
{
    const size_t later_steps = offsetof(struct recipe, line_fft);
    struct frame_stage_step stage = recipe->frame_stage;
    struct recipe *lines = aligned_alloc(RECIPE_ALIGNMENT, recipe->contract.bytes);

    if (!lines)
        return NULL;
    memcpy(lines, recipe, recipe->contract.bytes);
    memset((char *)lines + later_steps, 0, sizeof *lines - later_steps);
    keep_line_contract(&lines->contract, &stage);
    lines->contract.whole_frames = recipe->background.kind == BACKGROUND_FRAME_MEAN ||
                                   recipe->fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE;
    lines->steps = (recipe->steps & LINE_STEPS) | STEP_BIT(scale);
    lines->average.lines = 1;
    lines->scale = (struct scale_step){
        .kind = stage.takes_complex ? SCALE_COMPLEX : SCALE_MAGNITUDE, .db_reference = 1};
    stage.result_channels = stage.channels;
    stage.result_values = stage.bins;
    lines->frame_stage = stage;
    return lines;
}

/* Whether decoding only takes whole or half codes from integers, and moves exponents. */
static bool decodes_exactly(const struct recipe *recipe)
{
    bool is_float = format_is_float(recipe->contract.input.format);
    bool is_exact = recipe->background.kind == BACKGROUND_NONE;

    for (uint32_t i = 0; is_exact && i < recipe->frame_stage.channels; i++) {
        const struct step_decoder *decoder = recipe_decoder(recipe, i);
        int exponent;

        is_exact = (is_float ? decoder->offset : fmod(decoder->offset, 0.5)) == 0 &&
                   fabs(frexp(decoder->scale, &exponent)) == 0.5;
    }
    return is_exact;
}

bool recipe_dithers(const struct recipe *recipe)
{
    const struct contract *contract = &recipe->contract;
    enum background kind = recipe->background.kind;

    if (recipe->resample.taps && contract->length >= DITHER_TAPS_FROM &&
        (recipe->window.may_be_flat || contract->length > MOST_UNDITHERED_TAPS))
        return true;
    if (contract->length <= MOST_UNDITHERED)
        return contract->length > MOST_UNDITHERED_FLAT && recipe->window.may_be_flat &&
               (kind == BACKGROUND_LINE_MEAN || kind == BACKGROUND_HIGHPASS);
    /* A tapered window varies the roundings that follow it, and sums of short codes have none. */
    return !decodes_exactly(recipe) ||
           (recipe->window.may_be_flat && format_value_bits(contract->input.format) > 16);
}
