/* A sidecar is valid after every step, in step with its file, and readable by later releases. */
#include "client/cli/members.h"
#include "client/files/sidecar/reader.h"
#include "client/files/write/sink.h"
#include "tests/unit/ctl/support.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINE_BYTES 6
#define PAGE_BYTES 4096

/* Version 1, as the first release wrote it. This text must stay readable, and never be edited. */
static const char version_1[] =
    "{\"sigpipe\": \"0.1.0\", \"version\": 1, \"data\": {\"container\": \"raw\", \"padded\": "
    "false},"
    "\"name\": \"camera\", \"kind\": \"input\", \"generation\": 1, \"format\": \"u16\","
    "\"samples\": 3, \"lines\": 2, \"channels\": 1, \"layout\": \"interleaved\", \"line_bits\": 48,"
    "\"frame_bytes\": 12, \"settings\": {\"shift\": 4}, \"frames\": ["
    "{\"sequence\": 7, \"timestamp_ns\": 1, \"tag\": 18446744073709551615, \"lines\": 2,"
    " \"missed\": 0},"
    "{\"sequence\": 9, \"timestamp_ns\": 2, \"tag\": 0, \"lines\": 1, \"missed\": 1,"
    " \"resumed\": true}], \"end\": {\"reason\": \"finished\", \"missed\": 5}}";

static struct error error;

static int parse(const char *text, size_t size, struct sidecar_reader *list)
{
    return sidecar_open(list, fmemopen((void *)text, size, "r"), &error);
}

START_TEST(version_1_is_read_whole)
{
    struct sidecar_reader list;
    struct frame_entry entry;

    ck_assert_int_eq(parse(version_1, strlen(version_1), &list), 1);
    ck_assert(list.complete && list.missed_at_end == 5 && list.data_bytes == 18);
    for (int pass = 0; pass < 2; pass++, list.taken = 0) {
        ck_assert_int_eq(sidecar_next(&list, &entry, &error), 1);
        ck_assert(entry.sequence == 7 && entry.tag == UINT64_MAX && entry.lines == 2);
        ck_assert_int_eq(sidecar_next(&list, &entry, &error), 1);
        ck_assert(entry.timestamp_ns == 2 && entry.missed == 1 && entry.lines == 1);
        ck_assert_int_eq(sidecar_next(&list, &entry, &error), 0);
    }
    sidecar_close(&list);
}
END_TEST

START_TEST(a_truncated_sidecar_is_refused)
{
    struct sidecar_reader list;

    for (size_t size = strlen("{\"sigpipe\": \"0.1.0\""); size < strlen(version_1); size++)
        ck_assert_int_eq(parse(version_1, size, &list), -EBADMSG);
}
END_TEST

START_TEST(a_second_ending_left_by_a_kill_does_no_harm)
{
    char text[2 * sizeof version_1];
    struct sidecar_reader list;

    snprintf(text, sizeof text, "%s    \n]}\n", version_1);
    ck_assert_int_eq(parse(text, strlen(text), &list), 1);
    ck_assert_uint_eq(list.extent.frames, 2);
    sidecar_close(&list);
}
END_TEST

START_TEST(a_damaged_sidecar_never_gives_a_frame_longer_than_it_announced)
{
    uint32_t seed = 1;

    for (int turn = 0; turn < 3000; turn++) {
        static const char letters[] = "0199{}[]\",:-\\e ";
        char text[sizeof version_1];
        struct sidecar_reader list;
        struct frame_entry entry;

        memcpy(text, version_1, sizeof text);
        text[next_random(&seed) % strlen(version_1)] =
            letters[next_random(&seed) % strlen(letters)];
        if (parse(text, strlen(text), &list) > 0)
            while (sidecar_next(&list, &entry, &error) > 0)
                ck_assert(entry.lines && entry.lines <= list.longest_frame);
        sidecar_close(&list);
    }
}
END_TEST

