/* Judges what came of a source, and says what its user may not expect. */
#include "client/ctl/process/outcome.h"

#include "client/cli/messages.h"

#include <errno.h>
#include <inttypes.h>

/* The lines that were fed, unless a gap lies between them. */
static uint64_t unbroken_lines(const struct playback *fed)
{
    return fed->feeder.skipped ? 0 : fed->lines;
}

void outcome_report_left_out(const struct outcome *outcome)
{
    const struct playback *fed = outcome->fed;

    if (fed->reached_end && (outcome->results || !fed->feeder.frames))
        source_report_left_out(fed->source,
                               stages_unused_samples(&outcome->setup->stages, unbroken_lines(fed)));
}

int outcome_check(const struct outcome *outcome, struct error *error)
{
    const struct stages *stages = &outcome->setup->stages;
    const struct playback *fed = outcome->fed;

    if (outcome->is_aborted ||
        outcome->missed > fed->feeder.skipped + fed->unrecorded + outcome->incomplete)
        return error_set(error, -EIO, "frames were lost on their way through the daemon");
    if (!outcome->results && outcome->incomplete)
        return error_set(error, -ENODATA,
                         "%s: its %" PRIu64 " frame%s make no group of --repeats %" PRIu64
                         ", which needs that many in a row, of equal length",
                         source_name(fed->source), outcome->incomplete, plural(outcome->incomplete),
                         stages_group(stages));
    return outcome->results ? 0
                            : stages_blame_length(stages, fed->source, fed->lines, -ENODATA, error);
}

static void report_emptied_frames(const struct setup *setup, const struct playback *fed)
{
    uint64_t frames = fed->one_line_frames;

    if (frames && setup->stages.items->pipeline->background.method.kind == BACKGROUND_FRAME_MEAN)
        print_message("%s: %" PRIu64
                      " frame%s had a single line, of which frame-mean leaves only zeros",
                      source_name(fed->source), frames, plural(frames));
}

static bool scans(const struct pipeline_settings *pipeline)
{
    return flips(pipeline) || pipeline->scan.kind != SCAN_LINEAR;
}

static void report_lone_line(const struct outcome *outcome)
{
    const struct pipeline_settings *pipeline = &outcome->setup->pipeline;
    bool is_coherence = pipeline->combine.kind == COMBINE_COHERENCE;

    if ((is_coherence || pipeline->average.mode == AVERAGE_KURTOSIS) &&
        stages_last_run(&outcome->setup->stages, unbroken_lines(outcome->fed)) == 1)
        print_message(
            "%s: the last result is of a single line, whose %s; choose another --average, "
            "or a shorter --length",
            source_name(outcome->fed->source),
            is_coherence ? "coherence is always 1" : "kurtosis reads as 0");
}

static void report_short_frames(const struct setup *setup, const struct playback *fed)
{
    const char *effect = NULL;

    if (stages_any(&setup->stages, transforms_lines))
        effect = "line_fft then spreads each target over more speeds, at another level, which can "
                 "give false detections";
    else if (stages_any(&setup->stages, scans))
        effect = "flip and scan take a short frame for a whole sweep, so its lines may land in "
                 "other places";
    if (!effect || !fed->short_frames)
        return;
    if (fed->short_frames == 1 && fed->ends_short)
        print_message("%s: the last frame had only %" PRIu64 " of its %" PRIu32
                      " lines; %s. Check --lines, or stop before it with --frames",
                      source_name(fed->source), fed->short_lines, fed->feeder.geometry.lines,
                      effect);
    else
        print_message("%s: %" PRIu64 " frame%s had too few lines, such as %" PRIu64 " of %" PRIu32
                      "; %s",
                      source_name(fed->source), fed->short_frames, plural(fed->short_frames),
                      fed->short_lines, fed->feeder.geometry.lines, effect);
}

void outcome_report(const struct outcome *outcome)
{
    const struct playback *fed = outcome->fed;

    if (fed->feeder.skipped)
        print_message("%s: the recording has gaps, of %" PRIu64
                      " frame%s in all, and so has the result",
                      source_name(fed->source), fed->feeder.skipped, plural(fed->feeder.skipped));
    if (outcome->incomplete)
        print_message("%s: left out %" PRIu64 " frame%s that made no whole group of --repeats "
                      "%" PRIu64,
                      source_name(fed->source), outcome->incomplete, plural(outcome->incomplete),
                      stages_group(&outcome->setup->stages));
    report_emptied_frames(outcome->setup, fed);
    report_short_frames(outcome->setup, fed);
    report_lone_line(outcome);
}
