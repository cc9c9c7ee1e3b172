/* The steps, in the order in which they happen. step.h says what each is made of. */
#pragma once

#include "common/steps/average.h"
#include "common/steps/background.h"
#include "common/steps/bands.h"
#include "common/steps/bins.h"
#include "common/steps/bypass.h"
#include "common/steps/channel_fft.h"
#include "common/steps/combine.h"
#include "common/steps/crop.h"
#include "common/steps/decode.h"
#include "common/steps/detect.h"
#include "common/steps/encode.h"
#include "common/steps/fixed_pattern.h"
#include "common/steps/frame_stage.h"
#include "common/steps/line_fft.h"
#include "common/steps/normalize.h"
#include "common/steps/polyphase.h"
#include "common/steps/repeats.h"
#include "common/steps/resample.h"
#include "common/steps/scale.h"
#include "common/steps/scan.h"
#include "common/steps/segment.h"
#include "common/steps/transform.h"
#include "common/steps/weighting.h"
#include "common/steps/window.h"

/* clang-format off */
#define EACH_STEP \
    /* The line stage sees one line of one channel. Two of its steps may study the frame first. */ \
    STEP(crop) \
    STEP(decode) \
    STEP(segment) \
    STEP(polyphase) \
    STEP(bypass) \
    STEP(background) \
    STEP(resample) \
    STEP(window) \
    STEP(transform) \
    STEP(bins) \
    STEP(fixed_pattern) \
    STEP(normalize) \
    STEP(weighting) \
    /* These see a frame's spectra, runs of lines, and groups of frames. */ \
    STEP(line_fft) \
    STEP(channel_fft) \
    STEP(scan) \
    STEP(combine) \
    STEP(average) \
    STEP(repeats) \
    /* These see a result. */ \
    STEP(bands) \
    STEP(scale) \
    STEP(encode) \
    STEP(detect) \
    STEP(frame_stage)
/* clang-format on */

#define STEP(name) STEP_NUMBER_##name,
enum {
    EACH_STEP
};
#undef STEP

/* For a set of steps. */
#define STEP_BIT(name) (UINT64_C(1) << STEP_NUMBER_##name)

#define LINE_STEPS (STEP_BIT(line_fft) - 1)
