/* sigpipe-read-tiff: the pages of a TIFF file as one array, through libtiff. */
#include "client/tools/read/tiff_stack.h"
#include "client/tools/read/tool.h"
#include "common/text/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tiffio.h>
#include <unistd.h>

#define NAME "data"
#define MOST_CHANNELS 64            /* each is read by a process */
#define USUAL_TAGS_BYTES 512        /* of a page */
#define MOST_STRIP_BYTES (64 * MIB) /* a larger one is decoded by the line */
#define BATCH_BYTES (256 * KIB)

/* What all pages share. */
struct page {
    uint32_t width;
    uint32_t height;
    uint16_t bits;
    uint16_t sample_format;
    uint16_t colours; /* of a pixel */
    uint16_t planes;  /* or stored apart */
};

static struct error failure; /* libtiff's first */

static void note_failure(const char *module, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static void note_failure(const char *module, const char *format, va_list arguments)
{
    (void)module;
    if (!*failure.text)
        vsnprintf(failure.text, sizeof failure.text, format, arguments);
}

static int refuse(struct error *error)
{
    return error_set(error, -EBADMSG, "the TIFF is damaged or truncated%s%s",
                     *failure.text ? ". libtiff says: " : "", failure.text);
}

static bool is_thumbnail(TIFF *tiff)
{
    uint32_t kind = 0;

    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    return kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
}

/* libtiff takes a file that ends inside the link to the next page for one with no more. */
static bool has_link(TIFF *tiff)
{
    char magic[4] = "";
    bool is_big =
        pread(TIFFFileno(tiff), magic, sizeof magic, 0) > 0 && memchr(magic, '+', sizeof magic);
    size_t count_bytes = is_big ? 8 : 2;
    size_t link_bytes = is_big ? 8 : 4;
    uint64_t at = TIFFCurrentDirOffset(tiff);
    unsigned char bytes[8];
    uint64_t entries = 0;

    if (pread(TIFFFileno(tiff), bytes, count_bytes, (off_t)at) != (ssize_t)count_bytes)
        return false;
    for (size_t i = 0; i < count_bytes; i++)
        entries = entries << 8 | bytes[TIFFIsBigEndian(tiff) ? i : count_bytes - 1 - i];
    at += count_bytes + entries * (4 + 2 * link_bytes);
    return pread(TIFFFileno(tiff), bytes, link_bytes, (off_t)at) == (ssize_t)link_bytes;
}

/* These two return 1 at a page, or 0 at the end. */
static int next_page(TIFF *tiff, struct error *error)
{
    do {
        if (TIFFLastDirectory(tiff))
            return has_link(tiff) ? 0 : refuse(error);
        if (!TIFFReadDirectory(tiff))
            return refuse(error);
    } while (is_thumbnail(tiff));
    return 1;
}

static int first_page(const char *path, TIFF **tiff, struct error *error)
{
    *failure.text = '\0';
    TIFFSetWarningHandler(NULL);
    TIFFSetErrorHandler(note_failure);
    /* A mapped file would count as memory. */
    if (!(*tiff = TIFFOpen(path, "rm")))
        return refuse(error);
    int result = is_thumbnail(*tiff) ? next_page(*tiff, error) : 1;

    return result == 0 ? error_set(error, -ENODATA, "the TIFF has only thumbnails") : result;
}

static struct page read_page(TIFF *tiff)
{
    struct page page = {.planes = 1};
    uint16_t planar = PLANARCONFIG_CONTIG;

    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &page.width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &page.height);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &page.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &page.sample_format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &page.colours);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &planar);
    if (planar == PLANARCONFIG_SEPARATE) {
        page.planes = page.colours;
        page.colours = 1;
    }
    return page;
}

static bool is_packed(const struct page *page)
{
    return page->bits < 16 && page->bits != 8;
}

