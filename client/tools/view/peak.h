/* Measures the highest peak in part of a line, on the bins and not on the screen's cells. */
#pragma once

#include "client/tools/view/sheet.h"

struct peak {
    double index; /* by a parabola through three bins in dB, or the middle of a flat top */
    float value;  /* of the highest bin */
    bool clamped; /* at the top of an integer result's `range`, so its height is not known */
    /*
     * In bins. NaN where the top is clamped, and where the line ends, or rises past the peak,
     * before it has fallen that far.
     */
    double half_power_width;
    double half_magnitude_width;
};

/* For a pipeline's results. False where `within` holds no number. */
bool peak_find(const struct sheet *sheet, struct stretch within, struct peak *peak);

/* Where the line starts at DC, leaves out the bins over which it falls from there, at both ends. */
struct stretch peak_skip_offset(const struct sheet *sheet, struct stretch line);

float peak_value_at(const struct sheet *sheet, struct stretch line, uint32_t index);
