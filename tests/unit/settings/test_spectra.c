/* Filter banks, spans, weights, standard bands and statistics: shapes, tables, axes and refusals.
 */
#include "tests/unit/settings/support.h"

#include <math.h>

#define TWO "channels=2 average=4 "
#define AUDIO "samples=48000 lines=1 sample_rate=48000 "

/* Of the results. */
static const struct {
    const char *keys;
    uint32_t channels;
    uint32_t samples;
    const char *format;
    const char *quantity;
    uint32_t numbers; /* that an open run keeps for each cell */
    bool has_frame_stage;
} shapes[] = {
    {"polyphase=4", 1, 5, "f32", "magnitude", 1, false},
    {"polyphase=4 length=6 fft_size=16", 1, 9, "f32", "magnitude", 1, false},
    {"transform=none", 1, 8, "f32", "magnitude", 1, false},
    {"transform=none format=cs8 crop=2:7 scale=complex", 1, 5, "cf32", "complex", 1, false},
    {"sample_rate=8 weighting=a average=2", 1, 5, "f32", "magnitude", 1, false},
    {"combine=cross", 1, 5, "cf32", "complex", 2, true},
    {TWO "combine=cross bands=0:2 scale=phase", 2, 1, "f32", "phase", 2, true},
    {TWO "combine=h1", 2, 5, "cf32", "complex", 3, true},
    {TWO "combine=h1 scale=db", 2, 5, "f32", "db", 3, true},
    {TWO "combine=coherence channels=5", 5, 5, "f32", "coherence", 4, true},
    {TWO "combine=stokes", 4, 5, "f32", "stokes", 1, true},
    {TWO "combine=stokes channels=7 channel=6,2 scale=db", 4, 5, "f32", "db", 1, true},
    {TWO "average_mode=min", 2, 5, "f32", "magnitude", 1, true},
    {"average_mode=min scale=complex", 1, 5, "cf32", "complex", 1, false},
    {TWO "average_mode=kurtosis combine=sum", 1, 5, "f32", "kurtosis", 2, true},
};

START_TEST(each_step_shapes_the_results)
{
    struct outline outline = outline_of(shapes[_i].keys);

    ck_assert_uint_eq(outline.contract.output.channels, shapes[_i].channels);
    ck_assert_uint_eq(outline.contract.output.samples, shapes[_i].samples);
    ck_assert_str_eq(format_name(outline.contract.output.format), shapes[_i].format);
    ck_assert_str_eq(outline.quantity, shapes[_i].quantity);
    ck_assert_uint_eq(outline.contract.sums.numbers, shapes[_i].numbers);
    ck_assert_int_eq(recipe_has_frame_stage(recipe), shapes[_i].has_frame_stage);
}
END_TEST

START_TEST(a_filter_bank_has_long_lines_and_the_bins_and_times_of_short_ones)
{
    struct outline outline = outline_of("polyphase=3 sample_rate=80");

    ck_assert_uint_eq(outline.contract.length, 24);
    ck_assert_uint_eq(outline.contract.hop, 8);
    ck_assert(outline.contract.continuous);
    ck_assert_double_eq(outline.shape.axis.step, 10);
    ck_assert_double_eq(outline.shape.line_axis.step, 0.1);
    ck_assert_double_eq(outline_of("polyphase=3 line_rate=50").shape.line_axis.step, 0.02);
    ck_assert_double_eq(outline_of("polyphase=3 sample_rate=80 hop=2").shape.line_axis.step, 0.025);
}
END_TEST

START_TEST(a_filter_bank_shapes_its_window_with_a_sinc)
{
    /* scipy.signal.get_window("hamming", 6) * np.sinc((np.arange(6) + 0.5) / 2 - 1.5) */
    static const float expected[] = {-0.01440506F, 0.09303269F, 0.69324357F,
                                     0.90031632F,  0.23108119F, -0.05581961F};

    compiles("samples=2 polyphase=3 window=hamming normalize=amplitude");
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_float_eq_tol(((const float *)recipe_at(recipe, recipe->window.table))[i],
                               expected[i], 1e-7F);
    ck_assert_float_eq_tol(1 / recipe->normalize.edge_gain, 1.8474491F, 1e-6F);
}
END_TEST

#define IQ "format=cs16 sample_rate=80 "

