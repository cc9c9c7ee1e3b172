/* Formats cells, and writes them in blocks. */
#include "client/files/write/csv_text.h"

#include "common/base/clock.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

static void write_block(struct csv_text *text)
{
    if (!text->failure)
        text->failure =
            outfile_write(text->file, &(struct iovec){text->bytes, text->waiting}, 1, &text->error);
    text->waiting = 0;
}

void csv_put(struct csv_text *text, const char *format, ...)
{
    va_list arguments;

    if (text->waiting > sizeof text->bytes - CELL_BYTES)
        write_block(text);
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(text->bytes + text->waiting, CELL_BYTES, format, arguments);

    va_end(arguments);
    bytes = min_u64(bytes, CELL_BYTES - 1);
    text->bytes[text->waiting + bytes] = ',';
    text->waiting += bytes + 1;
    text->total_bytes += bytes + 1;
}

void csv_put_exact(struct csv_text *text, const char *lead, double value)
{
    char few[CELL_BYTES];

    snprintf(few, sizeof few, "%.*g", DBL_DIG, value);
    csv_put(text, "%s%.*g", lead, strtod(few, NULL) == value ? DBL_DIG : DBL_DECIMAL_DIG, value);
}

void csv_put_timestamp(struct csv_text *text, uint64_t ns)
{
    csv_put(text, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
}

void csv_end_row(struct csv_text *text)
{
    text->bytes[text->waiting - 1] = '\n';
}

int csv_flush(struct csv_text *text, struct error *error)
{
    write_block(text);
    int result = text->failure;

    text->failure = 0;
    if (result < 0)
        *error = text->error;
    return result;
}

const char *csv_title(const struct dimension *dimension, char title[CELL_BYTES])
{
    snprintf(title, CELL_BYTES, *dimension->unit ? "%s (%s)" : "%s", dimension->name,
             dimension->unit);
    return title;
}
