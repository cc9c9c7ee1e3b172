/* Config files and their drop-ins. */
#include "tests/unit/settings/support.h"

#include "daemon/config/load.h"

#include <stdlib.h>
#include <sys/stat.h>

#define CAMERA "[input camera]\nformat = u16\nsamples = 4\nlines = 2\n"
#define SPECTRA "[pipeline spectra]\ninput = camera\n"

static struct config *config;

static void release_config(void)
{
    config_free(config);
    config = NULL;
}

static int load(const char *text)
{
    config_free(config);
    write_file("main.conf", text);
    return config_load(NULL, "main.conf", &config, &error);
}

static void loads(const char *text)
{
    ck_assert_msg(load(text) == 0, "%s", error.text);
}

static void assert_same(const struct settings *a, const struct settings *b)
{
    json_t *first = settings_to_json(a);
    json_t *second = settings_to_json(b);

    ck_assert(json_equal(first, second));
    ck_assert_uint_eq(a->given, b->given);
    json_decref(first);
    json_decref(second);
}

START_TEST(inputs_come_first_and_pipelines_are_compiled)
{
    json_t *description;

    loads(SPECTRA "slots = 3\n[input other]\nformat=u8\nsamples=1\nlines=1\n" CAMERA
                  "[daemon]\nengine = cpu\n");
    ck_assert(config->stream_count == 3 && config->daemon.engine == ENGINE_CPU);
    ck_assert_str_eq(config->streams[1].name, "camera");
    ck_assert_str_eq(config->streams[1].origin, "main.conf:8");
    ck_assert_ptr_null(config->streams[1].contract);
    ck_assert(config->streams[2].source == 1 && config->streams[2].settings->slots == 3);
    ck_assert_uint_eq(config->streams[2].geometry.samples, 3);
    description = config_describe(config, 2);
    ck_assert_str_eq(json_string_value(json_object_get(description, "kind")), "pipeline");
    json_decref(description);
}
END_TEST

START_TEST(a_config_needs_no_streams)
{
    loads("");
    loads("[daemon]\n# nothing yet\n");
    ck_assert_uint_eq(config->stream_count, 0);
    config_free(config);
    ck_assert_msg(config_load(NULL, SOURCE_ROOT "/config/sigpiped.conf", &config, &error) == 0,
                  "%s", error.text);
    ck_assert_uint_eq(config->stream_count, 0);
}
END_TEST

START_TEST(a_file_may_be_typed_and_saved_in_any_ordinary_way)
{
    write_file("dark #2; final.txt", "1 2 3 4\n");
    loads("\xef\xbb\xbf; a remark\r\n  [ input  camera ]; here\r\n\tformat=u16 # raw\r\n"
          "    samples : 4 ; short\r\n  lines\xc2\xa0=\xc2\xa0"
          "2\r\n\r\n" SPECTRA "background = \"dark #2; final.txt\" # quoted\nbins = 1:3");
    ck_assert(config->streams[0].geometry.samples == 4 && config->streams[0].geometry.lines == 2);
    ck_assert_uint_eq(config->streams[1].pipeline.background.method.numbers.count, 4);
    ck_assert_uint_eq(config->streams[1].geometry.samples, 2);
}
END_TEST

START_TEST(files_that_were_joined_may_each_begin_with_a_byte_order_mark)
{
    loads("[input camera]\n" BYTE_ORDER_MARK "format = u16\nsamples = 4\n" BYTE_ORDER_MARK
          "lines = 2\n" BYTE_ORDER_MARK SPECTRA);
    ck_assert(config->stream_count == 2 && config->streams[0].geometry.lines == 2);
}
END_TEST

