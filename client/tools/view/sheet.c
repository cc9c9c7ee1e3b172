/* The grid of numbers that a picture shows: a frame, the cells of a list, or an en-face image. */
#include "client/tools/view/sheet.h"

#include "client/cli/members.h"
#include "common/contract/list.h"

struct sheet sheet_of_frame(const struct latest_frame *latest)
{
    const struct geometry *geometry = &latest->values.geometry;
    const json_t *searched = json_object_get(latest->description, "detections");
    struct sheet sheet = {SHEET_FRAME,        latest,
                          latest->frame.data, latest->frame.lines,
                          geometry->channels, geometry->samples};

    if (latest->values.is_list) {
        sheet.kind = SHEET_LIST;
        sheet.lines = (uint32_t)member_count(searched, "lines");
        sheet.channels = 1;
        sheet.bins = (uint32_t)member_count(searched, "samples");
    }
    return sheet;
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
    else if (sheet->kind == SHEET_ENFACE)
        memcpy(out, (const float *)sheet->data + (size_t)stretch.line * sheet->bins + stretch.first,
               stretch.count * sizeof *out);
    else
        values_read(&sheet->latest->values, sheet->data, stretch, out);
}

static bool has_bands(const struct values *values)
{
    return values->settings.pipeline.bands.method.kind != BANDS_NONE;
}

bool sheet_has_spectra(const struct sheet *sheet)
{
    const struct values *values = &sheet->latest->values;

    return sheet->kind == SHEET_FRAME && values_are_levels(values) && !has_bands(values);
}

const char *sheet_quantity(const struct values *values, bool to_db)
{
    const struct pipeline_settings *pipeline = &values->settings.pipeline;

    if (values->decoding)
        return "value";
    if (!values_are_levels(values))
        return values->ratio ? values->ratio : "rad";
    if (!to_db && values->scale != SCALE_DB)
        return values->scale == SCALE_POWER ? "power" : "magnitude";
    bool is_integrated = has_bands(values) && pipeline->bands.mode == BAND_SUM;

    return pipeline->normalize.kind == NORMALIZE_DENSITY && !is_integrated ? "dB/Hz" : "dB";
}
