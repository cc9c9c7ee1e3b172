/* The keys of the steps across lines, channels and frames: shapes, tables, axes and refusals. */
#include "tests/unit/settings/support.h"

#include "common/recipe/describe.h"

#include <math.h>

#define LIGHT 299792458.0
#define RADAR "format=cs16 samples=128 lines=64 channels=8 sample_rate=4e6 "
#define FMCW RADAR "chirp_slope=60e12 center_frequency=77e9 line_rate=5000 "
#define PAIRS "average=4 average_mode=pulse-pair "

/* NULL where the description has no such part. */
static json_t *described(const char *assignments, const char *part)
{
    compiles(assignments);

    json_t *description = describe_pipeline("results", &input, &pipeline);
    json_t *value = json_incref(json_object_get(description, part));

    json_decref(description);
    return value;
}

static const struct {
    const char *keys;
    uint32_t lines;
    uint32_t channels;
    uint32_t samples;
    bool has_frame_stage;
    bool whole_frames;
} shapes[] = {
    {"line_window=rect max_detections=3 band_mode=max repeat_mode=max", 20, 1, 5, false, false},
    {"line_fft=auto", 20, 1, 5, true, true},
    {"line_fft=auto keep_lines=2:9", 7, 1, 5, true, true},
    {"line_fft=64 average=4", 16, 1, 5, true, true},
    {"channels=3 channel_fft=16", 20, 16, 5, true, false},
    {"channels=3 channel_fft=16 combine=sum", 20, 1, 5, true, false},
    {"flip=odd", 20, 1, 5, true, true},
    {"scan=sinusoid average=3", 7, 1, 5, true, true},
    {"repeats=4 average=5 volume=12", 4, 1, 5, true, true},
    {"channels=2 bands=0:2,1:5,3:4", 20, 2, 3, true, false},
    {"scale=phase", 20, 1, 5, true, false},
    {PAIRS "length=4", 10, 1, 3, true, false},
    {"channels=4 detect=above:1", 256, 1, 5, true, false},
    {"samples=64 line_fft=auto detect=cfar:1,2,10 max_detections=7", 7, 1, 5, true, true},
};

START_TEST(each_step_shapes_the_results)
{
    compiles(shapes[_i].keys);
    ck_assert_uint_eq(recipe->contract.output.lines, shapes[_i].lines);
    ck_assert_uint_eq(recipe->contract.output.channels, shapes[_i].channels);
    ck_assert_uint_eq(recipe->contract.output.samples, shapes[_i].samples);
    ck_assert_int_eq(recipe_has_frame_stage(recipe), shapes[_i].has_frame_stage);
    ck_assert_int_eq(recipe->contract.whole_frames, shapes[_i].whole_frames);
}
END_TEST

static const struct {
    const char *keys;
    const char *axis;
    const char *unit;
    double first;
    double step;
    int count;
} axes[] = {
    {FMCW, "axis", "m", 0, LIGHT * 4e6 / (2 * 60e12 * 128), 128},
    {FMCW "fft_size=256 bins=10:30", "axis", "m", 10 * LIGHT * 4e6 / (2 * 60e12 * 256),
     LIGHT * 4e6 / (2 * 60e12 * 256), 20},
    {FMCW "format=s16 crop=0:100", "axis", "m", 0, LIGHT * 4e6 / (2 * 60e12 * 100), 51},
    {FMCW "line_fft=auto", "line_axis", "m/s", -2500 * LIGHT / (2 * 77e9),
     5000.0 / 64 * LIGHT / (2 * 77e9), 64},
    {RADAR "line_rate=650 line_fft=65", "line_axis", "Hz", -320, 10, 65},
    {RADAR "line_rate=640 line_fft=auto average=4", "line_axis", "Hz", -305, 40, 16},
    {RADAR "line_fft=auto", "line_axis", "bin", -32, 1, 64},
    {RADAR "line_rate=100 average=4", "line_axis", "s", 0, 0.04, 16},
    {"sample_rate=80 length=16 hop=4", "line_axis", "s", 0, 0.05, 40},
    {RADAR "channel_fft=9", "channel_axis", "bin", -4, 1, 9},
    {RADAR "line_fft=auto detect=above:1", "line_axis", "bin", -32, 1, 64},
    /* 1/800 - 1/1000 is 1/4000 nm. */
    {"samples=101 wavelengths=800:1000", "axis", "um", 0, 100 * 4.0 / (2 * 101), 51},
    {"samples=101 wavelengths=1000:800 fft_size=200 refractive_index=1.25 bins=5:", "axis", "um", 4,
     0.8, 96},
};

