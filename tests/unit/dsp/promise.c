/* The accuracy that the manual promises, as the reference's slack. */
#include "tests/unit/dsp/promise.h"

#include <check.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct reference promised_reference(const struct recipe *recipe, const struct part *part,
                                    double loudness)
{
    struct reference_job job = {
        .inputs = part->inputs,
        .start = part->start,
        .lines = part->lines,
        .period = part->lines,
        .channels = recipe->contract.output.channels,
        .bins = recipe->contract.output.samples,
        .loudness = loudness,
    };
    struct reference reference;

    ck_assert_int_eq(reference_compute(recipe, &job, &reference), 0);
    return reference;
}

/* Of the whole transform, with `background` in the place of the recipe's. */
static double largest_magnitude(const struct recipe *recipe, const struct part *part,
                                enum background background)
{
    struct recipe *bare = malloc(recipe->contract.bytes);
    double largest = 0;

    ck_assert_ptr_nonnull(bare);
    memcpy(bare, recipe, recipe->contract.bytes);
    bare->background.kind = background;
    bare->fixed_pattern.kind = FIXED_PATTERN_NONE;
    bare->contract.output.samples = bare->transform.size;
    bare->normalize.gain = bare->normalize.edge_gain = 1;

    struct reference reference = promised_reference(bare, part, 0);

    for (size_t i = 0; i < reference.job.period * reference.job.channels * reference.job.bins;
         i++) {
        double complex value = reference.values[i];

        largest = fmax(largest, creal(value) * creal(value) + cimag(value) * cimag(value));
    }
    reference_free(&reference);
    free(bare);
    return sqrt(largest);
}

double promised_loudness(const struct recipe *recipe, const struct part *part)
{
    enum background kind = recipe->background.kind;
    double largest = largest_magnitude(recipe, part, kind);

    if (kind == BACKGROUND_NONE || kind == BACKGROUND_LINE_MEAN)
        return largest;
    return fmax(largest, largest_magnitude(recipe, part, BACKGROUND_LINE_MEAN));
}
