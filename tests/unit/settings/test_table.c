/* Tables in text, as people, scripts and spreadsheets save them. */
#include "tests/unit/settings/support.h"

#include "common/tables/table_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static struct table table;

static int read_text(const char *text)
{
    FILE *file = file_of(text, strlen(text));
    int result = table_read(file, 0, &table, &error);

    fclose(file);
    return result;
}

static void assert_reads_as(const char *text, const double *values, size_t doubles, bool is_complex)
{
    ck_assert_msg(read_text(text) == 0, "%s: %s", text, error.text);
    ck_assert_msg(table_doubles(&table) == doubles && table.is_complex == is_complex, "%s", text);
    for (size_t i = 0; i < doubles; i++)
        ck_assert_msg(table.values[i] == values[i], "%s: %g", text, table.values[i]);
    table_free(&table);
}

START_TEST(every_ordinary_form_gives_the_same_values)
{
    static const double values[] = {-0.5, 1200.25, 3};
    static const char *const forms[] = {
        "-0.5\n1200.25\n3\n",
        "-0.5\r\n1200.25\r\n3",
        "-0.5\r1200.25\r3\r",
        "\xef\xbb\xbf-.5\n+1.20025E+03\n3.\n",
        "\n  -0.5  \n\n1200.25,\n;;\n3;\n\n",
        "\xe2\x88\x92.5\xc2\xa0\n1200.25\n3\n",
        "-0,5\n1200,25\n3\n",
        "\"-0,5\"\n\"1200,25\"\n\"3\"\n",
        "-0.5,1200.25,3",
        "-0.5, 1200.25, 3,\n",
        "-0,5;1200,25;3\n",
        "-0,5\t1200,25\t3\n",
        "-0.5   1200.25 3\n",
        "a,b,c\n-0.5,1200.25,3\n",
        "Sample Number;Sample Value\n0;-0.5\n1;1200.25\n2;3\n",
        "Sample Number;Sample Value\r\n0;-0,5\r\n1;1200,25\r\n2;3\r\n",
        "Sample Value;Sample Number;Note\n-0.5;0;dark\n1200.25;1\n3;2;7\n",
        "sep=;\nDark reading;\n;\nn;counts\n-;V\n1;-0,5\n2;1200,25\n3;3\n",
        "\"n\",\"counts\"\n\"0\",\"-0,5\"\n\"\",\"\"\n\"1\",\"1200,25\"\n\"2\",\"3\"\n",
        ",0\n0,-0.5\n1,1200.25\n2,3.0\n",
        ";;n;counts\n;;0;-0.5\n;;1;1200.25\n;;2;3\n",
        "# n counts\n0.0e+00 -5.0e-01\n1.0e+00 1.20025e+03\n2.0e+00 3.0e+00\n",
        "0\t-0,5\n1\t1200,25\n2\t3\n",
        "% saved by Octave\n-0.5 # the first\n// and then\n1200.25\n3\n",
        "########\n# Dark\n########\n-0.5\n#\n##\n### more ###\n1200.25\n3\n",
        "#dark\n#SIZE 3\n#N=3\n#TODO check\n#COUNTS,VOLTS\n#7.5\n-0.5 #OK\n1200.25\n3\n",
        "#波长\n#длина\nLines:1024\n-0.5\n1200.25\n3\n",
        "1310 nm system\nChannel 1\n-0.5\n1200.25\n3\n",
        "Dark\n\"\"\nL\xe4nge\n-0.5\n1200.25\n3\n",
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads_as(forms[i], values, COUNT_OF(values), false);
}
END_TEST

START_TEST(columns_of_remarks_are_passed_over)
{
    static const double values[] = {-0.5, 1200.25, 3};
    static const char *const forms[] = {
        "-0.5,dark\n1200.25,hot pixel\n3,ok\n",
        "-0.5\n1200.25, hot pixel; see log 3.1\n3\n",
        "-0,5;first sample\n1200,25;\n3;a, b\n",
        "-0.5\tdark\n1200.25\tn/a\n3\t\xe6\x9a\x97\n",
        "0,-0.5,dark\n1,1200.25,\"hot, 3 times\"\n2,3,\n",
        "n;counts;Bemerkung\n1;-0,5;gut\n2;1200,25;2. Versuch\n3;3;Wafer 5\"\n",
        "n,counts,who,status\n0,-0.5,A B,ok\n1,1200.25,,?\n2,3,C,(bad)\n",
        "value,note\n-0.5,2nd try\n1200.25,checked, 3, 4\n3,\n",
        "value remark\n-0.5 first sample\n1200.25\n3 pixel 7\n",
        "index,value,comment\n0,-0.5,hot pixel\n1,1200.25,a;b\n2,3\n",
        "index,comment,value\n0,hot pixel,-0.5\n1,,1200.25\n2,a;b,3\n",
        ";;n;counts;note\n;;0;-0.5;dark\n;;1;1200.25\n;;2;3\n",
        "Dark, notes\n0,-0.5\n1,1200.25\n2,3\n",
        "Calibration notes\n0 -0.5\n1 1200.25\n2 3\n",
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads_as(forms[i], values, COUNT_OF(values), false);
    assert_reads_as("0,15,ok\n1,17\n", (double[]){15, 17}, 2, false);
    assert_reads_as("n,counts,note\n0,15,\n1,17,\n", (double[]){15, 17}, 2, false);
    assert_reads_as("position,note\n0,first\n1,\n2,last\n", (double[]){0, 1, 2}, 3, false);
    assert_reads_as("real,imag,note\n1,2,ok\n3,4,\n", (double[]){1, 2, 3, 4}, 4, true);
}
END_TEST

START_TEST(a_faulty_first_value_is_refused_where_any_length_would_do)
{
    static const char *const faulty[] = {
        "O\n1\n2\n",
        "position\nl\n2\n3\n",
        "O.5\n1.5\n2.5\n",
        "O.0e+00\n1\n2\n",
        "\xd0\x9e\n1\n2\n",
        "?\n1\n2\n",
        "O,first\n1.5,ok\n2\n",
        "O;0.5\n1;1.5\n2;2.5\n",
        "0 first sample\n1\n2\n",
        "NaN,dark\n1.5,ok\n2\n",
        ",dark\n1.5,ok\n2\n",
        "about 0.5,dark\n1.5,ok\n2\n",
        "nan first try\n1\n2\n",
        "first,0.5\n,1.5\n,2\n",
    };
    static const char *const sound[] = {
        "k\n1\n2\n",   "position\n---\n1\n2\n",    "1310 nm system\n1\n2\n",
        "# O\n1\n2\n", "n;I\n0;1\n1;2\n",          ",0\n0,1\n1,2.5\n",
        "e\n1\n2\n",   "n,x\n-,-\n1,0.5\n2,1.5\n",
    };

    for (size_t i = 0; i < COUNT_OF(faulty); i++) {
        write_file("t.csv", faulty[i]);
        ck_assert_msg(settings_set(&pipeline.base, "resample", "t.csv", ".", &error) < 0, "%s",
                      faulty[i]);
        assert_mentions(error.text, "could be a header, or the first value");
        ck_assert_int_lt(settings_set(&pipeline.base, "fixed_pattern", "t.csv", ".", &error), 0);
    }
    assert_mentions(error.text, "t.csv: line 1: 'first,0.5'");
    for (size_t i = 0; i < COUNT_OF(sound); i++) {
        write_file("t.csv", sound[i]);
        set_keys("resample=t.csv");
        ck_assert_uint_eq(pipeline.resample.method.numbers.count, 2);
    }
    /* Here the length shows that I is a name. */
    write_file("t.csv", "I\n1\n2\n3\n4\n5\n6\n7\n8\n");
    ck_assert_int_eq(compile("resample=none background=t.csv"), 0);
}
END_TEST

START_TEST(a_comma_between_digits_is_settled_by_the_rest_of_the_file)
{
    assert_reads_as("n,counts\n0,15\n1,17\n", (double[]){15, 17}, 2, false);
    assert_reads_as("# n,counts\n0,15\n1,17\n", (double[]){15, 17}, 2, false);
    assert_reads_as("0,15\n0,17\n", (double[]){0.15, 0.17}, 2, false);
    assert_reads_as("0,15\n1,07\n", (double[]){0.15, 1.07}, 2, false);
    assert_reads_as("0\n1,17\n", (double[]){0, 1.17}, 2, false);
    assert_reads_as("0,1,2\n", (double[]){0, 1, 2}, 3, false);
    assert_reads_as("0;812,345\n1;813,125\n", (double[]){812.345, 813.125}, 2, false);
    assert_reads_as("n;counts\n0;1,5\n", (double[]){1.5}, 1, false);
}
END_TEST

START_TEST(three_decimals_are_not_taken_for_thousands)
{
    assert_reads_as("1.000\n999.125\n", (double[]){1, 999.125}, 2, false);
    assert_reads_as("0\n1\n1.125\n", (double[]){0, 1, 1.125}, 3, false);
    assert_reads_as("0.125\n1.125\n100\n", (double[]){0.125, 1.125, 100}, 3, false);
    assert_reads_as("0;900\n1;900,125\n2;900,25\n", (double[]){900, 900.125, 900.25}, 3, false);
}
END_TEST

START_TEST(complex_values_are_read_as_numpy_and_matlab_write_them)
{
    static const double values[] = {1.5, -0.002, 0, 2, -3, 0};
    static const char *const forms[] = {
        " (1.500e+00-2.000e-03j)\n (0.000e+00+2.000e+00j)\n (-3.000e+00+0.000e+00j)\n",
        " (1.5e+00+-2.0e-03j)  (0+2j)  (-3+0j)\n",
        "1.5-0.002i,2i,-3\n",
        "real,imag\n1.5,-0.002\n0,2\n-3,0\n",
        "index;Re;Im\n0;1,5;-0,002\n1;0;2\n2;-3;0\n",
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads_as(forms[i], values, COUNT_OF(values), true);
}
END_TEST

START_TEST(a_doubtful_file_is_refused_with_the_line_and_the_value)
{
    static const char *const cases[][2] = {
        {"\n", "0 entries"},
        {"Sample Number;Sample Value\n", "0 entries"},
        {"0,15\n1,17\n2,19\n", "line 1: '0,15' could be two numbers"},
        {"1,5\n", "line 1: '1,5' could be two numbers"},
        {"x,y\n10,5\n20,7\n", "line 2: '10,5' could be two numbers"},
        {"998\n1,002\n", "line 2: the mark in '1,002'"},
        {"0;998\n1;1.002\n", "line 2: the mark in '1.002'"},
        {"999\n1.000\n1.100\n", "line 2: the mark in '1.000'"},
        {"-999\n-1.000\n", "line 2: the mark in '-1.000'"},
        {"0\t999\n1\t1.000\n", "line 2: the mark in '1.000'"},
        {"0;900\n1;1,100\n", "line 2: the mark in '1,100'"},
        {"0;1,5\n1;2.5\n", "line 1 has '1,5' and line 2 has '2.5'"},
        {"0;1\n1;1.234,5\n", "line 2: '1.234,5' is not a finite"},
        {"nan\n1\n2\n", "line 1: 'nan'"},
        {"1\n-inf\n", "line 2: '-inf'"},
        {"1\n1e999\n", "line 2: '1e999'"},
        {"1\n#N/A\n2\n", "line 2: '#N/A'"},
        {"0;1\n1;#DIV/0!\n", "line 2: '#DIV/0!'"},
        {"0.5x\n1\n2\n", "line 1: '0.5x'"},
        {"0.5 nm\n1\n2\n", "line 1"},
        {"(5)\n1\n", "line 1: '(5)'"},
        {"\xef\xbc\x95\n1\n", "line 1"},
        {"counts\nabout 0.5\n1\n", "line 2: 'about 0.5' could be a title"},
        {"counts\n\"\"\n1\n", "line 2: the first value is empty"},
        {"1\n\"\"\n2\n", "line 2: a cell"},
        {"1\n2\nTotal\n", "line 3: 'Total'"},
        {"0;1\n1;\n2;3\n", "line 2: '1' fills other columns"},
        {"0;1\n;2\n", "line 2: ';2' fills other columns"},
        {"1.5,,2.5\n", "empty"},
        {",1.5,2.5\n", "empty"},
        {"0;5\n2;6\n", "line 2: there is '2' where an index would be 1"},
        {"800.1;5\n800.2;6\n", "line 1: there is '800.1'"},
        {"1 2 3\n4 5 6\n", "3 columns"},
        {"index,value\n0,1,5\n1,2,5\n", "line 2: '0,1,5' has more columns"},
        {"Sample Number;Sample Value\n0;\n1;\n", "an index and no values"},
        {"0,dark\n1,hot\n", "line 1: '0,dark' has an index, and no number"},
        {"index,value,note\n0,,dark\n1,,hot\n", "an index and no values"},
        {"0,5,ok\n1,oops,ok\n2,7,ok\n", "line 2: 'oops'"},
        {"0.5,ok\n,lost\n2.5,ok\n", "line 2: a cell"},
        {"value,note\n998,ok\n1,002,ok\n997,ok\n", "line 2"},
        {"0.5,1.5,oops\n", "'oops'"},
        {"800.1,nan\n800.2,nan\n", "where an index would be"},
        {"800.1,dark,5\n800.2,hot,6\n", "3 columns"},
        {"value,unit\n0.5,mV\n1.5,V\n", "where an index would be"},
        {"0.5 k\n1.5 M\n", "line 1"},
        {"imag;real\n0;1\n1;2\n", "last two columns"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(read_text(cases[i][0]) < 0, "%s", cases[i][0]);
        assert_mentions(error.text, cases[i][1]);
        ck_assert_ptr_null(table.values);
    }
}
END_TEST

START_TEST(a_spreadsheets_error_in_any_language_is_refused_wherever_it_stands)
{
    static const char *const cells[] = {
        "#N/A",   "#VALUE!", "#NAME?",    "#NV", "#WERT!",   "#N/D",    "#¡VALOR!",   "#¿NOMBRE?",
        "#ЗНАЧ!", "#Н/Д",    "#HIÁNYZIK", "###", "########", "Err:502", "Fehler:502", "Err :502",
    };
    static const char *const places[][2] = {
        {"", "\n1\n2\n"},       {"counts\r\n", "\r\n1\r\n"}, {"1\n", "\n2\n"},
        {"1\n2\n", ""},         {"1\n\"", "\"\n"},           {"0;", "\n1;2\n"},
        {"", ";#WERT!\n1;2\n"}, {"1.5\t", "\t2.5\n"},
    };

    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        for (size_t k = 0; k < COUNT_OF(places); k++) {
            char text[64];

            snprintf(text, sizeof text, "%s%s%s", places[k][0], cells[i], places[k][1]);
            ck_assert_msg(read_text(text) < 0, "%s", text);
            assert_mentions(error.text, "line ");
        }
    }
    ck_assert_int_lt(read_text("1\n####\n####\n2\n"), 0);
    assert_mentions(error.text, "line 2: '####' looks like a spreadsheet's error");
}
END_TEST

START_TEST(what_is_not_a_table_is_refused_before_it_is_read)
{
    write_file("recording.raw", "");
    ck_assert_int_eq(truncate("recording.raw", LIMIT_TABLE_BYTES + 1), 0);
    ck_assert_int_eq(table_load("recording.raw", 0, &table, &error), -EFBIG);
    assert_mentions(error.text, "recording.raw: the file is over the limit of 1024 MiB");
    ck_assert_int_eq(truncate("recording.raw", LIMIT_TABLE_BYTES), 0);
    ck_assert_int_eq(table_load("recording.raw", 0, &table, &error), -EILSEQ);
    assert_mentions(error.text, "UTF-8, or as .npy");
    ck_assert_int_eq(table_load(".", 0, &table, &error), -EISDIR);
}
END_TEST

START_TEST(any_text_gives_finite_values_or_a_message)
{
    static const char *const pieces[] = {
        "0", "1", "2", "5", ".", ",", ";", "\t", " ",  "\n",    "\n",    "\r",   "\"",
        "#", "-", "+", "e", "j", "(", ")", "re", "im", "index", "value", "\xc2", "\xa0"};
    unsigned seed = 1;
    int accepted = 0;

    for (int round = 0; round < 20000; round++) {
        char text[128];
        char *end = text;

        for (int count = 1 + rand_r(&seed) % 16; count > 0; count--)
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        error.text[0] = '\0';
        if (read_text(text) < 0) {
            ck_assert_msg(error.text[0], "%s", text);
            continue;
        }
        accepted++;
        ck_assert_msg(table.count > 0, "%s", text);
        for (size_t i = 0; i < table_doubles(&table); i++)
            ck_assert_msg(isfinite(table.values[i]), "%s", text);
        table_free(&table);
    }
    ck_assert_int_gt(accepted, 100);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_fixture("table", &tests);

    tcase_add_test(tests, every_ordinary_form_gives_the_same_values);
    tcase_add_test(tests, columns_of_remarks_are_passed_over);
    tcase_add_test(tests, a_faulty_first_value_is_refused_where_any_length_would_do);
    tcase_add_test(tests, a_comma_between_digits_is_settled_by_the_rest_of_the_file);
    tcase_add_test(tests, three_decimals_are_not_taken_for_thousands);
    tcase_add_test(tests, complex_values_are_read_as_numpy_and_matlab_write_them);
    tcase_add_test(tests, a_doubtful_file_is_refused_with_the_line_and_the_value);
    tcase_add_test(tests, a_spreadsheets_error_in_any_language_is_refused_wherever_it_stands);
    tcase_add_test(tests, what_is_not_a_table_is_refused_before_it_is_read);
    tcase_add_test(tests, any_text_gives_finite_values_or_a_message);
    return suite;
}
