/* Turns lines into columns through a file of blocks, so that memory does not grow with them. */
#include "client/files/write/picture_pixels.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <unistd.h>

#define LIMIT_PICTURE_SIDE 65535 /* pixels; many viewers open nothing larger */

#define BLOCK_BYTES (4 * MIB)
#define COMPRESSION_LEVEL 2 /* speckle hardly shrinks, with any effort or filter */
#define LEVELS_SAMPLE 65536

/* The offset of unsigned samples fills the first bins, and must not set the white level. */
#define OFFSET_BINS 2
#define FEW_BINS 8

/* The darkest quarter of a spectrum is noise, as a rule, and a few peaks may dwarf the rest. */
#define BLACK_QUANTILE 0.25
#define WHITE_QUANTILE 0.998

#define SILENCE_DB (-299.0F) /* what digital silence gives would take up the whole scale */

struct pixels {
    const struct outfile *file;
    struct outfile spool; /* blocks, each float[rows][block_columns] */
    struct geometry geometry;
    struct picture_style style;
    uint64_t rows;
    uint64_t columns;
    uint64_t block_columns;
    float *block;
    uint64_t seen;
    uint64_t random;
    float kept[LEVELS_SAMPLE]; /* a random sample of the values seen, the same each time */
    double black;
    double white;                     /* above black */
    float values[LIMIT_PICTURE_SIDE]; /* of a row */
    unsigned char row[2 * LIMIT_PICTURE_SIDE];
    int failure;
    struct error *error;
};

static int check_size(const struct geometry *geometry, uint64_t lines, struct error *error)
{
    uint64_t rows = (uint64_t)geometry->samples * geometry->channels;

    if (rows > LIMIT_PICTURE_SIDE)
        return error_set(error, -EINVAL,
                         "the PNG would be %" PRIu64 " bins high, over the limit of %d; keep fewer "
                         "with --bins or --channel, plot it with --axes, or write a .npy",
                         rows, LIMIT_PICTURE_SIDE);
    if (lines > LIMIT_PICTURE_SIDE)
        return error_set(error, -EINVAL,
                         "the PNG would be at least %" PRIu64 " lines wide, over the limit of %d; "
                         "merge lines with --average, plot it with --axes, or write a .npy",
                         lines, LIMIT_PICTURE_SIDE);
    return 0;
}