static int describe(TIFF *tiff, const struct page *page, struct npy_header *header,
                    struct error *error)
{
    uint32_t depth = 1;
    uint16_t photometric = PHOTOMETRIC_MINISBLACK;
    uint16_t compression = COMPRESSION_NONE;

    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    header->kind = "?uifu?c?"[min_u64(page->sample_format,
                                      SAMPLEFORMAT_COMPLEXIEEEFP + 1)]; /* by TIFF's code */
    header->item_bytes = is_packed(page) ? sizeof(uint16_t) : page->bits / 8U;
    if (TIFFGetField(tiff, TIFFTAG_IMAGEDEPTH, &depth) && depth > 1)
        return error_set(error, -EBADMSG,
                         "the TIFF has volumes for pages; save it with a page for each frame");
    if (photometric == PHOTOMETRIC_YCBCR)
        return error_set(error, -EBADMSG, "the TIFF has YCbCr colours, which are not samples");
    if (!TIFFIsCODECConfigured(compression))
        return error_set(error, -EBADMSG, "libtiff cannot decode the TIFF's compression, %u",
                         compression);
    if (header->kind == '?' || !page->bits ||
        (is_packed(page) ? header->kind != 'u' : page->bits & (page->bits - 1)))
        return error_set(error, -EBADMSG,
                         "TIFF samples of %u bits in format %u are not read; save them as 16 or 32 "
                         "bits",
                         page->bits, page->sample_format);
    return 0;
}

/* Whether its samples lie in the file as they are, from `*end` on unless that is 0. Moves `*end`.
 */
static bool is_in_place(TIFF *tiff, const struct page *page, uint64_t *start, uint64_t *end)
{
    uint16_t compression = COMPRESSION_NONE;
    uint16_t fill_order = FILLORDER_MSB2LSB;
    uint64_t left = TIFFScanlineSize64(tiff) * page->height * page->planes;
    uint64_t *offsets = NULL;
    uint64_t *sizes = NULL;

    TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression);
    TIFFGetField(tiff, TIFFTAG_FILLORDER, &fill_order);
    if (compression != COMPRESSION_NONE || fill_order != FILLORDER_MSB2LSB || TIFFIsTiled(tiff) ||
        is_packed(page) || !TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, &offsets) ||
        !TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &sizes) || !offsets || !sizes)
        return false;
    if (!*end)
        *start = *end = offsets[0];
    for (uint32_t i = 0; i < TIFFNumberOfStrips(tiff); left -= sizes[i], *end += sizes[i++])
        if (offsets[i] != *end || sizes[i] > left)
            return false;
    return !left;
}

static struct stack_notes read_notes(TIFF *tiff)
{
    struct page page = read_page(tiff);

    return tiff_stack_notes(tiff, (uint64_t)page.width * page.height * page.colours * page.planes);
}

struct survey {
    struct page page;
    struct stack_notes notes;
    uint64_t pages;
    uint64_t stored_bytes; /* of their samples */
    bool in_place;
    uint64_t start;
    uint64_t end;
};

static uint64_t stored_bytes(TIFF *tiff)
{
    uint64_t *sizes = NULL;
    uint64_t bytes = 0;

    TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &sizes);
    for (uint32_t i = 0;
         sizes && i < (TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff)); i++)
        bytes += sizes[i];
    return bytes;
}

static int survey_pages(TIFF *tiff, struct survey *survey, struct error *error)
{
    int result = 1;

    *survey = (struct survey){read_page(tiff), read_notes(tiff), .in_place = true};
    for (; result > 0; result = next_page(tiff, error)) {
        struct page page = read_page(tiff);

        survey->pages++;
        survey->stored_bytes += stored_bytes(tiff);
        if (memcmp(&page, &survey->page, sizeof page) != 0)
            return error_set(error, -EBADMSG,
                             "page %" PRIu64 " differs from the first in size or type, so they are "
                             "not one stack",
                             survey->pages);
        survey->in_place =
            survey->in_place && is_in_place(tiff, &page, &survey->start, &survey->end);
    }
    return result;
}

static void set_shape(const struct page *page, uint64_t pages, struct npy_header *header)
{
    if (pages * page->planes > 1)
        header->shape[header->dimensions++] = pages * page->planes;
    header->shape[header->dimensions++] = page->height;
    header->shape[header->dimensions++] = page->width;
    if (page->colours > 1)
        header->shape[header->dimensions++] = page->colours;
}

