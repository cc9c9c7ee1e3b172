/* Recipes: their tables against SciPy's and NumPy's values, and what they refuse. */
#include "tests/unit/settings/support.h"

#include <float.h>
#include <math.h>

#define ROUNDING 1e-15 /* of a float64 sum whose terms cancel */

static void assert_near(double actual, double expected)
{
    ck_assert_double_eq_tol(actual, expected, FLT_EPSILON * fabs(expected) + ROUNDING);
}

static void assert_floats(recipe_table table, const double *expected, size_t count)
{
    const float *actual = recipe_at(recipe, table);

    ck_assert(table > 0 && table % 64 == 0 &&
              table + count * sizeof *actual <= recipe->contract.bytes);
    for (size_t i = 0; i < count; i++)
        assert_near(actual[i], expected[i]);
}

/* Applies the taps, as recipe.h states them, to `line`. */
static void assert_resampled(const double *line, const double *expected, uint32_t count)
{
    const int32_t *first = recipe_at(recipe, recipe->resample.first);
    const float *weights = recipe_at(recipe, recipe->resample.weights);

    ck_assert_uint_eq(recipe->resample.length, count);
    for (uint32_t j = 0; j < count; j++) {
        double sum = 0;

        ck_assert(first[j] >= -(int32_t)recipe->resample.taps &&
                  first[j] <= (int32_t)recipe->contract.length);
        for (uint32_t t = 0; t < recipe->resample.taps; t++)
            sum += weights[t * count + j] *
                   line[(int)fmin(fmax((double)first[j] + t, 0), recipe->contract.length - 1)];
        ck_assert_double_eq_tol(sum, expected[j], 2e-6);
    }
}

