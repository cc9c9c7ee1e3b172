/* The readers give each sample where it belongs, and refuse damaged files without a crash. */
#include "client/files/read/fortran.h"
#include "client/files/read/framer.h"
#include "client/files/synthetic/pack.h"
#include "tests/unit/ctl/support.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct content in;
static struct content out;
static struct error error;

static struct infile *open_content(void)
{
    struct memory_file file = memory_file_of(&in);
    struct infile *opened = NULL;

    ck_assert_int_eq(infile_open(file.path, &opened, &error), 0);
    close(file.fd);
    return opened;
}

static void make_npy(struct npy_header header, const void *items, size_t bytes)
{
    char text[NPY_HEADER_BYTES];

    npy_format_header(&header, text);
    in.size = 0;
    content_add(&in, text, sizeof text);
    content_add(&in, items, bytes);
}

/* Stereo, 16 bits, 8 kHz, with a chunk of odd length before eight values. */
static void make_wav(void)
{
    static const char wav[] =
        "RIFF\x40\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\x40\x1f\0\0\0\x7d\0\0\4\0\x10\0"
        "JUNK\3\0\0\0xyz\0data\x10\0\0\0"
        "0123456789abcdef";

    in.size = 0;
    content_add(&in, wav, sizeof wav - 1);
}

static unsigned bit_at(const unsigned char *bytes, uint64_t index)
{
    return bytes[index / 8] >> index % 8 & 1;
}

START_TEST(frames_that_begin_inside_a_byte_keep_every_bit)
{
    uint32_t seed = (uint32_t)_i;
    struct framer framer = {.line_bits = 10 + 2 * (next_random(&seed) % 40),
                            .frame_lines = 1 + next_random(&seed) % 5};
    unsigned char *slot = malloc(divide_up(framer.line_bits * framer.frame_lines, 8));
    uint64_t position = 0;
    bool same = true;
    int64_t lines;

    in.size = next_random(&seed) % 200;
    for (size_t i = 0; i < in.size; i++)
        in.bytes[i] = (unsigned char)next_random(&seed);
    struct infile *file = open_content();

    framer_measure(&framer, _i % 2 ? in.size : SIZE_UNKNOWN);
    while ((lines = framer_read(&framer, &file->reader, slot, &error)) > 0)
        for (uint64_t bit = 0; bit < (uint64_t)lines * framer.line_bits; bit++)
            same &= bit_at(slot, bit) == bit_at(in.bytes, position++);
    free(slot);
    reader_close(&file->reader);
    ck_assert(same && lines == 0);
    ck_assert_uint_eq(framer.left_out_bits, 8 * in.size % framer.line_bits);
    ck_assert_uint_eq(position + framer.left_out_bits, 8 * in.size);
}
END_TEST

/* Each stored item holds its own index in C order, so the right result counts upward. */
START_TEST(fortran_order_is_undone_with_tiles_of_any_size)
{
    static const uint64_t shapes[][4] = {{7, 5},       {1, 9},      {3, 4, 5},    {2, 3, 1, 4},
                                         {2100, 3, 2}, {23, 19, 7}, {6, 9, 5, 8}, {9, 2100}};
    static const size_t tiles[] = {2, 6, 14, 50, 1000, MIB};
    const uint64_t *shape = shapes[_i % COUNT_OF(shapes)];
    struct npy_header header = {.item_bytes = sizeof(uint16_t), .items = 1};

    for (; header.dimensions < 4 && shape[header.dimensions]; header.dimensions++)
        header.items *= header.shape[header.dimensions] = shape[header.dimensions];
    in.size = 0;
    for (uint64_t stored = 0; stored < header.items; stored++) {
        uint16_t index = 0;

        for (uint64_t rest = stored, a = 0; a < header.dimensions; rest /= shape[a++])
            index = (uint16_t)(index * shape[a] + rest % shape[a]);
        content_add(&in, &index, sizeof index);
    }
    struct infile *file = open_content();
    struct reader *reader = fortran_new(file, &header, tiles[_i / COUNT_OF(shapes)]);

    for (int pass = 0; pass < 2; pass++) {
        uint16_t items[11];
        uint64_t right = 0;
        int64_t got;

        while ((got = reader->read(reader, items, sizeof items, &error)) > 0)
            for (size_t i = 0; i < (size_t)got / sizeof *items; i++)
                right += items[i] == right;
        ck_assert_uint_eq(right, header.items);
        ck_assert_int_eq(reader->rewind(reader, &error), 0);
    }
    reader_close(reader);
    reader_close(&file->reader);
}
END_TEST

