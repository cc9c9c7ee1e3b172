/* Reads the samples of WAV files, whose encodings libsndfile knows. */
#include "client/files/read/convert.h"
#include "client/files/types/file_type.h"
#include "client/files/types/riff.h"

#include <inttypes.h>
#include <sndfile.h>

#define LIMIT_COMPRESSED_BYTES (UINT32_MAX - RIFF_HEADER_BYTES)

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