START_TEST(windows_are_those_of_scipy)
{
    /* scipy.signal.get_window */
    static const struct {
        const char *keys;
        double window[6];
    } cases[] = {
        {"window=rect samples=5", {1, 1, 1, 1, 1}},
        {"window=hann samples=5", {0, 0.345491503, 0.904508497, 0.904508497, 0.345491503}},
        {"window=hann samples=6", {0, 0.25, 0.75, 1, 0.75, 0.25}},
        {"window=hamming samples=5", {0.08, 0.397852183, 0.912147817, 0.912147817, 0.397852183}},
        {"window=blackman samples=5",
         {-1.38777878e-17, 0.200770143, 0.849229857, 0.849229857, 0.200770143}},
        {"window=blackmanharris samples=5",
         {6e-05, 0.103011489, 0.793833511, 0.793833511, 0.103011489}},
        {"window=flattop samples=5",
         {-0.000421051, -0.0677142521, 0.606872153, 0.606872153, -0.0677142521}},
        {"window=kaiser:0 samples=5", {1, 1, 1, 1, 1}},
        {"window=kaiser:8.6 samples=5",
         {0.001332514, 0.20105487, 0.849416189, 0.849416189, 0.20105487}},
        {"window=kaiser:8.6 samples=6",
         {0.001332514, 0.130401947, 0.630411927, 1, 0.630411927, 0.130401947}},
        {"window=kaiser:26 samples=5",
         {6.49815786e-11, 0.00617546928, 0.597501831, 0.597501831, 0.00617546928}},
        {"window=kaiser:700 samples=5",
         {6.53768534e-303, 1.76704236e-61, 7.28219856e-07, 7.28219856e-07, 1.76704236e-61}},
        {"window=tukey:0 samples=5", {1, 1, 1, 1, 1}},
        {"window=tukey:0.01 samples=5", {0, 1, 1, 1, 1}},
        {"window=tukey:0.7 samples=5", {0, 0.611260467, 1, 1, 0.611260467}},
        {"window=tukey:0.7 samples=6", {0, 0.462634953, 0.994415413, 1, 0.994415413, 0.462634953}},
        {"window=tukey:1 samples=5", {0, 0.345491503, 0.904508497, 0.904508497, 0.345491503}},
        {"window=gaussian:1.5 samples=5",
         {0.249352209, 0.60653066, 0.945959469, 0.945959469, 0.60653066}},
        {"window=gaussian:1.5 samples=6",
         {0.135335283, 0.411112291, 0.800737403, 1, 0.800737403, 0.411112291}},
        {"window=hann samples=1", {1}},
        {"window=gaussian:0.1 samples=1", {1}},
        /* SciPy's own I0 overflows here; the limit is plain. */
        {"window=kaiser:100000 samples=4", {0, 0, 1, 0}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compiles(cases[i].keys);
        assert_floats(recipe->window.table, cases[i].window, recipe->contract.length);
    }
}
END_TEST

START_TEST(dispersion_turns_the_window_backwards)
{
    write_file("w.txt", "1\n2\n3\n");
    write_file("phase.txt", "0\n1.5707963267948966\n3.141592653589793\n");
    compiles("samples=3 window=w.txt dispersion=phase.txt");
    assert_floats(recipe->window.table, (double[]){1, 0, 0, -2, -3, 0}, 6);
    compiles("samples=3 window=w.txt dispersion=poly:0,3.141592653589793");
    assert_floats(recipe->window.table, (double[]){1, 0, 0, -2, -3, 0}, 6);
    ck_assert(recipe->window.is_complex && recipe->transform.is_complex);
    ck_assert_uint_eq(recipe->contract.output.samples, 2);
    compiles("dispersion=poly:0,0,0");
    ck_assert(!recipe->window.is_complex && !recipe->transform.is_complex);
}
END_TEST

START_TEST(taps_interpolate_and_repeat_the_ends)
{
    static const double line[] = {1, 4, 2, 8, 5, 7, 3, 6};

    write_file("r.txt", "-0.056\n2.25\n3\n6.5\n1e30\n-40.5\n");
    /* numpy.interp */
    compiles("resample=r.txt interpolation=linear");
    assert_resampled(line, (double[]){1, 3.5, 8, 4.5, 6, 1}, 6);
    /* scipy.interpolate.CubicHermiteSpline with central differences, on the padded line */
    compiles("resample=r.txt");
    assert_resampled(line, (double[]){0.925144576, 3.1484375, 8, 4.25, 6, 1}, 6);
    /* numpy.sinc(d) * numpy.sinc(d / 8), over its sum */
    compiles("resample=r.txt interpolation=lanczos");
    assert_resampled(line, (double[]){0.775561635, 3.37474333, 8, 3.51366832, 6, 1}, 6);
    compiles("resample=poly:0,7 interpolation=lanczos");
    assert_resampled(line, line, 8);
    compiles("samples=1 resample=poly:0,7");
    assert_resampled(line, line, 1);
}
END_TEST

START_TEST(k_and_wavelength_step_evenly_whether_they_rise_or_fall)
{
    static const double ramp[] = {0, 1, 2, 3};

    write_file("rising.txt", "1\n2\n4\n10\n");
    write_file("falling.txt", "10\n4\n2\n1\n");
    write_file("nm.txt", "100\n250\n500\n1000\n");
    compiles("samples=4 interpolation=linear resample=k:rising.txt");
    assert_resampled(ramp, (double[]){0, 2, 2.5, 3}, 4);
    compiles("samples=4 interpolation=linear resample=k:falling.txt");
    assert_resampled(ramp, (double[]){0, 0.5, 1, 3}, 4);
    compiles("samples=4 interpolation=linear resample=wavelength:nm.txt");
    assert_resampled(ramp, (double[]){0, 0.5, 1, 3}, 4);
}
END_TEST

START_TEST(decoding_follows_the_format)
{
    static const struct {
        const char *keys;
        double offset, scale;
    } cases[] = {
        {"format=u16", 0, 1},
        {"format=cu8", 127.5, 1},
        {"format=cu8 offset=0", 0, 1},
        {"format=cu8 full_scale=auto", 127.5, 1. / 128},
        {"format=u8 full_scale=auto", 128, 1. / 128},
        {"format=u16 shift=4 full_scale=auto", 2048, 1. / 2048},
        {"format=u32 full_scale=auto offset=5", 5, 0x1p-31},
        {"format=S24_LE full_scale=auto gain=-2", 0, -0x1p-22},
        {"format=f32 full_scale=auto", 0, 1},
        {"channels=3 channel=2,0 offset=1,2,3 gain=4,5,6 full_scale=4", 3, 1.5},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct step_decoder *channel;

        compiles(cases[i].keys);
        channel = recipe_decoder(recipe, 0);
        ck_assert_msg(channel->offset == cases[i].offset && channel->scale == cases[i].scale, "%s",
                      cases[i].keys);
    }
}
END_TEST

START_TEST(results_have_the_shape_of_numpys)
{
    static const struct {
        const char *keys, *format;
        uint32_t first_bin, bins, lines;
    } cases[] = {
        {"", "f32", 0, 5, 20},
        {"samples=7", "f32", 0, 4, 20},
        {"spectrum=full fft_size=13 scale=complex", "cf32", 0, 13, 20},
        {"format=cs16", "f32", 4, 8, 20},
        {"format=cs16 samples=7", "f32", 4, 7, 20},
        {"format=cs16 samples=1", "f32", 0, 1, 20},
        {"format=cs16 bins=5: output=u8 range=0:1", "u8", 1, 3, 20},
        {"bins=1:3 average=7", "f32", 1, 2, 3},
        {"average=all", "f32", 0, 5, 1},
        {"length=16 hop=3", "f32", 0, 9, 54},
        {"length=1000", "f32", 0, 501, 1},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compiles(cases[i].keys);
        ck_assert_str_eq(format_name(recipe->contract.output.format), cases[i].format);
        ck_assert_uint_eq(recipe->bins.first, cases[i].first_bin);
        ck_assert_uint_eq(recipe->contract.output.samples, cases[i].bins);
        ck_assert_uint_eq(recipe->contract.output.lines, cases[i].lines);
    }
}
END_TEST

/* A Hann window of 8 sums to 4, and its squares to 3. */
START_TEST(gains_double_only_a_half_spectrum)
{
    static const struct {
        const char *keys;
        double bin_power, edge_power;
    } cases[] = {
        {"", 1, 1},
        {"normalize=amplitude", 4. / 16, 1. / 16},
        {"normalize=amplitude dispersion=poly:0,5 fft_size=32", 4. / 16, 1. / 16},
        {"normalize=amplitude spectrum=full", 1. / 16, 1. / 16},
        {"normalize=rms", 2. / 16, 1. / 16},
        {"normalize=rms format=cf32", 1. / 16, 1. / 16},
        {"normalize=density sample_rate=100", 2. / 300, 1. / 300},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        compiles(cases[i].keys);
        assert_near(recipe->normalize.gain, sqrt(cases[i].bin_power));
        assert_near(recipe->normalize.edge_gain, sqrt(cases[i].edge_power));
    }
    ck_assert_int_eq(recipe->scale.kind, SCALE_POWER);
}
END_TEST

START_TEST(a_fixed_pattern_is_in_the_order_of_the_results)
{
    write_file("2.txt", "1+5j 2+6j\n");
    write_file("3.txt", "0 1+5j 2+6j\n");
    write_file("4.txt", "0 1+5j 2+6j 3\n");
    for (size_t i = 0; i < 4; i++) {
        static const char *const keys[] = {
            "samples=4 bins=1:3 fixed_pattern=2.txt",
            "samples=4 bins=1:3 fixed_pattern=3.txt",
            "samples=4 bins=1:3 fixed_pattern=4.txt",
            "samples=4 bins=1:3 fixed_pattern=4.txt format=cf32",
        };

        compiles(keys[i]);
        assert_floats(recipe->fixed_pattern.table, (double[]){1, 5, 2, 6}, 4);
    }
    compiles("fixed_pattern=min-variance lines=18");
    ck_assert_uint_eq(recipe->contract.min_lines, 18);
}
END_TEST

START_TEST(a_real_background_of_a_complex_input_has_no_imaginary_part)
{
    write_file("dark.txt", "3\n4\n");
    compiles("samples=2 format=cs8 background=dark.txt");
    assert_floats(recipe->background.table, (double[]){-0.5, 0, 0.5, 0}, 4);
    ck_assert(recipe_background_level(recipe, 0, 0) == 3.5 &&
              recipe_background_level(recipe, 0, 1) == 0);
}
END_TEST

static struct background_origin origin_of(uint32_t channel)
{
    return background_origin(recipe_background_level(recipe, channel, 0),
                             recipe_decoder(recipe, channel), recipe->contract.input.format.type);
}

START_TEST(a_background_table_keeps_its_digits_beside_its_level)
{
    write_file("dark.txt", "101324.999\n101325.001\n");
    compiles("samples=2 format=f32 channels=3 offset=5 gain=0.5,0,1e-36 background=dark.txt");
    assert_floats(recipe->background.table, (double[]){-0.001, 0.001}, 2);
    ck_assert_double_eq_tol(origin_of(0).code, 202655, 1e-9);
    ck_assert_double_eq(origin_of(0).rest, 0);
    for (uint32_t channel = 1; channel < 3; channel++) {
        ck_assert_double_eq(origin_of(channel).code, 5);
        ck_assert_double_eq_tol(origin_of(channel).rest, 101325, 1e-9);
    }
    write_file("dark.txt", "3e38\n3e38\n-3e38\n");
    compiles("samples=3 background=dark.txt");
    ck_assert_double_eq(recipe_background_level(recipe, 0, 0), 0);
}
END_TEST

START_TEST(settings_that_cannot_work_together_are_refused_with_the_reason)
{
    static const char *const cases[][3] = {
        {"background=3.txt", "background", "3 entries, and a line has 8"},
        {"background=3.txt samples=2", "background", "3 entries, and a line has 2"},
        {"window=3.txt samples=4", "window", "3 entries, and a line has 4"},
        {"dispersion=3.txt", "dispersion", "3 entries"},
        {"resample=k:3.txt", "resample", "3 entries"},
        {"resample=2.txt samples=3 window=3.txt", "window", "a resampled line has 2"},
        {"fixed_pattern=3.txt", "fixed_pattern", "the 5 kept"},
        {"resample=k:3.txt samples=3", "resample", "entries 0 and 1"},
        {"resample=k:flat.txt samples=2", "resample", "rise or fall"},
        {"background=complex.txt samples=1", "background", "f32 is real"},
        {"channels=2 channel=2", "channel", "no channel 2"},
        {"fft_size=7", "fft_size", "less than the 8"},
        {"bins=0:6", "bins", "0:5"},
        {"bins=5:", "bins", "0:5"},

        {"normalize=density", "normalize", "sample_rate"},
        {"normalize=rms samples=3 window=3.txt", "normalize", "sums to zero"},
        {"scale=complex average=2", "average", "needs the phase"},
        {"scale=complex output=u8 range=0:1", "output", "cannot hold"},
        {"output=u16", "output", "needs range"},
        {"output=u16 range=0:1e-40", "range", "too narrow"},
        {"background=frame-mean hop=4", "background", "continuous"},
        {"background=frame-mean lines=1", "background", "at least 2"},
        {"fixed_pattern=min-variance length=4", "fixed_pattern", "continuous"},
        {"fixed_pattern=min-variance lines=17", "fixed_pattern", "at least 18"},
        {"samples=16777217", "length", "16777216"},
        {"fft_size=16777216 lines=128", "fft_size", "limit of 4 GiB"},
        {"format=u8 samples=65536 lines=65536 hop=1 bins=0:1 output=u8 range=0:1", "hop", "4 GiB"},
        {"format=u8 samples=1 channels=65536 lines=65536 fft_size=16777216", "fft_size", "4 GiB"},
    };

    write_file("2.txt", "0\n1\n");
    write_file("3.txt", "0.1\n-0.3\n0.2\n");
    write_file("flat.txt", "5\n5\n");
    write_file("complex.txt", "1+2j\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(compile(cases[i][0]) < 0, "%s", cases[i][0]);
        ck_assert_str_eq(blamed, cases[i][1]);
        assert_mentions(error.text, cases[i][2]);
        ck_assert_ptr_null(recipe);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("recipe", &tests);

    tcase_add_test(tests, windows_are_those_of_scipy);
    tcase_add_test(tests, dispersion_turns_the_window_backwards);
    tcase_add_test(tests, taps_interpolate_and_repeat_the_ends);
    tcase_add_test(tests, k_and_wavelength_step_evenly_whether_they_rise_or_fall);
    tcase_add_test(tests, decoding_follows_the_format);
    tcase_add_test(tests, results_have_the_shape_of_numpys);
    tcase_add_test(tests, gains_double_only_a_half_spectrum);
    tcase_add_test(tests, a_fixed_pattern_is_in_the_order_of_the_results);
    tcase_add_test(tests, a_real_background_of_a_complex_input_has_no_imaginary_part);
    tcase_add_test(tests, a_background_table_keeps_its_digits_beside_its_level);
    tcase_add_test(tests, settings_that_cannot_work_together_are_refused_with_the_reason);
    return suite;
}