static void assert_in_step(const struct sink *sink, uint64_t frames, uint64_t header_bytes)
{
    json_t *document = json_load_file(sink_path(sink, 1), 0, NULL);
    const json_t *list = json_object_get(document, "frames");
    struct stat status;

    ck_assert_ptr_nonnull(list);
    ck_assert_uint_eq(json_array_size(list), frames);
    if (frames)
        ck_assert_uint_eq(member_count(json_array_get(list, frames - 1), "sequence"), frames - 1);
    json_decref(document);
    ck_assert_int_eq(stat(sink_path(sink, 0), &status), 0);
    ck_assert_uint_eq(status.st_size, header_bytes + frames * LINE_BYTES);
}

/* SIGKILL can end a write at the border of any page. */
static void assert_no_entry_crosses_a_page(const char *path)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t size = 0;
    int entries = 0;

    ck_assert_ptr_nonnull(file);
    for (long at = 0; getline(&line, &size, file) > 0; at = ftell(file))
        if (strstr(line, "\"sequence\"") && entries++)
            ck_assert_int_eq((at - (long)strlen(",\n")) / PAGE_BYTES,
                             (at + (long)strcspn(line, "}")) / PAGE_BYTES);
    ck_assert_int_gt(entries, 1);
    free(line);
    fclose(file);
}

START_TEST(frames_are_written_and_taken_back_in_file_and_sidecar_alike)
{
    static struct sigpipe_frame frames[120];
    char directory[] = "/tmp/sigpipe-test-XXXXXX";
    char path[sizeof directory + sizeof "/a.npy"];
    struct sink_content content = {json_object(), .geometry = {{SAMPLE_U16}, 3, 1, 1, false, 48}};
    uint64_t header_bytes = _i ? NPY_HEADER_BYTES : 0;
    struct sink *sink = NULL;
    uint64_t written = 0;
    uint32_t seed = 1;

    snprintf(path, sizeof path, "%s/a.%s", mkdtemp(directory), _i ? "npy" : "raw");
    ck_assert_int_eq(sink_plan(path, &(struct sink_options){.live = true}, &sink, &error), 0);
    ck_assert_int_eq(sink_begin(sink, &content, &error), 0);
    ck_assert_int_eq(sink_publish(sink, &error), 0);
    for (int turn = 0; turn < 30; turn++) {
        size_t count = 1 + next_random(&seed) % COUNT_OF(frames);
        size_t kept = turn ? next_random(&seed) % count : 0;

        for (size_t i = 0; i < count; i++)
            frames[i] = (struct sigpipe_frame){"sample", .lines = 1, .sequence = written + i};
        ck_assert_int_eq(
            sink_write(sink, frames, (struct line_times[COUNT_OF(frames)]){0}, count, &error), 0);
        assert_in_step(sink, written + count, header_bytes);
        ck_assert_int_eq(sink_take_back(sink, frames + kept, count - kept, &error), 0);
        assert_in_step(sink, written += kept, header_bytes);
    }
    ck_assert_int_eq(sink_finish(sink, "finished", 0, &error), 0);
    assert_in_step(sink, written, header_bytes);
    assert_no_entry_crosses_a_page(sink_path(sink, 1));
    ck_assert(unlink(sink_path(sink, 0)) == 0 && unlink(sink_path(sink, 1)) == 0);
    sink_close(sink);
    json_decref(content.description);
    ck_assert_int_eq(rmdir(directory), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sidecar");
    TCase *all = tcase_create("all");

    tcase_set_timeout(all, 60);
    tcase_add_test(all, version_1_is_read_whole);
    tcase_add_test(all, a_truncated_sidecar_is_refused);
    tcase_add_test(all, a_second_ending_left_by_a_kill_does_no_harm);
    tcase_add_test(all, a_damaged_sidecar_never_gives_a_frame_longer_than_it_announced);
    tcase_add_loop_test(all, frames_are_written_and_taken_back_in_file_and_sidecar_alike, 0, 2);
    suite_add_tcase(suite, all);
    return suite;
}
