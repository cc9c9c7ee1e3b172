/* Turns lines into columns through a file of blocks, so that memory does not grow with them. */
#include "client/files/write/picture.h"

#include "client/cli/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <unistd.h>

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

struct picture {
    const struct outfile *file;
    struct outfile spool; /* blocks, each float[rows][block_columns] */
    struct geometry geometry;
    bool bins_upward;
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
    unsigned char pixels[2 * LIMIT_PICTURE_SIDE];
    int failure;
    struct error *error;
};

const char *picture_container(const char *path)
{
    static const char *const suffixes[] = {".png", ".svg", ".pdf"};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (path_ends_with(path, suffixes[i]))
            return suffixes[i] + 1;
    return NULL;
}

int picture_check(const struct geometry *geometry, uint64_t lines, struct error *error)
{
    uint64_t rows = (uint64_t)geometry->samples * geometry->channels;

    if (geometry->format.is_complex)
        return error_set(error, -EINVAL,
                         "a PNG cannot show complex results; choose another --scale, or a .npy");
    if (rows > LIMIT_PICTURE_SIDE)
        return error_set(error, -EINVAL,
                         "the PNG would be %" PRIu64 " bins high, over the limit of %d; keep fewer "
                         "with --bins or --channel, or write a .npy",
                         rows, LIMIT_PICTURE_SIDE);
    if (lines > LIMIT_PICTURE_SIDE)
        return error_set(error, -EINVAL,
                         "the PNG would be at least %" PRIu64 " lines wide, over the limit of %d; "
                         "merge lines with --average, take fewer with --frames, or write a .npy",
                         lines, LIMIT_PICTURE_SIDE);
    return 0;
}

int picture_new(const struct outfile *file, const struct picture_options *options,
                json_t *description, const struct geometry *geometry, uint64_t lines,
                struct picture **picture, struct error *error)
{
    (void)description;
    if (!path_ends_with(file->name, ".png"))
        return error_set(error, -EINVAL, "%s: a picture can only be a .png", file->name);
    if (picture_check(geometry, lines, error) < 0)
        return -EINVAL;
    struct picture *made = calloc(1, sizeof *made);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->file = file;
    made->geometry = *geometry;
    made->bins_upward = options->bins_upward;
    made->rows = (uint64_t)geometry->samples * geometry->channels;
    made->block_columns = min_u64(BLOCK_BYTES / sizeof(float) / made->rows, LIMIT_PICTURE_SIDE);
    made->block = calloc(made->rows * made->block_columns, sizeof(float));
    int result = outfile_plan(&made->spool, file->name, false, error);

    if (result == 0)
        result = made->block ? outfile_create(&made->spool, error)
                             : error_set(error, -ENOMEM, "out of memory");
    *picture = made;
    return result;
}

void picture_free(struct picture *picture)
{
    if (!picture)
        return;
    outfile_close(&picture->spool);
    free(picture->block);
    free(picture);
}

static float value_at(const struct picture *picture, const void *data, uint64_t index)
{
    if (picture->geometry.format.type == SAMPLE_U8)
        return ((const uint8_t *)data)[index];
    if (picture->geometry.format.type == SAMPLE_U16)
        return ((const uint16_t *)data)[index];
    return ((const float *)data)[index];
}

static void survey(struct picture *picture, float value)
{
    if (!isfinite(value) || value < SILENCE_DB)
        return;
    uint64_t place = picture->seen++;

    if (place >= LEVELS_SAMPLE) {
        /* Knuth's linear congruential generator. */
        picture->random = picture->random * UINT64_C(6364136223846793005) + 1;
        place = (picture->random >> 32) * picture->seen >> 32;
    }
    if (place < LEVELS_SAMPLE)
        picture->kept[place] = value;
}

int picture_add(struct picture *picture, const struct sigpipe_frame *frame, struct error *error)
{
    const void *data = frame->data;
    uint64_t lines = frame->lines;
    uint64_t bins = picture->geometry.samples;
    int result = picture_check(&picture->geometry, picture->columns + lines, error);

    for (uint64_t line = 0; line < lines && result == 0; line++) {
        float *column = picture->block + picture->columns % picture->block_columns;
        struct iovec block = {picture->block,
                              picture->rows * picture->block_columns * sizeof(float)};

        for (uint64_t row = 0; row < picture->rows; row += bins)
            for (uint64_t bin = 0; bin < bins; bin++) {
                float value = value_at(picture, data, line * picture->rows + row + bin);

                column[(row + bin) * picture->block_columns] = value;
                if (bin >= OFFSET_BINS || bins <= FEW_BINS)
                    survey(picture, value);
            }
        if (++picture->columns % picture->block_columns == 0)
            result = outfile_write(&picture->spool, &block, 1, error);
    }
    return result;
}

