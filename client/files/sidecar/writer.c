/*
 * Writes sidecars. SIGKILL ends a write only between pages. So the file is kept as the entries, a
 * stretch of blanks and the closing brackets; entries replace blanks, and none crosses a page.
 */
#include "client/files/sidecar/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_BYTES (4 * KIB) /* larger pages have borders at multiples of this */
#define ENDING "\n]}\n"
#define ENDING_BYTES (sizeof ENDING - 1)
#define END_MEMBER_BYTES 256
#define END_ROOM (2 * (uint64_t)END_MEMBER_BYTES) /* for it, and to keep it off a border */
#define SYNCED_BYTES (sizeof "\"synced\": 18446744073709551615," - 1)
#define SPAN_BYTES                                                                                 \
    (sizeof "{\"first\": 18446744073709551615, \"last\": 18446744073709551615}, " - 1)
#define DOUBT_BYTES (sizeof "\"doubt\": []," + DOUBT_SPANS * SPAN_BYTES)
#define MOST_GROWTH (4 * MIB)

static int write_blanks(const struct sidecar_writer *writer, uint64_t from, uint64_t to,
                        struct error *error)
{
    char blanks[16 * PAGE_BYTES];
    int result = 0;

    memset(blanks, ' ', min_u64(to - from, sizeof blanks));
    for (; from < to && result == 0; from += sizeof blanks)
        result =
            outfile_write_at(writer->file, blanks, min_u64(to - from, sizeof blanks), from, error);
    return result;
}

/*
 * No single write can move the ending to another page. Between the last two here the file has two
 * endings, of which our reader heeds the first; growing in large steps makes that moment rare.
 */
static int move_ending(struct sidecar_writer *writer, uint64_t size, struct error *error)
{
    uint64_t old_size = writer->ending_at + ENDING_BYTES;
    struct error ignored;

    size = round_up(size, PAGE_BYTES);
    int result = write_blanks(writer, old_size, size, error);

    if (result == 0)
        result = outfile_write_at(writer->file, ENDING, ENDING_BYTES, size - ENDING_BYTES, error);
    if (result == 0)
        result = write_blanks(writer, writer->ending_at, old_size, error);
    if (result < 0)
        outfile_truncate(writer->file, old_size, &ignored);
    else
        writer->ending_at = size - ENDING_BYTES;
    return result;
}

static int make_room(struct sidecar_writer *writer, uint64_t bytes, struct error *error)
{
    uint64_t needed = writer->used + bytes + END_ROOM + ENDING_BYTES;

    if (needed <= writer->ending_at + ENDING_BYTES)
        return 0;
    if (move_ending(writer, needed + min_u64(needed / 2, MOST_GROWTH), error) == 0)
        return 0;
    return move_ending(writer, needed, error); /* the disk is nearly full */
}

static int write_text(struct sidecar_writer *writer, const char *text, struct error *error)
{
    int result = text ? outfile_write_at(writer->file, text, strlen(text), writer->used, error)
                      : error_set(error, -ENOMEM, "out of memory");

    if (result == 0)
        writer->used += strlen(text);
    return result;
}

/* Adds `entry` to the `length` bytes of text, after blanks if it would cross a page. */
static size_t place(struct sidecar_writer *writer, size_t length, const char *entry, size_t size)
{
    size_t left_in_page = PAGE_BYTES - (writer->used + length) % PAGE_BYTES;

    if (size > left_in_page) {
        memset(writer->text + length, ' ', left_in_page);
        length += left_in_page;
    }
    memcpy(writer->text + length, entry, size);
    return length + size;
}

/* Leaves a line of blanks within one page, for a member that is written later and in one step. */
static int reserve(struct sidecar_writer *writer, size_t bytes, uint64_t *at, struct error *error)
{
    uint64_t from = writer->used;

    *at = bytes > PAGE_BYTES - from % PAGE_BYTES ? round_up(from, PAGE_BYTES) : from;
    writer->used = *at + bytes;
    int result = write_blanks(writer, from, writer->used, error);

    return result < 0 ? result : write_text(writer, "\n", error);
}

static int overwrite(const struct outfile *file, uint64_t at, size_t bytes, const char *member,
                     struct error *error)
{
    char line[PAGE_BYTES];

    snprintf(line, sizeof line, "%-*s", (int)bytes, member);
    return outfile_write_at(file, line, bytes, at, error);
}

int sidecar_set_synced(const struct sidecar_writer *writer, uint64_t frames, struct error *error)
{
    char member[SYNCED_BYTES + 1];

    snprintf(member, sizeof member, "\"synced\": %" PRIu64 ",", frames);
    return overwrite(writer->file, writer->synced_at, SYNCED_BYTES, member, error);
}

int sidecar_set_doubt(const struct outfile *file, uint64_t doubt_at, const struct doubt_list *entry,
                      struct error *error)
{
    char member[DOUBT_BYTES];
    char *at = stpcpy(member, "\"doubt\": [");

