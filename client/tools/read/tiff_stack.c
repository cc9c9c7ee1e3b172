/* Reads what ImageJ, OME and tifffile note of a stack in the first page's description. */
#include "client/tools/read/tiff_stack.h"

#include "client/cli/members.h"
#include "common/base/numbers.h"

#include <stdlib.h>

/* The number after `key`, and at least 1. */
static uint64_t count_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found ? clamp_u64(strtoull(found + strlen(key), NULL, 10), 1, UINT32_MAX) : 1;
}

static void read_ome(const char *text, struct stack_notes *notes)
{
    static const char order_key[] = "DimensionOrder=\"XY";
    const char *order = strstr(text, order_key);

    notes->channels = count_after(text, " SizeC=\"") / count_after(text, " SamplesPerPixel=\"");
    notes->pages =
        notes->channels * count_after(text, " SizeZ=\"") * count_after(text, " SizeT=\"");
    for (order = order ? order + strlen(order_key) : ""; *order == 'Z' || *order == 'T'; order++)
        notes->run *= count_after(text, *order == 'Z' ? " SizeZ=\"" : " SizeT=\"");
}

static uint64_t read_shape(const char *text, uint64_t page_items)
{
    json_t *notes = json_loads(text, 0, NULL);
    uint64_t items = json_is_true(json_object_get(notes, "truncated"));

    FOR_EACH_ITEM (length, notes, "shape")
        items *= (uint64_t)json_integer_value(length);
    json_decref(notes);
    return items / max_u64(page_items, 1);
}

struct stack_notes tiff_stack_notes(TIFF *tiff, uint64_t page_items)
{
    struct stack_notes notes = {.run = 1};
    const char *software = "";
    const char *text = "";

    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text);
    TIFFGetField(tiff, TIFFTAG_SOFTWARE, &software);
    if (strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0)
        notes = (struct stack_notes){count_after(text, "\nimages="),
                                     count_after(text, "\nchannels="), 1};
    else if (strstr(text, "<OME"))
        read_ome(text, &notes);
    else
        notes.pages = read_shape(text, page_items);
    /* tifffile calls the pages of any plain stack channels. */
    if (!notes.channels || !notes.run ||
        (notes.channels == notes.pages && !strstr(software, "sigpipe")))
        notes = (struct stack_notes){notes.pages, 1, 1};
    return notes;
}
