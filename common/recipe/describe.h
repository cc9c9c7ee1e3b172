/* Describes a stream as JSON: what the control method `get` returns, and results have beside them.
 */
#pragma once

#include "common/recipe/source.h"

/*
 * Every description has:
 *   name, kind       kind is "input" or "pipeline"
 *   generation       of the recipe, from 1; of an input's settings, from 0
 *   format           of this stream's frames, by its canonical name
 *   samples, lines, channels, layout, line_bits, frame_bytes
 *                    their shape: a pipeline's `samples` are its bins, and `lines` is the most
 *   settings         as settings_to_json() gives them, and settings_from_json() takes them
 *
 * A pipeline's also has:
 *   input            `name` and `settings` of its input. Where that is a pipeline, the settings
 *                    are those of recipe_source(), and there is also:
 *     lineage        `name` and `settings` of the input that the frames come from, and then of
 *                    each pipeline on their way, this one's source last
 *   quantity         what a value or a detection's level is: a scale, "speckle" or "decorrelation"
 *   group            the producer's frames that `repeats` joins to one of its own
 *   axis             where its bins lie:
 *     unit           "um" with wavelengths, "m" with chirp_slope, "Hz" where the sample rate is
 *                    known and nothing is resampled, else "bin"
 *     first, step, count
 *                    index i lies at first + i * step. Hz include center_frequency
 *     wrap           null, or `index` and `first` where a full spectrum in Hz jumps back to its
 *                    negative frequencies: from there on, i lies at
 *                    wrap.first + (i - wrap.index) * step
 *     centers, edges with bands, in place of first, step and wrap: a number and a pair for each
 *   line_axis        where known, likewise: "m/s", "Hz" or "bin" with line_fft, else "s"
 *   channel_axis     with channel_fft, in "bin"
 *   detections       where frames are lists: the `columns` of a line, and the `lines`, `channels`
 *                    and `samples` that are searched. The three axes are theirs
 *
 * All return a new reference, or NULL without memory.
 */
json_t *describe_input(const char *name, const struct input_settings *input,
                       const struct geometry *geometry);

/* For settings that compile. The input's name is `pipeline->input`. */
json_t *describe_pipeline(const char *name, const struct input_settings *input,
                          const struct pipeline_settings *pipeline);

/* The same for the last pipeline of a lineage. */
json_t *describe_lineage(const char *name, const struct lineage *lineage);

/* Only what the results stand for: from `quantity` on. */
json_t *describe_results(const struct input_settings *input,
                         const struct pipeline_settings *pipeline);
