/* The JSON description of a stream. */
#include "tests/unit/settings/support.h"

#include "common/recipe/describe.h"
#include "common/recipe/described.h"

static json_t *part_of_description(const char *assignments, const char *part)
{
    json_t *description;
    json_t *value;

    ck_assert_msg(compile(assignments) == 0, "%s", error.text);
    description = describe_pipeline("spectra", &input, &pipeline);
    value = json_incref(json_object_get(description, part));
    json_decref(description);
    return value;
}

START_TEST(the_axis_is_that_of_rfftfreq_fftfreq_and_fftshift)
{
    static const char *const cases[][2] = {
        {"", "{'unit': 'bin', 'first': 0.0, 'step': 1.0, 'count': 5, 'wrap': null}"},
        {"format=cu8 center_frequency=9",
         "{'unit': 'bin', 'first': -4.0, 'step': 1.0, 'count': 8, 'wrap': null}"},
        {"spectrum=full", "{'unit': 'bin', 'first': 0.0, 'step': 1.0, 'count': 8, 'wrap': null}"},
        {"sample_rate=80 resample=poly:0,3",
         "{'unit': 'bin', 'first': 0.0, 'step': 1.0, 'count': 5, 'wrap': null}"},
        {"sample_rate=80 fft_size=16 bins=8:",
         "{'unit': 'Hz', 'first': 40.0, 'step': 5.0, 'count': 1, 'wrap': null}"},
        {"sample_rate=70 samples=7 format=cu8 center_frequency=1000",
         "{'unit': 'Hz', 'first': 970.0, 'step': 10.0, 'count': 7, 'wrap': null}"},
        {"sample_rate=80 format=cu8 bins=5:7",
         "{'unit': 'Hz', 'first': 10.0, 'step': 10.0, 'count': 2, 'wrap': null}"},
        {"sample_rate=80 spectrum=full bins=1:",
         "{'unit': 'Hz', 'first': 10.0, 'step': 10.0, 'count': 7, "
         "'wrap': {'index': 3, 'first': -40.0}}"},
        {"sample_rate=70 samples=7 spectrum=full center_frequency=100",
         "{'unit': 'Hz', 'first': 100.0, 'step': 10.0, 'count': 7, "
         "'wrap': {'index': 4, 'first': 70.0}}"},
        {"sample_rate=80 spectrum=full bins=4:",
         "{'unit': 'Hz', 'first': -40.0, 'step': 10.0, 'count': 4, 'wrap': null}"},
        {"sample_rate=80 spectrum=full bins=:4",
         "{'unit': 'Hz', 'first': 0.0, 'step': 10.0, 'count': 4, 'wrap': null}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_json(part_of_description(cases[i][0], "axis"), cases[i][1]);
}
END_TEST

START_TEST(a_reader_is_described_with_its_lineage_and_compiles_again_from_that)
{
    struct pipeline_settings reader;
    struct described *described;

    compiles("input=mic sample_rate=80 volume=6 repeats=2 average=4 bins=1:3");
    pipeline_settings_init(&reader);
    ck_assert_int_eq(settings_set(&reader.base, "input", "spectra", NULL, &error), 0);
    ck_assert_int_eq(settings_set(&reader.base, "transform", "none", NULL, &error), 0);
    json_t *description =
        describe_lineage("copy", &(struct lineage){&input, {&pipeline, &reader}, 2});

    assert_json(json_incref(json_object_get(described_root(description), "name")), "'mic'");
    ck_assert_int_eq(described_read(description, &described, &error), 0);
    ck_assert(described->input.samples == 2 && described->input.lines == 5);
    ck_assert(described->input.volume == 6 && described->input.sample_rate == 0);
    ck_assert_double_eq_tol(described->input.line_rate, 80.0 / 8 / 4, 1e-12);
    json_t *results = describe_results(&described->input, described->pipeline);

    assert_json(json_incref(json_object_get(results, "group")), "2");
    assert_json(json_incref(json_object_get(results, "axis")),
                "{'unit': 'Hz', 'first': 10.0, 'step': 10.0, 'count': 2, 'wrap': null}");
    json_decref(results);
    described_free(described);
    json_object_del(description, "settings");
    ck_assert_int_lt(described_read(description, &described, &error), 0);
    json_decref(description);
}
END_TEST

START_TEST(a_pipeline_is_described_with_its_input)
{
    json_t *source = part_of_description("input=camera format=mono12p", "input");

    assert_json(json_incref(json_object_get(source, "name")), "'camera'");
    assert_json(json_incref(json_object_get(json_object_get(source, "settings"), "format")),
                "'mono12p'");
    json_decref(source);
    assert_json(part_of_description("scale=complex", "format"), "'cf32'");
    assert_json(part_of_description("channels=3", "frame_bytes"), "1200");
}
END_TEST

START_TEST(an_input_is_described_by_its_frames)
{
    json_t *description;

    ck_assert_int_eq(compile("format=mono12p samples=3 lines=3"), 0);
    description = describe_input("camera", &input, &recipe->contract.input);
    ck_assert_int_eq(json_object_del(description, "settings"), 0);
    assert_json(description,
                "{'name': 'camera', 'kind': 'input', 'generation': 0, 'format': 'mono12p', "
                "'samples': 3, 'lines': 3, 'channels': 1, 'layout': 'interleaved', "
                "'line_bits': 36, 'frame_bytes': 14}");
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("describe", &tests);

    tcase_add_test(tests, the_axis_is_that_of_rfftfreq_fftfreq_and_fftshift);
    tcase_add_test(tests, a_pipeline_is_described_with_its_input);
    tcase_add_test(tests, a_reader_is_described_with_its_lineage_and_compiles_again_from_that);
    tcase_add_test(tests, an_input_is_described_by_its_frames);
    return suite;
}
