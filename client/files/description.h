/* A stream's description, as the daemon gives it and a sidecar holds it. */
#pragma once

#include "common/format/format.h"

#include <jansson.h>
#include <sigpipe.h>

/*
 * A new reference to the description of the generation that made `frame`. Where its daemon cannot
 * tell, it has the frame's shape and no `settings` or `axis`; `earlier` lends it the stream's
 * names.
 */
json_t *description_of_frame(const char *runtime_dir, const json_t *earlier,
                             const struct sigpipe_frame *frame);

/* The shape of the frames that it describes. -EBADMSG names a member that cannot be right. */
int description_geometry(const json_t *description, struct geometry *geometry, struct error *error);

/* The lines in a whole run of the stream: 0 on an input, and UINT64_MAX where none is whole. */
uint64_t description_whole_run(const json_t *description);

/* The frames of the input that `repeats` joins: 1 or more. */
uint64_t description_group(const json_t *description);

/* How many whole frames of the input go by for each frame of the stream: 1 or more. */
double description_frames_a_result(const json_t *description);

/*
 * Whether each line is a sweep of its own, as in OCT or ultrasound, and no stretch of one signal.
 * The settings may show that, or the member `separate_lines`, which `process` adds where it knows.
 */
bool description_has_separate_lines(const json_t *description);

/* Whether its lines are the bins of `line_fft`, so that each frame is a map of its own. */
bool description_is_doppler(const json_t *description);

/* Whether `average`, `length`, `hop` or `polyphase` makes its lines with no regard to frames. */
bool description_joins_lines(const json_t *description);

/* Whether its bins rise upward in a picture, as frequencies and a radar's do. A scan's run down. */
bool description_is_spectrogram(const json_t *description);

/* The time from one line of the stream to the next. 0: it is not known, or not always the same. */
double description_line_seconds(const json_t *description);

/*
 * The settings in which `key` is not `off`: the pipeline's own, or those of a source whose bins it
 * takes with transform = none. NULL where there are none.
 */
const json_t *description_inherited(const json_t *description, const char *key, const char *off);

/* Whether a key whose default is none is so set, there. */
bool description_has(const json_t *description, const char *key, const char *word);

/* Whether its bands are octaves, or thirds of them. */
bool description_has_standard_bands(const json_t *description);

/* Whether it holds cross-spectra or H1, whose phase is part of the result. */
bool description_is_product(const json_t *description);

/* The stream's frames in a volume. 0: there is no such number. */
uint64_t description_volume(const json_t *description);

/* Whether it has bands of a scan's depth, so that each frame is a row of a picture from above. */
bool description_is_en_face(const json_t *description);

/* Whether both have settings, and those give the same frames. */
bool description_means_the_same(const json_t *a, const json_t *b);

bool description_is_pipeline(const json_t *description);

/* Whether its frames are lists of detections, which may be empty. */
bool description_is_list(const json_t *description);

/* The name of the input that the stream's frames come from, through any pipelines between. */
const char *description_input(const json_t *description);

/* The setting `line_stride` of this geometry: 0 where its lines have no padding. */
static inline uint64_t line_stride_of(const struct geometry *geometry)
{
    uint64_t samples = (uint64_t)geometry->samples * geometry->channels;

    return geometry->line_bits == samples * format_sample_bits(geometry->format)
               ? 0
               : geometry->line_bits / 8;
}
