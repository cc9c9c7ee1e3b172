/* Walks a WAV file's chunks, from a pipe too. */
#include "client/files/types/riff.h"

#include "client/cli/messages.h"
#include "client/cli/stop.h"

#include <ctype.h>
#include <inttypes.h>

#define IN_HEADER "its WAV header, before any samples"
#define ID_BYTES 4
#define CHUNK_HEAD_BYTES 8
#define FILE_HEAD_BYTES 12
#define LEAST_FORMAT_BYTES 16
/* Programs that write to a pipe put in about 2 or 4 GiB, as they cannot go back to correct it. */
#define LEAST_PLACEHOLDER UINT32_C(0x7fff0000)
#define WRAP_BYTES (UINT64_C(1) << 32)
#define MOST_NOTES_BYTES (16 * MIB) /* of the chunks after the samples */
#define ID3V1_BYTES 128
#define ID3V2_HEAD_BYTES 10

struct walk {
    struct reader reader;
    struct infile *file;
    const char *name;
    struct riff riff;
    bool quiet;
    uint64_t start;    /* of the file */
    uint64_t form_end; /* as its header states; 0 where that is no real length */
    uint64_t given;    /* bytes of samples, so far */
    uint32_t runs;

    /* A run of samples: a data chunk, or all that follows one. */
    uint64_t stated; /* SIZE_UNKNOWN: all that follows */
    uint64_t taken;
    bool is_placeholder;
    bool ended;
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

/* SDR#, HDSDR and SDRuno store two times and then the frequency. SDR Console stores XML. */
static int read_tuning(struct infile *file, struct riff *riff, uint64_t size, struct error *error)
{
    enum {
        AT_FREQUENCY = 32
    };
    static const char attribute[] = "RadioCenterFreq=\"";
    unsigned char chunk[4 * KIB] = {0};
    char text[sizeof chunk + 1];
    size_t length = 0;
    int result = infile_take(file, chunk, min_u64(size, sizeof chunk), "its auxi chunk", error);

    for (size_t i = 0; i < sizeof chunk; i++) /* from UTF-16 */
        if (chunk[i] && isascii(chunk[i]))
            text[length++] = (char)chunk[i];
    text[length] = '\0';
    const char *found = strstr(text, attribute);

    riff->is_iq = true;
    if (strncmp(text, "<?xml", strlen("<?xml")) != 0 && !found)
        riff->center_frequency = (double)get_number(riff, chunk + AT_FREQUENCY, 4);
    else if (found)
        riff->center_frequency = strtod(found + strlen(attribute), NULL);
    return result;
}

static uint64_t peek_size(struct walk *walk, size_t distance)
{
    unsigned char size[4];

    for (size_t i = 0; i < sizeof size; i++)
        size[i] = (unsigned char)infile_peek(walk->file, distance + ID_BYTES + i);
    return get_number(&walk->riff, size, sizeof size);
}

static const char known_ids[] = "LISTlistJUNKjunkPAD FLLRid3 ID3 cue smplinstacidbextiXMLaxml_PMX"
                                "cartfactPEAKlevlDISPCDifMD5 kiwiauxi";

/* The bytes of the known chunks that end a file, where its header cannot say that they do. */
static uint64_t find_last_chunks(const struct walk *walk)
{
    unsigned char tail[4 * KIB];
    size_t size = min_u64(sizeof tail, infile_left(walk->file));
    size_t end = size;

    if (infile_read_at(walk->file, tail, size, walk->file->end - size, &(struct error){""}) < 0)
        return 0;
    for (size_t at = size; at-- > 0;) {
        if (at + CHUNK_HEAD_BYTES > end ||
            at + CHUNK_HEAD_BYTES + round_up(get_number(&walk->riff, tail + at + ID_BYTES, 4), 2) !=
                end)
            continue;
        for (const char *id = known_ids; *id; id += ID_BYTES)
            end = memcmp(tail + at, id, ID_BYTES) == 0 ? at : end;
    }
    return size - end;
}

static void begin_run(struct walk *walk, uint64_t stated, bool is_64_bit)
{
    uint64_t after = infile_left(walk->file) - min_u64(stated, infile_left(walk->file));

    walk->is_placeholder =
        stated == 0 || stated == UINT64_MAX || (!is_64_bit && stated >= LEAST_PLACEHOLDER);
    if (walk->file->seekable && !is_64_bit && after % WRAP_BYTES < MOST_NOTES_BYTES)
        stated += after - after % WRAP_BYTES;
    if (walk->file->seekable && walk->is_placeholder && stated && !after)
        stated = infile_left(walk->file) - find_last_chunks(walk);
    walk->stated = stated;
    walk->taken = 0;
    walk->runs++;
}

/* From the first byte of a file to its first samples. */
static int read_header(struct walk *walk, struct error *error)
{
    struct infile *file = walk->file;
    struct riff *riff = &walk->riff;
    unsigned char head[FILE_HEAD_BYTES] = {0};
    unsigned char lengths[16] = {0}; /* of the file and of its samples, from a "ds64" chunk */
    bool is_64_bit = false;
    int result = infile_take(file, head, FILE_HEAD_BYTES, IN_HEADER, error);

    *riff = (struct riff){.big_endian = memcmp(head, "RIFX", ID_BYTES) == 0};
    uint64_t size = get_number(riff, head + ID_BYTES, 4);

    walk->form_end = size < LEAST_PLACEHOLDER ? file->position - ID_BYTES + size : 0;
    while (result == 0 &&
           (result = infile_take(file, head, CHUNK_HEAD_BYTES, IN_HEADER, error)) == 0) {
        uint64_t begin = file->position;

        size = get_number(riff, head + ID_BYTES, 4);
        if (memcmp(head, "data", ID_BYTES) == 0)
            break;
        riff->is_iq |= memcmp(head, "kiwi", ID_BYTES) == 0;
        if (memcmp(head, "fmt ", ID_BYTES) == 0) {
            result = read_format(file, riff, size, error);
        } else if (memcmp(head, "auxi", ID_BYTES) == 0) {
            result = read_tuning(file, riff, size, error);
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
    begin_run(walk, is_64_bit && size == UINT32_MAX ? get_number(riff, lengths + 8, 8) : size,
              is_64_bit);
    return 0;
}

enum next {
    NEXT_END,
    NEXT_FILE,
    NEXT_DATA,
    NEXT_NOTES, /* any other chunk, or a tag that an editor appended */
    NEXT_UNKNOWN,
};

static bool has_header(struct infile *file, size_t distance)
{
    return (INFILE_HAS(file, distance, "RIF") || INFILE_HAS(file, distance, "RF64") ||
            INFILE_HAS(file, distance, "BW64")) &&
           INFILE_HAS(file, distance + CHUNK_HEAD_BYTES, "WAVE");
}

/* Samples can look like a name, so an unknown one counts only inside the file's stated length. */
static bool has_chunk(struct walk *walk, size_t distance)
{
    struct infile *file = walk->file;

    for (size_t i = distance; i < distance + ID_BYTES; i++)
        if (!isalnum(infile_peek(file, i)) && !INFILE_HAS(file, i, " ") &&
            !INFILE_HAS(file, i, "_"))
            return false;
    uint64_t bytes = distance + CHUNK_HEAD_BYTES + peek_size(walk, distance);

    for (const char *id = known_ids; *id; id += ID_BYTES)
        if (infile_has(file, distance, id, ID_BYTES) && bytes <= MOST_NOTES_BYTES)
            return true;
    return file->position + bytes <= walk->form_end ||
           (file->seekable && bytes <= infile_left(file) && bytes + 1 >= infile_left(file));
}

/* Gives the `bytes` of notes. */
static enum next look_ahead(struct walk *walk, size_t distance, uint64_t *bytes)
{
    struct infile *file = walk->file;

    if (infile_peek(file, distance) == EOF)
        return NEXT_END;
    if (has_header(file, distance))
        return NEXT_FILE;
    if (INFILE_HAS(file, distance, "data????"))
        return NEXT_DATA;
    *bytes = ID3V1_BYTES;
    if (INFILE_HAS(file, distance, "TAG") && infile_peek(file, distance + *bytes - 1) != EOF &&
        (infile_peek(file, distance + *bytes) == EOF || has_header(file, distance + *bytes)))
        return NEXT_NOTES;
    if (INFILE_HAS(file, distance, "ID3?\0?????") && infile_peek(file, distance + 3) <= 4) {
        *bytes = 0;
        for (size_t i = ID3V2_HEAD_BYTES - 4; i < ID3V2_HEAD_BYTES; i++) /* of 7 bits each */
            *bytes = *bytes << 7 | (infile_peek(file, distance + i) & 0x7f);
        *bytes += ID3V2_HEAD_BYTES;
        return NEXT_NOTES;
    }
    if (!has_chunk(walk, distance))
        return NEXT_UNKNOWN;
    *bytes = CHUNK_HEAD_BYTES + peek_size(walk, distance);
    return NEXT_NOTES;
}

/* Returns how many there were. */
static int64_t pass_over(struct infile *file, uint64_t bytes, struct error *error)
{
    if (!file->seekable)
        return reader_discard(&file->reader, bytes, error);
    bytes = min_u64(bytes, infile_left(file));
    file->position += bytes;
    return (int64_t)bytes;
}

static int read_joined_header(struct walk *walk, struct error *error)
{
    const struct riff first = walk->riff;
    const struct riff *next = &walk->riff;
    int result = read_header(walk, error);

    if (result == 0 &&
        (next->big_endian != first.big_endian || next->center_frequency != first.center_frequency ||
         memcmp(next->format, first.format, sizeof first.format) != 0))
        return error_set(error, -EBADMSG,
                         "WAV files of different formats, rates or tunings were joined here; name "
                         "each by itself");
    return result;
}

static int begin_next_run(struct walk *walk, enum next next, struct error *error)
{
    if (walk->riff.block_bytes && walk->given % walk->riff.block_bytes)
        return error_set(error, -EBADMSG, "a data chunk ends inside a sample, and more follow it");
    if (next == NEXT_FILE)
        return read_joined_header(walk, error);
    uint64_t size = peek_size(walk, 0);
    int result = infile_skip(walk->file, CHUNK_HEAD_BYTES, "a chunk", error);

    begin_run(walk, size, false);
    return result;
}

static void report_end_of_run(const struct walk *walk)
{
    if (walk->quiet || walk->is_placeholder || stop_requested())
        return;
    if (walk->stated == SIZE_UNKNOWN)
        print_message("%s: its header is out of date; the %" PRIu64
                      " bytes past the length that it states are read as samples too",
                      walk->name, walk->taken);
    else if (walk->taken < walk->stated)
        print_message("%s: the header promises %" PRIu64 " bytes of samples; reading the %" PRIu64
                      " that are there",
                      walk->name, walk->stated, walk->taken);
}

/* A chunk that is cut short has no bearing on the samples. */
static void take_late_tuning(struct walk *walk, uint64_t size)
{
    struct error ignored;

    pass_over(walk->file, CHUNK_HEAD_BYTES, &ignored);
    read_tuning(walk->file, &walk->riff, size, &ignored);
    if (!walk->file->seekable)
        print_message("%s: a receiver's tuning came after the samples, too late to be used; name "
                      "the file instead",
                      walk->name);
}

/* After a run: finds the next, or sets `ended`. */
static int go_on(struct walk *walk, struct error *error)
{
    uint64_t bytes = walk->taken;

    report_end_of_run(walk);
    for (bool after_samples = true;; after_samples = false) {
        bool is_odd = bytes % 2;
        enum next next = look_ahead(walk, 0, &bytes);

        /* Not every writer pads a chunk of odd length. */
        if (next == NEXT_UNKNOWN && is_odd && (next = look_ahead(walk, 1, &bytes)) != NEXT_UNKNOWN)
            pass_over(walk->file, 1, error);
        if (next == NEXT_FILE || next == NEXT_DATA)
            return begin_next_run(walk, next, error);
        if (next == NEXT_UNKNOWN && after_samples) {
            walk->stated = SIZE_UNKNOWN;
            walk->taken = 0;
            return 0;
        }
        uint64_t end = walk->file->position + bytes;

        if (next == NEXT_NOTES && INFILE_HAS(walk->file, 0, "auxi") && !walk->riff.is_iq)
            take_late_tuning(walk, bytes - CHUNK_HEAD_BYTES);
        int64_t passed = pass_over(
            walk->file, next == NEXT_NOTES ? end - walk->file->position : UINT64_MAX, error);

        if (passed >= CHUNK_HEAD_BYTES && next == NEXT_UNKNOWN && !walk->quiet)
            print_message("%s: left out %" PRId64 " bytes after its last chunk", walk->name,
                          passed);
        walk->ended = next != NEXT_NOTES;
        if (passed < 0 || walk->ended)
            return passed < 0 ? (int)passed : 0;
    }
}

/* Only passes over the samples where `data` is NULL. */
static int64_t read_runs(struct reader *reader, void *data, size_t size, struct error *error)
{
    struct walk *walk = (struct walk *)reader;
    size_t done = 0;

    while (done < size && !walk->ended && !stop_requested()) {
        size_t wanted = min_u64(size - done, walk->stated - walk->taken);
        int64_t got =
            data ? walk->file->reader.read(&walk->file->reader, (char *)data + done, wanted, error)
                 : pass_over(walk->file, wanted, error);

        if (got < 0)
            return got;
        done += (size_t)got;
        walk->taken += (uint64_t)got;
        walk->given += (uint64_t)got;
        int result = done < size ? go_on(walk, error) : 0;

        if (result < 0)
            return result;
    }
    return (int64_t)done;
}

/* The file is rewound after this, to the same place. */
static int rewind_runs(struct reader *reader, struct error *error)
{
    struct walk *walk = (struct walk *)reader;

    walk->file->position = walk->start;
    walk->given = walk->runs = 0;
    walk->ended = false;
    walk->quiet = true;
    return read_header(walk, error);
}

int riff_open(struct opened_file *opened, struct riff *riff, struct error *error)
{
    struct infile *file = opened->file;
    struct walk walk = {
        {.read = read_runs, rewind_runs}, file, opened->name, .start = file->position};
    int result = read_header(&walk, error);

    *riff = walk.riff;
    opened->bytes = SIZE_UNKNOWN;
    infile_mark_samples(file, SIZE_UNKNOWN);
    if (result == 0 && file->seekable) {
        int64_t bytes = read_runs(&walk.reader, NULL, INT64_MAX, error);
        uint32_t runs = walk.runs;

        *riff = walk.riff; /* with what came after the samples */

        opened->bytes = (uint64_t)bytes;
        result = bytes < 0 ? (int)bytes : rewind_runs(&walk.reader, error);
        if (result == 0 && runs == 1) {
            infile_mark_samples(file, opened->bytes);
            return 0;
        }
    }
    if (result < 0)
        return result;
    struct walk *kept = malloc(sizeof *kept);

    if (kept)
        *kept = walk;
    return opened_add_filter(opened, (struct reader *)kept, error);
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
