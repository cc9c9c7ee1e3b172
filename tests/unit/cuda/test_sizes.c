/* The ends of the stated limits, which only a real GPU gets through in good time. */
#include "tests/unit/cuda/rig.h"

static const char *const extremes[] = {
    "format=u16 samples=4096 lines=4096",
    "format=u8 samples=256 lines=70001",
    "format=u8 samples=3 lines=3000000 average=1000",
    "format=s16 samples=16777216 lines=1 background=line-mean",
    "format=cu8 samples=16777216 lines=1 background=highpass:3",
    "format=s16 samples=1000 lines=2 fft_size=1048573",
    "format=u8 samples=524288 lines=19 fixed_pattern=min-variance background=frame-mean average=4",
    "format=u8 samples=8 lines=3 channels=65536 fft_size=256",
    /* A frame of 4 GiB, a line too long to copy, and results past 2 GiB. */
    "format=mono12p samples=2048 lines=4096 line_stride=1048576",
    "format=u8 samples=4194304 lines=1 channels=128 channel=127,3",
    "format=u8 samples=8 lines=33000 fft_size=8192 spectrum=full scale=complex",
};

START_TEST(a_frame_at_the_limits_is_right_copied_and_mapped)
{
    static struct rig rig;
    struct error error;

    rig_open(&rig, extremes[_i], 1, PLACEMENT_ADJACENT);
    for (enum transfer_mode mode = TRANSFER_COPY; mode <= TRANSFER_MAPPED; mode++) {
        struct backend *backend = rig_backend((struct backend_options){0, 1, WAIT_BLOCK, mode});
        struct backend_plan *plan = rig_plan(&rig, backend);

        ck_assert_succeeds(rig_share(&rig, backend, &error), error);
        rig_run(&rig, plan);
        rig_check(&rig);
        rig_unshare(&rig, backend);
        backend_plan_free(plan);
        backend_close(backend);
    }
    rig_close(&rig);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda sizes");

    /* A case each, so that CK_RUN_CASE can share them among processes. */
    for (int index = 0; index < (int)COUNT_OF(extremes); index++) {
        TCase *tests = tcase_create(extremes[index]);

        tcase_set_timeout(tests, 300);
        tcase_add_loop_test(tests, a_frame_at_the_limits_is_right_copied_and_mapped, index,
                            index + 1);
        suite_add_tcase(suite, tests);
    }
    return suite;
}
