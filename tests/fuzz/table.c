/* Fuzzes the readers of tables. An input is a file: text or .npy. */
#include "tests/fuzz/support.h"

#include "common/tables/table_file.h"

#include <math.h>
#include <string.h>

static int read_table(struct bytes bytes, struct table *table, struct error *error)
{
    FILE *file = bytes_open(bytes);
    int rc = table_read(file, TABLE_ROWS, table, error);

    fclose(file);
    return rc;
}

static void require_round_trip(const struct table *table)
{
    char *written;
    size_t size;
    FILE *file = open_memstream(&written, &size);
    struct table again;
    struct error error;

    REQUIRE(file && table_write(file, table, &error) == 0 && fclose(file) == 0);
    REQUIRE(read_table((struct bytes){(uint8_t *)written, size}, &again, &error) == 0);
    REQUIRE(again.count == table->count && again.rows == table->rows &&
            again.is_complex == table->is_complex);
    for (size_t i = 0; i < table_doubles(table); i++)
        REQUIRE(isfinite(table->values[i]) && again.values[i] == table->values[i]);
    table_free(&again);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct table table;
    struct error error = {""};

    if (read_table((struct bytes){data, size}, &table, &error) < 0) {
        require_message(&error);
        REQUIRE(!table.values);
        return 0;
    }
    REQUIRE(table.count >= 1 && table.count <= size);
    require_round_trip(&table);
    table_free(&table);
    return 0;
}
