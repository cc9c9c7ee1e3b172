/* Answers worked out on paper, which any back end must give. */
#include "tests/unit/dsp/known.h"

#include "common/reference/codes.h"
#include "tests/unit/dsp/fixture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define MAX_VALUES 4

static struct backend *backend;

static void open_backend(void)
{
    backend = backend_for_test(TRANSFER_AUTO);
}

static void close_backend(void)
{
    backend_close(backend);
}

static void run(const char *settings, const void *input, void *output)
{
    struct recipe *recipe = recipe_from(settings);

    run_frame(backend, recipe, input, output);
    free(recipe);
}

static const struct vector {
    const char *settings;
    uint8_t bytes[16];
    uint32_t count;
    float values[MAX_VALUES];
} vectors[] = {
    {"format=mono10p", {0xa5, 0xfa, 0x34, 0x3c, 0x16}, 4, {0x2a5, 0x13e, 0x3c3, 0x058}},
    {"format=mono12p", {0xbc, 0x3a, 0x12}, 2, {0xabc, 0x123}},
    {"format=mono12p", {0xaa, 0xaa, 0xaa}, 2, {0xaaa, 0xaaa}},
    {"format=mono14p",
     {0xbc, 0xea, 0x48, 0x67, 0x45, 0x27, 0x1e},
     4,
     {0x2abc, 0x1d23, 0x3456, 0x789}},
    {"format=mono10packed", {0xa9, 0x21, 0x4f, 0xf0, 0x03, 0x16}, 4, {0x2a5, 0x13e, 0x3c3, 0x058}},
    {"format=mono12packed", {0xab, 0x3c, 0x12}, 2, {0xabc, 0x123}},
    {"format=raw10", {0xa9, 0x4f, 0xf0, 0x16, 0x39}, 4, {0x2a5, 0x13e, 0x3c3, 0x058}},
    {"format=raw12", {0xab, 0x12, 0x3c}, 2, {0xabc, 0x123}},
    {"format=raw14",
     {0xaa, 0x74, 0xd1, 0x1e, 0xfc, 0x68, 0x25},
     4,
     {0x2abc, 0x1d23, 0x3456, 0x789}},
    {"format=msb12", {0xab, 0xc1, 0x23}, 2, {0xabc, 0x123}},
    {"format=u8", {0x7f, 0x80, 0xff}, 3, {127, 128, 255}},
    {"format=s8", {0x7f, 0x80, 0xff}, 3, {127, -128, -1}},
    {"format=u16", {0xff, 0x7f, 0x00, 0x80, 0xff, 0xff}, 3, {32767, 32768, 65535}},
    {"format=s16", {0xff, 0x7f, 0x00, 0x80, 0xff, 0xff}, 3, {32767, -32768, -1}},
    {"format=s16be", {0x7f, 0xff, 0x80, 0x00, 0xff, 0xfe}, 3, {32767, -32768, -2}},
    {"format=s24", {0xff, 0xff, 0x7f, 0x00, 0x00, 0x80}, 2, {8388607, -8388608}},
    {"format=s24be", {0x01, 0x02, 0x03, 0xff, 0xff, 0xfe}, 2, {0x010203, -2}},
    {"format=u32", {0, 0, 0, 0x80, 1, 2, 0, 0}, 2, {2147483648.0F, 0x201}},
    {"format=s32be", {0x80, 0, 0, 0, 0xff, 0xff, 0xff, 0xfe}, 2, {-2147483648.0F, -2}},
    {"format=f32be", {0xbf, 0xc0, 0, 0}, 1, {-1.5F}},
    {"format=f64be", {0xc0, 0x04}, 1, {-2.5F}},
    {"format=s16 shift=4", {0xff, 0x7f, 0x0f, 0x80}, 2, {2047, -2048}},
    {"format=s16 shift=2 bits=4", {0xe3, 0x7f, 0xdf, 0xff}, 2, {-8, 7}},
    {"format=u16 shift=2 bits=4", {0xe3, 0x7f, 0xdf, 0xff}, 2, {8, 7}},
};

/* With a line to each sample, the transform changes nothing. */
static struct recipe *recipe_that_decodes(const struct vector *vector)
{
    char settings[200];

    snprintf(settings, sizeof(settings),
             "%s samples=1 lines=1 channels=%u window=rect scale=complex", vector->settings,
             vector->count);
    return recipe_from(settings);
}

static void check_back_end_decodes(const struct vector *vector, const struct recipe *recipe)
{
    float results[MAX_VALUES][2];

    run_frame(backend, recipe, vector->bytes, results);
    for (uint32_t i = 0; i < vector->count; i++)
        ck_assert_msg(results[i][0] == vector->values[i], "%s: value %u is %g", vector->settings, i,
                      results[i][0]);
}

static void check_reference_reads_and_writes(const struct vector *vector,
                                             const struct recipe *recipe)
{
    uint8_t written[sizeof(vector->bytes)] = {0};

    for (struct code_place place = {0}; place.channel < vector->count; place.channel++) {
        uint64_t code = reference_get_code(&recipe->contract.input, vector->bytes, place);

        ck_assert_double_eq(reference_code_value(recipe, code), vector->values[place.channel]);
        reference_put_code(&recipe->contract.input, written, place,
                           reference_code_near(recipe, vector->values[place.channel], code));
    }
    ck_assert_mem_eq(written, vector->bytes, sizeof(written));
}

