/* Works out from a pipeline's contract how far its results reach into its input. */
#include "client/flow/coverage.h"

#include "client/cli/members.h"
#include "client/cli/section.h"
#include "client/files/description.h"
#include "common/recipe/compile.h"

static struct coverage coverage_of(const struct contract *contract)
{
    if (!contract_spans_frames(contract))
        return (struct coverage){contract->group_frames, 0};
    uint64_t frame = (uint64_t)contract->kept.lines * contract->kept.samples;
    uint64_t step = contract->run_lines * contract->hop;
    uint64_t overlap = sequence_before(contract->length, contract->hop);
    bool is_in_step = frame % step == 0 || step % frame == 0;

    return (struct coverage){divide_up(step, frame), divide_up(overlap, frame) + !is_in_step};
}

int coverage_read(const json_t *description, struct coverage *coverage, struct error *error)
{
    const json_t *source = json_object_get(json_object_get(description, "input"), "settings");
    union stream_section section;
    struct input_settings input;
    struct outline outline;
    const char *key;

    if (!description_is_pipeline(description))
        *coverage = (struct coverage){1, 0};
    if (!source)
        return 0;
    input_settings_init(&input);
    int result = section_read(&section, description, error);

    if (result == 0)
        result = settings_from_json(&input.base, source, error);
    if (result == 0)
        result = recipe_outline(&input, &section.pipeline, &outline, &key, error);
    if (result == 0 && outline.contract.run_lines == ENDLESS_RUN)
        result = error_set(error, -EINVAL,
                           "%s has average = all, and so no result before its producer ends; "
                           "--trigger needs a number of lines there",
                           member_text(description, "name"));
    if (result == 0)
        *coverage = coverage_of(&outline.contract);
    settings_free(&section.base);
    settings_free(&input.base);
    return result;
}
