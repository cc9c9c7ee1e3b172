/* Transposes a file's matrix into a temporary file, in constant memory. */
#include "client/files/read/transpose.h"

#include "client/cli/paths.h"
#include "client/cli/stop.h"
#include "client/files/write/outfile.h"
#include "common/base/numbers.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define LARGE_FILES_FOLDER "/var/tmp" /* /tmp may be memory */

struct transposition {
    const struct infile *from;
    struct outfile to;
    struct matrix whole;
    unsigned char *block;
    unsigned char *column;
};

static uint64_t matrix_bytes(struct matrix matrix)
{
    return matrix.rows * matrix.columns * matrix.item_bytes;
}

/* As square as the matrix allows, so that both reads and writes are long. */
static struct matrix block_shape(struct matrix whole, size_t block_bytes)
{
    uint64_t items = max_u64(block_bytes / whole.item_bytes, 1);
    uint64_t columns = min_u64(whole.columns, (uint64_t)sqrt((double)items));
    uint64_t rows = min_u64(whole.rows, items / columns);

    return (struct matrix){rows, min_u64(whole.columns, items / rows), whole.item_bytes};
}

static int move_block(const struct transposition *t, uint64_t top, uint64_t left,
                      struct matrix block, struct error *error)
{
    size_t size = block.item_bytes;
    size_t row_bytes = block.columns * size;
    uint64_t rows_a_read = block.columns == t->whole.columns ? block.rows : 1;
    int result = stop_requested() ? error_set(error, -EINTR, "interrupted") : 0;

    for (uint64_t r = 0; result == 0 && r < block.rows; r += rows_a_read)
        result =
            infile_read_at(t->from, t->block + r * row_bytes, rows_a_read * row_bytes,
                           t->from->start + ((top + r) * t->whole.columns + left) * size, error);
    for (uint64_t c = 0; result == 0 && c < block.columns; c++) {
        copy_items(t->column, size, t->block + c * size, row_bytes, block.rows, size);
        result = outfile_write_at(&t->to, t->column, block.rows * size,
                                  ((left + c) * t->whole.rows + top) * size, error);
    }
    return result;
}

static int move_blocks(struct transposition *t, size_t block_bytes, struct error *error)
{
    struct matrix most = block_shape(t->whole, block_bytes);
    struct matrix block = most;

    t->block = malloc(matrix_bytes(most));
    t->column = malloc(most.rows * most.item_bytes);
    int result = t->block && t->column ? 0 : error_set(error, -ENOMEM, "out of memory");

    for (uint64_t top = 0; result == 0 && top < t->whole.rows; top += most.rows) {
        block.rows = min_u64(most.rows, t->whole.rows - top);
        for (uint64_t left = 0; result == 0 && left < t->whole.columns; left += most.columns) {
            block.columns = min_u64(most.columns, t->whole.columns - left);
            result = move_block(t, top, left, block, error);
        }
    }
    free(t->block);
    free(t->column);
    return result;
}

int transpose(const struct infile *file, struct matrix matrix, size_t block_bytes,
              struct infile *copy, struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && *chosen ? chosen : LARGE_FILES_FOLDER;
    char path[PATH_MAX];
    struct transposition t = {.from = file, .to = {.name = path}, .whole = matrix};
    int result = path_join(path, folder, strlen(folder), "/sigpipe-XXXXXX", error);

    if (result < 0)
        return result;
    t.to.fd = mkostemp(path, O_CLOEXEC);
    if (t.to.fd < 0 || unlink(path) < 0 ||
        (errno = posix_fallocate(t.to.fd, 0, (off_t)matrix_bytes(matrix))))
        result =
            error_from_errno(error, "reordering it takes %.1f MiB in %s (TMPDIR names another)",
                             (double)matrix_bytes(matrix) / MIB, folder);
    if (result == 0)
        result = move_blocks(&t, block_bytes, error);
    if (result == 0)
        *copy = (struct infile){.fd = t.to.fd};
    else if (t.to.fd >= 0)
        close(t.to.fd);
    return result;
}
