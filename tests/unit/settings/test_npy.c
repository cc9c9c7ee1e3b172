/* Headers of .npy files, and tables in them. */
#include "tests/unit/settings/support.h"

#include "common/format/npy.h"
#include "common/tables/table_file.h"

#include <errno.h>

#define BYTES(literal) (literal), sizeof(literal) - 1
#define VECTOR(descr, shape)                                                                       \
    "{'descr': '" descr "', 'fortran_order': False, 'shape': " shape ", }\n"

static struct npy_header header;
static char bytes[1024];

static FILE *npy_file(int version, const char *dictionary, const char *data, size_t size)
{
    size_t length = strlen(dictionary);
    size_t start = version == 1 ? 10 : 12;

    memset(bytes, 0, sizeof bytes);
    snprintf(bytes, sizeof bytes, "%s%c", NPY_MAGIC, version);
    bytes[8] = (char)length;
    snprintf(bytes + start, sizeof bytes - start, "%s", dictionary);
    memcpy(bytes + start + length, data, size);
    return file_of(bytes, start + length + size);
}

static int read_header(FILE *file)
{
    int result = npy_read_header(file, &header, &error);

    fclose(file);
    return result;
}

static int read_table(FILE *file, struct table *table)
{
    int result = table_read(file, 0, table, &error);

    fclose(file);
    return result;
}

START_TEST(every_version_and_order_is_read)
{
    for (int version = 1; version <= 3; version++) {
        const char *dictionary = "{\"shape\":(2L, 3,4),'fortran_order':True,'descr':'>c16'}  \n";
        FILE *file = npy_file(version, dictionary, BYTES("D"));
        struct format format;

        ck_assert_int_eq(npy_read_header(file, &header, &error), 0);
        ck_assert_int_eq(fgetc(file), 'D');
        ck_assert_uint_eq(header.data_offset, strlen(dictionary) + (version == 1 ? 10 : 12));
        ck_assert(header.fortran_order && header.dimensions == 3 && header.shape[2] == 4);
        ck_assert_uint_eq(header.items, 24);
        ck_assert_int_eq(npy_get_format(&header, &format, &error), 0);
        ck_assert_str_eq(format_name(format), "cf64be");
        fclose(file);
    }
}
END_TEST

START_TEST(a_header_that_is_not_of_numbers_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {VECTOR("|O", "(2,)"), "Python objects"},
        {VECTOR("<U4", "(2,)"), "text"},
        {VECTOR("<M8[ns]", "(2,)"), "dates"},
        {VECTOR("<f3", "(2,)"), "unknown type"},
        {"{'descr': [('re', '<i2')], 'fortran_order': False, 'shape': (2,)}", "structured"},
        {VECTOR("<f4", "(-2,)"), "damaged"},
        {VECTOR("<f4", "(2 2)"), "damaged"},
        {VECTOR("<f4", "(18446744073709551616,)"), "damaged"},
        {VECTOR("<f4", "(4294967296, 4294967296)"), "larger than any file"},
        {VECTOR("<f4", "(1,1,1,1,1,1,1,1,1)"), "dimensions"},
        {"{'descr': '<f4', 'shape': (2,)}", "lacks"},
        {"{'shape': (2,), 'shape': (2,), 'descr': '<f4'}", "repeated"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(read_header(npy_file(1, cases[i][0], BYTES(""))) < 0, "%s", cases[i][0]);
        assert_mentions(error.text, cases[i][1]);
    }
    ck_assert_int_lt(read_header(npy_file(4, VECTOR("<f4", "(2,)"), BYTES(""))), 0);
    assert_mentions(error.text, "version 4");
    ck_assert_int_lt(read_header(file_of(BYTES("\x93NUMPY\2\0\xff\xff\xff\xff"))), 0);
    assert_mentions(error.text, "64 KiB");
    ck_assert_int_lt(read_header(file_of(BYTES("\x93NUMPY\1\0\x76\0{'de"))), 0);
    assert_mentions(error.text, "ends inside");
}
END_TEST

START_TEST(types_that_are_no_sample_format_get_the_conversion)
{
    struct format format;

    ck_assert_int_eq(read_header(npy_file(1, VECTOR("<i8", "(2,)"), BYTES(""))), 0);
    ck_assert_int_lt(npy_get_format(&header, &format, &error), 0);
    assert_mentions(error.text, "int64");
    assert_mentions(error.text, "astype");
    ck_assert(!npy_set_format(&header, (struct format){.type = SAMPLE_S16, .is_complex = true}));
    ck_assert(!npy_set_format(&header, (struct format){.type = SAMPLE_MONO12P}));
}
END_TEST