START_TEST(long_lines_and_names_are_not_cut)
{
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);

    fprintf(file, "# %0500d = 1\n[input %063d]\nformat=u8\nsamples=1\nlines=1\n", 0, 7);
    fputs("channels = 1000\ngain = 1", file);
    for (int i = 2; i <= 1000; i++)
        fprintf(file, ", %d", i);
    fclose(file);
    loads(text);
    ck_assert_int_eq(config->streams[0].name[NAME_BYTES - 2], '7');
    ck_assert(config->streams[0].input.gain.values[999] == 1000);
    free(text);
}
END_TEST

START_TEST(every_error_starts_with_its_file_and_line)
{
    static const char *const cases[][3] = {
        {"engine = cpu\n", "main.conf:1: ", "before any section"},
        {"[daemon]\n\nengine cpu\nwait = spin\n", "main.conf:3: ", "not 'key = value'"},
        {"[daemon]\nengine\n", "main.conf:2: ", "not 'key = value'"},
        {"[daemon]\rengin = cpu\r", "main.conf:2: ", "nearest is 'engine'"},
        {"[daemon]\nengine = \"cpu\n", "main.conf:2: ", "quote"},
        {"[daemon]\nwait = spin\nwait = block\n", "main.conf:3: ", "first at main.conf:2"},
        {"[daemon\n", "main.conf:1: ", "']'"},
        {"[daemon main]\n", "main.conf:1: ", "no name"},
        {"[pipline a]\n", "main.conf:1: ", "nearest is 'pipeline'"},
        {"[]\n", "main.conf:1: ", "no kind of section"},
        {"[input]\n", "main.conf:1: ", "needs a name"},
        {"[input my camera]\n", "main.conf:1: ", "cannot be a name"},
        {"\n[input empty]\n", "main.conf:2: ", "'format' is missing"},
        {CAMERA CAMERA, "main.conf:5: ", "twice, first at main.conf:1"},
        {CAMERA "[pipeline camera]\n", "main.conf:5: ", "already names the input"},
        {CAMERA "window = hann\n", "main.conf:5: ", "belongs under [pipeline NAME]"},
        {CAMERA "bits = 17\n", "main.conf:5: ", "[input camera]"},
        {CAMERA "[pipeline empty]\n", "main.conf:5: ", "'input' is missing"},
        {CAMERA "[pipeline p]\ninput = camrea\n", "main.conf:6: ", "nearest is 'camera'"},
        {SPECTRA, "main.conf:2: ", "add [input camera]"},
        {CAMERA SPECTRA "[pipeline p]\ninput = p\n", "main.conf:8: ", "circle: p reads p"},
        {CAMERA SPECTRA "window = 3.txt\nhop = 1\n",
         "main.conf:7: ", "3 entries, and a line has 4"},
        {CAMERA SPECTRA "window = bad.txt\n", "main.conf:7: ", "bad.txt: line 2: 'x'"},
    };

    write_file("3.txt", "1 2 3\n");
    write_file("bad.txt", "1\nx\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(load(cases[i][0]) < 0, "%s", cases[i][0]);
        ck_assert_msg(strstr(error.text, cases[i][1]) == error.text, "%s", error.text);
        assert_mentions(error.text, cases[i][2]);
        ck_assert_ptr_null(config);
    }
    ck_assert_int_lt(config_load(NULL, "lost.conf", &config, &error), 0);
    assert_mentions(error.text, "lost.conf: cannot open");
}
END_TEST

START_TEST(drop_ins_override_keys_in_order_of_name)
{
    ck_assert_int_eq(mkdir("conf.d", 0700), 0);
    write_file("conf.d/20-b.conf", "[input camera]\nsamples = 3\n");
    write_file("conf.d/10-a.conf", "[input camera]\nsamples = 9\n" SPECTRA "window = w.txt\n");
    write_file("conf.d/w.txt", "1 2 3\n");
    write_file("conf.d/30-c.conf.bak", "nonsense");
    write_file("conf.d/.hidden.conf", "nonsense");
    loads(CAMERA);
    ck_assert(config->stream_count == 2 && config->streams[0].geometry.samples == 3);
    ck_assert_uint_eq(config->streams[0].geometry.lines, 2);

    write_file("conf.d/20-b.conf", "lines = 3\n");
    ck_assert_int_lt(load(CAMERA), 0);
    assert_mentions(error.text, "conf.d/20-b.conf:1: 'lines' comes before any section");
    write_file("conf.d/20-b.conf", "");
    ck_assert_int_lt(load(CAMERA), 0);
    assert_mentions(error.text, "conf.d/10-a.conf:5: [pipeline spectra]: window");
}
END_TEST

