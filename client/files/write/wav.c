/* WAV: an input's samples, behind a header from libsndfile. Past 4 GiB that becomes RF64's. */
#include "client/files/write/output.h"

#include <errno.h>
#include <math.h>
#include <sndfile.h>
#include <string.h>

#define MOST_CHANNELS 1024 /* libsndfile's */
/* Room for the header of either kind, and for the peaks that libsndfile first plans to list. */
#define HEADER_BYTES(channels) (160 + 8 * (size_t)(channels))

/* A file as libsndfile sees it. Only its header is kept. */
struct draft {
    unsigned char header[HEADER_BYTES(MOST_CHANNELS)];
    sf_count_t position;
    sf_count_t length;
};

struct wav {
    SF_INFO info;
    uint32_t junk_bytes; /* a chunk of this size brings the header to its full length */
    struct draft draft;
};

static sf_count_t draft_length(void *data)
{
    return ((struct draft *)data)->length;
}

static sf_count_t draft_tell(void *data)
{
    return ((struct draft *)data)->position;
}

static sf_count_t draft_seek(sf_count_t offset, int whence, void *data)
{
    struct draft *draft = data;

    if (whence != SEEK_SET)
        offset += whence == SEEK_CUR ? draft->position : draft->length;
    return draft->position = offset;
}

/* A header is written whole, at 0. Samples are only counted. */
static sf_count_t draft_write(const void *bytes, sf_count_t count, void *data)
{
    struct draft *draft = data;

    if (draft->position == 0)
        memcpy(draft->header, bytes, min_u64((uint64_t)count, sizeof draft->header));
    draft->position += count;
    if (draft->position > draft->length)
        draft->length = draft->position;
    return count;
}

/* Returns the length of the header. */
static int64_t make_header(struct wav *wav, int kind, uint64_t bytes, struct error *error)
{
    static char zeros[HEADER_BYTES(MOST_CHANNELS)];
    SF_VIRTUAL_IO calls = {draft_length, draft_seek, NULL, draft_write, draft_tell};
    SF_CHUNK_INFO junk = {"JUNK", 4, wav->junk_bytes, zeros};
    SF_INFO info = wav->info;

    info.format |= kind;
    wav->draft.position = wav->draft.length = 0;
    SNDFILE *sound = sf_open_virtual(&calls, SFM_WRITE, &info, &wav->draft);

    if (!sound)
        return error_set(error, -EIO, "libsndfile: %s", sf_strerror(NULL));
    sf_set_chunk(sound, &junk);
    sf_command(sound, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
    sf_command(sound, SFC_UPDATE_HEADER_NOW, NULL, 0); /* or with no samples, junk is not counted */
    sf_write_raw(sound, zeros, (sf_count_t)bytes);
    sf_close(sound);
    return wav->draft.length - (int64_t)round_up(bytes, 2);
}

static int write_header(void *context, struct array_size size, struct error *error)
{
    const struct sink_output *output = context;
    struct wav *wav = output->state;
    int64_t room = (int64_t)output->array.offset;
    int kind = size.bytes + (uint64_t)room < UINT32_MAX ? SF_FORMAT_WAV : SF_FORMAT_RF64;
    int64_t length = make_header(wav, kind, size.bytes, error);

    if (length >= 0 && length != room) {
        wav->junk_bytes = (uint32_t)clamp_u64((uint64_t)(wav->junk_bytes + room - length), 0, room);
        length = make_header(wav, kind, size.bytes, error);
    }
    if (length < 0)
        return (int)length;
    if (length != room)
        return error_set(error, -EIO, "libsndfile's header for %s has an unexpected length",
                         output->file.name);
    return outfile_write_at(&output->file, wav->draft.header, (size_t)room, 0, error);
}

/* The narrowest that holds the codes. */
static int choose_encoding(struct format format, enum sample_type *type)
{
    static const struct {
        enum sample_type type;
        int subtype;
    } encodings[] = {{SAMPLE_U8, SF_FORMAT_PCM_U8},  {SAMPLE_S16, SF_FORMAT_PCM_16},
                     {SAMPLE_S24, SF_FORMAT_PCM_24}, {SAMPLE_S32, SF_FORMAT_PCM_32},
                     {SAMPLE_F32, SF_FORMAT_FLOAT},  {SAMPLE_F64, SF_FORMAT_DOUBLE}};
    size_t i = 0;

    while (sample_type_bits(encodings[i].type) < format_value_bits(format) ||
           format_is_float((struct format){.type = encodings[i].type}) != format_is_float(format))
        i++;
    *type = encodings[i].type;
    return encodings[i].subtype;
}

static int use_settings(struct sink_output *output, const json_t *description, struct error *error)
{
    struct recode_target target = {.mode = RECODE_FULL_SCALE};

    choose_encoding(output->content.geometry.format, &target.type);
    return array_recode(&output->array,
                        recoding_plan(&output->content.geometry, description, target), error);
}

static int begin(struct sink_output *output, struct error *error)
{
    const struct geometry *geometry = &output->content.geometry;
    double rate = input_number(output->content.description, "sample_rate");
    uint32_t channels = geometry->channels * (geometry->format.is_complex ? 2 : 1);
    int result = output_refuse_results(output, "WAV", error);

    if (result < 0)
        return result;
    if (rate < 1 || rate > INT32_MAX || rate != floor(rate))
        return error_set(error, -EINVAL,
                         "%s: WAV needs a sample_rate that is a whole number below 2^31, and the "
                         "input has %s; write .sigmf-meta instead",
                         output->file.name, rate > 0 ? "another" : "none");
    if (channels > MOST_CHANNELS)
        return error_set(error, -EINVAL,
                         "%s: WAV takes up to %d channels, and this needs %u; write .h5 instead",
                         output->file.name, MOST_CHANNELS, channels);
    result = output_new_state(output, sizeof(struct wav), error);
    if (result == 0)
        result = use_settings(output, output->content.description, error);
    if (result < 0)
        return result;
    struct wav *wav = output->state;
    enum sample_type type;

    wav->info = (SF_INFO){.samplerate = (int)rate,
                          .channels = (int)channels,
                          .format = choose_encoding(geometry->format, &type)};
    wav->junk_bytes = HEADER_BYTES(channels);
    return array_begin(&output->array, HEADER_BYTES(channels), write_header, output, error);
}

static void change(struct sink_output *output, const json_t *description)
{
    use_settings(output, description, &(struct error){""});
}

/* A chunk takes an even number of bytes. Readers do without the last one, so a full disk may too.
 */
static int finish(struct sink_output *output, struct error *error)
{
    const struct array *array = &output->array;

    if (array->size.bytes % 2)
        outfile_write_at(&output->file, "", 1, array->offset + array->size.bytes, error);
    return 0;
}

const struct container wav_container = {
    "wav", {".wav"}, .begin = begin, .change = change, .finish = finish};
