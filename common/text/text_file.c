/* Reads a whole file of text into memory. */
#include "common/text/text_file.h"

#include "common/base/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CHUNK_BYTES (64 * KIB)

static int too_large(uint64_t limit, struct error *error)
{
    return error_set(error, -EFBIG, "the file is over the limit of %" PRIu64 " MiB", limit / MIB);
}

int text_file_read(FILE *file, uint64_t limit, struct text_file *text, struct error *error)
{
    struct stat status;
    size_t length = 0;
    size_t room = 0;

    *text = (struct text_file){0};
    if (fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size > limit)
        return too_large(limit, error);
    /* In chunks, so that a recording named by mistake is refused at its start. */
    do {
        size_t got;

        if (length == room) {
            char *larger;

            room = min_u64(2 * room, limit) + CHUNK_BYTES;
            larger = realloc(text->memory, room);
            if (!larger)
                return error_set(error, -ENOMEM, "out of memory");
            text->memory = larger;
        }
        got = fread(text->memory + length, 1, CHUNK_BYTES, file);
        if (ferror(file))
            return error_from_errno(error, "cannot read it");
        if (memchr(text->memory + length, '\0', got))
            return error_set(error, -EILSEQ,
                             "this is binary data or UTF-16; save it as plain text in UTF-8");
        length += got;
        if (length > limit)
            return too_large(limit, error);
    } while (!feof(file));
    text->text = (struct text){text->memory, text->memory + length};
    text_skip(&text->text, BYTE_ORDER_MARK);
    return 0;
}

void text_file_free(struct text_file *text)
{
    free(text->memory);
    *text = (struct text_file){0};
}