static int load_many(int streams, int awaited)
{
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    int result;

    fputs(CAMERA "wait_for =", file);
    for (int i = 0; i < awaited; i++)
        fprintf(file, " recorder-%d", i);
    for (int i = 1; i < streams; i++)
        fprintf(file, "\n[pipeline p%d]\ninput = camera", i);
    fclose(file);
    result = load(text);
    free(text);
    return result;
}

START_TEST(limits_are_reached_and_not_passed)
{
    ck_assert_int_eq(load_many(64, 32), 0);
    ck_assert(config->stream_count == 64 && config->streams[0].settings->wait_for.count == 32);
    ck_assert_int_lt(load_many(65, 1), 0);
    assert_mentions(error.text, "limit of 64 streams");
    ck_assert_int_lt(load_many(1, 33), 0);
    assert_mentions(error.text, "limit is 32");
}
END_TEST

START_TEST(written_settings_read_back_the_same)
{
    const char *awkward = "a \"b\" ;c #d\n[e].txt";
    struct daemon_settings daemon;
    FILE *file;

    ck_assert_int_eq(mkdir("private", 0700), 0);
    file = fopen("private/main.conf", "we");
    ck_assert_ptr_nonnull(file);
    daemon_settings_init(&daemon);
    write_file(awkward, "0.1+0.30000000000000004j 2 3\n");
    write_file("nm.txt", "800 810 830\n");
    ck_assert_int_eq(settings_set(&daemon.base, "cpus", "0-99", NULL, &error), 0);
    ck_assert_int_eq(settings_set(&pipeline.base, "fixed_pattern", awkward, ".", &error), 0);
    set_keys("format=S24_LE samples=3 lines=2 channels=2 gain=0.1,1e-7 full_scale=auto input=in "
             "resample=wavelength:nm.txt window=tukey:0.1 bins=1: consumers=LAB\\ann,@a=b:[c]");
    ck_assert_int_eq(settings_write(&daemon.base, NULL, "private", file, &error), 0);
    ck_assert_int_eq(settings_write(&input.base, "in", "private", file, &error), 0);
    ck_assert_int_eq(settings_write(&pipeline.base, "out", "private", file, &error), 0);
    ck_assert_int_lt(settings_write(&pipeline.base, "a]\n[b", "private", file, &error), 0);
    fclose(file);
    ck_assert_msg(config_load(NULL, "private/main.conf", &config, &error) == 0, "%s", error.text);
    assert_same(&config->daemon.base, &daemon.base);
    assert_same(&config->streams[0].input.base, &input.base);
    assert_same(&config->streams[1].pipeline.base, &pipeline.base);
    settings_free(&daemon.base);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("config", &tests);

    tcase_add_checked_fixture(tests, NULL, release_config);
    tcase_add_test(tests, inputs_come_first_and_pipelines_are_compiled);
    tcase_add_test(tests, a_config_needs_no_streams);
    tcase_add_test(tests, a_file_may_be_typed_and_saved_in_any_ordinary_way);
    tcase_add_test(tests, files_that_were_joined_may_each_begin_with_a_byte_order_mark);
    tcase_add_test(tests, long_lines_and_names_are_not_cut);
    tcase_add_test(tests, every_error_starts_with_its_file_and_line);
    tcase_add_test(tests, drop_ins_override_keys_in_order_of_name);
    tcase_add_test(tests, limits_are_reached_and_not_passed);
    tcase_add_test(tests, written_settings_read_back_the_same);
    return suite;
}
