/*
 * Reads the samples of WAV files, whose encodings libsndfile knows. It gets a header with the real
 * length, which it would not find itself. Plain samples go straight into slots.
 */
#include "client/files/read/convert.h"
#include "client/files/types/decoder.h"
#include "client/files/types/riff.h"

#include <inttypes.h>

#define LIMIT_COMPRESSED_BYTES (UINT32_MAX - RIFF_HEADER_BYTES)

static int start_decoder(const struct riff *riff, const struct infile *file, uint32_t data_bytes,
                         struct decoder **decoder, struct error *error)
{
    unsigned char header[RIFF_HEADER_BYTES];
    const struct sound_bytes bytes = {header, riff_make_header(riff, data_bytes, header), file,
                                      data_bytes};
    int result = decoder_open(&bytes, decoder, error);

    if (result < 0)
        error_prefix(error,
                     "cannot read WAV encoding 0x%" PRIx32 " with %" PRIu32
                     "-bit samples in %" PRIu32 " channel(s); convert it to PCM of up to 32 bits "
                     "or to float. libsndfile says",
                     riff->encoding, riff->sample_bits, riff->channels);
    return result;
}

static int open_compressed(struct opened_file *opened, const struct riff *riff,
                           struct decoder **decoder, struct error *error)
{
    int result = opened_make_seekable(opened, error);

    if (result < 0)
        return result;
    uint64_t bytes = infile_left(opened->file);

    if (bytes > LIMIT_COMPRESSED_BYTES)
        return error_set(error, -EBADMSG,
                         "compressed WAV (encoding 0x%" PRIx32 ") is read only up to 4 GiB; "
                         "convert it to PCM",
                         riff->encoding);
    result = start_decoder(riff, opened->file, (uint32_t)bytes, decoder, error);
    if (result < 0)
        return result;
    opened->metadata.format = decoder_format(*decoder);
    opened->bytes = decoder_bytes(*decoder);
    return 0;
}

/* A-law and mu-law: libsndfile decodes every byte once, and that is the table. */
static int open_companded(struct opened_file *opened, struct decoder *decoder, struct error *error)
{
    struct reader *codes = decoder_reader(decoder);
    int16_t table[BYTE_CODES];
    int64_t got = codes->read(codes, table, sizeof table, error);

    if (got < 0)
        return (int)got;
    opened->metadata.format = (struct format){.type = SAMPLE_S16};
    if (opened->bytes != SIZE_UNKNOWN)
        opened->bytes *= sizeof *table;
    return opened_add_filter(opened, convert_new(CONVERT_CODES, false, table), error);
}

static int open_plain(struct opened_file *opened, const struct riff *riff, struct decoder **decoder,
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
    int result = start_decoder(riff, NULL, BYTE_CODES * riff->block_bytes, decoder, error);

    if (result < 0)
        return result;
    int subtype = decoder_info(*decoder)->format & SF_FORMAT_SUBMASK;

    if ((subtype == SF_FORMAT_ULAW || subtype == SF_FORMAT_ALAW) && value_bytes == 1)
        return open_companded(opened, *decoder, error);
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

int wav_open(struct opened_file *opened, const struct source_request *request, struct error *error)
{
    struct decoder *decoder = NULL;
    struct riff riff;
    int result = riff_open(opened, &riff, error);

    if (result < 0)
        return result;
    result = is_compressed(&riff) ? open_compressed(opened, &riff, &decoder, error)
                                  : open_plain(opened, &riff, &decoder, error);
    if (result == 0)
        decoder_describe(decoder, riff.is_iq, request->input, &opened->metadata);
    /* Files of demodulated sound have the tuning too, which is not their spectrum's centre. */
    if (opened->metadata.format.is_complex &&
        !settings_given(&request->input->base, "center_frequency"))
        opened->metadata.center_frequency = riff.center_frequency;
    if (result == 0 && is_compressed(&riff))
        return opened_add_filter(opened, decoder_reader(decoder), error);
    if (decoder)
        reader_close(decoder_reader(decoder));
    return result;
}
