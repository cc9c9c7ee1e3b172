/* Formats' names, and the geometry of an input. */
#include "tests/unit/settings/support.h"

static struct geometry geometry;

static int measure(const char *assignments)
{
    settings_free(&input.base);
    input_settings_init(&input);
    set_keys(assignments);
    return input_geometry(&input, &geometry, &blamed, &error);
}

START_TEST(names_and_aliases_give_the_format_in_any_case)
{
    static const struct {
        const char *typed, *canonical;
        uint32_t bits;
    } cases[] = {
        {"Mono12p", "mono12p", 0},
        {"CS16BE", "cs16be", 0},
        {"ci16_le", "cs16", 0},
        {"ri16_be", "s16be", 0},
        {"rf32_le", "f32", 0},
        {"ci8", "cs8", 0},
        {"S24_3LE", "s24", 0},
        {"S24_LE", "s32", 24},
        {"s24_be", "s32be", 24},
        {"s24be", "s24be", 0},
        {"FLOAT_LE", "f32", 0},
        {"y10p", "raw10", 0},
        {"u8be", "u8", 0},
        {"Mono12", "u16", 12},
        {"complex64", "cf32", 0},
        {"sc16", "cs16", 0},
        {"fc32", "cf32", 0},
        {"s24le", "s24", 0},
        {"BayerRG8", "u8", 0},
        {"BayerGB12", "u16", 12},
        {"BayerRG12p", "mono12p", 0},
        {"BayerBG12Packed", "mono12packed", 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct format format;
        uint32_t bits;

        ck_assert_int_eq(format_parse_bits(cases[i].typed, &format, &bits, &error), 0);
        ck_assert_str_eq(format_name(format), cases[i].canonical);
        ck_assert_uint_eq(bits, cases[i].bits);
    }
}
END_TEST

START_TEST(every_alias_is_written_as_a_name_that_means_the_same)
{
    for (size_t i = 0; format_alias(i); i++) {
        struct format format[2];
        uint32_t bits[2];

        ck_assert_int_eq(format_parse_bits(format_alias(i), &format[0], &bits[0], &error), 0);
        ck_assert_int_eq(
            format_parse_bits(format_name_bits(format[0], bits[0]), &format[1], &bits[1], &error),
            0);
        ck_assert(format_equal(format[0], format[1]));
        ck_assert_uint_eq(bits[0], bits[1]);
    }
}
END_TEST

START_TEST(an_unknown_format_gets_the_nearest_name)
{
    struct format format;

    ck_assert_int_lt(format_parse("mono12pakced", &format, &error), 0);
    assert_mentions(error.text, "nearest is 'mono12packed'");
    ck_assert_int_lt(format_parse("flaot32", &format, &error), 0);
    assert_mentions(error.text, "nearest is 'float32'");
}
END_TEST

START_TEST(a_name_that_may_mean_something_else_gets_no_hint)
{
    static const char *const names[] = {
        "sc12",      "cs4",          "cf16",    "int24",      "u12",       "s12",      "i8",
        "int64",     "u24le",        "cint16",  "cfloat32",   "float16",   "cs16iqiq", "s16iiqq",
        "mono12pbe", "Mono14Packed", "Mono12s", "BayerRG12g", "complex32", "",
    };
    struct format format;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ck_assert_int_lt(format_parse(names[i], &format, &error), 0);
        ck_assert_msg(!strstr(error.text, "nearest"), "%s", error.text);
        assert_mentions(error.text, "raw14 msb12");
    }
}
END_TEST

