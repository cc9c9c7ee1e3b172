/* OCTproZ's windows, which have a centre and a width of their own. */
#include "client/ctl/import/octproz_window.h"

#include "common/base/numbers.h"

#include <math.h>

#define GAUSS_STEEPNESS 10
/* Outside these shares of its width, a window is 0. */
#define FIRST_SHARE 0.0001F
#define LAST_SHARE 0.999F

/* `t` goes from 0 to 1. */
static double shape(enum octproz_window kind, double t)
{
    static const double flat_top[] = {0.21557895, -0.41663158, 0.277263158, -0.083578947,
                                      0.006947368};
    double from_middle = M_PI * (2 * t - 1);
    double sum = 0;

    switch (kind) {
    case OCTPROZ_HANN:
        return pow(sin(M_PI * t), 2);
    case OCTPROZ_SINE:
        return sin(M_PI * t);
    case OCTPROZ_LANCZOS:
        return from_middle == 0 ? 1 : sin(from_middle) / from_middle;
    case OCTPROZ_FLAT_TOP:
        for (size_t k = 0; k < COUNT_OF(flat_top); k++)
            sum += flat_top[k] * cos(2 * M_PI * (double)k * t);
        return sum;
    default:
        return 1;
    }
}

void octproz_window(enum octproz_window kind, float center, float fill, struct table *table)
{
    float length = (float)table->count;
    float middle = floorf(center * length);
    float width = floorf(fill * length);
    float first = middle - floorf(width / 2);

    for (size_t i = 0; i < table->count; i++) {
        float t = ((float)i - first) / (width - 1);

        if (kind == OCTPROZ_GAUSS)
            table->values[i] =
                exp(-GAUSS_STEEPNESS * pow(((float)i - middle) / (length - 1) / fill, 2));
        else
            table->values[i] = t >= FIRST_SHARE && t <= LAST_SHARE ? shape(kind, t) : 0;
    }
}