/* In a hyperstack the channels' pages take turns. Each becomes an array, named from 1. */
static bool add_channels(const struct survey *survey, struct npy_header *header, json_t *catalog)
{
    char name[NUMBER_TEXT_BYTES];

    if (survey->notes.channels < 2 || survey->notes.channels > MOST_CHANNELS ||
        survey->pages != survey->notes.pages || survey->page.planes * survey->page.colours > 1)
        return false;
    set_shape(&survey->page, survey->pages / survey->notes.channels, header);
    json_object_set_new(catalog, "are_channels", json_true());
    for (uint64_t i = 1; i <= survey->notes.channels; i++) {
        snprintf(name, sizeof name, "%" PRIu64, i);
        json_object_set_new(catalog_add(catalog, name, header), "is_image", json_true());
    }
    return true;
}

static void add_stack(const struct survey *survey, struct npy_header *header, const char *path,
                      json_t *catalog)
{
    /* Past 4 GiB ImageJ lists only the first page, and the others follow it. */
    uint64_t pages =
        survey->pages == 1 && survey->in_place ? max_u64(survey->notes.pages, 1) : survey->pages;

    struct stat status = {0};

    set_shape(&survey->page, pages, header);
    json_t *entry = catalog_add(catalog, NAME, header);

    json_object_set_new(entry, "is_image", json_true());
    if (survey->in_place)
        json_object_set_new(entry, "offset", json_integer((json_int_t)survey->start));
    stat(path, &status);
    if (survey->notes.channels > 1)
        catalog_set_text(entry, "remark",
                         "its %" PRIu64 " channels take turns, and each page is read as a frame",
                         survey->notes.channels);
    else if (pages < survey->notes.pages)
        catalog_set_text(entry, "remark",
                         "it has %" PRIu64 " of the %" PRIu64 " pages that it states", pages,
                         survey->notes.pages);
    else if (pages == survey->pages && (uint64_t)status.st_size >= 2 * survey->stored_bytes &&
             (uint64_t)status.st_size > survey->stored_bytes + (pages + 2) * USUAL_TAGS_BYTES +
                                            (survey->in_place ? survey->start : 0))
        catalog_set_text(
            entry, "remark",
            "left out %" PRIu64
            " bytes that belong to none of its pages, and may be frames that it does not list",
            (uint64_t)status.st_size - survey->stored_bytes);
}

static int list(const char *path, json_t *catalog, struct error *error)
{
    struct npy_header header = {0};
    struct survey survey;
    TIFF *tiff = NULL;
    int result = first_page(path, &tiff, error);

    if (result > 0) {
        survey.page = read_page(tiff);
        result = describe(tiff, &survey.page, &header, error);
    }
    if (result == 0)
        result = survey_pages(tiff, &survey, error);
    if (result == 0 && !add_channels(&survey, &header, catalog)) {
        header.big_endian = survey.in_place && header.item_bytes > 1 && TIFFIsBigEndian(tiff);
        add_stack(&survey, &header, path, catalog);
    }
    if (tiff)
        TIFFClose(tiff);
    return result;
}

/* A row of tiles, a strip, or a line. */
struct band {
    struct page page;
    uint32_t rows;
    uint64_t row_bytes;
    unsigned char *bytes;
    unsigned char *tile;
    uint16_t *unpacked; /* a row */
};

static bool read_tiles(TIFF *tiff, const struct band *band, uint32_t top, uint16_t plane)
{
    uint64_t tile_row_bytes = TIFFTileRowSize64(tiff);
    uint32_t width = 0;

    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &width);
    for (uint64_t at = 0, x = 0; x < band->page.width; x += width, at += tile_row_bytes) {
        if (TIFFReadTile(tiff, band->tile, (uint32_t)x, top, 0, plane) < 0)
            return false;
        for (uint32_t row = 0; row < band->rows; row++)
            memcpy(band->bytes + row * band->row_bytes + at, band->tile + row * tile_row_bytes,
                   min_u64(tile_row_bytes, band->row_bytes - at));
    }
    return true;
}