/* With tiles that are read as they are needed, and with ones that go through a copy. */
START_TEST(a_fortran_array_that_shrinks_while_it_is_open_gives_a_message)
{
    const struct npy_header header = {'u', 1, .dimensions = 2, .shape = {60, 70}, .items = 4200};
    struct infile *file = NULL;

    in.size = header.items;
    struct memory_file stored = memory_file_of(&in);

    ck_assert_int_eq(infile_open(stored.path, &file, &error), 0);
    struct reader *reader = fortran_new(file, &header, _i ? MIB : 100);

    ck_assert_int_eq(ftruncate(stored.fd, 1000), 0);
    ck_assert_int_eq(reader->read(reader, out.bytes, header.items, &error), -EIO);
    ck_assert_ptr_nonnull(strstr(error.text, "shrank"));
    reader_close(reader);
    reader_close(&file->reader);
    close(stored.fd);
}
END_TEST

START_TEST(float16_widens_exactly)
{
    const uint16_t items[] = {0x3c00, 0xc000, 0x7bff, 0x0001, 0x03ff, 0x8000, 0xfc00};
    const float values[] = {1, -2, 65504, 0x1p-24F, 0x3ffp-24F, -0.0F, -INFINITY};

    make_npy((struct npy_header){'f', 2, .dimensions = 1, .shape = {COUNT_OF(items)}}, items,
             sizeof items);
    ck_assert_int_eq(read_whole(&in, 1, &out, &error), 0);
    ck_assert_uint_eq(out.size, sizeof values);
    ck_assert_mem_eq(out.bytes, values, sizeof values);
}
END_TEST

