/* The grid of numbers that a picture shows: a frame, a list, an en-face image or a waterfall. */
#include "client/tools/view/sheet.h"

#include "client/cli/members.h"
#include "client/tools/view/meaning.h"
#include "common/contract/list.h"

struct sheet sheet_of_frame(const struct latest_frame *latest)
{
    const struct geometry *geometry = &latest->values.geometry;
    const json_t *searched = json_object_get(latest->description, "detections");
    struct sheet sheet = {
        SHEET_FRAME,       latest,    latest->frame.data, latest->frame.lines, geometry->channels,
        geometry->samples, .grain = 1};

    if (latest->values.is_list) {
        sheet.kind = SHEET_LIST;
        sheet.lines = (uint32_t)member_count(searched, "lines");
        sheet.channels = 1;
        sheet.bins = (uint32_t)member_count(searched, "samples");
    }
    return sheet;
}

struct sheet sheet_of_waterfall(const struct latest_frame *latest, const struct rows *rows,
                                uint32_t pixels)
{
    struct sheet sheet = sheet_of_frame(latest);
    struct cells lines = cells_cut(0, WATERFALL_ROWS, WATERFALL_ROWS, pixels);

    sheet.kind = SHEET_WATERFALL;
    sheet.data = rows;
    sheet.lines = lines.count;
    sheet.grain = rows->grain;
    sheet.rows_each = lines.each;
    return sheet;
}

/* The same rows stay together as the lines move down, or the picture would shimmer. */
const struct row *sheet_waterfall_row(const struct sheet *sheet, uint32_t line, uint32_t which)
{
    const struct rows *rows = sheet->data;

    return rows_find(rows, (rows->newest / sheet->rows_each - line) * sheet->rows_each + which);
}

static void read_waterfall(const struct sheet *sheet, struct stretch stretch, float *out)
{
    struct extreme extreme = ((const struct rows *)sheet->data)->extreme;

    extreme_clear(extreme, out, stretch.count);
    for (uint32_t i = 0; i < sheet->rows_each; i++) {
        const struct row *row = sheet_waterfall_row(sheet, stretch.line, i);

        if (row && row->has_lines)
            extreme_join(extreme, out, row->values + stretch.first, stretch.count);
    }
    for (size_t i = 0; i < stretch.count; i++)
        out[i] = out[i] == -INFINITY ? NAN : out[i];
}

/* From the weakest up, so that the strongest channel is left in a cell. */
static void read_list(const struct sheet *sheet, struct stretch stretch, float *out)
{
    const struct detection *list = sheet->data;

    for (uint32_t i = 0; i < stretch.count; i++)
        out[i] = NAN;
    for (uint32_t i = sheet->latest->frame.lines; i-- > 0;) {
        uint32_t offset = (uint32_t)list[i].bin - stretch.first;

        if ((uint32_t)list[i].line == stretch.line && offset < stretch.count)
            out[offset] = list[i].level;
    }
}

void sheet_read(const struct sheet *sheet, struct stretch stretch, float *out)
{
    if (sheet->kind == SHEET_LIST)
        read_list(sheet, stretch, out);
    else if (sheet->kind == SHEET_WATERFALL)
        read_waterfall(sheet, stretch, out);
    else if (sheet->kind == SHEET_ENFACE)
        memcpy(out, (const float *)sheet->data + (size_t)stretch.line * sheet->bins + stretch.first,
               stretch.count * sizeof *out);
    else
        values_read(&sheet->latest->values, sheet->data, stretch, out);
}

bool sheet_has_spectra(const struct sheet *sheet, uint32_t channel)
{
    const struct values *values = &sheet->latest->values;

    return sheet->kind != SHEET_ENFACE && !values->is_list && sheet->grain == 1 &&
           values_are_levels(values) && meaning_extreme(values, channel).kind == EXTREME_HIGHEST &&
           !meaning_has_bands(sheet->latest->description);
}
