/* Draws a slice through a retina as fringes: each line is the inverse transform of one column. */
#include "client/files/synthetic/synthetic.h"

#include "client/files/synthetic/pack.h"
#include "common/reference/fft.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Lines are drawn once and then copied, so these bound the time to start and the memory. */
#define MAX_COLUMNS 1024
#define MAX_DRAWN_SAMPLES (4 * MIB)
#define MAX_DRAWN_BYTES (64 * MIB)
#define MIN_PERIOD 16
#define MAX_PERIOD 65536 /* longer lines repeat */
#define PACK_CHUNK 1024  /* values; a whole number of bytes in every format */

#define SMALL_FRAME_LINES 64 /* frames with fewer are strips of a scene this wide: */
#define STRIP_SCENE_LINES 512
#define FRAMES_PER_TURN 256 /* larger ones show all of it, and it drifts past in so many */

#define SIGNAL_LEVEL 0.9 /* puts the loudest fringes near full scale, and clips none */
#define CHANNEL_DELAY 37 /* samples from one channel to the next */
#define SEED UINT64_C(0x9e3779b97f4a7c15)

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

struct synthetic {
    struct geometry geometry;
    uint64_t line_bytes;
    uint64_t columns; /* lines drawn */
    uint64_t width;   /* lines that the scene spans */
    uint64_t step;    /* lines that it moves between frames */
    uint64_t position;
    unsigned char drawn[];
};

struct painter {
    const struct geometry *geometry;
    uint32_t shift; /* where the input's decoding looks for an integer's bits */
    uint32_t bits;
    uint32_t swap_iq;
    size_t period; /* a power of two */
    double complex *wave;
    double complex *roots;
    struct reference_fft *fft;
    uint64_t random;
};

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

/* At most about 1. `across` and `depth` run from 0 to 1, and the right edge joins the left. */
static double phantom_amplitude(double across, double depth)
{
    double turn = 2 * M_PI * across;
    double height = FLOOR_DEPTH - FLOOR_SWELL * (cos(turn) + sin(2 * turn) / 4) - depth;
    double off_center = (across - 0.5) / PIT_WIDTH;
    double db = with_vessels(tissue_db(height, exp(-off_center * off_center)), across, height);

    return sqrt(exp10(db / 10) + exp10(NOISE_DB / 10));
}

/* From just above 0 to 1, by xorshift. */
static double uniform(struct painter *painter)
{
    painter->random ^= painter->random << 13;
    painter->random ^= painter->random >> 7;
    painter->random ^= painter->random << 17;
    return (double)((painter->random >> 11) + 1) * 0x1p-53;
}

/* Two looks' worth of speckle: as grainy as a lightly averaged scan. */
static double complex speckle(struct painter *painter)
{
    double size = sqrt(-log(uniform(painter) * uniform(painter)) / 2);

    return size * painter->roots[(size_t)(uniform(painter) * (double)(painter->period - 1))];
}

/* Depth runs through the bins that the default chain keeps: half of them, or all, centered. */
static void draw_wave(struct painter *painter, double across)
{
    bool is_complex = painter->geometry->format.is_complex;
    size_t bins = is_complex ? painter->period : painter->period / 2;
    size_t first = is_complex ? painter->period / 2 : 0;
    double level = SIGNAL_LEVEL / sqrt((double)bins);

    memset(painter->wave, 0, painter->period * sizeof *painter->wave);
    for (size_t bin = 0; bin < bins; bin++)
        painter->wave[(first + bin) & (painter->period - 1)] =
            level * phantom_amplitude(across, (double)bin / (double)bins) * conj(speckle(painter));
    /* Between two conjugations, the second in value_at(), the forward transform is the inverse. */
    reference_fft_run(painter->fft, painter->wave);
}

/* The bits that store `value`, of which full scale is -1 to 1. */
static uint64_t encode(const struct painter *painter, double value)
{
    struct format format = painter->geometry->format;
    union {
        float narrow;
        uint32_t narrow_bits;
        double wide;
        uint64_t wide_bits;
    } number = {.wide = value};

    if (format.type == SAMPLE_F64)
        return number.wide_bits;
    if (format.type == SAMPLE_F32) {
        number.narrow = (float)value;
        return number.narrow_bits;
    }
    int64_t half = INT64_C(1) << (painter->bits - 1);
    int64_t code = llrint(fmax(-1, fmin(1, value)) * (double)(half - 1));

    return (uint64_t)(format_is_signed(format) ? code : code + half) << painter->shift;
}