    for (size_t i = 0; i < entry->count; i++)
        at += snprintf(at, SPAN_BYTES + 1, "%s{\"first\": %" PRIu64 ", \"last\": %" PRIu64 "}",
                       i ? ", " : "", entry->spans[i].first, entry->spans[i].last);
    stpcpy(at, "],");
    return overwrite(file, doubt_at, DOUBT_BYTES, member, error);
}

int sidecar_begin(struct sidecar_writer *writer, json_t *head, struct error *error)
{
    const char *key;
    json_t *value;
    int result = write_text(writer, "{\n", error);

    json_object_foreach (head, key, value) {
        char *text = result == 0 ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
        const char *const parts[] = {"\"", key, "\": ", text, ",\n"};

        for (size_t i = 0; i < COUNT_OF(parts) && result == 0; i++)
            result = write_text(writer, parts[i], error);
        free(text);
    }
    if (result == 0 && writer->live)
        result = reserve(writer, SYNCED_BYTES, &writer->synced_at, error);
    if (result == 0 && writer->live)
        result = sidecar_set_synced(writer, 0, error);
    if (result == 0 && writer->may_be_doubted)
        result = reserve(writer, DOUBT_BYTES, &writer->doubt_at, error);
    if (result == 0)
        result = write_text(writer, "\"frames\": [", error);
    writer->list_at = writer->used;
    writer->ending_at = writer->used;
    if (result == 0)
        result = outfile_write_at(writer->file, ENDING, ENDING_BYTES, writer->used, error);
    return result < 0 ? result : make_room(writer, 0, error);
}

/* Small frames come by the million, and printf would take longer than writing them. */
static char *put_member(char *at, const char *lead, uint64_t value)
{
    char digits[sizeof "18446744073709551615"];
    char *first = digits + sizeof digits;

    do
        *--first = (char)('0' + value % 10);
    while (value /= 10);
    return mempcpy(stpcpy(at, lead), first, (size_t)(digits + sizeof digits - first));
}

static size_t format_entry(char text[ENTRY_BYTES], const struct frame_entry *entry, bool first)
{
    char *at = put_member(stpcpy(text, first ? "\n" : ",\n"), "{\"sequence\": ", entry->sequence);

    at = put_member(at, ", \"timestamp_ns\": ", entry->timestamp_ns);
    at = put_member(at, ", \"tag\": ", entry->tag);
    at = put_member(at, ", \"lines\": ", entry->lines);
    at = put_member(at, ", \"missed\": ", entry->missed);
    if (entry->averaged)
        at = put_member(at, ", \"averaged\": ", entry->averaged);
    if (entry->has_generation)
        at = put_member(at, ", \"generation\": ", entry->generation);
    if (entry->resumed)
        at = stpcpy(at, ", \"resumed\": true");
    return (size_t)(stpcpy(at, "}") - text);
}

/* From the last page to the first, so that what is left is always a list. */
static int blank_back(struct sidecar_writer *writer, uint64_t to, struct error *error)
{
    int result = 0;

    while (writer->used > to && result == 0) {
        uint64_t from = max_u64(to, (writer->used - 1) / PAGE_BYTES * PAGE_BYTES);

        result = write_blanks(writer, from, writer->used, error);
        writer->used = from;
    }
    return result;
}

int sidecar_append(struct sidecar_writer *writer, const struct frame_entry *frames, size_t count,
                   struct error *error)
{
    char entry[ENTRY_BYTES];
    struct error ignored;
    size_t length = 0;

    writer->last_count = 0;
    for (size_t i = 0; i < count; i++) {
        writer->last_at[i] = writer->used + length;
        length = place(writer, length, entry,
                       format_entry(entry, &frames[i], writer->last_at[i] == writer->list_at));
    }
    int result = make_room(writer, length, error);

    if (result < 0)
        return result;
    result = outfile_write_at(writer->file, writer->text, length, writer->used, error);
    writer->used += length;
    if (result < 0)
        blank_back(writer, writer->used - length, &ignored);
    else
        writer->last_count = count;
    return result;
}

int sidecar_remove(struct sidecar_writer *writer, size_t count, struct error *error)
{
    writer->last_count -= count;
    return blank_back(writer, writer->last_at[writer->last_count], error);
}

int sidecar_finish(struct sidecar_writer *writer, const json_t *end, struct error *error)
{
    enum {
        FLOAT_DIGITS = 9
    };
    char member[END_MEMBER_BYTES];
    char *text = json_dumps(end, JSON_REAL_PRECISION(FLOAT_DIGITS));

    if (!text)
        return error_set(error, -ENOMEM, "out of memory");
    snprintf(member, sizeof member, "\n],\n\"end\": %s\n}\n", text);
    free(text);
    size_t length = place(writer, 0, member, strlen(member));
    int result = outfile_write_at(writer->file, writer->text, length, writer->used, error);

    return result < 0 ? result : outfile_truncate(writer->file, writer->used + length, error);
}
