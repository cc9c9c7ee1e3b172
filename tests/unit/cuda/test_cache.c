/* When kernels are compiled, and what becomes of a cache that is damaged, full or read-only. */
#include "tests/double/double.h"
#include "tests/unit/cuda/rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLAIN "format=u16 samples=64 lines=2"

static char folder[] = "/tmp/sigpipe-cache-XXXXXX";

static void make_folder(void)
{
    double_reset();
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
    setenv("SIGPIPE_CACHE_DIR", ".", 1);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    ck_assert_int_eq(nftw(folder, remove_file, 1, FTW_DEPTH), 0);
}

/* Runs a job in a new engine, checks its results, and returns how often that compiled. */
static uint64_t compilations_for(const char *settings)
{
    static struct rig rig;
    uint64_t before = double_counts.compilations;
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});

    rig_open(&rig, settings, 1, PLACEMENT_ADJACENT);

    struct backend_plan *plan = rig_plan(&rig, backend);

    rig_run(&rig, plan);
    rig_check(&rig);
    backend_plan_free(plan);
    backend_close(backend);
    rig_close(&rig);
    return double_counts.compilations - before;
}

START_TEST(a_new_engine_compiles_only_what_is_new)
{
    ck_assert_uint_eq(compilations_for(PLAIN), 1);
    ck_assert_uint_eq(compilations_for(PLAIN), 0);
    ck_assert_uint_eq(compilations_for(PLAIN " scale=db"), 1);
    double_config.compiler_architecture = 86;
    ck_assert_uint_eq(compilations_for(PLAIN), 1);
}
END_TEST

static const char *const changes[][2] = {
    {PLAIN " window=hann", PLAIN " window=kaiser:9"},
    {PLAIN " window=hann", PLAIN " window=@64"},
    {PLAIN " dispersion=poly:0,0,1", PLAIN " dispersion=poly:0,0,30,-4"},
    {PLAIN " resample=poly:0,60,2", PLAIN " resample=poly:1,50,9,2"},
    {PLAIN " background=@64", PLAIN " background=@64 gain=0.37 offset=11.3"},
    {PLAIN " scale=db output=u8 range=0:90", PLAIN " scale=db output=u8 range=33:70 full_scale=9"},
    {PLAIN " average=2", PLAIN " average=7"},
};

START_TEST(a_change_of_tables_or_numbers_compiles_nothing)
{
    ck_assert_uint_eq(compilations_for(changes[_i][0]), 1);
    ck_assert_uint_eq(compilations_for(changes[_i][1]), 0);
}
END_TEST

START_TEST(a_damaged_entry_is_compiled_again)
{
    glob_t entries;
    struct stat status;

    compilations_for(PLAIN);
    ck_assert_int_eq(glob("kernels/*", 0, NULL, &entries), 0);
    ck_assert_uint_eq(entries.gl_pathc, 1);

    int file = open(entries.gl_pathv[0], O_WRONLY | O_CLOEXEC);

    ck_assert_int_eq(fstat(file, &status), 0);
    if (_i == 0)
        ck_assert_int_eq(pwrite(file, "x", 1, offsetof(struct shape, first_bin)), 1);
    else
        ck_assert_int_eq(ftruncate(file, _i == 1 ? status.st_size - 1 : 0), 0);
    close(file);
    ck_assert_uint_eq(compilations_for(PLAIN), 1);
    ck_assert_uint_eq(compilations_for(PLAIN), 0);
    globfree(&entries);
}
END_TEST

START_TEST(a_cache_that_cannot_be_written_gets_a_remedy_and_right_results)
{
    char said[512] = "";

    ck_assert_ptr_nonnull(freopen("kernels", "w+", stderr));
    ck_assert_uint_eq(compilations_for(PLAIN), 1);
    ck_assert_uint_eq(compilations_for(PLAIN), 1);
    rewind(stderr);
    ck_assert_ptr_nonnull(fgets(said, sizeof(said), stderr));
    ck_assert_msg(strstr(said, "SIGPIPE_CACHE_DIR") && strstr(said, "./kernels"), "%s", said);
}
END_TEST

START_TEST(a_full_cache_drops_what_was_used_longest_ago)
{
    const struct timespec long_ago[2] = {{1, 0}, {1, 0}};
    struct image image = {"image", 5};
    struct error error;
    glob_t entries;

    for (uint64_t key = 0; key < CACHE_ENTRIES; key++)
        ck_assert_succeeds(cache_write(key, &image, &error), error);
    ck_assert_int_eq(utimensat(AT_FDCWD, "kernels/0000000000000007", long_ago, 0), 0);
    ck_assert_succeeds(cache_write(CACHE_ENTRIES, &image, &error), error);
    ck_assert_int_eq(glob("kernels/*", 0, NULL, &entries), 0);
    ck_assert_uint_eq(entries.gl_pathc, CACHE_ENTRIES);
    cache_read(7, &image);
    ck_assert_ptr_null(image.data);
    globfree(&entries);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda cache");
    TCase *tests = tcase_create("cache");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, a_new_engine_compiles_only_what_is_new);
    tcase_add_loop_test(tests, a_change_of_tables_or_numbers_compiles_nothing, 0,
                        COUNT_OF(changes));
    tcase_add_loop_test(tests, a_damaged_entry_is_compiled_again, 0, 3);
    tcase_add_test(tests, a_cache_that_cannot_be_written_gets_a_remedy_and_right_results);
    tcase_add_test(tests, a_full_cache_drops_what_was_used_longest_ago);
    suite_add_tcase(suite, tests);
    return suite;
}
