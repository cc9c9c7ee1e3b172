/* Frames that are taken back out of a recording leave no trace in it. */
#include "client/files/write/sink.h"
#include "tests/unit/ctl/support.h"
#include "tests/unit/suite.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT 2

static const char *const names[] = {"a.csv", "a.sigmf-meta", "a.wav"};

/* Records `count` frames and keeps the first few. `files` gets all that was written, in turn. */
static void record(const char *name, size_t count, struct content *files)
{
    static const char codes[] = "two lines of three samples, and more";
    const struct sigpipe_frame frames[] = {
        {codes, .lines = 2},
        {codes + 1, .lines = 1, .sequence = 2, .missed = 1},
        {codes + 2, .lines = 2, .sequence = 3},
        {codes + 3, .lines = 2, .sequence = 9, .missed = 5},
    };
    struct sink_content content = {json_pack("{s{si}}", "settings", "sample_rate", 8000),
                                   .geometry = {{SAMPLE_U16}, 3, 2, 1, false, 48}};
    struct sink *sink = NULL;
    struct error error;

    ck_assert_int_eq(sink_plan(name, &(struct sink_options){.live = true}, &sink, &error), 0);
    ck_assert_int_eq(sink_begin(sink, &content, &error), 0);
    ck_assert_int_eq(sink_publish(sink, &error), 0);
    ck_assert_int_eq(
        sink_write(sink, frames, (struct line_times[COUNT_OF(frames)]){0}, count, &error), 0);
    if (count > KEPT)
        ck_assert_int_eq(sink_take_back(sink, frames + KEPT, count - KEPT, &error), 0);
    ck_assert_int_eq(sink_finish(sink, "failed", 0, &error), 0);
    for (size_t i = 0; sink_path(sink, i); i++) {
        FILE *file = fopen(sink_path(sink, i), "re");

        ck_assert_ptr_nonnull(file);
        files->size +=
            fread(files->bytes + files->size, 1, sizeof files->bytes - files->size, file);
        ck_assert(fclose(file) == 0 && unlink(sink_path(sink, i)) == 0);
    }
    sink_close(sink);
    json_decref(content.description);
}

START_TEST(the_files_are_those_of_the_frames_that_were_kept)
{
    static struct content expected;
    static struct content found;
    char directory[] = "/tmp/sigpipe-test-XXXXXX";

    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
    expected.size = found.size = 0;
    record(names[_i], KEPT, &expected);
    record(names[_i], KEPT + 2, &found);
    ck_assert_uint_eq(found.size, expected.size);
    ck_assert_mem_eq(found.bytes, expected.bytes, expected.size);
    ck_assert_int_eq(rmdir(directory), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("containers");
    TCase *all = tcase_create("all");

    tcase_set_timeout(all, 60);
    tcase_add_loop_test(all, the_files_are_those_of_the_frames_that_were_kept, 0, COUNT_OF(names));
    suite_add_tcase(suite, all);
    return suite;
}