static const struct {
    const char *keys;
    uint32_t first_bin; /* of the transform */
    uint32_t count;
    double position;
} spans[] = {
    {"span=1:4", 1, 3, 1},
    {"span=0.5:99", 1, 4, 1},
    {"sample_rate=80 span=10:30", 1, 2, 10},
    {"sample_rate=80 span=10.001:30.001", 2, 2, 20},
    {"sample_rate=80 span=-1e19:1e19", 0, 5, 0},
    {"sample_rate=80 fft_size=16 span=10:30", 2, 4, 10},
    {"sample_rate=80 polyphase=4 span=35:45", 4, 1, 40},
    {IQ "span=-20:20", 6, 4, -20},
    {IQ "samples=5 span=-40:0", 3, 2, -32},
    {IQ "center_frequency=1000 span=1000:1021", 0, 3, 1000},
    {IQ "spectrum=full span=10:40", 1, 3, 10},
    {IQ "spectrum=full span=-40:-10", 4, 3, -40},
    {IQ "spectrum=full span=-40:40", 0, 8, 0},
    {"spectrum=centered span=-1:2", 7, 3, -1},
    /* 0.3 / 3 is just under 0.1. */
    {"samples=3 sample_rate=0.3 span=0.1:1", 1, 1, 0.1},
    /* Beside this carrier, a position is rounded by far more than 1e-9 of a bin. */
    {"format=cs8 samples=1000 sample_rate=100 center_frequency=1420405751.8 "
     "span=1420405751.9:1420405752.4",
     1, 5, 1420405751.9},
    /* A bin is half a metre. */
    {"format=cs16 sample_rate=8 chirp_slope=299792458 span=1:2.5", 2, 3, 1},
    /* And here 0.8 um. */
    {"samples=101 wavelengths=1000:800 fft_size=200 refractive_index=1.25 span=4:8", 5, 5, 4},
    {"transform=none crop=2:7 span=3:5", 1, 2, 3},
};

START_TEST(a_span_keeps_the_bins_from_low_up_to_high)
{
    struct outline outline = outline_of(spans[_i].keys);

    ck_assert_uint_eq(outline.first_bin, spans[_i].first_bin);
    ck_assert_uint_eq(outline.contract.output.samples, spans[_i].count);
    ck_assert_double_eq_tol(outline.shape.axis.first, spans[_i].position, 1e-6);
}
END_TEST

/* IEC 61672-1: nominal frequencies, and the A and C weightings in dB at the exact ones. */
static const double thirds[][3] = {
    {10, -70.4, -14.3},  {12.5, -63.4, -11.2}, {16, -56.7, -8.5},   {20, -50.5, -6.2},
    {25, -44.7, -4.4},   {31.5, -39.4, -3.0},  {40, -34.6, -2.0},   {50, -30.2, -1.3},
    {63, -26.2, -0.8},   {80, -22.5, -0.5},    {100, -19.1, -0.3},  {125, -16.1, -0.2},
    {160, -13.4, -0.1},  {200, -10.9, 0},      {250, -8.6, 0},      {315, -6.6, 0},
    {400, -4.8, 0},      {500, -3.2, 0},       {630, -1.9, 0},      {800, -0.8, 0},
    {1000, 0, 0},        {1250, 0.6, 0},       {1600, 1.0, -0.1},   {2000, 1.2, -0.2},
    {2500, 1.3, -0.3},   {3150, 1.2, -0.5},    {4000, 1.0, -0.8},   {5000, 0.5, -1.3},
    {6300, -0.1, -2.0},  {8000, -1.1, -3.0},   {10000, -2.5, -4.4}, {12500, -4.3, -6.2},
    {16000, -6.6, -8.5}, {20000, -9.3, -11.2},
};

static const float *gains_of(const char *keys)
{
    compiles(keys);
    return recipe_at(recipe, recipe->weighting.gains);
}

START_TEST(the_weightings_round_to_the_table_of_the_standard)
{
    for (size_t i = 0; i < COUNT_OF(thirds); i++)
        for (size_t curve = 0; curve < 2; curve++) {
            char keys[100];

            snprintf(keys, sizeof(keys), "samples=2 sample_rate=%.17g weighting=%c",
                     20 * pow(10, (double)i / 10), "ac"[curve]);
            ck_assert_double_eq_tol(20 * log10f(gains_of(keys)[1]), thirds[i][1 + curve], 0.05);
            ck_assert_float_eq(gains_of(keys)[0], 0);
        }
}
END_TEST

