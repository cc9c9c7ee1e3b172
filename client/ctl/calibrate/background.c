/* The calibrations that are a mean of lines: the background, and the fixed pattern. */
#include "client/ctl/calibrate/methods.h"

#include "client/cli/messages.h"
#include "common/settings/keys.h"

#include <errno.h>
#include <math.h>

#define LEAST_POWER 1e-30 /* -300 dB stands for a result of all zeros */

/* Of all recordings. `*count` is how many lines they have. */
static struct lines mean_line(const struct calibration *calibration, size_t *count)
{
    size_t length = calibration->chain->recipe->contract.length;
    struct lines mean = {arena_alloc(length, sizeof *mean.values), 1, length};

    *count = 0;
    for (size_t r = 0; r < calibration->count; r++) {
        const struct lines *lines = &calibration->recordings[r].lines;

        for (size_t line = 0; line < lines->count; line++)
            for (size_t i = 0; i < length; i++)
                mean.values[i] += lines_at(lines, line)[i];
        *count += lines->count;
    }
    for (size_t i = 0; i < length; i++)
        mean.values[i] /= (double)*count;
    return mean;
}

/* The powers of the result's values. A mean over lines leaves their mean as it is. */
struct level {
    double sum;
    size_t count;
    uint64_t run;    /* lines that give one by their maximum */
    uint64_t joined; /* of those, so far */
    double *highest;
    size_t bins;
};

static void end_run(struct level *level)
{
    for (size_t bin = 0; level->joined && bin < level->bins; bin++) {
        level->sum += level->highest[bin];
        level->highest[bin] = 0;
        level->count++;
    }
    level->joined = 0;
}

static void add_bins(struct level *level, const struct lines *bins)
{
    for (size_t line = 0; line < bins->count; line++) {
        for (size_t bin = 0; bin < level->bins; bin++)
            level->highest[bin] = fmax(level->highest[bin], power_of(lines_at(bins, line)[bin]));
        if (++level->joined == level->run)
            end_run(level);
    }
}

static int add_recording(struct level *level, const struct chain *chain,
                         const struct recording *recording, const struct override *overrides,
                         struct error *error)
{
    bool by_frame = chain->recipe->contract.whole_frames;
    struct lines frame = recording->lines;

    for (size_t i = 0; i < (by_frame ? recording->frames : 1); i++) {
        struct lines bins;

        if (by_frame)
            frame.count = recording->frame_lines[i];
        if (frame.count >= chain_min_lines(chain)) {
            int result = chain_transform(chain, &frame, overrides, &bins, error);

            if (result < 0)
                return result;
            add_bins(level, &bins);
        }
        frame.values = lines_at(&frame, frame.count);
    }
    end_run(level);
    return 0;
}

/*
 * The mean power of the pipeline's result in dB, with the new table as `key` unless that is NULL.
 * NaN where no frame has the lines for a result.
 */
static int measure_level(const struct calibration *calibration, const char *key, double *decibels,
                         struct error *error)
{
    const struct chain *chain = calibration->chain;
    const struct recipe *recipe = chain->recipe;
    const struct override overrides[] = {
        {"normalize", .text = key_find("normalize")->choices[chain->pipeline.normalize.kind].name},
        {key, .table = &calibration->table},
        {0},
    };
    struct level level = {
        .run = recipe->average.mode == AVERAGE_MAX ? recipe->contract.run_lines : 1,
        .highest = arena_alloc(recipe->frame_stage.bins, sizeof *level.highest),
        .bins = recipe->frame_stage.bins,
    };
    double reference = recipe->scale.kind == SCALE_DB ? recipe->scale.db_reference : 1;
    int result = 0;

    for (size_t i = 0; result == 0 && i < calibration->count; i++)
        result = add_recording(&level, chain, &calibration->recordings[i], overrides, error);
    *decibels = NAN;
    if (level.count)
        *decibels =
            10 * log10(fmax(level.sum / (double)level.count / reference / reference, LEAST_POWER));
    return result;
}

static int report(const struct calibration *calibration, const char *key, size_t lines,
                  struct error *error)
{
    double before, after;
    int result = measure_level(calibration, NULL, &before, error);

    if (result == 0)
        result = measure_level(calibration, key, &after, error);
    if (result != 0)
        return result;
    printf("mean level of %zu line%s: ", lines, plural(lines));
    if (isnan(before))
        printf("not known, since min-variance needs %u in a frame\n",
               chain_min_lines(calibration->chain));
    else
        printf("%.1f dB before, %.1f dB after\n", before, after);
    return 0;
}

int calibrate_background(struct calibration *calibration, struct error *error)
{
    bool is_complex = calibration->chain->input.format.is_complex;
    size_t lines;
    struct lines mean = mean_line(calibration, &lines);

    calibration->table = (struct table){.values = lines_as_doubles(&mean, is_complex),
                                        .count = mean.length,
                                        .is_complex = is_complex};
    return report(calibration, "background", lines, error);
}

/*
 * The table covers the whole spectrum: one of the kept bins alone would fit any other `bins` of the
 * same count. The chain is linear up to there, so the mean spectrum is that of the mean line.
 */
int calibrate_fixed_pattern(struct calibration *calibration, struct error *error)
{
    static const struct override no_pattern[] = {
        {"fixed_pattern", .text = "none"}, {"bins", .text = "all"}, {0}};
    const struct chain *chain = calibration->chain;
    size_t lines;
    struct lines mean = mean_line(calibration, &lines);
    struct lines bins;

    if (chain->pipeline.background.method.kind == BACKGROUND_FRAME_MEAN)
        return error_set(error, -EINVAL,
                         "%s has background = frame-mean, which leaves no fixed pattern to measure",
                         chain->name);
    int result = chain_transform(chain, &mean, no_pattern, &bins, error);

    if (result != 0)
        return result;
    calibration->table = (struct table){
        .values = lines_as_doubles(&bins, true), .count = bins.length, .is_complex = true};
    return report(calibration, "fixed_pattern", lines, error);
}