START_TEST(axes_follow_their_formulas)
{
    json_t *axis = described(axes[_i].keys, axes[_i].axis);
    double tolerance = 1e-12 * (fabs(axes[_i].first) + axes[_i].step);

    ck_assert_pstr_eq(json_string_value(json_object_get(axis, "unit")), axes[_i].unit);
    ck_assert_double_eq_tol(json_real_value(json_object_get(axis, "first")), axes[_i].first,
                            tolerance);
    ck_assert_double_eq_tol(json_real_value(json_object_get(axis, "step")), axes[_i].step,
                            tolerance);
    ck_assert_int_eq(json_integer_value(json_object_get(axis, "count")), axes[_i].count);
    ck_assert(json_is_null(json_object_get(axis, "wrap")));
    json_decref(axis);
}
END_TEST

START_TEST(an_axis_that_is_not_known_is_left_out)
{
    ck_assert_ptr_null(described("", "line_axis"));
    ck_assert_ptr_null(described("line_rate=100 flip=odd", "line_axis"));
    ck_assert_ptr_null(described("line_rate=100 average=all", "line_axis"));
    ck_assert_ptr_null(described("channels=2", "channel_axis"));
    ck_assert_ptr_null(described("channel_fft=4 combine=sum", "channel_axis"));
    ck_assert_ptr_null(described("", "detections"));
}
END_TEST

static const char *const descriptions[][3] = {
    {"", "quantity", "'magnitude'"},
    {PAIRS, "quantity", "'phase'"},
    {PAIRS "scale=complex", "format", "'cf32'"},
    {"repeats=2 repeat_mode=speckle", "quantity", "'speckle'"},
    {"repeats=2 repeat_mode=decorrelation", "quantity", "'decorrelation'"},
    {"scale=db detect=above:3", "quantity", "'db'"},
    {"", "group", "1"},
    {"repeats=6", "group", "6"},
    {"bands=0:2,2:5", "axis",
     "{'unit': 'bin', 'count': 2, 'centers': [0.5, 3.0], 'edges': [[0.0, 2.0], [2.0, 5.0]]}"},
    {"sample_rate=80 bands=10:25", "axis",
     "{'unit': 'Hz', 'count': 1, 'centers': [17.5], 'edges': [[10.0, 25.0]]}"},
    {"channels=3 line_fft=32 detect=above:1", "detections",
     "{'columns': ['line', 'channel', 'bin', 'level', 'threshold'], 'lines': 32, 'channels': 3, "
     "'samples': 5}"},
};

START_TEST(results_are_described)
{
    assert_json(described(descriptions[_i][0], descriptions[_i][1]), descriptions[_i][2]);
}
END_TEST

/* Bins are 10 Hz wide, and lie about their frequency. */
static const struct {
    const char *keys;
    struct bin_band band;
} bands[] = {
    {"bands=1:4", {1, 3, 1, 1, .gain = 1}},
    {"bands=1.25:1.75 band_mode=mean", {1, 1, 0.5F, .gain = 2}},
    {"sample_rate=80 bands=10:32", {1, 3, 0.5F, 0.7F, .gain = 1}},
    {"sample_rate=80 bands=5:25 band_mode=mean", {1, 2, 1, 1, .gain = 0.5}},
    {"sample_rate=80 bins=2: bands=25:45", {1, 2, 1, 1, .gain = 1}},
    {"sample_rate=80 spectrum=full bands=-15:15", {7, 3, 1, 1, .gain = 1}},
    {"sample_rate=80 bands=5:25 normalize=density", {1, 2, 1, 1, .gain = 10}},
    /* Hann passes the noise of one and a half bins. */
    {"sample_rate=80 bands=5:25 normalize=rms", {1, 2, 1, 1, .gain = 1 / 1.5}},
};

