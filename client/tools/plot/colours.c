/* The colours of a plot. */
#include "client/tools/plot/colours.h"

#include "client/files/write/picture_grid.h"

#include <math.h>

/* Points along the live view's map. Lightness in Oklab rises evenly, from 0.1 to 0.98. */
static const struct colour map[] = {
    {1, 3, 12},      {8, 7, 36},     {26, 12, 60},   {49, 15, 81},    {75, 17, 97},
    {104, 18, 106},  {134, 23, 108}, {163, 32, 104}, {189, 48, 97},   {211, 69, 86},
    {227, 95, 77},   {238, 123, 75}, {243, 152, 86}, {243, 180, 111}, {243, 206, 146},
    {244, 230, 186}, {251, 250, 227}};
static const struct colour greys[] = {{0, 0, 0}, {255, 255, 255}};
static const struct colour signs[] = {
    {16, 40, 110}, {70, 140, 200}, {247, 247, 247}, {220, 100, 70}, {110, 10, 30}};

static uint8_t between(uint8_t from, uint8_t to, double share)
{
    return (uint8_t)lrint(from + share * (to - from));
}

void palette_init(struct palette *palette, enum palette_kind kind)
{
    static const struct {
        const struct colour *stops;
        size_t count;
    } palettes[] = {[PALETTE_WARM] = {map, COUNT_OF(map)},
                    [PALETTE_GREY] = {greys, COUNT_OF(greys)},
                    [PALETTE_SIGNED] = {signs, COUNT_OF(signs)}};
    const struct colour *stops = palettes[kind].stops;
    size_t gaps = palettes[kind].count - 1;

    for (size_t shade = 0; shade <= TOP_SHADE; shade++) {
        size_t gap = min_u64(shade * gaps / TOP_SHADE, gaps - 1);
        double share = (double)(shade * gaps) / TOP_SHADE - (double)gap;
        const struct colour *from = &stops[gap];

        palette->colours[shade] = (struct colour){between(from->red, from[1].red, share),
                                                  between(from->green, from[1].green, share),
                                                  between(from->blue, from[1].blue, share)};
    }
    palette->colours[SHADE_OF_NAN] = (struct colour){0, 170, 170};
}

/* After Okabe and Ito, whose colours the colour-blind can tell apart too. */
struct colour curve_colour(unsigned index)
{
    static const struct colour colours[GRID_CURVES] = {
        {0, 114, 178}, {213, 94, 0},   {0, 158, 115}, {204, 121, 167},
        {230, 159, 0}, {86, 180, 233}, {0, 0, 0},     {140, 140, 140}};

    return colours[index];
}
