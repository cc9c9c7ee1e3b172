/* Works out from the contracts on a stream's way how far its results reach into the input. */
#include "client/flow/coverage.h"

#include "client/cli/members.h"
#include "client/files/description.h"
#include "common/recipe/compile.h"
#include "common/recipe/described.h"

#include <math.h>

/* Of the stream so far, in frames of the input. */
struct reach {
    double step;    /* from one frame to the next */
    double full;    /* that the lines of a full frame take */
    double overlap; /* of a line with the next */
    double lines;   /* in a full frame */
    bool is_cut_anew;
    bool is_out_of_step; /* a frame may begin within one of the input's */
};

static void extend(struct reach *reach, const struct contract *contract)
{
    reach->lines = (double)contract_most_result_lines(contract);
    if (!contract_spans_frames(contract)) {
        reach->step *= contract->group_frames;
        reach->full *= contract->group_frames;
        return;
    }
    uint64_t frame = (uint64_t)contract->kept.lines * contract->kept.samples;
    uint64_t step = contract->run_lines * contract->hop;
    double line = reach->full * (double)step / (double)frame;

    reach->overlap +=
        reach->full * (double)sequence_before(contract->length, contract->hop) / (double)frame;
    reach->is_out_of_step |= reach->is_cut_anew || (frame % step && step % frame);
    reach->is_cut_anew = true;
    reach->step = fmax(reach->step, line);
    reach->full = line * reach->lines;
}

static int follow(const struct lineage *lineage, const char *name, struct coverage *coverage,
                  struct error *error)
{
    struct reach reach = {.step = 1, .full = 1};
    struct lineage part = *lineage;

    for (part.count = 1; part.count <= lineage->count; part.count++) {
        struct input_settings input;
        struct outline outline;
        const char *key;

        if (lineage_input(&part, &input, error) < 0 ||
            recipe_outline(&input, lineage_last(&part), &outline, &key, error) < 0)
            return -EINVAL;
        if (outline.contract.run_lines == ENDLESS_RUN)
            return error_set(error, -EINVAL,
                             "%s has average = all, and so no result before its producer ends; "
                             "--trigger needs a number of lines there",
                             part.count < lineage->count ? lineage->pipelines[part.count]->input
                                                         : name);
        extend(&reach, &outline.contract);
    }
    *coverage =
        (struct coverage){(uint64_t)fmin(ceil(reach.step), ENDLESS_RUN),
                          (uint64_t)fmin(ceil(reach.overlap), ENDLESS_RUN) + reach.is_out_of_step,
                          reach.overlap / reach.full * reach.lines};
    return 0;
}

int coverage_read(const json_t *description, struct coverage *coverage, struct error *error)
{
    struct described *described;

    if (!description_is_pipeline(description))
        *coverage = (struct coverage){.frames = 1};
    if (!json_object_get(json_object_get(description, "input"), "settings"))
        return 0;
    int result = described_read(description, &described, error);

    if (result == 0)
        result = follow(&described->lineage, member_text(description, "name"), coverage, error);
    described_free(described);
    return result;
}
