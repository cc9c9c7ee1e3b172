/* What `transform = none` takes over from the pipeline whose bins it reads. */
#include "tests/unit/settings/support.h"

#include "common/recipe/source.h"

#define BINS "sample_rate=80 channels=2 "
#define BANDS "samples=4800 sample_rate=48000 bands=octave "
#define DOPPLER "lines=8 line_rate=80 line_fft=auto "

static struct outline outline;

/* Compiles the reader into `recipe` and `outline`. */
static int read_bins(const char *source_keys, const char *reader_keys)
{
    struct input_settings results;

    compiles(source_keys);
    free(recipe);
    recipe = NULL;
    ck_assert_msg(recipe_source(&input, &pipeline, &results, &error) == 0, "%s", error.text);

    /* The results point into the source's settings. */
    struct pipeline_settings source = pipeline;

    pipeline_settings_init(&pipeline);
    set_keys("transform=none");
    set_keys(reader_keys);

    int result = recipe_compile(&results, &pipeline, &recipe, &blamed, &error);

    if (result == 0)
        result = recipe_outline(&results, &pipeline, &outline, &blamed, &error);
    settings_free(&pipeline.base);
    pipeline = source;
    return result;
}

static void reads(const char *source_keys, const char *reader_keys)
{
    ck_assert_msg(read_bins(source_keys, reader_keys) == 0, "%s: %s", reader_keys, error.text);
}

/* The source's keys, the reader's, and what its results hold. */
static const char *const quantities[][3] = {
    {"", "", "magnitude"},
    {"scale=power", "average=2", "power"},
    {"scale=db", "", "db"},
    {"scale=db", "scale=magnitude", "magnitude"},
    {"scale=complex", "", "magnitude"},
    {"scale=complex", "scale=phase", "phase"},
    {BINS "scale=complex normalize=density", "", "power"},
    {BINS "scale=complex", "combine=h1", "complex"},
    {BINS "scale=complex", "combine=stokes", "stokes"},
    {BINS "scale=db", "average=2 average_mode=kurtosis", "kurtosis"},
    {BINS "combine=h1", "scale=db", "db"},
    {BINS "combine=cross scale=db", "bands=5:25", "db"},
    {BINS "combine=coherence average=2", "average=2 average_mode=min", "coherence"},
    {"", "line_fft=auto scale=complex", "complex"},
};

START_TEST(a_reader_keeps_the_scale_of_its_source_unless_it_has_its_own)
{
    reads(quantities[_i][0], quantities[_i][1]);
    ck_assert_str_eq(outline.quantity, quantities[_i][2]);
}
END_TEST

START_TEST(decibels_are_read_against_the_reference_of_their_source)
{
    reads("scale=db db_reference=2e-5", "");
    ck_assert_float_eq(recipe->bypass.db_reference, 2e-5F);
    ck_assert_double_eq(recipe->scale.db_reference, 2e-5);
    reads("scale=db db_reference=2e-5", "db_reference=3");
    ck_assert_float_eq(recipe->bypass.db_reference, 2e-5F);
    ck_assert_double_eq(recipe->scale.db_reference, 3);
}
END_TEST

static const struct {
    const char *source;
    const char *reader;
    const char *unit;
    uint32_t count;
    double first; /* position */
    double last;
} axes[] = {
    {BINS, "", "Hz", 5, 0, 40},
    {BINS "bins=1:", "crop=1:4 bins=1:", "Hz", 2, 30, 40},
    {BINS "format=cs8 center_frequency=1000", "span=980:1000", "Hz", 2, 980, 990},
    {BINS "format=cs8 spectrum=full", "", "Hz", 8, 0, -10},
    {BINS "format=cs8 spectrum=full", "crop=5:7", "Hz", 2, -30, -20},
    {"sample_rate=8 chirp_slope=299792458", "span=0.4:1.1", "m", 2, 0.5, 1},
    {BINS "bands=0:10,10:30,30:40", "bins=1:", "Hz", 2, 20, 35},
    {BINS "bands=0:10,10:30,30:40", "span=0:30", "Hz", 2, 5, 20},
    {BANDS, "span=1000:5000", "Hz", 3, 1000, 3981.0717},
    {"samples=4800 sample_rate=48000", "bands=octave", "Hz", 11, 15.848932, 15848.932},
};

