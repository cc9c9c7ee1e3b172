/* What the tests of settings share: short ways to build them, and a scratch directory. */
#include "tests/unit/settings/support.h"

#include "common/settings/flags.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define OPEN_DIRECTORIES 8
#define PATIENCE_S 60

struct input_settings input;
struct pipeline_settings pipeline;
struct recipe *recipe;
struct error error;
const char *blamed;

static char scratch[PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void make_scratch(void)
{
    const char *parent = getenv("TMPDIR");

    snprintf(scratch, sizeof scratch, "%s/sigpipe-test-XXXXXX", parent ? parent : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(scratch));
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

static void set_up(void)
{
    char own[] = "test-XXXXXX";

    ck_assert_int_eq(chdir(scratch), 0);
    ck_assert_ptr_nonnull(mkdtemp(own));
    ck_assert_int_eq(chdir(own), 0);
    input_settings_init(&input);
    pipeline_settings_init(&pipeline);
}

static void tear_down(void)
{
    settings_free(&input.base);
    settings_free(&pipeline.base);
    free(recipe);
    recipe = NULL;
}

Suite *suite_with_fixture(const char *name, TCase **tests)
{
    Suite *suite = suite_create(name);

    *tests = tcase_create(name);
    tcase_add_unchecked_fixture(*tests, make_scratch, remove_scratch);
    tcase_add_checked_fixture(*tests, set_up, tear_down);
    tcase_set_timeout(*tests, PATIENCE_S);
    suite_add_tcase(suite, *tests);
    return suite;
}

void set_keys(const char *assignments)
{
    struct settings *const targets[] = {&input.base, &pipeline.base};
    char *copy = strdup(assignments);
    char *rest = copy;

    for (char *value = strsep(&rest, " "); value && *value; value = strsep(&rest, " ")) {
        const char *key = strsep(&value, "=");

        ck_assert_msg(flag_set(targets, COUNT_OF(targets), key, value, NULL, &error) == 0, "%s",
                      error.text);
    }
    free(copy);
}

int compile(const char *assignments)
{
    tear_down();
    input_settings_init(&input);
    pipeline_settings_init(&pipeline);
    set_keys("format=f32 samples=8 lines=20");
    set_keys(assignments);
    return recipe_compile(&input, &pipeline, &recipe, &blamed, &error);
}

void compiles(const char *assignments)
{
    ck_assert_msg(compile(assignments) == 0, "%s: %s", assignments, error.text);
}

struct outline outline_of(const char *assignments)
{
    struct outline outline;

    compiles(assignments);
    ck_assert_int_eq(recipe_outline(&input, &pipeline, &outline, &blamed, &error), 0);
    return outline;
}

void assert_refusal(int result, const struct refusal *refusal)
{
    ck_assert_msg(result == -EINVAL, "%s is accepted", refusal->keys);
    assert_mentions(error.text, refusal->reason);
    ck_assert_str_eq(blamed, refusal->blamed);
}

void assert_value_is_refused(const char *key, const char *value)
{
    ck_assert_msg(settings_set(&pipeline.base, key, value, NULL, &error) == -EINVAL,
                  "%s = %s is accepted", key, value);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}

FILE *file_of(const void *bytes, size_t size)
{
    FILE *file = fmemopen((void *)bytes, size, "r");

    ck_assert_ptr_nonnull(file);
    return file;
}

void assert_json(json_t *actual, const char *expected)
{
    char *text = json_dumps(actual, JSON_ENCODE_ANY);

    ck_assert_ptr_nonnull(text);
    for (char *quote = strchr(text, '"'); quote; quote = strchr(quote, '"'))
        *quote = '\'';
    ck_assert_str_eq(text, expected);
    free(text);
    json_decref(actual);
}
