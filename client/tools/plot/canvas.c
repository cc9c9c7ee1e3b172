/* Cairo draws all but an SVG's text, of which it would make outlines that nobody can edit. */
#include "client/tools/plot/canvas.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#define FONT "DejaVu Sans"
#define RARE_SIGNS "−⁻⁰⁹√µ"
#define HALF_DIGIT (0.365 * FONT_PIXELS)
#define POINTS_PER_PIXEL 0.375 /* 192 pixels to the inch */
#define SVG_END "</svg>"

static void choose_font(cairo_t *cairo)
{
    cairo_font_options_t *options = cairo_font_options_create();

    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);
    cairo_select_font_face(cairo, FONT, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, FONT_PIXELS);
}

double text_width(const char *text)
{
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_A8, 1, 1);
    cairo_t *cairo = cairo_create(surface);
    cairo_text_extents_t extents;

    choose_font(cairo);
    cairo_text_extents(cairo, text, &extents);
    cairo_destroy(cairo);
    cairo_surface_destroy(surface);
    return extents.x_advance;
}

static cairo_status_t on_bytes(void *file, const unsigned char *bytes, unsigned size)
{
    return fwrite(bytes, 1, size, file) == size ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_NO_MEMORY;
}

/* A font that stands in for it would draw boxes for signs and exponents. */
static bool has_font(cairo_t *cairo)
{
    cairo_scaled_font_t *font = cairo_get_scaled_font(cairo);
    cairo_glyph_t *glyphs = NULL;
    int count = 0;
    bool has_all = cairo_scaled_font_get_type(font) == CAIRO_FONT_TYPE_FT &&
                   !cairo_scaled_font_text_to_glyphs(font, 0, 0, RARE_SIGNS, -1, &glyphs, &count,
                                                     NULL, NULL, NULL);

    for (int i = 0; i < count; i++)
        has_all &= glyphs[i].index != 0;
    cairo_glyph_free(glyphs);
    return has_all;
}

int canvas_open(struct canvas *canvas, const char *container, int width, int height,
                struct error *error)
{
    bool is_png = strcmp(container, "png") == 0;
    bool is_svg = strcmp(container, "svg") == 0;
    double scale = is_png ? 1 : POINTS_PER_PIXEL;

    *canvas = (struct canvas){0};
    canvas->file = open_memstream(&canvas->bytes, &canvas->size);
    if (is_svg)
        canvas->svg_texts = open_memstream(&canvas->svg_text, &canvas->svg_text_bytes);
    if (!canvas->file || (is_svg && !canvas->svg_texts))
        return error_set(error, -ENOMEM, "out of memory");
    cairo_surface_t *surface =
        is_png
            ? cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height)
            : (is_svg ? cairo_svg_surface_create_for_stream : cairo_pdf_surface_create_for_stream)(
                  on_bytes, canvas->file, width * scale, height * scale);

    canvas->cairo = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_scale(canvas->cairo, scale, scale);
    choose_font(canvas->cairo);
    canvas_colour(canvas, COLOUR_PAPER);
    cairo_paint(canvas->cairo);
    return 0;
}

static bool print(const struct canvas *canvas)
{
    if (!canvas->svg_text)
        return fwrite(canvas->bytes, 1, canvas->size, stdout) == canvas->size;
    int drawing = (int)(strstr(canvas->bytes, SVG_END) - canvas->bytes);

    return printf("%.*s<g transform=\"scale(%g)\" font-family=\"" FONT ", Verdana, sans-serif\" "
                  "font-size=\"%d\">\n%s</g>\n" SVG_END "\n",
                  drawing, canvas->bytes, POINTS_PER_PIXEL, FONT_PIXELS, canvas->svg_text) >= 0;
}

int canvas_close(struct canvas *canvas, struct error *error)
{
    cairo_surface_t *surface = cairo_get_target(canvas->cairo);
    cairo_status_t status = cairo_status(canvas->cairo);
    bool is_legible = canvas->svg_texts || has_font(canvas->cairo);
    int result = 0;

    if (!status && cairo_surface_get_type(surface) == CAIRO_SURFACE_TYPE_IMAGE)
        status = cairo_surface_write_to_png_stream(surface, on_bytes, canvas->file);
    cairo_surface_finish(surface);
    status = status ? status : cairo_surface_status(surface);
    cairo_destroy(canvas->cairo);
    if (fclose(canvas->file) != 0)
        status = CAIRO_STATUS_NO_MEMORY;
    if (canvas->svg_texts && fclose(canvas->svg_texts) != 0)
        status = CAIRO_STATUS_NO_MEMORY;
    if (status)
        result = error_set(error, -EIO, "%s", cairo_status_to_string(status));
    else if (!is_legible)
        result =
            error_set(error, -ENOENT, "the font " FONT " is missing; install fonts-dejavu-core");
    else if (!print(canvas) || fflush(stdout) != 0)
        result = error_from_errno(error, "writing failed");
    free(canvas->bytes);
    free(canvas->svg_text);
    return result;
}