START_TEST(an_int64_is_taken_only_where_float64_holds_it)
{
    const struct {
        char kind;
        uint64_t item;
        double value; /* 0: refused */
    } cases[] = {
        {'i', UINT64_MAX, -1},
        {'i', UINT64_C(1) << 63, -0x1p63},
        {'u', UINT64_C(1) << 63, 0x1p63},
        {'i', UINT64_C(1) << 53, 0x1p53},
        {'i', (UINT64_C(1) << 53) + 1, 0},
        {'i', INT64_MAX, 0},
        {'u', UINT64_MAX, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_npy((struct npy_header){cases[i].kind, 8, .dimensions = 1, .shape = {1}},
                 &cases[i].item, 8);
        ck_assert_int_eq(read_whole(&in, 1, &out, &error), cases[i].value != 0 ? 0 : -ERANGE);
        if (cases[i].value != 0)
            ck_assert_mem_eq(out.bytes, &cases[i].value, sizeof(double));
    }
}
END_TEST

START_TEST(a_wav_cut_anywhere_gives_the_samples_that_are_left_or_an_error)
{
    enum {
        SIGNATURE_BYTES = 12,
        HEADER_BYTES = 56,
        BLOCK_BYTES = 4
    };

    make_wav();
    for (; in.size >= SIGNATURE_BYTES; in.size--) {
        int result = read_whole(&in, 1, &out, &error);

        ck_assert_int_eq(result == 0, in.size >= HEADER_BYTES + BLOCK_BYTES);
        if (result < 0)
            continue;
        ck_assert_uint_eq(out.size, (in.size - HEADER_BYTES) / BLOCK_BYTES * BLOCK_BYTES);
        ck_assert_mem_eq(out.bytes, "0123456789abcdef", out.size);
    }
}
END_TEST

START_TEST(a_damaged_header_gives_samples_or_a_message)
{
    const uint16_t items[24] = {0};
    uint32_t seed = 1;
    int refused = 0;

    for (int turn = 0; turn < 400; turn++) {
        if (_i)
            make_wav();
        else
            make_npy((struct npy_header){'u', 2, .fortran_order = true, .dimensions = 3,
                                         .shape = {2, 3, 4}},
                     items, sizeof items);
        in.bytes[next_random(&seed) % 72] = (unsigned char)next_random(&seed);
        *error.text = '\0';
        if (read_whole(&in, 2, &out, &error) < 0) {
            ck_assert_str_ne(error.text, "");
            refused++;
        } else {
            ck_assert_uint_gt(out.size, 0);
        }
    }
    ck_assert_int_gt(refused, 0);
}
END_TEST

/* The bytes are those that camera libraries and the Linux documentation give for these pixels. */
START_TEST(each_packed_format_is_stored_as_its_standard_says)
{
    static const uint64_t ten[] = {0x2a5, 0x13e, 0x3c3, 0x058};
    static const uint64_t twelve[] = {0xabc, 0x123, 0, 0};
    static const uint64_t fourteen[] = {0x2abc, 0x1d23, 0x3456, 0x0789};
    static const struct {
        enum sample_type type;
        const uint64_t *pixels;
        unsigned char bytes[8];
    } cases[] = {
        {SAMPLE_MONO10P, ten, {0xa5, 0xfa, 0x34, 0x3c, 0x16}},
        {SAMPLE_MONO12P, twelve, {0xbc, 0x3a, 0x12}},
        {SAMPLE_MONO14P, fourteen, {0xbc, 0xea, 0x48, 0x67, 0x45, 0x27, 0x1e}},
        {SAMPLE_MONO10PACKED, ten, {0xa9, 0x21, 0x4f, 0xf0, 0x03, 0x16}},
        {SAMPLE_MONO12PACKED, twelve, {0xab, 0x3c, 0x12}},
        {SAMPLE_RAW10, ten, {0xa9, 0x4f, 0xf0, 0x16, 0x39}},
        {SAMPLE_RAW12, twelve, {0xab, 0x12, 0x3c}},
        {SAMPLE_RAW14, fourteen, {0xaa, 0x74, 0xd1, 0x1e, 0xfc, 0x68, 0x25}},
        {SAMPLE_MSB12, twelve, {0xab, 0xc1, 0x23}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unsigned char bytes[8] = {0};

        pack_values((struct format){.type = cases[i].type}, cases[i].pixels, 4, bytes);
        ck_assert_mem_eq(bytes, cases[i].bytes, sizeof bytes);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("readers");
    TCase *all = tcase_create("all");

    tcase_set_timeout(all, 60);
    tcase_add_loop_test(all, frames_that_begin_inside_a_byte_keep_every_bit, 0, 60);
    tcase_add_loop_test(all, fortran_order_is_undone_with_tiles_of_any_size, 0, 48);
    tcase_add_loop_test(all, a_fortran_array_that_shrinks_while_it_is_open_gives_a_message, 0, 2);
    tcase_add_test(all, float16_widens_exactly);
    tcase_add_test(all, an_int64_is_taken_only_where_float64_holds_it);
    tcase_add_test(all, a_wav_cut_anywhere_gives_the_samples_that_are_left_or_an_error);
    tcase_add_loop_test(all, a_damaged_header_gives_samples_or_a_message, 0, 2);
    tcase_add_test(all, each_packed_format_is_stored_as_its_standard_says);
    suite_add_tcase(suite, all);
    return suite;
}