START_TEST(known_bytes_decode_to_known_values)
{
    for (const struct vector *vector = vectors; vector < vectors + COUNT_OF(vectors); vector++) {
        struct recipe *recipe = recipe_that_decodes(vector);

        check_back_end_decodes(vector, recipe);
        check_reference_reads_and_writes(vector, recipe);
        free(recipe);
    }
}
END_TEST

START_TEST(packed_lines_may_start_inside_a_byte)
{
    float results[4];

    run("format=mono10p samples=1 lines=4 window=rect", vectors[0].bytes, results);
    ck_assert_mem_eq(results, vectors[0].values, sizeof(results));
}
END_TEST

START_TEST(all_codes_of_cu8_rise_steadily_with_i_first)
{
    uint8_t codes[256][2];
    float results[256][2];

    for (int i = 0; i < 256; i++) {
        codes[i][0] = (uint8_t)i;
        codes[i][1] = (uint8_t)(255 - i);
    }
    run("format=cu8 samples=1 lines=256 window=rect scale=complex", codes, results);
    for (int i = 0; i < 256; i++) {
        ck_assert_float_eq(results[i][0], (float)i - 127.5F);
        ck_assert_float_eq(results[i][1], 127.5F - (float)i);
    }
}
END_TEST

START_TEST(a_large_offset_goes_before_the_rounding_to_float32)
{
    float result;

    run("format=u32 offset=4000000000.25 samples=1 lines=1", &(uint32_t){4000000003}, &result);
    ck_assert_float_eq(result, 2.75F);
    run("format=f64 offset=1e12 samples=1 lines=1", &(double){1e12 + 0.125}, &result);
    ck_assert_float_eq(result, 0.125F);
    run("format=u16 offset=60000.001 samples=1 lines=1", &(uint16_t){60000}, &result);
    ck_assert_float_eq_tol(result, 0.001F, 1e-9F);
}
END_TEST

START_TEST(magnitudes_and_db_hold_where_their_power_leaves_float32)
{
    const float input[][2] = {{3e-25F, 4e-25F}, {3e20F, -4e20F}};
    const double db_of_five = 13.979400086720377;
    float results[2];

    run("format=cf32 samples=1 lines=2", input, results);
    ck_assert_double_eq_tol(results[0] / 5e-25, 1, 1e-6);
    ck_assert_double_eq_tol(results[1] / 5e20, 1, 1e-6);
    run("format=cf32 samples=1 lines=1 scale=db db_reference=1e-18", input[0], results);
    ck_assert_double_eq_tol(results[0], db_of_five - 140, 3e-5);
    run("format=cf32 samples=1 lines=1 scale=db db_reference=1e18", input[1], results);
    ck_assert_double_eq_tol(results[0], db_of_five + 40, 3e-5);
    run("format=cf32 samples=1 lines=2 average=2", input, results);
    ck_assert_double_eq_tol(results[0] / 5e20, M_SQRT1_2, 1e-6);
}
END_TEST

START_TEST(silence_is_the_floor_in_db_and_nan_is_not)
{
    const float input[] = {0, 1e-20F, NAN, 10};
    float results[4];

    run("format=f32 samples=1 lines=4 scale=db", input, results);
    ck_assert_float_eq(results[0], -300);
    ck_assert_float_eq(results[1], -300);
    ck_assert_float_nan(results[2]);
    ck_assert_float_eq_tol(results[3], 20, 1e-5F);
    run("format=f32 samples=1 lines=1 scale=db db_reference=1e-18", input, results);
    ck_assert_float_eq(results[0], -300);
}
END_TEST

START_TEST(a_nan_stays_in_its_run_of_maxima)
{
    const float input[] = {NAN, 5, 5, NAN, 0, 0, 10, 1};
    float results[4];

    run("format=f32 samples=1 lines=8 average=2 average_mode=max scale=db", input, results);
    ck_assert_float_nan(results[0]);
    ck_assert_float_nan(results[1]);
    ck_assert_float_eq(results[2], -300);
    ck_assert_float_eq_tol(results[3], 20, 1e-5F);
}
END_TEST

START_TEST(encoding_rounds_clamps_and_makes_nan_zero)
{
    const float input[] = {5, 10.4F, 10.6F, 264.4F, 1e30F, NAN};
    const uint8_t expected[] = {0, 0, 1, 254, 255, 0};
    uint8_t results[COUNT_OF(input)];

    run("format=f32 samples=1 lines=6 output=u8 range=10:265", input, results);
    ck_assert_mem_eq(results, expected, sizeof(expected));
}
END_TEST

TCase *known_answers(void)
{
    TCase *known = tcase_create("known");

    tcase_set_timeout(known, TIMEOUT_S);
    tcase_add_checked_fixture(known, open_backend, close_backend);
    tcase_add_test(known, known_bytes_decode_to_known_values);
    tcase_add_test(known, packed_lines_may_start_inside_a_byte);
    tcase_add_test(known, all_codes_of_cu8_rise_steadily_with_i_first);
    tcase_add_test(known, a_large_offset_goes_before_the_rounding_to_float32);
    tcase_add_test(known, magnitudes_and_db_hold_where_their_power_leaves_float32);
    tcase_add_test(known, silence_is_the_floor_in_db_and_nan_is_not);
    tcase_add_test(known, a_nan_stays_in_its_run_of_maxima);
    tcase_add_test(known, encoding_rounds_clamps_and_makes_nan_zero);
    return known;
}
