/* The choices of the chain that settings and recipes have in common. */
#pragma once

enum background {
    BACKGROUND_NONE,
    BACKGROUND_LINE_MEAN,
    BACKGROUND_FRAME_MEAN,
    BACKGROUND_HIGHPASS,
    BACKGROUND_TABLE,
};

enum fixed_pattern {
    FIXED_PATTERN_NONE,
    FIXED_PATTERN_MIN_VARIANCE,
    FIXED_PATTERN_TABLE,
};

enum average_mode {
    AVERAGE_MEAN,
    AVERAGE_MAX,
};

enum scale {
    SCALE_MAGNITUDE,
    SCALE_POWER,
    SCALE_DB,
    SCALE_COMPLEX,
};
