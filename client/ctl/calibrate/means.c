/* The calibrations that are a mean of lines: the background, and the fixed pattern. */
#include "client/ctl/calibrate/methods.h"

#include <errno.h>
#include <math.h>

static void add_up(const struct lines *lines, double complex *sums, size_t *count)
{
    for (size_t line = 0; line < lines->count; line++)
        for (size_t i = 0; i < lines->length; i++)
            sums[i] += lines_at(lines, line)[i];
    *count += lines->count;
}

static struct table mean_table(const double complex *sums, size_t length, size_t count,
                               bool is_complex)
{
    struct table table = {scratch(2 * length, sizeof(double)), length, is_complex};

    for (size_t i = 0; i < length; i++) {
        table.values[is_complex ? 2 * i : i] = creal(sums[i]) / (double)count;
        if (is_complex)
            table.values[2 * i + 1] = cimag(sums[i]) / (double)count;
    }
    return table;
}

/* The mean power of the kept bins, in dB. */
static int measure_level(const struct calibration *calibration, const struct override *overrides,
                         double *level, struct error *error)
{
    double power = 0;
    size_t count = 0;

    for (size_t i = 0; i < calibration->count; i++) {
        struct lines bins;
        int result = subject_transform(calibration->subject, &calibration->recordings[i].lines,
                                       overrides, &bins, error);

        if (result < 0)
            return result;
        for (size_t k = 0; k < bins.count * bins.length; k++)
            power += power_of(bins.values[k]);
        count += bins.count * bins.length;
    }
    *level = 10 * log10(fmax(power / (double)count, 1e-30));
    return 0;
}

/* A step across a frame's lines depends on the frame, so the figures leave it out. */
static size_t without_frame_steps(const struct subject *subject, struct override *overrides)
{
    size_t count = 0;

    if (subject->pipeline.fixed_pattern.kind == FIXED_PATTERN_MIN_VARIANCE)
        overrides[count++] = (struct override){"fixed_pattern", "none", NULL};
    if (subject->pipeline.background.kind == BACKGROUND_FRAME_MEAN)
        overrides[count++] = (struct override){"background", "none", NULL};
    return count;
}

static int report(const struct calibration *calibration, const char *key, size_t lines,
                  struct error *error)
{
    struct override overrides[4] = {0};
    size_t count = without_frame_steps(calibration->subject, overrides);
    double before, after;
    int result = measure_level(calibration, overrides, &before, error);

    overrides[count] = (struct override){key, NULL, &calibration->table};
    if (result == 0)
        result = measure_level(calibration, overrides, &after, error);
    if (result == 0)
        printf("mean level of %zu line%s: %.1f dB before, %.1f dB after\n", lines,
               lines == 1 ? "" : "s", before, after);
    return result;
}

int calibrate_background(struct calibration *calibration, struct error *error)
{
    const struct subject *subject = calibration->subject;
    double complex *sums = scratch(subject->recipe->length, sizeof *sums);
    size_t lines = 0;

    for (size_t i = 0; i < calibration->count; i++)
        add_up(&calibration->recordings[i].lines, sums, &lines);
    calibration->table =
        mean_table(sums, subject->recipe->length, lines, subject->input.format.is_complex);
    return report(calibration, "background", lines, error);
}

/*
 * The table covers the whole spectrum: one of the kept bins alone would fit any other `bins` of the
 * same count. The chain is linear up to there, so the mean spectrum is that of the mean line.
 */
int calibrate_fixed_pattern(struct calibration *calibration, struct error *error)
{
    static const struct override no_pattern[] = {
        {"fixed_pattern", "none", NULL}, {"bins", "all", NULL}, {0}};
    const struct subject *subject = calibration->subject;
    size_t length = subject->recipe->length;
    struct lines mean = {scratch(length, sizeof *mean.values), 1, length};
    struct lines bins;
    size_t lines = 0;

    if (subject->pipeline.background.kind == BACKGROUND_FRAME_MEAN)
        return error_set(error, -EINVAL,
                         "%s has background = frame-mean, which leaves no fixed pattern to measure",
                         subject->name);
    for (size_t i = 0; i < calibration->count; i++)
        add_up(&calibration->recordings[i].lines, mean.values, &lines);
    for (size_t i = 0; i < length; i++)
        mean.values[i] /= (double)lines;
    int result = subject_transform(subject, &mean, no_pattern, &bins, error);

    if (result != 0)
        return result;
    calibration->table = mean_table(bins.values, bins.length, 1, true);
    return report(calibration, "fixed_pattern", lines, error);
}
