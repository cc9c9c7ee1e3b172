/* Plans a transform across lines or channels. */
#include "daemon/engine/cpu/across.h"

#include "common/steps/line_fft.h"

#include <stdlib.h>

void across_choose(struct across *across, uint32_t size)
{
    if (size == 0)
        return;
    fft_choose_in_lanes(&across->fft, size);
    if (size > 1 && !fft_has_passes(&across->fft))
        fft_choose_in_lanes(&across->chirp.fft, chirp_size(size, 1));
}

bool across_prepare(struct across *across, uint32_t lanes)
{
    uint32_t size = across->fft.points;
    bool has_passes = fft_has_passes(&across->fft);

    if (size == 0)
        return true;
    across->centred = calloc(size, sizeof *across->centred);
    if (!across->centred || (has_passes && !fft_prepare(&across->fft, lanes, NULL, NULL)))
        return false;
    for (uint32_t place = 0; place < size; place++) {
        uint32_t bin = centred_index(size, place);

        across->centred[place] = has_passes ? across->fft.row_starts[bin] : bin * 2 * lanes;
    }
    return !across->chirp.fft.points || chirp_prepare(&across->chirp, size, lanes);
}

void across_free(struct across *across)
{
    fft_free(&across->fft);
    chirp_free(&across->chirp);
    free(across->centred);
}
