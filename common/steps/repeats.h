/* Joins each group of frames to one frame, cell by cell. */
#pragma once

#include "common/steps/floats.h"
#include "common/steps/step.h"

#define LIMIT_REPEATS 512

enum repeat_mode {
    REPEAT_MEAN,
    REPEAT_MAX,
    /* Later steps take these two measures of flow as if they were the power. */
    REPEAT_SPECKLE,
    REPEAT_DECORRELATION,
};

struct repeats_settings {
    uint32_t frames;
    enum repeat_mode mode;
};

struct repeats_step {
    enum repeat_mode mode; /* the contract has the count */
};

STEP_DECLARE(repeats);

/* What one cell keeps of a group's frames so far. It starts as zeros. */
struct repeat_state {
    float total; /* the sum of powers, of squared deviations or of decorrelations; the maximum */
    float other; /* speckle: the mean. decorrelation: the last magnitude */
    float unit;  /* of the magnitudes in a mean or a speckle, so that their squares fit */
};

SHARED_INLINE bool repeat_keeps_other(enum repeat_mode mode)
{
    return mode == REPEAT_SPECKLE || mode == REPEAT_DECORRELATION;
}

SHARED_INLINE bool repeat_keeps_unit(enum repeat_mode mode)
{
    return mode == REPEAT_MEAN || mode == REPEAT_SPECKLE;
}

/* 1 - 2ab / (a^2 + b^2), in a form that does not cancel. Two zeros are alike. */
SHARED_INLINE float repeat_decorrelation(float a, float b)
{
    struct step_split split = step_split_power(a, b);
    float difference = (a - b) * step_inverse_of_unit(split.unit);

    return difference * difference / (split.power == 0 ? 1 : split.power);
}

/* Takes in the magnitude of frame `index` of the group. */
SHARED_INLINE struct repeat_state repeat_add(enum repeat_mode mode, struct repeat_state state,
                                             float magnitude, uint32_t index)
{
    if (mode == REPEAT_MAX) {
        state.total = merged_narrow(MERGE_MAX, state.total, magnitude);
        return state;
    }
    if (mode == REPEAT_DECORRELATION) {
        state.total += index ? repeat_decorrelation(state.other, magnitude) : 0;
        state.other = magnitude;
        return state;
    }

    float unit = step_split_power(state.unit, magnitude).unit;
    float shrink = state.unit * step_inverse_of_unit(unit);
    float value = magnitude * step_inverse_of_unit(unit);
    float deviation = value - state.other * shrink;

    state.unit = unit;
    if (mode == REPEAT_MEAN) {
        state.total = state.total * shrink * shrink + value * value;
        return state;
    }
    state.other = state.other * shrink + deviation * (1 / (float)(index + 1));
    state.total = state.total * shrink * shrink + deviation * (value - state.other);
    return state;
}

/* The root of the group's power, or of what stands for it. */
SHARED_INLINE float repeat_root(enum repeat_mode mode, struct repeat_state state, uint32_t frames)
{
    if (mode == REPEAT_MAX)
        return state.total;
    if (mode == REPEAT_MEAN)
        return sqrtf(state.total * (1 / (float)frames)) * state.unit;

    float root = sqrtf(state.total * (1 / (float)(frames - 1)));

    return mode == REPEAT_SPECKLE ? sqrtf(root / (state.other == 0 ? 1 : state.other)) : root;
}