void canvas_colour(const struct canvas *canvas, struct colour colour)
{
    cairo_set_source_rgb(canvas->cairo, colour.red / 255.0, colour.green / 255.0,
                         colour.blue / 255.0);
}

static void add_svg_text(FILE *file, double x, double y, enum anchor anchor, const char *text)
{
    static const char *const anchors[] = {"start", "middle", "end", "middle"};

    fprintf(file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"", x, y + HALF_DIGIT,
            anchors[anchor]);
    if (anchor == ANCHOR_UPRIGHT)
        fprintf(file, " transform=\"rotate(-90 %.1f %.1f)\"", x, y);
    fputc('>', file);
    for (; *text; text++)
        if (strchr("<>&", *text))
            fprintf(file, "&#%d;", *text);
        else
            fputc(*text, file);
    fputs("</text>\n", file);
}

void canvas_text(const struct canvas *canvas, double x, double y, enum anchor anchor,
                 const char *text)
{
    static const double before[] = {0, 0.5, 1, 0.5};
    cairo_t *cairo = canvas->cairo;

    if (!*text)
        return;
    if (canvas->svg_texts) {
        add_svg_text(canvas->svg_texts, x, y, anchor, text);
        return;
    }
    cairo_save(cairo);
    canvas_colour(canvas, COLOUR_INK);
    cairo_translate(cairo, x, y);
    cairo_rotate(cairo, anchor == ANCHOR_UPRIGHT ? -M_PI / 2 : 0);
    cairo_move_to(cairo, -before[anchor] * text_width(text), HALF_DIGIT);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
    cairo_restore(cairo);
}

/* For an SVG, where a PNG with a palette takes under half the bytes of the one that cairo makes. */
static bool attach_png(cairo_surface_t *surface, const uint8_t *shades,
                       const struct palette *palette)
{
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)cairo_image_surface_get_width(surface),
                     .height = (png_uint_32)cairo_image_surface_get_height(surface),
                     .format = PNG_FORMAT_RGB_COLORMAP,
                     .colormap_entries = SHADES};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    unsigned char *bytes = malloc(size);

    if (bytes && png_image_write_to_memory(&png, bytes, &size, 0, shades, 0, palette->colours) &&
        !cairo_surface_set_mime_data(surface, CAIRO_MIME_TYPE_PNG, bytes, size, free, bytes))
        return true;
    free(bytes);
    return false;
}

/* Viewers blur an image that they enlarge, so it is enlarged here, by whole numbers of pixels. */
int canvas_image(const struct canvas *canvas, struct box box, const uint8_t *shades, int columns,
                 int rows, const struct palette *palette, struct error *error)
{
    int across = (int)fmax(box.width / columns, 1);
    int down = (int)fmax(box.height / rows, 1);
    int width = columns * across;
    int height = rows * down;
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(surface);
    uint8_t *enlarged = malloc((size_t)width * (size_t)height);
    bool made = pixels && enlarged;
    cairo_t *cairo = canvas->cairo;

    for (int i = 0; made && i < width * height; i++) {
        enlarged[i] = shades[i / width / down * columns + i % width / across];
        struct colour colour = palette->colours[enlarged[i]];

        pixels[i] = (uint32_t)(colour.red << 16 | colour.green << 8 | colour.blue);
    }
    cairo_surface_mark_dirty(surface);
    made = made && (!canvas->svg_texts || attach_png(surface, enlarged, palette));
    cairo_save(cairo);
    cairo_translate(cairo, box.left, box.top);
    cairo_scale(cairo, box.width / width, box.height / height);
    cairo_set_source_surface(cairo, surface, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cairo), CAIRO_FILTER_NEAREST);
    cairo_paint(cairo);
    cairo_restore(cairo);
    cairo_surface_destroy(surface);
    free(enlarged);
    return made ? 0 : error_set(error, -ENOMEM, "out of memory");
}
