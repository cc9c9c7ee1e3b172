/* Reads WAV files: their chunks here, so that pipes serve, and their encodings by libsndfile. */
#include "client/cli/messages.h"
#include "client/files/read/convert.h"
#include "client/files/types/file_type.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#define IN_HEADER "its WAV header, before any samples"
#define ID_BYTES 4
#define CHUNK_HEAD_BYTES 8
#define FILE_HEAD_BYTES 12
#define LEAST_FORMAT_BYTES 16
#define RIFF_FORMAT_BYTES 256
#define RIFF_HEADER_BYTES (RIFF_FORMAT_BYTES + 32)
#define LIMIT_COMPRESSED_BYTES (UINT32_MAX - RIFF_HEADER_BYTES)

/* Programs that write to a pipe put in about 2 or 4 GiB, as they cannot go back to correct it. */
#define LEAST_PLACEHOLDER UINT32_C(0x7fff0000)

enum encoding {
    ENCODING_PCM = 1,
    ENCODING_FLOAT = 3,
    ENCODING_A_LAW = 6,
    ENCODING_MU_LAW = 7,
    ENCODING_EXTENSIBLE = 0xfffe,
};

struct riff {
    bool big_endian;
    unsigned char format[RIFF_FORMAT_BYTES]; /* the "fmt " chunk */
    uint32_t format_bytes;
    /* From that chunk. */
    uint32_t encoding;
    uint32_t channels;
    uint32_t block_bytes;
    uint32_t sample_bits;
};

/*
 * What libsndfile sees: a header with the real length, which it would not find itself, and then the
 * file's samples. Plain samples go straight into slots, and it gets the bytes 0 to 255 repeated.
 */
struct decoder {
    struct reader reader;
    const struct infile *file;
    unsigned char header[RIFF_HEADER_BYTES];
    sf_count_t header_bytes;
    sf_count_t length;
    sf_count_t position;
    SNDFILE *sound;
    SF_INFO info;
    int failure;
    struct error error;
};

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

/* Marks the samples of `file`: to its end, where the header's length for them is no real one. */
static int riff_read(struct infile *file, const char *name, struct riff *riff, struct error *error)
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

