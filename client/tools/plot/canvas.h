/* A page that becomes a PNG, an SVG or a PDF on standard output. Lengths are a PNG's pixels. */
#pragma once

#include "client/tools/plot/colours.h"
#include "common/base/error.h"

#include <cairo.h>
#include <stdio.h>

#define FONT_PIXELS 24

struct box {
    double left;
    double top;
    double width;
    double height;
};

/* Which part of a text lies at the place that is given for it. */
enum anchor {
    ANCHOR_START,
    ANCHOR_MIDDLE,
    ANCHOR_END,
    ANCHOR_UPRIGHT, /* its middle, and it reads from below */
};

struct canvas {
    cairo_t *cairo;
    FILE *svg_texts; /* NULL in any other container */
    char *svg_text;
    size_t svg_text_bytes;
    FILE *file; /* in memory */
    char *bytes;
    size_t size;
};

/* Call canvas_close() only after it succeeds. */
int canvas_open(struct canvas *canvas, const char *container, int width, int height,
                struct error *error);

/* Prints the picture. */
int canvas_close(struct canvas *canvas, struct error *error);

void canvas_colour(const struct canvas *canvas, struct colour colour);

/* `y` is half way up a digit. */
void canvas_text(const struct canvas *canvas, double x, double y, enum anchor anchor,
                 const char *text);

/* Fills `box` with rows of shades, which are indices into `palette`. */
int canvas_image(const struct canvas *canvas, struct box box, const uint8_t *shades, int columns,
                 int rows, const struct palette *palette, struct error *error);

double text_width(const char *text);