START_TEST(a_reader_keeps_the_axis_of_its_source)
{
    reads(axes[_i].source, axes[_i].reader);
    ck_assert_str_eq(outline.shape.axis.unit, axes[_i].unit);
    ck_assert_uint_eq(outline.contract.output.samples, axes[_i].count);
    ck_assert_double_eq_tol(axis_position(&outline.shape.axis, 0), axes[_i].first, 1e-4);
    ck_assert_double_eq_tol(axis_position(&outline.shape.axis, axes[_i].count - 1), axes[_i].last,
                            1e-4);
}
END_TEST

START_TEST(lines_keep_their_times_or_doppler_frequencies)
{
    const struct axis *lines = &outline.shape.line_axis;

    reads("sample_rate=80 hop=4 average=2", "average=5");
    ck_assert_str_eq(lines->unit, "s");
    ck_assert_double_eq_tol(lines->step, 0.5, 1e-12);
    reads(DOPPLER, "keep_lines=2:6");
    ck_assert_str_eq(lines->unit, "Hz");
    ck_assert_double_eq(lines->first, -20);
    reads(DOPPLER, "average=2");
    ck_assert_double_eq(lines->first, -35);
    ck_assert_double_eq(lines->step, 20);
    reads(DOPPLER, "average=3");
    ck_assert_ptr_null(lines->unit);
}
END_TEST

START_TEST(bands_and_weights_are_those_that_the_source_would_have)
{
    static const struct {
        const char *source;
        double gain;
    } cases[] = {
        {BINS "normalize=density", 10},
        {BINS "normalize=rms scale=db", 1 / 1.5}, /* Hann passes the noise of 1.5 bins */
        {BINS "normalize=rms window=rect scale=complex", 1},
        {BINS "normalize=density combine=h1", 1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        reads(cases[i].source, "bands=5:25");
        ck_assert_double_eq_tol(
            ((const struct bin_band *)recipe_at(recipe, recipe->bands.table))->gain, cases[i].gain,
            1e-12);
    }
    reads(BANDS, "span=900:1100 weighting=velocity");
    ck_assert_float_eq_tol(*(const float *)recipe_at(recipe, recipe->weighting.gains),
                           (float)(1 / (2000 * M_PI)), 1e-10F);
}
END_TEST

static const struct {
    const char *source;
    struct refusal reader;
} refusals[] = {
    {"scale=phase", {"", "transform", "phases or products"}},
    {BINS "combine=stokes", {"", "transform", "phases or products"}},
    {BINS "combine=cross", {"", "transform", "phases or products"}},
    {BINS, {"combine=h1", "combine", "it needs scale = complex"}},
    {BINS "scale=db", {"scale=complex", "input", "the source gives only levels"}},
    {BINS "scale=power", {"background=frame-mean", "background", "subtracts from magnitudes"}},
    {BINS "channel_fft=4 scale=complex", {"combine=cross", "combine", "made them angles"}},
    {BINS "combine=coherence average=2", {"weighting=a", "weighting", "plain ratio"}},
    {BINS "combine=coherence average=2", {"scale=db", "scale", "plain ratio"}},
    {"average=2 average_mode=kurtosis", {"line_fft=auto", "line_fft", "plain ratio"}},
    {BANDS, {"bands=100:1000", "bands", "made bands of them"}},
    {BINS "bands=0:10,30:40,10:20", {"span=0:20", "span", "do not follow each other"}},
    {"", {"bands=octave", "bands", "needs an axis in Hz"}},
};

START_TEST(what_the_source_does_not_give_is_refused_with_the_reason)
{
    assert_refusal(read_bins(refusals[_i].source, refusals[_i].reader.keys), &refusals[_i].reader);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("bypass", &tests);

    tcase_add_loop_test(tests, a_reader_keeps_the_scale_of_its_source_unless_it_has_its_own, 0,
                        COUNT_OF(quantities));
    tcase_add_test(tests, decibels_are_read_against_the_reference_of_their_source);
    tcase_add_loop_test(tests, a_reader_keeps_the_axis_of_its_source, 0, COUNT_OF(axes));
    tcase_add_test(tests, lines_keep_their_times_or_doppler_frequencies);
    tcase_add_test(tests, bands_and_weights_are_those_that_the_source_would_have);
    tcase_add_loop_test(tests, what_the_source_does_not_give_is_refused_with_the_reason, 0,
                        COUNT_OF(refusals));
    return suite;
}
