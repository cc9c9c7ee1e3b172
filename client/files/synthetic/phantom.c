/* Describes the synthetic scene. */
#include "client/files/synthetic/phantom.h"

#include "common/base/numbers.h"

#include <math.h>
#include <stddef.h>

#define NOISE_DB (-33.0)
#define FLOOR_DEPTH 0.66 /* of the bottom of the last layer */
#define FLOOR_SWELL 0.035
#define PIT_WIDTH 0.075
#define BED_DB (-9.0)     /* the tissue under the last layer */
#define BED_FADE_DB 120.0 /* over the whole depth */
#define VESSEL_DB (-3.0)
#define SHADOW_DB (-11.0)
#define VESSEL_HEIGHT 0.315 /* above the floor */
#define VESSEL_STRETCH 1.2  /* of its height against its width */

/* From the floor up. */
static const struct {
    double thickness;
    double in_pit; /* what is left of that thickness in the middle of the pit */
    double db;
} layers[] = {
    {0.026, 1.0, 0},    {0.012, 1.4, -15},  {0.013, 1.0, -1},  {0.016, 1.3, -21},
    {0.006, 1.0, -11},  {0.075, 1.3, -23},  {0.028, 0.1, -11}, {0.042, 0.05, -21},
    {0.048, 0.05, -10}, {0.046, 0.05, -17}, {0.032, 0.2, -2},
};

static const struct {
    double across;
    double radius;
} vessels[] = {{0.11, 0.014}, {0.27, 0.008}, {0.71, 0.010}, {0.86, 0.017}};

static double tissue_db(double height, double pit)
{
    if (height < 0)
        return BED_DB + BED_FADE_DB * height;
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        height -= layers[i].thickness * (1 - pit * (1 - layers[i].in_pit));
        if (height < 0)
            return layers[i].db;
    }
    return -INFINITY;
}

static double with_vessels(double db, double across, double height)
{
    for (size_t i = 0; i < COUNT_OF(vessels); i++) {
        double x = (across - vessels[i].across) / vessels[i].radius;
        double y = (height - VESSEL_HEIGHT) / (vessels[i].radius * VESSEL_STRETCH);

        if (x * x + y * y < 1)
            return VESSEL_DB;
        if (x * x < 1 && y < 0)
            return db + SHADOW_DB * sqrt(1 - x * x);
    }
    return db;
}

double phantom_amplitude(double across, double depth)
{
    double turn = 2 * M_PI * across;
    double height = FLOOR_DEPTH - FLOOR_SWELL * (cos(turn) + sin(2 * turn) / 4) - depth;
    double off_center = (across - 0.5) / PIT_WIDTH;
    double db = with_vessels(tissue_db(height, exp(-off_center * off_center)), across, height);

    return sqrt(exp10(db / 10) + exp10(NOISE_DB / 10));
}
