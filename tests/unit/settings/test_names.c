/* The names that people bring from other programs. */
#include "tests/unit/settings/support.h"

#include "common/keys/synonyms.h"
#include "common/settings/flags.h"
#include "common/settings/keys.h"

#include <errno.h>

static struct daemon_settings engine;

static int set_flag(const char *flag, const char *text)
{
    struct settings *const sections[] = {&engine.base, &input.base, &pipeline.base};

    daemon_settings_init(&engine);
    return flag_set(sections, COUNT_OF(sections), flag, text, NULL, &error);
}

START_TEST(a_name_of_certain_meaning_is_stored_as_our_own)
{
    static const char *const cases[][3] = {
        {"engine", "GPU", "cuda"},
        {"window", "hanning", "hann"},
        {"window", "boxcar", "rect"},
        {"window", "Rectangular", "rect"},
        {"window", "none", "rect"},
        {"window", "Blackman-Harris", "blackmanharris"},
        {"window", "flat top", "flattop"},
        {"window", "gauss:7.5", "gaussian:7.5"},
        {"background", "line_mean", "line-mean"},
        {"background", "high-pass:4", "highpass:4"},
        {"background", "off", "none"},
        {"spectrum", "onesided", "half"},
        {"spectrum", "twosided", "full"},
        {"spectrum", "centred", "centered"},
        {"normalize", "PSD", "density"},
        {"average_mode", "max hold", "max"},
        {"scale", "dB", "db"},
        {"output", "uint8", "u8"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(set_flag(cases[i][0], cases[i][1]) == 0, "%s", error.text);
        json_t *stored = settings_to_json(i ? &pipeline.base : &engine.base);

        ck_assert_str_eq(json_string_value(json_object_get(stored, cases[i][0])), cases[i][2]);
        json_decref(stored);
    }
}
END_TEST

START_TEST(no_synonym_hides_a_choice_or_a_key)
{
    for (const struct key *key = keys; key < keys + key_count; key++) {
        ck_assert_msg(!synonym_key(key->name), "%s", key->name);
        for (const struct choice *choice = key->choices; choice && choice->name; choice++)
            ck_assert_ptr_eq(synonym_choice(key, text_of(choice->name)), choice);
    }
}
END_TEST

START_TEST(a_file_named_like_a_synonym_is_still_a_table)
{
    write_file("hanning", "1\n2\n");
    ck_assert_int_eq(set_flag("window", "hanning"), 0);
    ck_assert_uint_eq(pipeline.window.method.kind, WINDOW_TABLE);
}
END_TEST

START_TEST(any_other_value_gets_the_choices_and_no_guess)
{
    static const char *const cases[][3] = {
        {"engine", "tpu", "auto, cuda, cpu"},
        {"window", "hanming", "hann, hamming"},
        {"window", "flat", "flattop is SciPy's flat"},
        {"window", "gausswin:2.5", "SIGMA = length / (2 alpha)"},
        {"window", "chebwin:100", "as a TABLE"},
        {"background", "mean", "each line's own mean"},
        {"output", "s16", "f32, u16, u8"},
        {"scale", "density", "'normalize'"},
        {"normalize", "spectrum", "rms, with 'scale' set to power"},
        {"average", "mean", "'average_mode'"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_int_eq(set_flag(cases[i][0], cases[i][1]), -EINVAL);
        assert_mentions(error.text, cases[i][2]);
        ck_assert_msg(!strstr(error.text, "nearest"), "%s", error.text);
    }
}
END_TEST

START_TEST(a_foreign_key_is_pointed_to_ours_as_a_key_and_as_a_flag)
{
    static const char *const cases[][2] = {
        {"overlap", "hop"},        {"noverlap", "hop"},        {"hop_length", "hop"},
        {"nperseg", "length"},     {"window_size", "length"},  {"NFFT", "fft_size"},
        {"n_fft", "fft_size"},     {"fft_length", "fft_size"}, {"Fs", "sample_rate"},
        {"rate", "sample_rate"},   {"fc", "center_frequency"}, {"width", "samples"},
        {"height", "lines"},       {"dtype", "format"},        {"input_format", "format"},
        {"detrend", "background"}, {"scaling", "normalize"},   {"cpu", "engine"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char flag[NAME_BYTES];
        char advice[2 * NAME_BYTES];

        ck_assert_int_eq(settings_set(&pipeline.base, cases[i][0], "1", ".", &error), -ENOENT);
        snprintf(advice, sizeof advice, "use '%s'", cases[i][1]);
        assert_mentions(error.text, advice);
        ck_assert_int_eq(set_flag(flag_of_key(cases[i][0], flag), "1"), -ENOENT);
        snprintf(advice, sizeof advice, "use '--%s'", flag_of_key(cases[i][1], flag));
        assert_mentions(error.text, advice);
    }
    set_flag("overlap", "1");
    assert_mentions(error.text, "hop = length - overlap");
    settings_set(&pipeline.base, "fs", "1", ".", &error);
    assert_mentions(error.text, "'sample_rate' belongs under [input NAME]");
}
END_TEST

START_TEST(a_key_that_only_shares_a_part_with_ours_gets_no_guess)
{
    static const char *const names[] = {"frame_rate", "window_overlap", "output_file", "out", "x"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert_int_eq(settings_set(&pipeline.base, names[i], "1", ".", &error), -ENOENT);
        assert_mentions(error.text, "lists the keys");
        ck_assert_int_eq(set_flag(names[i], "1"), -ENOENT);
        assert_mentions(error.text, "lists the flags");
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("names", &tests);

    tcase_add_test(tests, a_name_of_certain_meaning_is_stored_as_our_own);
    tcase_add_test(tests, no_synonym_hides_a_choice_or_a_key);
    tcase_add_test(tests, a_file_named_like_a_synonym_is_still_a_table);
    tcase_add_test(tests, any_other_value_gets_the_choices_and_no_guess);
    tcase_add_test(tests, a_foreign_key_is_pointed_to_ours_as_a_key_and_as_a_flag);
    tcase_add_test(tests, a_key_that_only_shares_a_part_with_ours_gets_no_guess);
    return suite;
}