/* The frequency of each kept bin, without its sign. */
static const struct {
    const char *keys;
    double hz[4];
} frequencies[] = {
    {"samples=6 sample_rate=60", {0, 10, 20, 30}},
    {"sample_rate=80 bins=1:", {10, 20, 30, 40}},
    {IQ "samples=4", {40, 20, 0, 20}},
    {IQ "samples=4 spectrum=full", {0, 20, 40, 20}},
    {IQ "samples=4 center_frequency=20", {20, 0, 20, 40}},
    {IQ "samples=7 sample_rate=0.7 bins=1:5", {0.2, 0.1, 0, 0.1}},
};

START_TEST(integrals_divide_by_the_frequency_of_each_kept_bin)
{
    static const char *const integrals[] = {"velocity", "displacement"};

    for (int order = 1; order <= 2; order++) {
        char keys[100];

        snprintf(keys, sizeof(keys), "%s weighting=%s", frequencies[_i].keys, integrals[order - 1]);

        const float *gains = gains_of(keys);

        for (size_t i = 0; i < COUNT_OF(frequencies->hz); i++)
            if (frequencies[_i].hz[i] == 0)
                ck_assert_float_eq(gains[i], 0);
            else
                ck_assert_double_eq_tol(gains[i] * pow(2 * M_PI * frequencies[_i].hz[i], order), 1,
                                        1e-7);
    }
}
END_TEST

START_TEST(a_table_of_weights_covers_the_kept_bins_or_the_spectrum)
{
    write_file("five.txt", "1\n-2\n0\n4\n5\n");
    ck_assert_mem_eq(gains_of("weighting=table:five.txt"), ((float[]){1, -2, 0, 4, 5}), 20);
    ck_assert_mem_eq(gains_of("weighting=table:five.txt span=1:4"), ((float[]){-2, 0, 4}), 12);
    ck_assert_float_eq(*gains_of("weighting=table:five.txt samples=99 bins=7:12"), 1);
    ck_assert_float_eq(*gains_of("weighting=table:five.txt format=cs8 samples=5 bins=3:"), 4);
    ck_assert_int_eq(compile("weighting=table:five.txt samples=12 bins=1:"), -EINVAL);
    assert_mentions(error.text, "has 5 entries");
    assert_mentions(error.text, "of the 6 kept, of the spectrum's 7");
    ck_assert_int_eq(compile("window=table:five.txt samples=5 polyphase=2"), -EINVAL);
    assert_mentions(error.text, "a line with all its taps has 10 samples");
}
END_TEST

/* The nominal centres of the first and the last band. */
static const struct {
    const char *keys;
    double first;
    double last;
} series[] = {
    /* The third about 10 Hz is 2.3 Hz wide, and that about 8 Hz 1.8. */
    {AUDIO "samples=24000 bands=third-octave", 10, 20000},
    {AUDIO "samples=4800 bands=third-octave", 50, 20000},
    {AUDIO "samples=4800 bands=octave", 16, 16000},
    {AUDIO "samples=4410 sample_rate=44100 bands=third-octave", 50, 16000},
    {AUDIO "samples=4410 sample_rate=44100 bands=octave", 16, 8000},
    {AUDIO "span=100:1000 bands=third-octave", 125, 800},
    {AUDIO "span=88:1414 bands=octave", 125, 1000},
    {AUDIO "samples=480 format=cs16 bands=octave", 250, 16000},
    {AUDIO "samples=480 format=cs16 spectrum=full bands=octave", 250, 16000},
    {AUDIO "samples=400 sample_rate=4000 format=cs16 center_frequency=5000 bands=third-octave",
     4000, 5000},
};