/* The shortest header of a WAV file with this format and `data_bytes`. Returns its size. */
static size_t riff_make_header(const struct riff *riff, uint32_t data_bytes,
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

static sf_count_t virtual_length(void *data)
{
    return ((struct decoder *)data)->length;
}

static sf_count_t virtual_tell(void *data)
{
    return ((struct decoder *)data)->position;
}

static sf_count_t virtual_seek(sf_count_t offset, int whence, void *data)
{
    struct decoder *decoder = data;

    if (whence != SEEK_SET)
        offset += whence == SEEK_CUR ? decoder->position : decoder->length;
    if (offset < 0)
        return -1;
    decoder->position = offset;
    return offset;
}

static sf_count_t virtual_read(void *buffer, sf_count_t count, void *data)
{
    struct decoder *decoder = data;
    unsigned char *to = buffer;
    sf_count_t at = decoder->position;
    sf_count_t end = at + count < decoder->length ? at + count : decoder->length;

    for (; at < end && (at < decoder->header_bytes || !decoder->file); at++)
        *to++ = at < decoder->header_bytes ? decoder->header[at]
                                           : (unsigned char)(at - decoder->header_bytes);
    if (at < end && !decoder->failure) {
        decoder->failure = infile_read_at(
            decoder->file, to, (size_t)(end - at),
            decoder->file->start + (uint64_t)(at - decoder->header_bytes), &decoder->error);
        at = end;
    }
    count = at - decoder->position;
    decoder->position = at;
    return count;
}

static int restart_decoder(struct reader *reader, struct error *error)
{
    struct decoder *decoder = (struct decoder *)reader;
    SF_VIRTUAL_IO calls = {virtual_length, virtual_seek, virtual_read, NULL, virtual_tell};

    if (decoder->sound)
        sf_close(decoder->sound);
    decoder->position = 0;
    decoder->info = (SF_INFO){0};
    decoder->sound = sf_open_virtual(&calls, SFM_READ, &decoder->info, decoder);
    return decoder->sound ? 0 : error_set(error, -EBADMSG, "%s", sf_strerror(NULL));
}

static int64_t read_decoded(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct decoder *decoder = (struct decoder *)reader;
    sf_count_t got = sf_read_short(decoder->sound, data, (sf_count_t)(size / sizeof(short)));

    if (decoder->failure)
        return error_set(error, decoder->failure, "%s", decoder->error.text);
    if (sf_error(decoder->sound))
        return error_set(error, -EBADMSG, "cannot decode: %s", sf_strerror(decoder->sound));
    return got * (int64_t)sizeof(short);
}

static void close_decoder(struct reader *reader)
{
    struct decoder *decoder = (struct decoder *)reader;

    if (decoder->sound)
        sf_close(decoder->sound);
    free(decoder);
}

static int start_decoder(struct decoder *decoder, const struct riff *riff, uint32_t data_bytes,
                         struct error *error)
{
    decoder->header_bytes = (sf_count_t)riff_make_header(riff, data_bytes, decoder->header);
    decoder->length = decoder->header_bytes + data_bytes;
    int result = restart_decoder(&decoder->reader, error);

    if (result < 0)
        error_prefix(error,
                     "cannot read WAV encoding 0x%" PRIx32 " with %" PRIu32
                     "-bit samples in %" PRIu32 " channel(s); convert it to PCM of up to 32 bits "
                     "or to float. libsndfile says",
                     riff->encoding, riff->sample_bits, riff->channels);
    return result;
}

static int open_compressed(struct opened_file *opened, struct decoder *decoder,
                           const struct riff *riff, struct error *error)
{
    uint64_t bytes = infile_left(opened->file);

    if (!opened->file->seekable || bytes > LIMIT_COMPRESSED_BYTES)
        return error_set(error, -EBADMSG,
                         "compressed WAV (encoding 0x%" PRIx32 ") is read only from a file, of "
                         "under 4 GiB; convert it to PCM",
                         riff->encoding);
    decoder->file = opened->file;
    int result = start_decoder(decoder, riff, (uint32_t)bytes, error);

    opened->metadata.format = (struct format){.type = SAMPLE_S16};
    opened->bytes =
        (uint64_t)decoder->info.frames * (uint64_t)decoder->info.channels * sizeof(short);
    return result;
}

/* A-law and mu-law: libsndfile decodes every byte once, and that is the table. */
static int open_companded(struct opened_file *opened, struct decoder *decoder, struct error *error)
{
    sf_count_t count = (sf_count_t)BYTE_CODES * decoder->info.channels;
    int16_t *table = calloc((size_t)count, sizeof *table);
    struct reader *expander = NULL;

    if (table && sf_read_short(decoder->sound, table, count) == count)
        expander = convert_new(CONVERT_CODES, false, table);
    free(table);
    opened->metadata.format = (struct format){.type = SAMPLE_S16};
    if (opened->bytes != SIZE_UNKNOWN)
        opened->bytes *= sizeof *table;
    return opened_add_filter(opened, expander, error);
}

static int open_plain(struct opened_file *opened, struct decoder *decoder, const struct riff *riff,
                      struct error *error)
{
    static const struct {
        int subtype;
        enum sample_type type;
    } types[] = {{SF_FORMAT_PCM_U8, SAMPLE_U8},  {SF_FORMAT_PCM_16, SAMPLE_S16},
                 {SF_FORMAT_PCM_24, SAMPLE_S24}, {SF_FORMAT_PCM_32, SAMPLE_S32},
                 {SF_FORMAT_FLOAT, SAMPLE_F32},  {SF_FORMAT_DOUBLE, SAMPLE_F64}};
    uint64_t value_bytes = divide_up(riff->sample_bits, 8);

    if (riff->block_bytes != riff->channels * value_bytes)
        return error_set(error, -EBADMSG,
                         "the WAV header is ambiguous: it has %" PRIu32 " channel(s) of %" PRIu32
                         "-bit samples in blocks of %" PRIu32 " bytes; save it again as plain PCM",
                         riff->channels, riff->sample_bits, riff->block_bytes);
    int result = start_decoder(decoder, riff, BYTE_CODES * riff->block_bytes, error);
    int subtype = decoder->info.format & SF_FORMAT_SUBMASK;

    if (result < 0)
        return result;
    opened->bytes = opened->file->seekable ? infile_left(opened->file) : SIZE_UNKNOWN;
    if ((subtype == SF_FORMAT_ULAW || subtype == SF_FORMAT_ALAW) && value_bytes == 1)
        return open_companded(opened, decoder, error);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        opened->metadata.format = (struct format){
            .type = types[i].type, .big_endian = riff->big_endian && value_bytes > 1};
        if (types[i].subtype == subtype &&
            format_value_bits(opened->metadata.format) == 8 * value_bytes)
            return 0;
    }
    return error_set(error, -EBADMSG,
                     "WAV encoding 0x%" PRIx32 " with %" PRIu32 "-bit samples is not read; convert "
                     "it to PCM or float",
                     riff->encoding, riff->sample_bits);
}

static bool is_compressed(const struct riff *riff)
{
    return riff->encoding != ENCODING_PCM && riff->encoding != ENCODING_FLOAT &&
           riff->encoding != ENCODING_A_LAW && riff->encoding != ENCODING_MU_LAW &&
           riff->encoding != ENCODING_EXTENSIBLE;
}

static void describe(struct metadata *metadata, const SF_INFO *info,
                     const struct input_settings *wanted)
{
    metadata->has_format = true;
    metadata->has_layout = true;
    metadata->channels = (uint32_t)info->channels;
    metadata->sample_rate = info->samplerate;
    metadata_set_full_scale(metadata);
    /* Radio receivers save I and Q as the left and right channels. */
    if (metadata->channels % 2 == 0 && metadata_wanted_as_pairs(metadata, wanted)) {
        metadata->format.is_complex = true;
        metadata->channels /= 2;
    }
}

int wav_open(struct opened_file *opened, const struct input_settings *wanted, struct error *error)
{
    struct riff riff;
    int result = riff_read(opened->file, opened->name, &riff, error);

    if (result < 0)
        return result;
    struct decoder *decoder = calloc(1, sizeof *decoder);

    if (!decoder)
        return error_set(error, -ENOMEM, "out of memory");
    decoder->reader = (struct reader){read_decoded, restart_decoder, close_decoder, NULL};
    result = is_compressed(&riff) ? open_compressed(opened, decoder, &riff, error)
                                  : open_plain(opened, decoder, &riff, error);
    if (result == 0)
        describe(&opened->metadata, &decoder->info, wanted);
    if (result == 0 && is_compressed(&riff))
        return opened_add_filter(opened, &decoder->reader, error);
    close_decoder(&decoder->reader);
    return result;
}