/* Value number `index` of a line, as it is stored. */
static double value_at(const struct painter *painter, uint64_t index)
{
    const struct geometry *geometry = painter->geometry;
    uint64_t place = geometry->format.is_complex ? index / 2 : index;
    uint64_t channel = geometry->planar ? place / geometry->samples : place % geometry->channels;
    uint64_t sample = geometry->planar ? place % geometry->samples : place / geometry->channels;
    double complex wave = painter->wave[(sample + channel * CHANNEL_DELAY) & (painter->period - 1)];

    return geometry->format.is_complex && index % 2 != painter->swap_iq ? -cimag(wave)
                                                                        : creal(wave);
}

static void store_line(const struct painter *painter, unsigned char *line)
{
    const struct geometry *geometry = painter->geometry;
    uint64_t parts = geometry->format.is_complex ? 2 : 1;
    uint64_t total = parts * geometry->samples * geometry->channels;
    uint64_t values[PACK_CHUNK];

    for (uint64_t first = 0; first < total; first += PACK_CHUNK) {
        size_t count = min_u64(total - first, PACK_CHUNK);

        for (size_t i = 0; i < count; i++)
            values[i] = encode(painter, value_at(painter, first + i));
        pack_values(geometry->format, values, count,
                    line + first / parts * format_sample_bits(geometry->format) / 8);
    }
}

static bool draw(struct synthetic *synthetic, const struct input_settings *input)
{
    struct painter painter = {&synthetic->geometry, input->shift,         input_bits(input),
                              input->swap_iq,       .period = MIN_PERIOD, .random = SEED};

    while (painter.period < min_u64(synthetic->geometry.samples, MAX_PERIOD))
        painter.period *= 2;
    painter.wave = calloc(2 * painter.period, sizeof *painter.wave);
    painter.fft = reference_fft_open(painter.period);
    bool has_memory = painter.wave && painter.fft;

    painter.roots = has_memory ? painter.wave + painter.period : NULL;
    for (size_t i = 0; has_memory && i < painter.period; i++)
        painter.roots[i] = cexp(2 * M_PI * I * (double)i / (double)painter.period);
    for (uint64_t column = 0; has_memory && column < synthetic->columns; column++) {
        draw_wave(&painter, (double)column / (double)synthetic->columns);
        store_line(&painter, synthetic->drawn + column * synthetic->line_bytes);
    }
    reference_fft_close(painter.fft);
    free(painter.wave);
    return has_memory;
}

struct synthetic *synthetic_new(const struct geometry *geometry, const struct input_settings *input)
{
    bool strips = geometry->lines < SMALL_FRAME_LINES;
    uint64_t line_bytes = geometry_bytes(geometry, 1);
    uint64_t width = strips ? STRIP_SCENE_LINES : geometry->lines;
    uint64_t step = strips ? geometry->lines : divide_up(geometry->lines, FRAMES_PER_TURN);
    uint64_t affordable =
        min_u64(MAX_DRAWN_SAMPLES / geometry->samples, MAX_DRAWN_BYTES / line_bytes);
    uint64_t columns = clamp_u64(affordable, 1, min_u64(width, MAX_COLUMNS));
    struct synthetic *synthetic = calloc(1, sizeof *synthetic + columns * line_bytes);

    if (!synthetic)
        return NULL;
    *synthetic = (struct synthetic){*geometry, line_bytes, columns, width, .step = step};
    if (draw(synthetic, input))
        return synthetic;
    free(synthetic);
    return NULL;
}

void synthetic_fill(struct synthetic *synthetic, void *data)
{
    const struct geometry *geometry = &synthetic->geometry;

    for (uint64_t line = 0; line < geometry->lines; line++) {
        uint64_t place = (synthetic->position + line) % synthetic->width;
        uint64_t column = place * synthetic->columns / synthetic->width;
        const unsigned char *from = synthetic->drawn + column * synthetic->line_bytes;
        unsigned char *to = (unsigned char *)data + line * geometry->line_bits / 8;
        unsigned shift = line * geometry->line_bits % 8;

        if (shift)
            pack_shift_bits(to, divide_up(shift + geometry->line_bits, 8), from,
                            synthetic->line_bytes, *to & ((1U << shift) - 1), shift);
        else
            memcpy(to, from, synthetic->line_bytes);
    }
    synthetic->position = (synthetic->position + synthetic->step) % synthetic->width;
}