static int compare(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* With no values at all they are 0 and 1. */
static void choose_levels(struct picture *picture)
{
    size_t count = clamp_u64(picture->seen, 1, LEVELS_SAMPLE);

    qsort(picture->kept, count, sizeof *picture->kept, compare);
    picture->black = picture->kept[(size_t)(BLACK_QUANTILE * (double)count)];
    picture->white = picture->kept[(size_t)(WHITE_QUANTILE * (double)count)];
    if (picture->white <= picture->black) {
        picture->black = picture->kept[0];
        picture->white = picture->kept[count - 1];
    }
    if (picture->white <= picture->black)
        picture->white = picture->black + fmax(1, fabs(picture->black));
}

/* The last block, which is not full, never went to the spool. */
static int load_row(struct picture *picture, uint64_t row)
{
    uint64_t width = picture->block_columns;
    uint64_t column = 0;

    for (; column + width <= picture->columns; column += width) {
        uint64_t offset = (column * picture->rows + row * width) * sizeof(float);

        if (pread(picture->spool.fd, picture->values + column, width * sizeof(float),
                  (off_t)offset) != (ssize_t)(width * sizeof(float)))
            return error_from_errno(picture->error, "cannot read back the picture's lines");
    }
    for (; column < picture->columns; column++)
        picture->values[column] = picture->block[row * width + column % width];
    return 0;
}

static void shade_row(struct picture *picture, bool deep)
{
    double top = deep ? UINT16_MAX : UINT8_MAX;
    double gain = top / (picture->white - picture->black);
    unsigned char *pixel = picture->pixels;

    for (uint64_t column = 0; column < picture->columns; column++) {
        double shade = (picture->values[column] - picture->black) * gain;
        long grey = lrint(shade > 0 ? fmin(shade, top) : 0); /* NaN is black */

        if (deep)
            *pixel++ = (unsigned char)(grey >> 8);
        *pixel++ = (unsigned char)grey;
    }
}

static _Noreturn void on_png_error(png_structp png, png_const_charp message)
{
    struct picture *picture = png_get_error_ptr(png);

    if (!picture->failure)
        picture->failure =
            error_set(picture->error, -EIO, "cannot encode %s: %s", picture->file->name, message);
    png_longjmp(png, 1);
}

static void on_png_bytes(png_structp png, png_bytep data, size_t size)
{
    struct picture *picture = png_get_io_ptr(png);

    picture->failure = outfile_write(picture->file, &(struct iovec){data, size}, 1, picture->error);
    if (picture->failure)
        png_error(png, "");
}

static void on_png_flush(png_structp png)
{
    (void)png;
}

static void write_rows(struct picture *picture, png_structp png, png_infop info)
{
    bool deep = picture->geometry.format.type == SAMPLE_U16;
    uint64_t bins = picture->geometry.samples;

    png_set_write_fn(png, picture, on_png_bytes, on_png_flush);
    png_set_compression_level(png, COMPRESSION_LEVEL);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    png_set_IHDR(png, info, (png_uint_32)picture->columns, (png_uint_32)picture->rows,
                 deep ? 16 : 8, PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    for (uint64_t y = 0; y < picture->rows; y++) {
        uint64_t bin = picture->bins_upward ? bins - 1 - y % bins : y % bins;

        picture->failure = load_row(picture, y / bins * bins + bin);
        if (picture->failure)
            return;
        shade_row(picture, deep);
        png_write_row(png, picture->pixels);
    }
    png_write_end(png, info);
}

/* libpng reports failure only by longjmp. */
static void try_write_rows(struct picture *picture, png_structp png, png_infop info)
{
    if (setjmp(png_jmpbuf(png)) == 0)
        write_rows(picture, png, info);
}

int picture_write(struct picture *picture, json_t **shown, struct error *error)
{
    enum sample_type type = picture->geometry.format.type;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, picture, on_png_error, NULL);
    png_infop info = png_create_info_struct(png);

    picture->error = error;
    if (type == SAMPLE_F32)
        choose_levels(picture);
    else
        picture->white = type == SAMPLE_U8 ? UINT8_MAX : UINT16_MAX;
    *shown = json_pack("{sf sf ss}", "black", picture->black, "white", picture->white, "bins",
                       picture->bins_upward ? "up" : "down");
    if (info)
        try_write_rows(picture, png, info);
    else
        picture->failure = error_set(error, -ENOMEM, "out of memory");
    png_destroy_write_struct(&png, &info);
    return picture->failure;
}