START_TEST(a_bin_counts_by_its_share_of_a_band)
{
    const struct bin_band *expected = &bands[_i].band;

    compiles(bands[_i].keys);

    const struct bin_band *band = recipe_at(recipe, recipe->bands.table);

    ck_assert_uint_eq(band->first, expected->first);
    ck_assert_uint_eq(band->count, expected->count);
    ck_assert_float_eq_tol(band->first_share, expected->first_share, 1e-6F);
    if (band->count > 1)
        ck_assert_float_eq_tol(band->last_share, expected->last_share, 1e-6F);
    ck_assert_double_eq_tol(band->gain, expected->gain, 1e-6);
}
END_TEST

START_TEST(tables_must_fit_what_they_are_for)
{
    write_file("three.txt", "1\n2\n3\n");
    compiles("lines=3 line_fft=4 line_window=table:three.txt");
    ck_assert_uint_eq(recipe->contract.min_lines, 3);
    compiles("bins=0:3 detect=mask:three.txt");
    compiles("bands=0:1,1:2,2:5 detect=mask:three.txt");
    compiles("samples=4 bins=1: detect=mask:three.txt");
    ck_assert_float_eq(*(const float *)recipe_at(recipe, recipe->detect.mask), 2);
    ck_assert_int_eq(compile("line_fft=auto line_window=table:three.txt"), -EINVAL);
    assert_mentions(error.text, "the table has 3 entries, and a frame has 20 lines");
    ck_assert_int_eq(compile("detect=mask:three.txt"), -EINVAL);
    assert_mentions(error.text, "the mask has 3 entries, and a line of results has 5");
    write_file("balanced.txt", "1\n-1\n");
    ck_assert_int_eq(compile("lines=2 line_fft=auto line_window=table:balanced.txt normalize=rms"),
                     -EINVAL);
    assert_mentions(error.text, "this window sums to zero");
}
END_TEST

