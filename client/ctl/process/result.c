/* Opens the file that `process` writes. */
#include "client/ctl/process/result.h"

#include "common/recipe/describe.h"

#include <errno.h>
#include <string.h>

static int refuse_overwriting_input(const struct sink *sink, const struct setup *setup,
                                    const struct source *source, struct error *error)
{
    struct stat status;

    for (size_t i = 0; sink_path(sink, i); i++) {
        const char *path = sink_path(sink, i);

        if (stat(path, &status) < 0)
            continue;
        const char *key = settings_key_of_file(&setup->pipeline.base, &status);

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

/* Frequency rises upward in a spectrogram, and depth downward in a scan, which has no rate. */
static bool bins_upward(const char *orientation, const struct setup *setup)
{
    if (orientation)
        return strcmp(orientation, "up") == 0;
    return setup->input.sample_rate > 0 && !setup->recipe->resample.taps;
}

int result_begin(const char *path, const struct result_flags *flags, const struct setup *setup,
                 const struct source *source, struct sink **sink, struct error *error)
{
    const char *orientation = flags->orientation;

    if (orientation && strcmp(orientation, "up") != 0 && strcmp(orientation, "down") != 0)
        return error_set(error, -EINVAL, "--orientation takes up or down, not '%s'", orientation);
    const struct sink_options options = {.force = flags->force,
                                         .no_sync = flags->no_sync,
                                         .keep_frames = setup->keep_frames,
                                         .one_frame = setup->one_frame,
                                         .picture = {flags->axes, bins_upward(orientation, setup)}};
    int result = sink_plan(path, &options, sink, error);

    if (result == 0)
        result = refuse_overwriting_input(*sink, setup, source, error);
    if (result == 0)
        result = sink_refuse_existing(*sink, error);
    if (result < 0)
        return result;
    const struct sink_content content = {
        describe_pipeline(SETUP_PIPELINE, &setup->input, &setup->pipeline),
        setup->recipe->contract.output, setup->recipe->contract.run_lines, setup->result_lines};

    result = sink_begin(*sink, &content, error);
    json_decref(content.description);
    return result;
}
