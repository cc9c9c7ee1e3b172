/* Opens a table's file, and hands it to the reader of its kind. */
#include "common/tables/table_kinds.h"

#include "common/format/npy.h"
#include "common/text/text_file.h"

#include <errno.h>
#include <stdlib.h>

void table_free(struct table *table)
{
    free(table->values);
    *table = (struct table){0};
}

static int table_read_text(FILE *file, struct table *table, struct error *error)
{
    struct text_file text;
    int result = text_file_read(file, LIMIT_TABLE_BYTES, &text, error);

    if (result == -EILSEQ)
        error_format(error, "%s, or as .npy", error->text);
    if (result == 0)
        result = table_parse_text(text.text, table, error);
    text_file_free(&text);
    return result;
}

int table_read(FILE *file, struct table *table, struct error *error)
{
    int first = ungetc(fgetc(file), file);
    int result;

    *table = (struct table){0};
    if (ferror(file))
        return error_from_errno(error, "cannot read it");
    if (first == (unsigned char)NPY_MAGIC[0])
        result = table_read_npy(file, table, error);
    else
        result = table_read_text(file, table, error);
    if (result < 0)
        table_free(table);
    return result;
}

int table_load(const char *path, struct table *table, struct error *error)
{
    FILE *file = fopen(path, "re");
    int result;

    *table = (struct table){0};
    if (!file)
        return error_from_errno(error, "%s: cannot open the table", path);
    result = table_read(file, table, error);
    fclose(file);
    if (result < 0)
        error_prefix(error, "%s", path);
    return result;
}
