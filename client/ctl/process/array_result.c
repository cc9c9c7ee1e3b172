/* Goes over an array's frames and results by their counts, with no samples. */
#include "client/ctl/process/array_result.h"

#include "client/cli/members.h"
#include "client/ctl/process/outcome.h"
#include "client/files/write/output.h"
#include "common/recipe/describe.h"

#include <errno.h>

#define RESULT_NAME "the result"

static void count_frames(const struct array_plan *plan, struct playback *fed)
{
    uint64_t lines = plan->setup.yield.input_lines;

    for (; fed->lines < lines; fed->feeder.frames++)
        playback_count_lines(fed, min_u64(lines - fed->lines, fed->feeder.geometry.lines));
    fed->reached_end = source_pass_over(fed->source, lines);
}

static json_t *find_shape(const struct setup *setup, json_t *description, const json_t *counts)
{
    const struct geometry *geometry = &stages_last(&setup->stages)->contract.output;
    struct sink_output output = {
        .options = {.keep_frames = setup->keep_frames, .one_frame = setup->one_frame},
        .content = {description, *geometry},
        .omitted = member_count(counts, "omitted"),
        .cut_lists = member_count(counts, "cut_lists"),
    };
    struct npy_header header;
    json_t *shape = json_array();

    output.array.form = output_array_form(&output);
    FOR_EACH_ITEM (sequence, counts, "sequences") {
        output_note_volumes(
            &output, &(struct sigpipe_frame){.sequence = (uint64_t)json_integer_value(sequence)},
            1);
        output.array.size.frames++;
    }
    output_report_omitted(&output, RESULT_NAME);
    array_shape(geometry, output.array.form, member_count(counts, "bytes"), &header);
    array_split_volumes(&header, output_whole_volume(&output, RESULT_NAME));
    for (uint32_t i = 0; i < header.dimensions; i++)
        json_array_append_new(shape, json_integer((json_int_t)header.shape[i]));
    return shape;
}

int array_result_judge(const struct array_plan *plan, const json_t *counts, uint64_t incomplete,
                       json_t **answer, struct error *error)
{
    const struct setup *setup = &plan->setup;
    bool describes = json_is_true(json_object_get(plan->request, "describe"));
    struct playback fed = {.source = plan->source,
                           .needed_lines = stages_needed_lines(&setup->stages),
                           .feeder.geometry = setup->stages.items->contract.input};
    const struct outcome outcome = {setup, &fed, member_count(counts, "frames"),
                                    member_count(counts, "missed"), .incomplete = incomplete};

    count_frames(plan, &fed);
    outcome_report_left_out(&outcome);
    int result = outcome_check(&outcome, error);

    if (result < 0)
        return result;
    const struct lineage lineage = setup_lineage(setup);
    json_t *description = describes || setup->input.volume
                              ? describe_lineage(stages_last(&setup->stages)->name, &lineage)
                              : json_object();

    *answer = json_pack("{so so}", "shape", find_shape(setup, description, counts), "description",
                        description);
    outcome_report(&outcome);
    return 0;
}
