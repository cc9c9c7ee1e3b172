/* The accuracy that the manual promises, as the reference's slack. */
#include "tests/unit/dsp/promise.h"

#include "common/reference/results.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FEW_BINS 16

struct reference promised_reference(const struct recipe *recipe, const struct part *part,
                                    struct loudness loudness)
{
    struct reference_job job = {
        .inputs = part->inputs,
        .start = part->start,
        .lines = part->lines,
        .period = part->lines,
        .channels = recipe->frame_stage.channels,
        .bins = recipe->frame_stage.bins,
        .loudness = loudness.of_lines,
        /* A fixed pattern's errors are the same in every line, so they do add up. */
        .transformed_loudness =
            recipe->fixed_pattern.kind == FIXED_PATTERN_NONE ? loudness.transformed : 0,
        .any_input = loudness.of_lines == 0,
    };
    struct reference reference;

    ck_assert_int_eq(reference_compute(recipe, &job, &reference), 0);
    return reference;
}

/* Leaves the transforms, and the complex values that they give. */
static void drop_later_steps(struct recipe *recipe)
{
    recipe->steps &= STEP_BIT(scan) - 1;
    memset(&recipe->scan, 0, offsetof(struct recipe, frame_stage) - offsetof(struct recipe, scan));
    recipe->contract.group_frames = recipe->contract.frame_run = 1;
    recipe->contract.run_lines = recipe->average.lines = 1;
    recipe->scale.kind = SCALE_COMPLEX;
}

static double largest_transformed(const struct reference *reference, const struct part *part)
{
    struct results results;
    const struct result_layout *layout = &results.layout;
    double largest = 0;

    ck_assert_int_eq(results_compute(reference, &(struct part){.lines = part->lines}, &results), 0);
    for (size_t i = 0; i < layout->rows * layout->channels * layout->values; i++)
        largest = fmax(largest, disc_size(results.cells[i].disc));
    results_free(&results);
    return largest;
}

/* Of the whole transform, with `background` in the place of the recipe's. */
static struct loudness largest_magnitude(const struct recipe *recipe, const struct part *part,
                                         enum background background)
{
    struct recipe *bare = malloc(recipe->contract.bytes);
    double largest = 0;

    ck_assert_ptr_nonnull(bare);
    memcpy(bare, recipe, recipe->contract.bytes);
    bare->background.kind = background;
    bare->fixed_pattern.kind = FIXED_PATTERN_NONE;
    bare->weighting.gains = 0;
    /* The few bins of such a bank can cancel all that its taps hold. */
    if (bare->transform.size < FEW_BINS) {
        bare->transform.size *= bare->contract.taps;
        bare->contract.taps = 1;
    }
    bare->frame_stage.bins = bare->transform.size;
    bare->normalize.gain = bare->normalize.edge_gain = 1;
    drop_later_steps(bare);

    struct reference reference = promised_reference(bare, part, (struct loudness){0});

    for (size_t i = 0; i < reference.job.period * reference.job.channels * reference.job.bins;
         i++) {
        double complex value = reference.values[i];

        largest = fmax(largest, creal(value) * creal(value) + cimag(value) * cimag(value));
    }

    bool is_transformed = bare->line_fft.size || bare->channel_fft.size;
    struct loudness loudness = {sqrt(largest),
                                is_transformed ? largest_transformed(&reference, part) : 0};

    reference_free(&reference);
    free(bare);
    return loudness;
}

struct loudness promised_loudness(const struct recipe *recipe, const struct part *part)
{
    enum background kind = recipe->background.kind;
    struct loudness largest = largest_magnitude(recipe, part, kind);

    if (kind == BACKGROUND_NONE || kind == BACKGROUND_LINE_MEAN)
        return largest;

    struct loudness centred = largest_magnitude(recipe, part, BACKGROUND_LINE_MEAN);

    return (struct loudness){fmax(largest.of_lines, centred.of_lines),
                             fmax(largest.transformed, centred.transformed)};
}