START_TEST(standard_bands_are_those_that_fit_of_the_nominal_series)
{
    struct outline outline = outline_of(series[_i].keys);
    const struct axis *axis = &outline.shape.axis;
    size_t step = strstr(series[_i].keys, "third") ? 1 : 3;
    size_t row = 0;
    double last = 0;

    while (thirds[row][0] != series[_i].first)
        row++;
    for (uint32_t band = 0; band < outline.contract.output.samples; band++, row += step) {
        double centre = 10 * pow(10, (double)row / 10);
        double half = pow(10, 0.05 * (double)step);

        ck_assert_uint_lt(row, COUNT_OF(thirds));
        ck_assert_double_eq_tol(axis_position(axis, band) / thirds[row][0], 1, 0.01);
        ck_assert_double_eq_tol(axis_position(axis, band) / centre, 1, 1e-12);
        ck_assert_double_eq_tol(centre / axis_edge(axis, band, 0), half, 1e-12);
        ck_assert_double_eq_tol(axis_edge(axis, band, 1) / centre, half, 1e-12);
        last = thirds[row][0];
    }
    ck_assert_double_eq(last, series[_i].last);
}
END_TEST

START_TEST(standard_bands_share_the_bins_at_their_edges)
{
    /* The octave about 1 kHz reaches from 707.946 to 1412.538 Hz, and bins are 10 Hz wide. */
    compiles(AUDIO "samples=4800 span=700:3000 bands=octave");

    const struct bin_band *bands = recipe_at(recipe, recipe->bands.table);

    ck_assert_uint_eq(recipe->bands.count, 2);
    ck_assert_uint_eq(bands[0].first, 1);
    ck_assert_uint_eq(bands[0].count, 71);
    ck_assert_float_eq_tol(bands[0].first_share, 0.7054F, 1e-4F);
    ck_assert_float_eq_tol(bands[0].last_share, 0.7538F, 1e-4F);
    ck_assert_uint_eq(bands[1].first, 71);
    ck_assert_float_eq_tol(bands[0].last_share + bands[1].first_share, 1, 1e-6F);
}
END_TEST

START_TEST(the_reference_is_counted_among_the_channels_of_the_input)
{
    static const struct {
        const char *keys;
        uint32_t selected;
    } cases[] = {
        {"channels=4 combine=cross", 0},
        {"channels=4 combine=h1 reference_channel=3", 3},
        {"channels=4 combine=h1 channel=2,0", 0},
        {"channels=4 combine=h1 channel=2,0 reference_channel=0", 1},
        {"channels=4 combine=coherence average=2 channel=3,1,2 reference_channel=2", 2},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compiles(cases[i].keys);
        ck_assert_uint_eq(recipe->combine.reference, cases[i].selected);
    }
}
END_TEST

