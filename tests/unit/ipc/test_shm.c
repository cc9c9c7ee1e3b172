/* What the holder of a descriptor to shared memory can and cannot do. */
#include "tests/unit/suite.h"

#include "common/ipc/shm.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTES 5000

static struct error error;

static struct shm create(enum shm_writer writer)
{
    struct shm shm;

    ck_assert_msg(shm_create(&shm, writer, BYTES, &error) == 0, "%s", error.text);
    return shm;
}

START_TEST(new_memory_is_zeroed_reserved_nameless_and_private_to_its_user)
{
    static const char zeros[BYTES];
    struct shm shm = create(_i);
    struct stat file;

    ck_assert_int_eq(fstat(shm.fd, &file), 0);
    ck_assert_uint_ge(shm.bytes, BYTES);
    ck_assert_uint_ge(file.st_blocks * 512, shm.bytes);
    ck_assert_uint_eq(file.st_nlink, 0);
    ck_assert_uint_eq(file.st_mode & (S_IRWXG | S_IRWXO), 0);
    ck_assert(fcntl(shm.fd, F_GETFD) & FD_CLOEXEC);
    ck_assert_mem_eq(shm.data, zeros, BYTES);
    shm_release(&shm);
}
END_TEST

START_TEST(a_client_can_neither_resize_its_memory_nor_seal_it_further)
{
    struct shm shm = create(SHM_CLIENT);
    struct stat file;

    ck_assert(ftruncate(shm.fd, 0) < 0 && errno == EPERM);
    ck_assert(ftruncate(shm.fd, 2 * (off_t)shm.bytes) < 0 && errno == EPERM);
    ck_assert(fcntl(shm.fd, F_ADD_SEALS, F_SEAL_WRITE) < 0 && errno == EPERM);
    ck_assert_int_eq(fstat(shm.fd, &file), 0);
    ck_assert_uint_eq(file.st_mode & ACCESSPERMS, S_IRUSR);
    shm_release(&shm);
}
END_TEST

START_TEST(a_read_only_descriptor_shows_writes_and_allows_none)
{
    struct shm shm = create(_i), view;
    int fd = shm_read_only_fd(&shm, &error);

    ck_assert_int_eq(shm_map(&view, dup(fd), true, &error), -EACCES);
    ck_assert_int_eq(shm_map(&view, fd, false, &error), 0);
    memcpy(shm.data, "frame", sizeof "frame");
    ck_assert_str_eq(view.data, "frame");
    ck_assert_int_lt(mprotect(view.data, view.bytes, PROT_READ | PROT_WRITE), 0);
    ck_assert_int_lt(write(fd, "x", 1), 0);
    ck_assert_int_lt(ftruncate(fd, 0), 0);
    shm_release(&shm);
    ck_assert_str_eq(view.data, "frame");
    shm_release(&view);
}
END_TEST

START_TEST(a_descriptor_that_cannot_be_mapped_is_closed)
{
    struct shm shm = {0};
    int empty = memfd_create("empty", 0);

    ck_assert_int_eq(shm_map(&shm, empty, false, &error), -EINVAL);
    ck_assert_ptr_nonnull(strstr(error.text, "cannot map 0 bytes"));
    ck_assert(fcntl(empty, F_GETFD) < 0 && !shm.data);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shm");
    TCase *cases = tcase_create("shm");

    tcase_add_loop_test(cases, new_memory_is_zeroed_reserved_nameless_and_private_to_its_user,
                        SHM_SIGPIPE, SHM_CLIENT + 1);
    tcase_add_test(cases, a_client_can_neither_resize_its_memory_nor_seal_it_further);
    tcase_add_loop_test(cases, a_read_only_descriptor_shows_writes_and_allows_none, SHM_SIGPIPE,
                        SHM_CLIENT + 1);
    tcase_add_test(cases, a_descriptor_that_cannot_be_mapped_is_closed);
    suite_add_tcase(suite, cases);
    return suite;
}
