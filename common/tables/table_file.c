/* Opens a table's file, and hands it to the reader of its kind. */
#include "common/tables/table_file.h"

#include "common/format/npy.h"
#include "common/tables/table_npy.h"
#include "common/tables/table_text.h"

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