static const struct refusal refusals[] = {
    {"polyphase=256 samples=65537 lines=1", "polyphase", "over the limit"},
    {"polyphase=2 resample=poly:0,7", "resample", "evenly spaced"},
    {"polyphase=2 dispersion=poly:0,0,1", "dispersion", "one sweep"},
    {"polyphase=2 fft_size=7", "fft_size", "less than the 8 samples"},
    {"polyphase=2 background=frame-mean", "background", "to polyphase"},
    {"polyphase=2 line_fft=auto", "line_fft", "to polyphase"},
    {"polyphase=2 repeats=2", "repeats", "to polyphase"},
    {"transform=none polyphase=2", "transform", "each line as a spectrum"},
    {"transform=none hop=4", "transform", "each line as a spectrum"},
    {"transform=none window=flattop", "window", "belongs to a transform"},
    {"transform=none dispersion=poly:0,1", "dispersion", "belongs to a transform"},
    {"transform=none resample=poly:0,7", "resample", "belongs to a transform"},
    {"transform=none fft_size=16", "fft_size", "belongs to a transform"},
    {"transform=none refractive_index=2", "refractive_index", "belongs to a transform"},
    {"transform=none spectrum=centered", "spectrum", "belongs to a transform"},
    {"transform=none normalize=rms", "normalize", "belongs to a transform"},
    {"span=1:3 bins=1:", "span", "remove one"},
    {"sample_rate=80 span=11:19", "span", "lie from 0 to 40; the unit is Hz"},
    {"span=1000:2000", "span", "the unit is bin"},
    {IQ "spectrum=full span=-20:20", "span", "set spectrum to centered"},
    {"weighting=a", "weighting", "give the input a sample_rate"},
    {"weighting=velocity sample_rate=8 chirp_slope=1", "weighting", "its unit is m"},
    {"weighting=displacement sample_rate=1e-10", "weighting", "leave that bin out"},
    {"bands=octave", "bands", "give the input a sample_rate"},
    {"bands=third-octave sample_rate=80 samples=4", "bands", "as wide as its bins of 20 Hz"},
    {"combine=h1", "combine", "two channels or more, and has 1"},
    {TWO "combine=coherence channel=1", "combine", "two channels or more, and has 1"},
    {"combine=stokes channels=3", "combine", "two channels, and has 3"},
    {TWO "combine=cross reference_channel=2", "reference_channel", "no channel 2: the input has 2"},
    {"channels=3 channel=0,2 combine=h1 reference_channel=1", "reference_channel",
     "not among those selected"},
    {TWO "combine=cross channel_fft=4", "combine", "made them angles"},
    {TWO "combine=cross scan=sinusoid", "combine", "scan leaves only power"},
    {TWO "combine=h1 average_mode=max", "average_mode", "average_mode = max"},
    {TWO "combine=stokes average_mode=kurtosis", "average_mode", "average_mode = kurtosis"},
    {TWO "combine=cross repeats=2", "repeats", "this combine does not give"},
    {TWO "combine=coherence average=1", "average", "always 1"},
    {TWO "combine=coherence scale=db", "scale", "coherence is a plain ratio"},
    {TWO "combine=h1 bands=0:2", "bands", "h1 is a ratio of bins"},
    {TWO "combine=cross bands=0:2 band_mode=max", "band_mode", "use sum or mean"},
    {TWO "combine=stokes bands=0:2 band_mode=max", "band_mode", "use sum or mean"},
    {TWO "combine=stokes scale=magnitude", "scale", "powers with a sign"},
    {TWO "combine=stokes detect=above:1", "detect", "have a sign"},
    {TWO "combine=h1 detect=above:1", "detect", "a complex result"},
    {TWO "combine=cross output=u8 range=0:1", "output", "cannot hold scale = complex"},
    {"average_mode=kurtosis", "average_mode", "needs average = 2 or more"},
    {TWO "average_mode=kurtosis scale=power", "scale", "kurtosis is a plain ratio"},
    {TWO "average_mode=kurtosis repeats=2", "repeats", "this average_mode does not give"},
    {TWO "average_mode=min scale=phase", "average", "leaves only power"},
};

START_TEST(settings_that_mean_nothing_together_are_refused_with_the_reason)
{
    assert_refusal(compile(refusals[_i].keys), &refusals[_i]);
}
END_TEST

START_TEST(values_that_are_no_such_setting_are_refused)
{
    static const char *const cases[][2] = {
        {"polyphase", "0"},
        {"polyphase", "257"},
        {"transform", "dct"},
        {"span", "5"},
        {"span", "5:5"},
        {"span", "6:5"},
        {"span", "0:inf"},
        {"reference_channel", "-1"},
        {"reference_channel", "0,1"},
        {"average_mode", "median"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_value_is_refused(cases[i][0], cases[i][1]);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("spectra", &tests);

    tcase_add_loop_test(tests, each_step_shapes_the_results, 0, COUNT_OF(shapes));
    tcase_add_test(tests, a_filter_bank_has_long_lines_and_the_bins_and_times_of_short_ones);
    tcase_add_test(tests, a_filter_bank_shapes_its_window_with_a_sinc);
    tcase_add_loop_test(tests, a_span_keeps_the_bins_from_low_up_to_high, 0, COUNT_OF(spans));
    tcase_add_test(tests, the_weightings_round_to_the_table_of_the_standard);
    tcase_add_loop_test(tests, integrals_divide_by_the_frequency_of_each_kept_bin, 0,
                        COUNT_OF(frequencies));
    tcase_add_test(tests, a_table_of_weights_covers_the_kept_bins_or_the_spectrum);
    tcase_add_loop_test(tests, standard_bands_are_those_that_fit_of_the_nominal_series, 0,
                        COUNT_OF(series));
    tcase_add_test(tests, standard_bands_share_the_bins_at_their_edges);
    tcase_add_test(tests, the_reference_is_counted_among_the_channels_of_the_input);
    tcase_add_loop_test(tests, settings_that_mean_nothing_together_are_refused_with_the_reason, 0,
                        COUNT_OF(refusals));
    tcase_add_test(tests, values_that_are_no_such_setting_are_refused);
    return suite;
}
