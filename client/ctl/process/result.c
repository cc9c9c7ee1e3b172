/* Opens the file that `process` writes. */
#include "client/ctl/process/result.h"

#include "common/recipe/describe.h"

#include <errno.h>

static int refuse_overwriting_input(const struct sink *sink, const struct setup *setup,
                                    const struct source *source, struct error *error)
{
    struct stat status;

    for (size_t i = 0; sink_path(sink, i); i++) {
        const char *path = sink_path(sink, i);

        if (stat(path, &status) < 0)
            continue;
        const char *key = NULL;

        FOR_EACH_STAGE (stage, &setup->stages)
            key = key ? key : settings_key_of_file(&stage->pipeline->base, &status);
        if (source_reads(source, &status))
            return error_set(error, -EINVAL,
                             "%s is the input, which is never overwritten; name another result",
                             path);
        if (key)
            return error_set(
                error, -EINVAL,
                "%s is the table of %s, which is never overwritten; name another result", path,
                key);
    }
    return 0;
}

/*
 * A rate alone makes a spectrogram of a stream, but a source may know better. A file that states
 * its own rate holds a signal. An array's lines are separate, and so are those that --lines counts,
 * unless they come from a radio.
 */
static json_t *describe_result(const struct setup *setup, const struct metadata *metadata)
{
    const struct lineage lineage = setup_lineage(setup);
    json_t *description = describe_lineage(stages_last(&setup->stages)->name, &lineage);
    bool has_lines = metadata->framing != FRAMING_SIGNAL || metadata->is_synthetic;

    if (setup->input.sample_rate == 0)
        return description;
    if (metadata->sample_rate > 0 && !has_lines)
        json_object_set_new(description, "separate_lines", json_false());
    if (metadata->sample_rate == 0 && setup->input.center_frequency == 0 &&
        (has_lines || setup->lines_are_given))
        json_object_set_new(description, "separate_lines", json_true());
    return description;
}

int result_begin(const char *path, const struct result_flags *flags, const struct setup *setup,
                 const struct source *source, struct sink **sink, struct error *error)
{
    struct sink_options options = {.force = flags->force,
                                   .no_sync = flags->no_sync,
                                   .keep_frames = setup->keep_frames,
                                   .one_frame = setup->one_frame,
                                   .is_one_signal =
                                       source_metadata(source)->framing != FRAMING_FRAMES &&
                                       !source_metadata(source)->is_stack};
    int result = picture_read_flags(path, flags->axes, flags->orientation, &options.picture, error);

    if (result == 0)
        result = sink_plan(path, &options, sink, error);
    if (result == 0)
        result = refuse_overwriting_input(*sink, setup, source, error);
    if (result == 0)
        result = sink_refuse_existing(*sink, error);
    if (result < 0)
        return result;
    const struct contract *contract = &stages_last(&setup->stages)->contract;
    const struct sink_content content = {describe_result(setup, source_metadata(source)),
                                         contract->output, contract->run_lines,
                                         setup->yield.result_lines};

    result = sink_begin(*sink, &content, error);
    json_decref(content.description);
    return result;
}