int pixels_new(const struct outfile *file, const struct geometry *geometry, uint64_t lines,
               struct picture_style style, struct pixels **pixels, struct error *error)
{
    if (check_size(geometry, lines, error) < 0)
        return -EINVAL;
    struct pixels *made = calloc(1, sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->file = file;
    made->geometry = *geometry;
    made->style = style;
    made->rows = (uint64_t)geometry->samples * geometry->channels;
    made->block_columns = min_u64(BLOCK_BYTES / sizeof(float) / made->rows, LIMIT_PICTURE_SIDE);
    made->block = calloc(made->rows * made->block_columns, sizeof(float));
    int result = outfile_plan(&made->spool, file->name, false, error);

    if (result == 0)
        result = made->block ? outfile_create(&made->spool, error)
                             : error_set(error, -ENOMEM, "out of memory");
    *pixels = made;
    return result;
}

void pixels_free(struct pixels *pixels)
{
    if (!pixels)
        return;
    outfile_close(&pixels->spool);
    free(pixels->block);
    free(pixels);
}

static void survey(struct pixels *pixels, float value)
{
    if (!isfinite(value) || value < SILENCE_DB)
        return;
    uint64_t place = pixels->seen++;

    if (place >= LEVELS_SAMPLE) {
        /* Knuth's linear congruential generator. */
        pixels->random = pixels->random * UINT64_C(6364136223846793005) + 1;
        place = (pixels->random >> 32) * pixels->seen >> 32;
    }
    if (place < LEVELS_SAMPLE)
        pixels->kept[place] = value;
}

int pixels_add(struct pixels *pixels, const void *data, uint64_t lines, struct error *error)
{
    uint64_t bins = pixels->geometry.samples;
    int result = check_size(&pixels->geometry, pixels->columns + lines, error);

    for (uint64_t line = 0; line < lines && result == 0; line++) {
        float *column = pixels->block + pixels->columns % pixels->block_columns;
        struct iovec block = {pixels->block, pixels->rows * pixels->block_columns * sizeof(float)};

        for (uint64_t row = 0; row < pixels->rows; row += bins)
            for (uint64_t bin = 0; bin < bins; bin++) {
                float value = result_value(pixels->geometry.format.type, data,
                                           line * pixels->rows + row + bin);

                column[(row + bin) * pixels->block_columns] = value;
                if (bin >= OFFSET_BINS || bins <= FEW_BINS || pixels->style.kind == PICTURE_EN_FACE)
                    survey(pixels, value);
            }
        if (++pixels->columns % pixels->block_columns == 0)
            result = outfile_write(&pixels->spool, &block, 1, error);
    }
    return result;
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* With no values at all they are 0 and 1. */
static void choose_levels(struct pixels *pixels)
{
    size_t count = clamp_u64(pixels->seen, 1, LEVELS_SAMPLE);
    double darkest = pixels->style.kind == PICTURE_EN_FACE ? 1 - WHITE_QUANTILE : BLACK_QUANTILE;

    if (pixels->style.is_phase) {
        pixels->black = -M_PI;
        pixels->white = M_PI;
        return;
    }
    qsort(pixels->kept, count, sizeof *pixels->kept, compare);
    pixels->black = pixels->kept[(size_t)(darkest * (double)count)];
    pixels->white = pixels->kept[(size_t)(WHITE_QUANTILE * (double)count)];
    if (pixels->white <= pixels->black) {
        pixels->black = pixels->kept[0];
        pixels->white = pixels->kept[count - 1];
    }
    if (pixels->white <= pixels->black)
        pixels->white = pixels->black + fmax(1, fabs(pixels->black));
}

/* The last block, which is not full, never went to the spool. */
static int load_row(struct pixels *pixels, uint64_t row)
{
    uint64_t width = pixels->block_columns;
    uint64_t column = 0;

    for (; column + width <= pixels->columns; column += width) {
        uint64_t offset = (column * pixels->rows + row * width) * sizeof(float);

        if (pread(pixels->spool.fd, pixels->values + column, width * sizeof(float),
                  (off_t)offset) != (ssize_t)(width * sizeof(float)))
            return error_from_errno(pixels->error, "cannot read back the picture's lines");
    }
    for (; column < pixels->columns; column++)
        pixels->values[column] = pixels->block[row * width + column % width];
    return 0;
}

static void shade_row(struct pixels *pixels, bool deep)
{
    double top = deep ? UINT16_MAX : UINT8_MAX;
    double gain = top / (pixels->white - pixels->black);
    unsigned char *pixel = pixels->row;

    for (uint64_t column = 0; column < pixels->columns; column++) {
        double shade = (pixels->values[column] - pixels->black) * gain;
        long grey = lrint(shade > 0 ? fmin(shade, top) : 0); /* NaN is black */

        if (deep)
            *pixel++ = (unsigned char)(grey >> 8);
        *pixel++ = (unsigned char)grey;
    }
}

static _Noreturn void on_png_error(png_structp png, png_const_charp message)
{
    struct pixels *pixels = png_get_error_ptr(png);

    if (!pixels->failure)
        pixels->failure =
            error_set(pixels->error, -EIO, "cannot encode %s: %s", pixels->file->name, message);
    png_longjmp(png, 1);
}

static void on_png_bytes(png_structp png, png_bytep data, size_t size)
{
    struct pixels *pixels = png_get_io_ptr(png);

    pixels->failure = outfile_write(pixels->file, &(struct iovec){data, size}, 1, pixels->error);
    if (pixels->failure)
        png_error(png, "");
}

static void on_png_flush(png_structp png)
{
    (void)png;
}

static void write_rows(struct pixels *pixels, png_structp png, png_infop info)
{
    bool deep = pixels->geometry.format.type == SAMPLE_U16;
    uint64_t bins = pixels->geometry.samples;

    png_set_write_fn(png, pixels, on_png_bytes, on_png_flush);
    png_set_compression_level(png, COMPRESSION_LEVEL);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    png_set_IHDR(png, info, (png_uint_32)pixels->columns, (png_uint_32)pixels->rows, deep ? 16 : 8,
                 PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (uint64_t y = 0; y < pixels->rows; y++) {
        uint64_t bin = pixels->style.bins_upward ? bins - 1 - y % bins : y % bins;

        pixels->failure = load_row(pixels, y / bins * bins + bin);
        if (pixels->failure)
            return;
        shade_row(pixels, deep);
        png_write_row(png, pixels->row);
    }
    png_write_end(png, info);
}

/* libpng reports failure only by longjmp. */
static void try_write_rows(struct pixels *pixels, png_structp png, png_infop info)
{
    if (setjmp(png_jmpbuf(png)) == 0)
        write_rows(pixels, png, info);
}

int pixels_write(struct pixels *pixels, json_t **shown, struct error *error)
{
    enum sample_type type = pixels->geometry.format.type;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, pixels, on_png_error, NULL);
    png_infop info = png_create_info_struct(png);

    pixels->error = error;
    if (type == SAMPLE_F32)
        choose_levels(pixels);
    else
        pixels->white = type == SAMPLE_U8 ? UINT8_MAX : UINT16_MAX;
    *shown = json_pack("{sf sf ss}", "black", pixels->black, "white", pixels->white, "bins",
                       pixels->style.bins_upward ? "up" : "down");
    if (info)
        try_write_rows(pixels, png, info);
    else
        pixels->failure = error_set(error, -ENOMEM, "out of memory");
    png_destroy_write_struct(&png, &info);
    return pixels->failure;
}
