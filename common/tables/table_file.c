/* A table's file: reads .npy of any numeric type or hands text on, and writes .npy. */
#include "common/tables/table_file.h"

#include "common/format/npy.h"
#include "common/tables/grid.h"
#include "common/tables/table_text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie");

#define HALF_FRACTION_BITS 10
#define HALF_EXPONENT_MASK 0x1f
#define HALF_EXPONENT_BIAS 15
#define HALF_SIGN 0x8000

static double half_to_double(uint32_t half)
{
    int exponent = (int)(half >> HALF_FRACTION_BITS) & HALF_EXPONENT_MASK;
    double fraction = ldexp(half % (1U << HALF_FRACTION_BITS), -HALF_FRACTION_BITS);
    double size = exponent ? ldexp(1 + fraction, exponent - HALF_EXPONENT_BIAS)
                           : ldexp(fraction, 1 - HALF_EXPONENT_BIAS);

    if (exponent == HALF_EXPONENT_MASK)
        return NAN;
    return half & HALF_SIGN ? -size : size;
}

/* `code` holds the value's `bytes` in its low end. */
static double to_double(char kind, uint32_t bytes, uint64_t code)
{
    uint64_t sign = UINT64_C(1) << (8 * bytes - 1);
    double wide;
    float narrow;

    if (kind == 'i')
        return (double)(int64_t)((code ^ sign) - sign);
    if (kind == 'u' || kind == 'b')
        return (double)code;
    if (bytes == sizeof(uint16_t))
        return half_to_double((uint32_t)code);
    memcpy(&narrow, &code, sizeof narrow);
    memcpy(&wide, &code, sizeof wide);
    return bytes == sizeof narrow ? narrow : wide;
}

static uint32_t value_bytes(const struct npy_header *header)
{
    return header->kind == 'c' ? header->item_bytes / 2 : header->item_bytes;
}

/* The first side that is longer than 1, if there is a second; else 0. */
static uint64_t rows_of(const struct npy_header *header, uint32_t *long_sides)
{
    uint64_t first = 0;

    *long_sides = 0;
    for (uint32_t i = 0; i < header->dimensions; i++)
        if (header->shape[i] > 1 && ++*long_sides == 1)
            first = header->shape[i];
    return *long_sides > 1 ? first : 0;
}

static int check_header(const struct npy_header *header, unsigned leeway, size_t *rows,
                        struct error *error)
{
    uint32_t long_sides;

    *rows = rows_of(header, &long_sides);
    /* What a long double's 16 bytes mean depends on the machine that saved them. */
    if (value_bytes(header) > sizeof(double))
        return error_set(error, -EINVAL, "it holds long doubles; save it as array.astype('%s')",
                         header->kind == 'c' ? "complex128" : "float64");
    if (header->items == 0)
        return error_set(error, -EINVAL, "the table has 0 entries");
    if (long_sides > (leeway & TABLE_ROWS ? 2 : 1))
        return error_set(error, -EINVAL,
                         "it holds %zu rows of %" PRIu64 " numbers, and a table is one row or one "
                         "column%s; save one of them, or their mean",
                         *rows, header->items / *rows,
                         leeway & TABLE_ROWS ? ", or has the shape (channels, samples)" : "");
    if (header->items > LIMIT_TABLE_ENTRIES)
        return error_set(error, -EFBIG, "the table has %" PRIu64 " entries; the limit is %u",
                         header->items, LIMIT_TABLE_ENTRIES);
    return 0;
}

static int read_values(FILE *file, const struct npy_header *header, struct table *table,
                       struct error *error)
{
    uint32_t bytes = value_bytes(header);

    for (size_t i = 0; i < table_doubles(table); i++) {
        size_t entry = table->is_complex ? i / 2 : i;
        uint64_t code = 0;

        if (fread(&code, bytes, 1, file) != 1)
            return ferror(file) ? error_from_errno(error, "cannot read it")
                                : error_set(error, -EINVAL,
                                            "the file is cut short: it ends after %zu of its %zu "
                                            "entries",
                                            entry, table->count);
        if (header->big_endian)
            code = __builtin_bswap64(code) >> (8 * (sizeof code - bytes));
        table->values[i] = to_double(header->kind, bytes, code);
        if (!isfinite(table->values[i]))
            return error_set(error, -EINVAL,
                             "entry %zu (from 0) is NaN or infinite; put a number there", entry);
    }
    if (fgetc(file) != EOF)
        return error_set(error, -EINVAL,
                         "more data follows its %zu entries; save one array to a file",
                         table->count);
    return 0;
}

static int read_npy(FILE *file, unsigned leeway, struct table *table, struct error *error)
{
    struct npy_header header;
    int result = npy_read_header(file, &header, error);

    if (result == 0)
        result = check_header(&header, leeway, &table->rows, error);
    if (result < 0)
        return result;
    table->count = header.items;
    table->is_complex = header.kind == 'c';
    table->values = calloc(table_doubles(table), sizeof(double));
    if (!table->values)
        return error_set(error, -ENOMEM, "out of memory");
    result = read_values(file, &header, table, error);
    if (result < 0 || !table->rows || !header.fortran_order)
        return result;
    table->rows = table->count / table->rows;
    return grid_transpose(table, error);
}

int table_write(FILE *file, const struct table *table, struct error *error)
{
    struct npy_header header = {.dimensions = 1, .shape = {table->count}};
    char bytes[NPY_HEADER_BYTES];

    if (table->rows)
        header = (struct npy_header){.dimensions = 2,
                                     .shape = {table->rows, table->count / table->rows}};
    npy_set_format(&header, (struct format){.type = SAMPLE_F64, .is_complex = table->is_complex});
    npy_format_header(&header, bytes);
    if (fwrite(bytes, sizeof bytes, 1, file) != 1 ||
        fwrite(table->values, sizeof(double), table_doubles(table), file) != table_doubles(table) ||
        fflush(file) != 0)
        return error_from_errno(error, "cannot write the table");
    return 0;
}

int table_read(FILE *file, unsigned leeway, struct table *table, struct error *error)
{
    int first = ungetc(fgetc(file), file);
    int result;

    *table = (struct table){0};
    if (ferror(file))
        return error_from_errno(error, "cannot read it");
    if (first == (unsigned char)NPY_MAGIC[0])
        result = read_npy(file, leeway, table, error);
    else
        result = table_read_text(file, leeway, table, error);
    if (result < 0)
        table_free(table);
    return result;
}

int table_load(const char *path, unsigned leeway, struct table *table, struct error *error)
{
    FILE *file = fopen(path, "re");
    int result;

    *table = (struct table){0};
    if (!file)
        return error_from_errno(error, "%s: cannot open the table", path);
    result = table_read(file, leeway, table, error);
    fclose(file);
    if (result < 0)
        error_prefix(error, "%s", path);
    return result;
}
