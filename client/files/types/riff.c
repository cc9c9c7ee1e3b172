/* Reads a WAV file's chunks up to its samples, from a pipe too. */
#include "client/files/types/riff.h"

#include "client/cli/messages.h"
#include "client/files/types/file_type.h"

#include <ctype.h>
#include <inttypes.h>

#define IN_HEADER "its WAV header, before any samples"
#define ID_BYTES 4
#define CHUNK_HEAD_BYTES 8
#define FILE_HEAD_BYTES 12
#define LEAST_FORMAT_BYTES 16
/* Programs that write to a pipe put in about 2 or 4 GiB, as they cannot go back to correct it. */
#define LEAST_PLACEHOLDER UINT32_C(0x7fff0000)

static uint64_t get_number(const struct riff *riff, const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[riff->big_endian ? i : size - 1 - i];
    return value;
}

/* In an extensible RIFX file sox turns only the encoding's two bytes, and not the GUID's fields. */
static void mend_guid(struct riff *riff)
{
    enum {
        AT_GUID = 24,
        CODE_BYTES = 2
    };
    static const unsigned char little_endian_rest[] = {0, 0, 0, 0, 0x10, 0};
    unsigned char *guid = riff->format + AT_GUID;

    if (memcmp(guid + CODE_BYTES, little_endian_rest, sizeof little_endian_rest) != 0)
        return;
    const unsigned char fields[] = {0, 0, guid[0], guid[1], 0, 0, 0, 0x10};

    memcpy(guid, fields, sizeof fields);
}

static int read_format(struct infile *file, struct riff *riff, uint64_t size, struct error *error)
{
    enum {
        AT_ENCODING = 0,
        AT_CHANNELS = 2,
        AT_BLOCK_BYTES = 12,
        AT_SAMPLE_BITS = 14
    };

    if (size < LEAST_FORMAT_BYTES || size > RIFF_FORMAT_BYTES)
        return error_set(error, -EBADMSG,
                         "the WAV header is damaged: its fmt chunk has %" PRIu64 " bytes", size);
    int result = infile_take(file, riff->format, size, IN_HEADER, error);

    riff->format_bytes = (uint32_t)size;
    riff->encoding = (uint32_t)get_number(riff, riff->format + AT_ENCODING, 2);
    riff->channels = (uint32_t)get_number(riff, riff->format + AT_CHANNELS, 2);
    riff->block_bytes = (uint32_t)get_number(riff, riff->format + AT_BLOCK_BYTES, 2);
    riff->sample_bits = (uint32_t)get_number(riff, riff->format + AT_SAMPLE_BITS, 2);
    if (riff->big_endian && riff->encoding == ENCODING_EXTENSIBLE)
        mend_guid(riff);
    return result;
}

/* Whether a chunk, or the tag that some editors append, begins `distance` bytes ahead. */
static bool chunk_follows(const struct infile *file, const struct riff *riff, uint64_t distance)
{
    unsigned char head[CHUNK_HEAD_BYTES];
    struct error ignored;

    if (infile_read_at(file, head, sizeof head, file->position + distance, &ignored) < 0)
        return false;
    if (distance && (memcmp(head, "ID3", 3) == 0 || memcmp(head, "TAG", 3) == 0))
        return true;
    for (size_t i = 0; i < ID_BYTES; i++)
        if (!isalnum(head[i]) && head[i] != ' ' && head[i] != '_')
            return false;
    return distance + sizeof head + get_number(riff, head + ID_BYTES, 4) <= infile_left(file);
}

static uint64_t real_length(const struct infile *file, const char *name, const struct riff *riff,
                            uint64_t stated, bool is_64_bit)
{
    bool placeholder =
        stated == 0 || stated == UINT64_MAX || (!is_64_bit && stated >= LEAST_PLACEHOLDER);
    uint64_t present = infile_left(file);

    if (!file->seekable)
        return placeholder ? SIZE_UNKNOWN : stated;
    if (stated > present) {
        if (!placeholder)
            print_message("%s: the header promises %" PRIu64
                          " bytes of samples; reading the %" PRIu64 " that are there",
                          name, stated, present);
        return present;
    }
    uint64_t after = present - stated;

    /* Not every writer pads a chunk of odd length. */
    if (chunk_follows(file, riff, stated) || chunk_follows(file, riff, round_up(stated, 2)))
        return stated;
    if (placeholder || after > UINT32_MAX) /* the latter: a length that wrapped around */
        return present;
    if (after >= CHUNK_HEAD_BYTES)
        print_message("%s: left out %" PRIu64 " bytes after the end that the header states; if "
                      "they are samples, the header is out of date",
                      name, after);
    return stated;
}

int riff_read(struct infile *file, const char *name, struct riff *riff, struct error *error)
{
    unsigned char head[FILE_HEAD_BYTES] = {0};
    unsigned char lengths[16] = {0}; /* of the file and of its samples, from a "ds64" chunk */
    bool is_64_bit = false;
    uint64_t size = 0;
    int result = infile_take(file, head, FILE_HEAD_BYTES, IN_HEADER, error);

    *riff = (struct riff){.big_endian = memcmp(head, "RIFX", ID_BYTES) == 0};
    while (result == 0 &&
           (result = infile_take(file, head, CHUNK_HEAD_BYTES, IN_HEADER, error)) == 0) {
        uint64_t begin = file->position;

        size = get_number(riff, head + ID_BYTES, 4);
        if (memcmp(head, "data", ID_BYTES) == 0)
            break;
        if (memcmp(head, "fmt ", ID_BYTES) == 0) {
            result = read_format(file, riff, size, error);
        } else if (memcmp(head, "ds64", ID_BYTES) == 0 && size >= sizeof lengths) {
            result = infile_take(file, lengths, sizeof lengths, IN_HEADER, error);
            is_64_bit = true;
        }
        if (result == 0)
            result =
                infile_skip(file, begin + round_up(size, 2) - file->position, IN_HEADER, error);
    }
    if (result < 0)
        return result;
    if (!riff->format_bytes)
        return error_set(error, -EBADMSG, "the WAV header has no fmt chunk before its samples");
    if (is_64_bit && size == UINT32_MAX)
        size = get_number(riff, lengths + 8, 8);
    infile_mark_samples(file, real_length(file, name, riff, size, is_64_bit));
    return 0;
}

static unsigned char *put_chunk_head(const struct riff *riff, unsigned char *at, const char *id,
                                     uint64_t size)
{
    memcpy(at, id, ID_BYTES);
    for (size_t i = 0; i < 4; i++)
        at[ID_BYTES + (riff->big_endian ? 3 - i : i)] = (unsigned char)(size >> 8 * i);
    return at + CHUNK_HEAD_BYTES;
}

size_t riff_make_header(const struct riff *riff, uint32_t data_bytes,
                        unsigned char header[RIFF_HEADER_BYTES])
{
    static const unsigned char kind[ID_BYTES] = {'W', 'A', 'V', 'E'};
    size_t format_bytes = round_up(riff->format_bytes, 2);
    unsigned char *at = put_chunk_head(riff, header + FILE_HEAD_BYTES, "fmt ", format_bytes);

    memcpy(at, riff->format, format_bytes);
    size_t size = (size_t)(put_chunk_head(riff, at + format_bytes, "data", data_bytes) - header);

    at = put_chunk_head(riff, header, riff->big_endian ? "RIFX" : "RIFF",
                        size - CHUNK_HEAD_BYTES + data_bytes);
    memcpy(at, kind, sizeof kind);
    return size;
}
