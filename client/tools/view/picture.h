/*
 * Writes a picture: the length of a JSON header as a uint32, that header padded to four bytes, the
 * traces as floats, and the image as shades.
 */
#pragma once

#include "client/tools/view/request.h"
#include "client/tools/view/sheet.h"

/* Of the region and in the size that the request names. It takes over `more`, for the header. */
int picture_write(const struct request *request, const struct sheet *sheet, json_t *more,
                  FILE *body, struct error *error);