static const struct refusal refusals[] = {
    {"chirp_slope=1e12", "chirp_slope", "needs a sample_rate"},
    {"chirp_slope=1e12 sample_rate=1 wavelengths=1:2", "chirp_slope", "remove one"},
    {"chirp_slope=1e12 sample_rate=1 spectrum=centered", "spectrum", "every bin is a distance"},
    {"line_fft=19", "line_fft", "less than the 20 lines"},
    {"line_fft=auto hop=4", "line_fft", "one continuous signal"},
    {"line_fft=auto samples=1 lines=16777217", "line_fft", "over the limit"},
    {"line_fft=16777216 samples=128", "line_fft", "GiB are over the limit"},
    {"line_fft=32 average=5", "average", "must divide a frame's 32 lines"},
    {"line_fft=auto average=all", "average", "cannot cross frames"},
    {"channels=4 transmitters=2", "transmitters", "needs line_fft"},
    {"channels=4 transmitters=3 line_fft=auto", "transmitters", "cannot share 4 channels"},
    {"channels=4 channel=0,1,2 transmitters=2 line_fft=auto", "transmitters", "share 3 channels"},
    {"channels=4 channel_fft=3", "channel_fft", "less than the 4 channels"},
    {"flip=odd line_fft=auto", "flip", "Doppler bins"},
    {"scan=sinusoid line_fft=auto", "scan", "Doppler bins"},
    {"flip=even length=16", "flip", "one continuous signal"},
    {"scan=sinusoid scale=complex", "scan", "leaves only power"},
    {"combine=sum scale=phase", "combine", "leaves only power"},
    {"average=2 scale=phase", "average", "leaves only power"},
    {"repeats=2 scale=complex", "repeats", "leaves only power"},
    {"bands=0:2 scale=phase", "bands", "leaves only power"},
    {"average_mode=pulse-pair", "average_mode", "needs average = 2 or more"},
    {PAIRS "combine=sum", "average_mode", "combine leaves only power"},
    {PAIRS "repeats=2", "repeats", "would lose the phase"},
    {PAIRS "bands=0:2 band_mode=max", "band_mode", "use mean"},
    {"repeat_mode=speckle", "repeat_mode", "needs repeats = 2 or more"},
    {"repeats=4 volume=10", "repeats", "does not divide volume = 10"},
    {"repeats=2 average=3", "average", "must divide a frame's 20 lines"},
    {"repeats=2 hop=4", "repeats", "one continuous signal"},
    {"repeats=2 repeat_mode=decorrelation scale=db", "scale", "plain ratio"},
    {"repeats=512 samples=8192 lines=1024", "repeats", "the spectra of a group"},
    {"bands=2:9", "bands", "reaches from 0 to 5"},
    {"sample_rate=80 bands=-30:-20", "bands", "the unit is Hz"},
    {"detect=above:1 scale=complex", "detect", "compares levels"},
    {PAIRS "detect=above:1", "detect", "a phase result"},
    {"detect=above:1 output=u8 range=0:1", "output", "detections are f32"},
    {"detect=above:1 samples=1 lines=16777217", "detect", "at most 16777216"},
    {"detect=cfar:1,2", "detect", "GUARD,TRAIN,DB"},
    {"detect=cfar:1,0,10", "detect", "GUARD,TRAIN,DB"},
    {"detect=cfar:-1,2,10", "detect", "GUARD,TRAIN,DB"},
    {"detect=cfar:1.5,2,10", "detect", "GUARD,TRAIN,DB"},
    {"detect=cfar:1,64,10 line_fft=auto", "detect", "with line_fft is 64"},
    {"detect=cfar:1,4096,10", "detect", "the limit is 4096"},
    {"detect=cfar:1,2,201", "detect", "-200 and 200"},
    {"detect=cfar:4,2,10", "detect", "leave none to train on"},
};

START_TEST(settings_that_mean_nothing_together_are_refused_with_the_reason)
{
    assert_refusal(compile(refusals[_i].keys), &refusals[_i]);
}
END_TEST

START_TEST(values_that_are_no_such_setting_are_refused)
{
    static const char *const cases[][2] = {
        {"line_fft", "0"},
        {"line_fft", "2.5"},
        {"line_fft", "yes"},
        {"transmitters", "0"},
        {"channel_fft", "0"},
        {"repeats", "0"},
        {"repeats", "513"},
        {"flip", "both"},
        {"bands", "3"},
        {"bands", "3:"},
        {"bands", "4:3"},
        {"bands", "1:2,,3:4"},
        {"bands", "1:nan"},
        {"detect", "above"},
        {"detect", "above:inf"},
        {"detect", "cfar:a,b,c"},
        {"max_detections", "0"},
        {"max_detections", "65537"},
        {"refractive_index", "0.5"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_value_is_refused(cases[i][0], cases[i][1]);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("frame steps", &tests);

    tcase_add_loop_test(tests, each_step_shapes_the_results, 0, COUNT_OF(shapes));
    tcase_add_loop_test(tests, axes_follow_their_formulas, 0, COUNT_OF(axes));
    tcase_add_test(tests, an_axis_that_is_not_known_is_left_out);
    tcase_add_loop_test(tests, results_are_described, 0, COUNT_OF(descriptions));
    tcase_add_loop_test(tests, a_bin_counts_by_its_share_of_a_band, 0, COUNT_OF(bands));
    tcase_add_test(tests, tables_must_fit_what_they_are_for);
    tcase_add_loop_test(tests, settings_that_mean_nothing_together_are_refused_with_the_reason, 0,
                        COUNT_OF(refusals));
    tcase_add_test(tests, values_that_are_no_such_setting_are_refused);
    return suite;
}
