/* Reads samples through libsndfile. */
#include "client/files/types/decoder.h"

#include "client/cli/messages.h"
#include "client/files/read/convert.h"

#include <inttypes.h>

#define CHUNK_VALUES 16384
#define MOST_DIRECT_VALUES 65536 /* which stay in cache while their bytes are turned */
#define SIGNATURE_BYTES 8
#define FORMAT_MPEG 0x230000 /* named only in later versions */
#define LOG_BYTES (2 * KIB)
#define W64_CHUNK_HEAD_BYTES 24
#define MOST_READ_AHEAD (256 * KIB) /* by a codec */
#define MOST_NOTES_BYTES (4 * KIB)  /* after the samples, that are not worth a word */

struct decoder {
    struct reader reader;
    struct sound_bytes bytes;
    sf_count_t length;
    sf_count_t position;
    SNDFILE *sound;
    SF_INFO info;
    const char *name; /* while the rest is still to be reported */
    int failure;
    struct error error;
    /* libsndfile gives only whole frames. */
    size_t filled;
    size_t taken;
    int32_t chunk[2 * CHUNK_VALUES];
    unsigned char header[];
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
    const struct infile *file = decoder->bytes.file;
    sf_count_t header_bytes = (sf_count_t)decoder->bytes.header_bytes;
    sf_count_t at = decoder->position;
    sf_count_t end = count < decoder->length - at ? at + count : decoder->length;

    for (; at < end && (at < header_bytes || !file); at++)
        *to++ = at < header_bytes ? decoder->header[at] : (unsigned char)(at - header_bytes);
    if (at < end && !decoder->failure) {
        decoder->failure =
            infile_read_at(file, to, (size_t)(end - at),
                           file->start + (uint64_t)(at - header_bytes), &decoder->error);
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
    decoder->filled = decoder->taken = 0;
    decoder->info = (SF_INFO){0};
    decoder->sound = sf_open_virtual(&calls, SFM_READ, &decoder->info, decoder);
    return decoder->sound ? 0 : error_set(error, -EBADMSG, "%s", sf_strerror(NULL));
}

struct format decoder_format(const struct decoder *decoder)
{
    enum {
        OPUS = 0x64, /* named only in later versions */
        MPEG_LAYER_I = 0x80,
        MPEG_LAYER_II,
        MPEG_LAYER_III
    };