START_TEST(a_written_header_is_numpys_and_keeps_its_size)
{
    static const char expected[] =
        "\x93NUMPY\1\0\xf6\0{'descr': '|u1', 'fortran_order': False, 'shape': (7,), }   ";
    struct npy_header written = {.dimensions = 1, .shape = {7}};
    char block[NPY_HEADER_BYTES];

    ck_assert(npy_set_format(&written, (struct format){.type = SAMPLE_U8}));
    npy_format_header(&written, block);
    ck_assert_mem_eq(block, expected, sizeof expected - 1);

    written = (struct npy_header){.kind = 'c', .item_bytes = 16, .dimensions = NPY_MAX_DIMENSIONS};
    memset(written.shape, 0xff, sizeof written.shape);
    npy_format_header(&written, block);
    ck_assert_mem_eq(block + NPY_HEADER_BYTES - 2, " \n", 2);
}
END_TEST

START_TEST(a_table_may_be_of_any_numeric_type)
{
    static const struct {
        const char *dictionary, *data;
        size_t size;
        double values[2];
    } cases[] = {
        {VECTOR("|b1", "(2,)"), BYTES("\1\0"), {1, 0}},
        {VECTOR("|i1", "(2, 1)"), BYTES("\x80\x7f"), {-128, 127}},
        {VECTOR("<u2", "(1, 2)"), BYTES("\xff\xff\0\x80"), {65535, 32768}},
        {VECTOR(">i2", "(2,)"), BYTES("\xff\xfe\1\0"), {-2, 256}},
        {VECTOR(">u4", "(2,)"), BYTES("\xff\0\0\0\0\0\0\1"), {4278190080, 1}},
        {VECTOR("<i8", "(2,)"),
         BYTES("\xfd\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\1\0\0\0"),
         {-3, 0x1p32}},
        {VECTOR("<f2", "(2,)"), BYTES("\0\xc1\1\0"), {-2.5, 0x1p-24}},
        {VECTOR(">f4", "(2,)"), BYTES("\x3f\xc0\0\0\xc0\0\0\0"), {1.5, -2}},
        {VECTOR(">c8", "(1,)"), BYTES("\x3f\xc0\0\0\xc0\0\0\0"), {1.5, -2}},
        {VECTOR(">f8", "(2,)"), BYTES("\x3f\xf8\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0"), {1.5, -2}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FILE *file = npy_file(1, cases[i].dictionary, cases[i].data, cases[i].size);
        struct table table;

        ck_assert_msg(read_table(file, &table) == 0, "%s", error.text);
        ck_assert_uint_eq(table_doubles(&table), 2);
        ck_assert_mem_eq(table.values, cases[i].values, sizeof cases[i].values);
        table_free(&table);
    }
}
END_TEST

START_TEST(an_array_that_is_no_table_is_refused)
{
    static const struct {
        const char *dictionary, *data;
        size_t size;
        const char *message;
    } cases[] = {
        {VECTOR("|u1", "(2, 3)"), BYTES("123456"), "2 rows of 3"},
        {VECTOR("|u1", "(0,)"), BYTES(""), "0 entries"},
        {VECTOR("|u1", "(3,)"), BYTES("12"), "after 2 of its 3"},
        {VECTOR("|u1", "(1,)"), BYTES("12"), "more data follows"},
        {VECTOR("<f4", "(1,)"), BYTES("\0\0\xc0\x7f"), "NaN"},
        {VECTOR("<f2", "(1,)"), BYTES("\0\x7c"), "infinite"},
        {VECTOR("<f16", "(1,)"), BYTES(""), "long doubles"},
        {VECTOR("<f8", "(16777217,)"), BYTES(""), "limit is 16777216"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct table table;

        ck_assert_int_lt(
            read_table(npy_file(1, cases[i].dictionary, cases[i].data, cases[i].size), &table), 0);
        assert_mentions(error.text, cases[i].message);
        ck_assert_ptr_null(table.values);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("npy", &tests);

    tcase_add_test(tests, every_version_and_order_is_read);
    tcase_add_test(tests, a_header_that_is_not_of_numbers_is_refused_by_name);
    tcase_add_test(tests, types_that_are_no_sample_format_get_the_conversion);
    tcase_add_test(tests, a_written_header_is_numpys_and_keeps_its_size);
    tcase_add_test(tests, a_table_may_be_of_any_numeric_type);
    tcase_add_test(tests, an_array_that_is_no_table_is_refused);
    return suite;
}
