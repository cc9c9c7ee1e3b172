/* Writes sidecars. */
#include "client/files/sidecar/writer.h"

#include "client/files/description.h"

#include <errno.h>
#include <float.h>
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
#define STEPS_BYTES                                                                                \
    sizeof "\"line_step\": 18446744073709551615, \"sample_seconds\": 1.2345678901234567e-308,"
#define MOST_GROWTH (4 * MIB)

/*
 * SIGKILL ends a write only between pages. So the file is kept as the entries, a stretch of blanks
 * and the closing brackets; entries replace blanks, and none crosses a page.
 */
static int write_blanks(const struct sidecar_writer *writer, uint64_t from, uint64_t to,
                        struct error *error)
{
    char blanks[16 * PAGE_BYTES];
    int result = 0;

    memset(blanks, ' ', min_u64(to - from, sizeof blanks));
    for (; from < to && result == 0; from += sizeof blanks)
        result =
            outfile_write_at(&writer->file, blanks, min_u64(to - from, sizeof blanks), from, error);
    return result;
}

/*
 * No single write can move the ending to another page. Between the last two here the file has two
 * endings, of which our reader heeds the first; growing in large steps makes that moment rare.
 */
static int move_ending(struct sidecar_writer *writer, uint64_t size, struct error *error)
{
    uint64_t old_size = writer->ending_at + ENDING_BYTES;

    size = round_up(size, PAGE_BYTES);
    int result = write_blanks(writer, old_size, size, error);

    if (result == 0)
        result = outfile_write_at(&writer->file, ENDING, ENDING_BYTES, size - ENDING_BYTES, error);
    if (result == 0)
        result = write_blanks(writer, writer->ending_at, old_size, error);
    if (result < 0)
        outfile_truncate(&writer->file, old_size, &(struct error){""});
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

/* The blanks that keep so many bytes at `at` from crossing a page. */
static size_t page_padding(uint64_t at, size_t bytes)
{
    size_t left_in_page = PAGE_BYTES - at % PAGE_BYTES;

    return bytes > left_in_page ? left_in_page : 0;
}

static void add_text(struct sidecar_writer *writer, const char *text, size_t bytes)
{
    size_t padding = page_padding(writer->used + writer->text_bytes, bytes);

    memset(writer->text + writer->text_bytes, ' ', padding);
    memcpy(writer->text + writer->text_bytes + padding, text, bytes);
    writer->text_bytes += padding + bytes;
}

/* Leaves a line of blanks within one page, for a member that is written later and in one step. */
static uint64_t reserve(FILE *head, size_t bytes)
{
    uint64_t at = (uint64_t)ftello(head);
    size_t padding = page_padding(at, bytes);

    fprintf(head, "%*s\n", (int)(padding + bytes), "");
    return at + padding;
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
    return overwrite(&writer->file, writer->synced_at, SYNCED_BYTES, member, error);
}

int sidecar_set_doubt(const struct outfile *file, uint64_t doubt_at,
                      const struct doubt_list *doubts, struct error *error)
{
    char member[DOUBT_BYTES];
    char *at = stpcpy(member, "\"doubt\": [");

    for (size_t i = 0; i < doubts->count; i++)
        at += snprintf(at, SPAN_BYTES + 1, "%s{\"first\": %" PRIu64 ", \"last\": %" PRIu64 "}",
                       i ? ", " : "", doubts->spans[i].first, doubts->spans[i].last);
    stpcpy(at, "],");
    return overwrite(file, doubt_at, DOUBT_BYTES, member, error);
}

int sidecar_begin(struct sidecar_writer *writer, json_t *head, bool live, struct error *error)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    bool failed = false;
    const char *key;
    json_t *value;

    if (!stream)
        return error_set(error, -ENOMEM, "out of memory");
    fputs("{\n", stream);
    json_object_foreach (head, key, value) {
        fprintf(stream, "\"%s\": ", key);
        failed |= json_dumpf(value, stream, JSON_ENCODE_ANY) < 0;
        fputs(",\n", stream);
    }
    writer->steps_at = description_is_pipeline(head) ? reserve(stream, STEPS_BYTES) : 0;
    writer->synced_at = live ? reserve(stream, SYNCED_BYTES) : 0;
    writer->doubt_at = live && description_is_pipeline(head) ? reserve(stream, DOUBT_BYTES) : 0;
    failed |= fputs("\"frames\": [" ENDING, stream) < 0 || ferror(stream);
    int result = fclose(stream) != 0 || failed
                     ? error_set(error, -ENOMEM, "out of memory")
                     : outfile_write_at(&writer->file, text, bytes, 0, error);

    free(text);
    writer->list_at = writer->used = writer->ending_at = bytes - ENDING_BYTES;
    if (result == 0 && live)
        result = sidecar_set_synced(writer, 0, error);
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

/* The lines in each of its runs, where that is less than a whole run; else 0. */
static uint64_t short_run(const struct sidecar_writer *writer, const struct sigpipe_frame *frame)
{
    return frame->averaged < writer->average ? frame->averaged : 0;
}

static bool has_times(const struct sidecar_writer *writer, const struct line_times *times)
{
    return times->split && (times->sample_seconds > 0 || writer->joins_lines);
}

static char *put_steps(char *at, const struct line_times *times)
{
    return at + snprintf(at, STEPS_BYTES, "\"line_step\": %" PRIu64 ", \"sample_seconds\": %.17g",
                         times->step, times->sample_seconds);
}

/* Only a frame tells them. The head has the first one's, and a frame that differs its own. */
static int state_steps(struct sidecar_writer *writer, const struct line_times *times,
                       struct error *error)
{
    char member[STEPS_BYTES + 1];

    if (writer->stated.split || !writer->steps_at || !has_times(writer, times))
        return 0;
    writer->stated = *times;
    stpcpy(put_steps(member, times), ",");
    return overwrite(&writer->file, writer->steps_at, STEPS_BYTES, member, error);
}

static char *put_start(char *at, struct line_start start)
{
    at = put_member(at, ", \"start_sample\": ", start.sample);
    return put_member(at, ", \"start_ns\": ", start.timestamp_ns);
}

/* The parts of one frame follow each other evenly, whenever they were read. */
static char *put_times(char *at, const struct sidecar_writer *writer,
                       const struct line_times *times)
{
    at = put_start(at, times->first);
    if (times->split != NO_SPLIT && !writer->one_frame) {
        at = put_member(at, ", \"split\": {\"line\": ", times->split);
        at = stpcpy(put_start(at, times->later), "}");
    }
    if (times->step != writer->stated.step ||
        times->sample_seconds != writer->stated.sample_seconds)
        at = put_steps(stpcpy(at, ", "), times);
    return at;
}

static void add_entry(struct sidecar_writer *writer, const struct sigpipe_frame *frame,
                      const struct line_times *times, uint64_t lines)
{
    char text[ENTRY_BYTES];
    char *at = stpcpy(text, writer->used + writer->text_bytes == writer->list_at ? "\n" : ",\n");

    at = put_member(at, "{\"sequence\": ", writer->one_frame ? 0 : frame->sequence);
    at = put_member(at, ", \"timestamp_ns\": ", frame->timestamp_ns);
    at = put_member(at, ", \"tag\": ", frame->tag);
    at = put_member(at, ", \"lines\": ", lines);
    at = put_member(at, ", \"missed\": ", frame->missed);
    if (has_times(writer, times))
        at = put_times(at, writer, times);
    if (short_run(writer, frame))
        at = put_member(at, ", \"averaged\": ", frame->averaged);
    if (frame->omitted)
        at = put_member(at, ", \"omitted\": ", frame->omitted);
    if (writer->other_settings)
        at = put_member(at, ", \"generation\": ", frame->generation);
    if (frame->resumed)
        at = stpcpy(at, ", \"resumed\": true");
    add_text(writer, text, (size_t)(stpcpy(at, "}") - text));
}

/* A run that was cut short stays an entry of its own, since its count is its own. */
static void merge_entry(struct sidecar_writer *writer, const struct sigpipe_frame *frame,
                        const struct line_times *times)
{
    if (writer->merged_lines && short_run(writer, frame) != short_run(writer, &writer->merged)) {
        add_entry(writer, &writer->merged, &writer->merged_times, writer->merged_lines);
        writer->merged_lines = 0;
    }
    if (!writer->merged_lines) {
        writer->merged = *frame;
        writer->merged_times = *times;
    }
    writer->merged_lines += frame->lines;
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

static int write_entries(struct sidecar_writer *writer, struct error *error)
{
    size_t bytes = writer->text_bytes;
    int result = make_room(writer, bytes, error);

    writer->text_bytes = 0;
    if (result < 0)
        return result;
    result = outfile_write_at(&writer->file, writer->text, bytes, writer->used, error);
    writer->used += bytes;
    if (result < 0)
        blank_back(writer, writer->used - bytes, &(struct error){""});
    return result;
}

int sidecar_append(struct sidecar_writer *writer, const struct sigpipe_frame *frames,
                   const struct line_times *times, size_t count, struct error *error)
{
    int result = 0;

    for (size_t i = 0; i < count && result == 0; i++)
        result = state_steps(writer, &times[i], error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++) {
        writer->last_at[i] = writer->used + writer->text_bytes;
        if (writer->one_frame)
            merge_entry(writer, &frames[i], &times[i]);
        else
            add_entry(writer, &frames[i], &times[i], frames[i].lines);
    }
    writer->last_count = count;
    return write_entries(writer, error);
}

int sidecar_remove(struct sidecar_writer *writer, size_t count, struct error *error)
{
    writer->last_count -= count;
    return blank_back(writer, writer->last_at[writer->last_count], error);
}

int sidecar_finish(struct sidecar_writer *writer, const char *reason, uint64_t missed,
                   json_t *picture, struct error *error)
{
    char member[END_MEMBER_BYTES];
    json_t *end = json_pack("{ss sI sO*}", "reason", reason, "missed",
                            (json_int_t)min_u64(missed, INT64_MAX), "picture", picture);
    char *text = json_dumps(end, JSON_REAL_PRECISION(FLT_DECIMAL_DIG));

    json_decref(end);
    if (!text)
        return error_set(error, -ENOMEM, "out of memory");
    snprintf(member, sizeof member, "\n],\n\"end\": %s\n}\n", text);
    free(text);
    if (writer->merged_lines)
        add_entry(writer, &writer->merged, &writer->merged_times, writer->merged_lines);
    int result = write_entries(writer, error);

    add_text(writer, member, strlen(member));
    if (result == 0)
        result =
            outfile_write_at(&writer->file, writer->text, writer->text_bytes, writer->used, error);
    return result < 0 ? result
                      : outfile_truncate(&writer->file, writer->used + writer->text_bytes, error);
}
