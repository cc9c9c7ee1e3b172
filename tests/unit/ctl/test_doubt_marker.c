/* Frames in doubt are marked in the sidecars of closed files and of the open one. */
#include "client/files/write/doubt_marker.h"
#include "tests/unit/ctl/support.h"
#include "tests/unit/suite.h"

#include <stdlib.h>
#include <unistd.h>

#define FILES 4
#define FRAMES 100 /* in each */

static struct error error;

static struct sink *record(const char *path)
{
    struct sink_content content = {json_pack("{s{}}", "input"),
                                   .geometry = {{SAMPLE_U16}, 3, 1, 1, false, 48}};
    struct sink *sink = NULL;

    ck_assert_int_eq(sink_plan(path, &(struct sink_options){.live = true}, &sink, &error), 0);
    ck_assert_int_eq(sink_begin(sink, &content, &error), 0);
    ck_assert_int_eq(sink_publish(sink, &error), 0);
    for (int i = 0; i < FRAMES; i++)
        ck_assert_int_eq(sink_write(sink, &(struct sigpipe_frame){"sample", .lines = 1},
                                    &(struct line_times){0}, 1, &error),
                         0);
    json_decref(content.description);
    return sink;
}

static void assert_doubt(const char *sidecar, const char *expected)
{
    json_t *document = json_load_file(sidecar, 0, NULL);
    json_t *wanted = json_loads(expected, JSON_DECODE_ANY, NULL);
    const json_t *found = json_object_get(document, "doubt");

    ck_assert_uint_eq(json_array_size(json_object_get(document, "frames")), FRAMES);
    ck_assert_msg(json_equal(found ? found : json_null(), wanted), "%s", sidecar);
    json_decref(document);
    json_decref(wanted);
}

START_TEST(each_file_gets_its_own_part_and_one_that_was_replaced_is_left_alone)
{
    static const char *const names[FILES] = {"a", "b", "c", "d"};
    static const char *const others[] = {"a.json", "b.json", "c.json", "d.json", "e", "moved"};
    static const struct frame_span spans[] = {{150, 300}, {302, 302}, {304, 304}, {306, 306},
                                              {308, 308}, {310, 310}, {312, 312}, {314, 314},
                                              {316, 316}, {320, 399}};
    char directory[] = "/tmp/sigpipe-test-XXXXXX";
    struct doubt_marker marker = {0};
    struct syncer *syncer;

    ck_assert_int_eq(chdir(mkdtemp(directory)), 0);
    ck_assert_int_eq(syncer_start(1, &syncer, &error), 0);
    for (size_t i = 0; i < FILES - 1; i++) {
        struct sink *sink = record(names[i]);

        ck_assert_int_eq(doubt_marker_remember(&marker, sink, &error), 0);
        syncer_ask(syncer, (struct task){TASK_FINISH, sink, .reason = "split"});
        syncer_ask(syncer, (struct task){TASK_CLOSE, .sink = sink});
    }
    struct sink *open = record(names[FILES - 1]);

    sink_close(record("e"));
    ck_assert(rename("c.json", "moved") == 0 && rename("e.json", "c.json") == 0);
    ck_assert_int_eq(doubt_marker_write(&marker, open, syncer, spans, COUNT_OF(spans), 150, &error),
                     0);
    ck_assert_int_eq(syncer_stop(syncer, &error), 0);
    assert_doubt("a.json", "null");
    assert_doubt("b.json", "[{\"first\": 50, \"last\": 99}]");
    assert_doubt("c.json", "null");
    assert_doubt("d.json", "[{\"first\": 0, \"last\": 0}, {\"first\": 2, \"last\": 2},"
                           " {\"first\": 4, \"last\": 4}, {\"first\": 6, \"last\": 6},"
                           " {\"first\": 8, \"last\": 8}, {\"first\": 10, \"last\": 10},"
                           " {\"first\": 12, \"last\": 12}, {\"first\": 14, \"last\": 99}]");
    sink_close(open);
    doubt_marker_free(&marker);
    for (size_t i = 0; i < FILES + COUNT_OF(others); i++)
        ck_assert_int_eq(unlink(i < FILES ? names[i] : others[i - FILES]), 0);
    ck_assert_int_eq(rmdir(directory), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("doubt_marker");
    TCase *all = tcase_create("all");

    tcase_set_timeout(all, 60);
    tcase_add_test(all, each_file_gets_its_own_part_and_one_that_was_replaced_is_left_alone);
    suite_add_tcase(suite, all);
    return suite;
}