    if ((decoder->info.format & SF_FORMAT_TYPEMASK) ==
        SF_FORMAT_SDS) /* has more bits than it says */
        return (struct format){.type = SAMPLE_S32};
    switch (decoder->info.format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_24:
    case SF_FORMAT_DWVW_24:
    case SF_FORMAT_ALAC_20:
    case SF_FORMAT_ALAC_24:
        return (struct format){.type = SAMPLE_S24};
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_DWVW_N:
    case SF_FORMAT_ALAC_32:
        return (struct format){.type = SAMPLE_S32};
    case SF_FORMAT_FLOAT:
    case SF_FORMAT_VORBIS:
    case OPUS:
    case MPEG_LAYER_I:
    case MPEG_LAYER_II:
    case MPEG_LAYER_III:
        return (struct format){.type = SAMPLE_F32};
    case SF_FORMAT_DOUBLE:
        return (struct format){.type = SAMPLE_F64};
    default:
        return (struct format){.type = SAMPLE_S16};
    }
}

/* libsndfile turns the bytes of one value at a time, which takes longer than reading them. */
static sf_count_t read_shorts(const struct decoder *decoder, short *values, sf_count_t count)
{
    if ((decoder->info.format & SF_FORMAT_SUBMASK) != SF_FORMAT_PCM_16 ||
        sf_command(decoder->sound, SFC_RAW_DATA_NEEDS_ENDSWAP, NULL, 0) != SF_TRUE)
        return sf_read_short(decoder->sound, values, count);
    sf_count_t bytes = sf_read_raw(decoder->sound, values, count * (sf_count_t)sizeof *values);

    convert_byte_order(values, (size_t)bytes, sizeof *values);
    return bytes / (sf_count_t)sizeof *values;
}

/* Returns the bytes that it put in `chunk`, which has room for `values`. */
static size_t decode(struct decoder *decoder, void *chunk, size_t values)
{
    enum sample_type type = decoder_format(decoder).type;
    sf_count_t count = (sf_count_t)(values - values % (size_t)decoder->info.channels);

    if (type == SAMPLE_S16)
        count = read_shorts(decoder, chunk, count);
    else if (type == SAMPLE_F32)
        count = sf_read_float(decoder->sound, chunk, count);
    else if (type == SAMPLE_F64)
        count = sf_read_double(decoder->sound, chunk, count);
    else
        count = sf_read_int(decoder->sound, chunk, count);
    for (sf_count_t i = 0; type == SAMPLE_S24 && i < count; i++) {
        uint32_t value = (uint32_t)decoder->chunk[i] >> 8;

        memcpy((char *)chunk + 3 * i, &value, sizeof value);
    }
    return (size_t)(count > 0 ? count : 0) * sample_type_bits(type) / 8;
}

/* Where a second file begins, of the same kind, that was joined to this one; or 0. */
static uint64_t find_joined(const struct decoder *decoder)
{
    const struct infile *file = decoder->bytes.file;
    uint64_t end = (uint64_t)decoder->position;
    uint64_t from = end > MOST_READ_AHEAD ? end - MOST_READ_AHEAD : 1;
    size_t size = min_u64(end + MOST_NOTES_BYTES, decoder->bytes.file_bytes) - from;

    char signature[SIGNATURE_BYTES];
    char *bytes = end > from ? malloc(size) : NULL;
    const char *found = NULL;
    struct error ignored;

    if (bytes && infile_read_at(file, bytes, size, file->start + from, &ignored) == 0 &&
        infile_read_at(file, signature, sizeof signature, file->start, &ignored) == 0)
        found = memmem(bytes, size, signature, sizeof signature);
    uint64_t at = found ? from + (uint64_t)(found - bytes) : 0;

    free(bytes);
    return at;
}

/* The length that the header states, where libsndfile found it wrong; else 0. It only logs that. */
static uint64_t find_wrong_length(const struct decoder *decoder)
{
    char log[LOG_BYTES] = "";

    sf_command(decoder->sound, SFC_GET_LOG_INFO, log, sizeof log);
    const char *correction = strstr(log, " (should be ");
    const char *stated = correction ? memrchr(log, ' ', (size_t)(correction - log)) : NULL;

    return stated ? strtoull(stated, NULL, 10) : 0;
}

static int report_rest(struct decoder *decoder, struct error *error)
{
    int major = decoder->info.format & SF_FORMAT_TYPEMASK;
    bool is_compressed = major == SF_FORMAT_FLAC || major == SF_FORMAT_OGG;
    /* Frames of MPEG may follow each other from any files, and MAT4 begins with mostly zeros. */
    uint64_t joined_at = major == FORMAT_MPEG || major == SF_FORMAT_MAT4 ? 0 : find_joined(decoder);
    uint64_t position = (uint64_t)decoder->position;
    uint64_t stated = find_wrong_length(decoder);
    uint64_t bytes = decoder->bytes.file_bytes;
    const char *name = decoder->name;

    decoder->name = NULL;
    if (joined_at && joined_at < decoder_bytes(decoder) && !is_compressed)
        return error_set(error, -EBADMSG,
                         "it has a second header amid its samples, at byte %" PRIu64
                         "; if files were joined, name each by itself",
                         joined_at);
    if (joined_at)
        print_message("%s: left out %" PRIu64 " bytes, which seem to be another file joined to it; "
                      "name each by itself",
                      name, bytes - joined_at);
    else if (stated > bytes)
        print_message("%s: its header promises more samples than are there", name);
    else if (position + MOST_NOTES_BYTES < bytes)
        print_message("%s: left out %" PRIu64 " bytes after the samples that its header states",
                      name, bytes - position);
    else if (stated && stated + MOST_NOTES_BYTES < bytes)
        print_message("%s: its header states %" PRIu64 " bytes, and all %" PRIu64 " are read", name,
                      stated, bytes);
    return 0;
}

static int64_t read_decoded(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct decoder *decoder = (struct decoder *)reader;
    size_t value_bytes = format_value_bits(decoder_format(decoder)) / 8;
    size_t done = 0;

    for (size_t bytes = 1; done < size && bytes; done += bytes) {
        size_t values = min_u64((size - done) / value_bytes, MOST_DIRECT_VALUES);
        bool is_direct =
            decoder->taken == decoder->filled && value_bytes != 3 && values >= CHUNK_VALUES;

        if (is_direct) {
            bytes = decode(decoder, (char *)data + done, values);
        } else if (decoder->taken == decoder->filled) {
            decoder->filled = decode(decoder, decoder->chunk, CHUNK_VALUES);
            decoder->taken = 0;
        }
        if (decoder->failure)
            return error_set(error, decoder->failure, "%s", decoder->error.text);
        /* A codec that stumbles after its last sample has met the rest. */
        if (sf_error(decoder->sound) && sf_seek(decoder->sound, 0, SEEK_CUR) < decoder->info.frames)
            return error_set(error, -EBADMSG,
                             "the file is damaged or truncated, and cannot be decoded");
        if (is_direct)
            continue;
        bytes = min_u64(size - done, decoder->filled - decoder->taken);
        memcpy((char *)data + done, (char *)decoder->chunk + decoder->taken, bytes);
        decoder->taken += bytes;
    }
    int result = done < size && decoder->name ? report_rest(decoder, error) : 0;

    return result < 0 ? result : (int64_t)done;
}

static void close_decoder(struct reader *reader)
{
    struct decoder *decoder = (struct decoder *)reader;

    if (decoder->sound)
        sf_close(decoder->sound);
    free(decoder);
}

/* libsndfile takes the chunks after a W64's samples for more, so those are hidden from it. */
static bool end_at_samples(struct decoder *decoder)
{
    static const char key[] = "\ndata : ";
    char log[LOG_BYTES] = "";

    sf_command(decoder->sound, SFC_GET_LOG_INFO, log, sizeof log);
    const char *found = strstr(log, key);
    sf_count_t bytes = found ? strtoll(found + strlen(key), NULL, 10) - W64_CHUNK_HEAD_BYTES : 0;

    if ((decoder->info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_W64 || bytes <= 0 ||
        (decoder->info.format & SF_FORMAT_SUBMASK) > SF_FORMAT_ALAW ||
        bytes >= decoder->length - decoder->position)
        return false;
    decoder->length = decoder->position + bytes;
    return true;
}

int decoder_open(const struct sound_bytes *bytes, struct decoder **decoder, struct error *error)
{
    struct decoder *made = *decoder = calloc(1, sizeof *made + bytes->header_bytes);

    if (!made)
        return error_set(error, -ENOMEM, "out of memory");
    made->reader = (struct reader){read_decoded, restart_decoder, close_decoder, NULL};
    made->bytes = *bytes;
    made->length = (sf_count_t)(bytes->header_bytes + bytes->file_bytes);
    if (bytes->header)
        memcpy(made->header, bytes->header, bytes->header_bytes);
    int result = restart_decoder(&made->reader, error);

    return result == 0 && end_at_samples(made) ? restart_decoder(&made->reader, error) : result;
}

struct reader *decoder_reader(struct decoder *decoder)
{
    return (struct reader *)decoder;
}

const SF_INFO *decoder_info(const struct decoder *decoder)
{
    return &decoder->info;
}

void decoder_report_rest(struct decoder *decoder, const char *name)
{
    decoder->name = name;
}

uint64_t decoder_bytes(const struct decoder *decoder)
{
    uint64_t frame_bits =
        (uint64_t)decoder->info.channels * format_value_bits(decoder_format(decoder));

    return (uint64_t)decoder->info.frames < INT64_MAX / frame_bits
               ? (uint64_t)decoder->info.frames * frame_bits / 8
               : SIZE_UNKNOWN;
}

void decoder_describe(const struct decoder *decoder, bool is_iq,
                      const struct input_settings *wanted, struct metadata *metadata)
{
    metadata->has_format = true;
    metadata->has_layout = true;
    metadata->channels = (uint32_t)decoder->info.channels;
    metadata->sample_rate = decoder->info.samplerate;
    metadata_set_full_scale(metadata);
    is_iq &= !settings_given(&wanted->base, "format") &&
             !(settings_given(&wanted->base, "channels") && wanted->channels == metadata->channels);
    if (metadata->channels % 2 == 0 && (is_iq || metadata_wanted_as_pairs(metadata, wanted))) {
        metadata->format.is_complex = true;
        metadata->channels /= 2;
    }
}
