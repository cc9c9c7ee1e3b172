/* The bounds that a part's results must lie within, and the check of its outputs. */
#include "common/reference/bounds.h"

#include "common/reference/detections.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct bounds {
    struct results results;   /* without its cells */
    struct interval *outputs; /* [rows][channels][values][components], or for lists: */
    struct candidates candidates;
};

static uint32_t components_of(const struct recipe *recipe)
{
    return recipe->scale.kind == SCALE_COMPLEX ? 2 : 1;
}

static int bound_outputs(struct bounds *bounds)
{
    const struct result_layout *layout = &bounds->results.layout;
    uint32_t components = components_of(layout->recipe);
    size_t count = layout->rows * layout->channels * layout->values;

    if (layout->recipe->contract.list_lines)
        return candidates_find(&bounds->results, &bounds->candidates);
    bounds->outputs = calloc(count + 1, components * sizeof(struct interval));
    for (size_t i = 0; bounds->outputs && i < count; i++)
        result_encoded(layout->recipe, bounds->results.cells[i], bounds->outputs + i * components);
    return bounds->outputs ? 0 : -ENOMEM;
}

struct bounds *bounds_of(const struct reference *reference, const struct part *part)
{
    struct bounds *bounds = calloc(1, sizeof(*bounds));

    if (!bounds)
        return NULL;
    if (results_compute(reference, part, &bounds->results) < 0 || bound_outputs(bounds) < 0) {
        bounds_free(bounds);
        return NULL;
    }
    free(bounds->results.cells);
    bounds->results.cells = NULL;
    return bounds;
}

void bounds_free(struct bounds *bounds)
{
    if (!bounds)
        return;
    results_free(&bounds->results);
    candidates_free(&bounds->candidates);
    free(bounds->outputs);
    free(bounds);
}

SHARED_INLINE double value_at(enum sample_type type, const void *line, size_t index)
{
    switch (type) {
    case SAMPLE_U8:
        return ((const uint8_t *)line)[index];
    case SAMPLE_U16:
        return ((const uint16_t *)line)[index];
    case SAMPLE_F32:
        return ((const float *)line)[index];
    default:
        return ((const double *)line)[index];
    }
}

/* A line of results, or with `is_sums`, one number of an accumulator, which comes before bands. */
static int check_line(const struct result_layout *layout, bool is_sums, const void *line,
                      const struct interval *expected, struct error *error)
{
    const struct recipe *recipe = layout->recipe;
    enum sample_type type = is_sums ? SAMPLE_F64 : recipe->contract.output.format.type;
    uint32_t components = is_sums ? 1 : components_of(recipe);
    size_t total = is_sums ? recipe->frame_stage.bins : recipe->frame_stage.result_values;

    for (uint32_t i = 0; i < layout->channels; i++) {
        uint32_t channel = layout_channel(layout, i);

        for (uint32_t j = 0; j < (is_sums ? layout->job.bins : layout->values); j++) {
            uint32_t bin =
                is_sums ? reference_bin(recipe, &layout->job, j) : layout_value(layout, j);
            size_t index = (channel * total + bin) * components;

            for (size_t end = index + components; index < end; index++, expected++)
                if (!interval_holds(*expected, value_at(type, line, index)))
                    return error_set(error, -EBADMSG,
                                     "channel %u, bin %u is %.9g, and should be from %.9g to %.9g",
                                     channel, bin, value_at(type, line, index), expected->low,
                                     expected->high);
        }
    }
    return 0;
}

static int check_sums(const struct result_layout *layout, const char *name,
                      const struct piece *sums, const struct interval *expected,
                      struct error *error)
{
    const struct accumulator *shape = &layout->recipe->contract.sums;

    for (size_t number = 0; number < shape->numbers; number++)
        if (check_line(layout, true, (const double *)sums->data + number * shape->cells,
                       expected + number * layout->channels * layout->job.bins, error) < 0) {
            error_prefix(error, "number %zu of the sums of the %s lines of an average", number,
                         name);
            return -EBADMSG;
        }
    return 0;
}

/* Some of the bounds' results, where they lie in a part's outputs. */
struct excerpt {
    uint64_t first_result; /* the line of the outputs, joined, that has the bounds' first */
    uint64_t first;        /* of the lines to check */
    uint64_t end;
    bool has_others; /* the part has more results than the bounds */
};

/* Of an output that starts at line `start` of them all. */
static int check_lines(const struct bounds *bounds, const struct piece *output, uint64_t start,
                       struct excerpt excerpt, struct error *error)
{
    const struct result_layout *layout = &bounds->results.layout;
    size_t row_size = (size_t)layout->channels * layout->values * components_of(layout->recipe);

    for (uint64_t line = max_u64(excerpt.first, start);
         line < min_u64(excerpt.end, start + output->lines); line++)
        if (check_line(layout, false,
                       (const char *)output->data +
                           geometry_bytes(&layout->recipe->contract.output, line - start),
                       bounds->outputs + layout_row(layout, line - excerpt.first_result) * row_size,
                       error) < 0) {
            error_prefix(error, "line %" PRIu64, line);
            return -EBADMSG;
        }
    return 0;
}

/* Likewise. It uses all the results that were searched for the list. */
static int check_list(const struct bounds *bounds, const struct piece *output, uint64_t start,
                      struct excerpt excerpt, struct error *error)
{
    const struct result_layout *layout = &bounds->results.layout;
    uint64_t first = max_u64(start, excerpt.first_result);
    uint64_t end = min_u64(start + output->lines, excerpt.first_result + layout->runs.whole);
    struct list_lines lines = {output->lines, first - start, end - min_u64(first, end),
                               first - excerpt.first_result, excerpt.has_others};

    if (excerpt.has_others && (excerpt.end <= start || excerpt.first >= start + output->lines))
        return 0;
    if (detections_check(layout, &bounds->candidates, output->data, lines, error) == 0)
        return 0;
    error_prefix(error, "the list of the lines from %" PRIu64, start);
    return -EBADMSG;
}

static int check_part(const struct bounds *bounds, const struct part *part, struct excerpt excerpt,
                      struct error *error)
{
    const struct results *results = &bounds->results;
    const struct result_layout *layout = &results->layout;
    uint64_t start = 0;
    int result = 0;

    for (uint32_t i = 0; result == 0 && i < part->output_count; start += part->outputs[i++].lines)
        result = layout->recipe->contract.list_lines
                     ? check_list(bounds, &part->outputs[i], start, excerpt, error)
                     : check_lines(bounds, &part->outputs[i], start, excerpt, error);
    if (result == 0 && layout->runs.head_lines)
        result = check_sums(layout, "last", &part->head, results->head, error);
    if (result == 0 && layout->runs.tail_lines)
        result = check_sums(layout, "first", &part->tail, results->tail, error);
    return result;
}

int bounds_check(const struct bounds *bounds, const struct part *part, struct error *error)
{
    struct runs runs = bounds->results.layout.runs;

    return check_part(bounds, part,
                      (struct excerpt){runs.first, runs.first, runs.first + runs.whole, false},
                      error);
}

int bounds_check_one(const struct bounds *bounds, const struct part *part, uint64_t shift,
                     uint64_t line, struct error *error)
{
    struct runs runs = bounds->results.layout.runs;
    struct excerpt excerpt = {runs.first + shift, runs.whole ? line : 0, runs.whole ? line + 1 : 0,
                              true};

    return check_part(bounds, part, excerpt, error);
}
