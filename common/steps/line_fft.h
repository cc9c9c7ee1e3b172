/* The transform across a frame's lines, and the phase that transmitters in turn add to it. */
#pragma once

#include "common/steps/normalize.h"
#include "common/steps/window.h"

enum line_fft {
    LINE_FFT_NONE,
    LINE_FFT_AUTO,
    LINE_FFT_SIZE,
};

struct line_fft_settings {
    struct method size;
    struct method window;
    uint32_t transmitters;
};

/*
 * A frame's kept lines, times their weights and followed by zeros, are transformed. Line l of the
 * result is bin centred_index(size, l), and in group m of the channels it is times turns[m][l].
 */
struct line_fft_step {
    uint32_t size; /* 0: off */
    uint32_t transmitters;
    enum window window;
    enum normalize normalize;
    double window_parameter;
    recipe_table weights; /* float[kept.lines], of a whole frame: the window and its gain */
    recipe_table turns;   /* complex float[transmitters][size]; none for one transmitter */
};

STEP_DECLARE(line_fft);

/* The weights of a shorter frame. Where the window is a table, such a frame has no result. */
void line_fft_weights(const struct line_fft_step *step, uint32_t lines, float *weights);

/* Which bin of a transform stands at `place` once it is centred, as fftshift does. */
SHARED_INLINE uint32_t centred_index(uint32_t size, uint32_t place)
{
    return place < size / 2 ? place + (size - size / 2) : place - size / 2;
}

/* The other way round. */
SHARED_INLINE uint32_t centred_place(uint32_t size, uint32_t index)
{
    return index < size - size / 2 ? index + size / 2 : index - (size - size / 2);
}