START_TEST(frames_take_the_bytes_that_their_packing_says)
{
    static const struct {
        const char *keys;
        uint64_t bytes;
    } cases[] = {
        {"format=mono10p samples=4 lines=1", 5},
        {"format=mono12p samples=2 lines=1", 3},
        {"format=mono14p samples=4 lines=1", 7},
        {"format=mono10packed samples=4 lines=1", 6},
        {"format=mono12packed samples=2 lines=1", 3},
        {"format=raw10 samples=4 lines=1", 5},
        {"format=raw12 samples=2 lines=1", 3},
        {"format=raw14 samples=4 lines=1", 7},
        {"format=msb12 samples=2 lines=1", 3},
        {"format=mono12p samples=3 lines=3", 14},
        {"format=mono12p samples=3 lines=3 line_stride=5", 15},
        {"format=s24 samples=5 lines=2 channels=2", 60},
        {"format=cs16 samples=128 lines=128 channels=8", 524288},
        {"format=u16 samples=65536 lines=32768", 4 * GIB},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(measure(cases[i].keys) == 0, "%s", error.text);
        ck_assert_uint_eq(geometry_bytes(&geometry, geometry.lines), cases[i].bytes);
    }
}
END_TEST

START_TEST(bits_come_from_the_key_then_the_alias_then_the_width)
{
    set_keys("format=s32 shift=4");
    ck_assert_uint_eq(input_bits(&input), 28);
    set_keys("format=S24_LE");
    ck_assert_uint_eq(input_bits(&input), 24);
    set_keys("format=s16");
    ck_assert_uint_eq(input_bits(&input), 12);
    set_keys("bits=20 format=S24_LE");
    ck_assert_uint_eq(input_bits(&input), 20);
}
END_TEST

START_TEST(an_input_that_cannot_work_is_refused_with_the_key_and_the_reason)
{
    static const char *const cases[][3] = {
        {"samples=8 lines=1", "format", "missing"},
        {"format=u8 lines=1", "samples", "missing"},
        {"format=u8 samples=8", "lines", "missing"},
        {"format=f32 samples=8 lines=1 shift=1", "shift", "floats"},
        {"format=cf64 samples=8 lines=1 bits=12", "bits", "floats"},
        {"format=mono12p samples=8 lines=1 shift=12", "shift", "leaves nothing"},
        {"format=u16 samples=8 lines=1 shift=4 bits=13", "bits", "need 17 bits"},
        {"format=S24_LE samples=8 lines=1 shift=9", "shift", "need 33 bits"},
        {"format=raw10 samples=6 lines=2", "samples", "multiple of 4"},
        {"format=msb12 samples=3 lines=2", "samples", "multiple of 2"},
        {"format=cs16iiqq samples=3 lines=2", "samples", "multiple of 2"},
        {"format=s16 samples=8 lines=2 swap_iq=yes", "swap_iq", "s16 is real"},
        {"format=mono12p samples=3 lines=1 line_stride=4", "line_stride", "takes 5 bytes"},
        {"format=u8 samples=8 lines=1 gain=1,5", "gain", "2 values"},
        {"format=u8 samples=8 lines=1 channels=3 offset=1,5", "offset", "channels = 3"},
        {"format=u16 samples=65536 lines=32769", "lines", "limit of 4 GiB"},
        {"format=u8 samples=1 lines=2 line_stride=4G", "lines", "limit of 4 GiB"},
        {"format=cf64 samples=4294967295 lines=4294967295 channels=65536", "samples", "4 GiB"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(measure(cases[i][0]) < 0, "%s", cases[i][0]);
        ck_assert_str_eq(blamed, cases[i][1]);
        assert_mentions(error.text, cases[i][2]);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("format", &tests);

    tcase_add_test(tests, names_and_aliases_give_the_format_in_any_case);
    tcase_add_test(tests, every_alias_is_written_as_a_name_that_means_the_same);
    tcase_add_test(tests, an_unknown_format_gets_the_nearest_name);
    tcase_add_test(tests, a_name_that_may_mean_something_else_gets_no_hint);
    tcase_add_test(tests, frames_take_the_bytes_that_their_packing_says);
    tcase_add_test(tests, bits_come_from_the_key_then_the_alias_then_the_width);
    tcase_add_test(tests, an_input_that_cannot_work_is_refused_with_the_key_and_the_reason);
    return suite;
}