static bool read_band(TIFF *tiff, const struct band *band, uint32_t top, uint32_t rows,
                      uint16_t plane)
{
    tmsize_t bytes = (tmsize_t)(rows * band->row_bytes);

    if (band->tile)
        return read_tiles(tiff, band, top, plane);
    if (band->rows == 1)
        return TIFFReadScanline(tiff, band->bytes, top, plane) > 0;
    return TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), band->bytes, bytes) ==
           bytes;
}

/* Packed samples have their most significant bit first, and each row begins on a byte. */
static void print_unpacked(const struct band *band, const unsigned char *row)
{
    uint64_t count = (uint64_t)band->page.width * band->page.colours;
    unsigned bits = band->page.bits;
    uint32_t window = 0;

    for (uint64_t i = 0, held = 0; i < count; i++, held -= bits) {
        for (; held < bits; held += 8)
            window = window << 8 | *row++;
        band->unpacked[i] = (uint16_t)(window >> (held - bits) & ((1U << bits) - 1));
    }
    fwrite(band->unpacked, sizeof(uint16_t), count, stdout);
}

static int print_bands(TIFF *tiff, const struct band *band, struct error *error)
{
    for (uint16_t plane = 0; plane < band->page.planes; plane++) {
        for (uint64_t top = 0; top < band->page.height; top += band->rows) {
            uint32_t rows = (uint32_t)min_u64(band->rows, band->page.height - top);

            if (!read_band(tiff, band, (uint32_t)top, rows, plane))
                return refuse(error);
            if (!band->unpacked)
                fwrite(band->bytes, band->row_bytes, rows, stdout);
            for (uint32_t row = 0; band->unpacked && row < rows; row++)
                print_unpacked(band, band->bytes + row * band->row_bytes);
        }
    }
    return 0;
}

static int print_page(TIFF *tiff, struct error *error)
{
    struct band band = {read_page(tiff), .row_bytes = TIFFScanlineSize64(tiff)};
    bool is_tiled = TIFFIsTiled(tiff);

    TIFFGetFieldDefaulted(tiff, is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &band.rows);
    band.rows = (uint32_t)clamp_u64(band.rows, 1, band.page.height);
    if (!is_tiled && band.rows * band.row_bytes > MOST_STRIP_BYTES)
        band.rows = 1;
    band.bytes = reallocarray(NULL, band.rows, band.row_bytes);
    band.tile = is_tiled ? malloc(TIFFTileSize64(tiff)) : NULL;
    band.unpacked = is_packed(&band.page)
                        ? reallocarray(NULL, band.page.width, band.page.colours * sizeof(uint16_t))
                        : NULL;
    int result =
        band.bytes && !band.tile == !is_tiled && !band.unpacked == !is_packed(&band.page)
            ? print_bands(tiff, &band, error)
            : error_set(error, -ENOMEM, "the TIFF's rows or tiles are too large for memory");

    free(band.bytes);
    free(band.tile);
    free(band.unpacked);
    return result;
}

static int print(const char *path, const char *name, struct error *error)
{
    static char batch[BATCH_BYTES];
    TIFF *tiff = NULL;
    int result = first_page(path, &tiff, error);

    uint64_t channel = strtoull(name, NULL, 10); /* 0: all pages */
    struct stack_notes notes = result > 0 ? read_notes(tiff) : (struct stack_notes){0, 1, 1};

    setvbuf(stdout, batch, _IOFBF, sizeof batch);
    for (uint64_t page = 0; result > 0; page++) {
        result = !channel || page / notes.run % notes.channels + 1 == channel
                     ? print_page(tiff, error)
                     : 0;
        if (result == 0)
            result = next_page(tiff, error);
    }
    if (tiff)
        TIFFClose(tiff);
    return result;
}

int main(int argc, char **argv)
{
    (void)argc;
    return tool_read_main(&(struct format_reader){list, print, NULL}, argv);
}
