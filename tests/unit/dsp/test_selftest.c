/* The self-test catches a back end with a planted fault, and passes a sound one on any recipe. */
#include "common/recipe/recipe.h"
#include "daemon/engine/selftest.h"
#include "tests/unit/dsp/fixture.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define MANY_LINES 512
#define TALL "format=u16 samples=64 lines=1000"

enum fault {
    FAULT_NONE,
    FAULT_NIBBLES_SWAPPED,
    FAULT_LOWEST_BIT,
    FAULT_SIGN,
    FAULT_I_AND_Q_SWAPPED,
    FAULT_STRIDE,
    FAULT_LAYOUT,
    FAULT_LINE_POSITION,
    FAULT_NOTHING_WRITTEN_ALONE,
    FAULT_LAST_LINE_OF_MANY,
    FAULT_HEAD,
    FAULT_TAIL,
    FAULT_FAILURE,
    FAULT_TAP, /* the samples of tap 0 are read for another too */
    FAULT_WEIGHT,
    FAULT_WEIGHTS_SHIFTED,
    FAULT_SOURCE_SCALE,
    FAULT_SOURCE_REFERENCE,
};

static enum fault fault;
static const struct recipe *tested;
static uint32_t wrong_tap = 1;
static struct spectrum_source source;

/* The linker sends the self-test's calls of backend_run() to the wrapper. */
__typeof__(backend_run) __real_backend_run, __wrap_backend_run;

/* Makes the input look as a faulty unpacking would see it. Done twice, it is undone. */
static void garble(const struct part *part)
{
    for (const struct piece *piece = part->inputs; piece < part->inputs + part->input_count;
         piece++) {
        uint8_t *bytes = piece->data;

        for (size_t i = 0; i < geometry_bytes(&tested->contract.input, piece->lines); i++) {
            if (fault == FAULT_NIBBLES_SWAPPED && i % 3 == 1)
                bytes[i] = (uint8_t)(bytes[i] << 4 | bytes[i] >> 4);
            if (fault == FAULT_LOWEST_BIT && i % 4 == 0)
                bytes[i] ^= bytes[i] >> 1 & 1;
            if (fault == FAULT_I_AND_Q_SWAPPED && i % 2 == 1) {
                uint8_t held = bytes[i];

                bytes[i] = bytes[i - 1];
                bytes[i - 1] = held;
            }
        }
    }
}

int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error)
{
    struct part changed = *part;

    if (fault == FAULT_FAILURE)
        return error_set(error, -EIO, "the device is gone");
    if (fault == FAULT_NOTHING_WRITTEN_ALONE && part->alone)
        return 0;
    if (fault == FAULT_LAST_LINE_OF_MANY && part->lines > MANY_LINES)
        changed.lines--;
    if (fault == FAULT_LINE_POSITION)
        changed.start = 0;
    garble(part);

    int result = __real_backend_run(plan, worker, &changed, error);

    garble(part);
    if (fault == FAULT_HEAD || fault == FAULT_TAIL)
        memset(fault == FAULT_HEAD ? part->head.data : part->tail.data, 0,
               accumulator_bytes(&tested->contract.sums));
    return result;
}

static void misread_tap(struct recipe *recipe)
{
    float *window = (float *)recipe_at(recipe, recipe->window.table);
    size_t length = recipe->contract.length / recipe->contract.taps;

    for (size_t j = 0; j < length; j++) {
        window[j] += window[wrong_tap * length + j];
        window[wrong_tap * length + j] = 0;
    }
}

/* The recipe that a back end with the fault would in effect run. */
static void misread(struct recipe *recipe)
{
    float *gains = (float *)recipe_at(recipe, recipe->weighting.gains);
    uint32_t last = recipe->frame_stage.bins - 1;

    if (fault == FAULT_TAP)
        misread_tap(recipe);
    if (fault == FAULT_WEIGHT)
        gains[last] *= 1.001F;
    if (fault == FAULT_WEIGHTS_SHIFTED)
        memmove(gains, gains + 1, last * sizeof(*gains));
    if (fault == FAULT_SOURCE_SCALE)
        recipe->bypass.scale = SCALE_MAGNITUDE;
    if (fault == FAULT_SOURCE_REFERENCE)
        recipe->bypass.db_reference *= 1.0001F;
    if (fault == FAULT_SIGN)
        recipe->contract.input.format.type = SAMPLE_U16;
    if (fault == FAULT_STRIDE)
        recipe->contract.input.line_bits = (uint64_t)recipe->contract.input.samples * 16;
    if (fault == FAULT_LAYOUT)
        recipe->contract.input.planar = !recipe->contract.input.planar;
}

static int self_test(const char *settings, enum fault planted, enum selftest_depth depth,
                     struct error *error)
{
    struct draft draft;

    draft_init(&draft);
    if (source.axis.unit)
        draft_set_source(&draft, &source);
    draft_set(&draft, "%s", settings);

    struct recipe *recipe = recipe_from_draft(&draft);
    struct recipe *as_run = recipe_from_draft(&draft);

    draft_free(&draft);
    fault = planted;
    tested = recipe;
    misread(as_run);

    int result = run_self_test(recipe, as_run, depth, error);

    free(as_run);
    free(recipe);
    return result;
}

#define CAMERA "samples=2048 lines=40 "

static const struct {
    enum fault fault;
    const char *settings;
} faulty[] = {
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12p"},
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12packed"},
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12p scale=db output=u8 range=20:100"},
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12p output=u8 range=0:1000"},
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12p average=all"},
    {FAULT_NIBBLES_SWAPPED,
     CAMERA "format=mono12p background=frame-mean fixed_pattern=min-variance"},
    {FAULT_NIBBLES_SWAPPED, "format=mono12p samples=524288 lines=2"},
    {FAULT_LOWEST_BIT, CAMERA "format=u16"},
    {FAULT_LOWEST_BIT, CAMERA "format=u32 offset=2147483648"},
    {FAULT_SIGN, CAMERA "format=s16"},
    {FAULT_I_AND_Q_SWAPPED, CAMERA "format=cu8 scale=db"},
    {FAULT_STRIDE, CAMERA "format=u16 line_stride=4112"},
    {FAULT_LAYOUT, CAMERA "format=u16 channels=2"},
    {FAULT_LINE_POSITION, CAMERA "format=s16 length=1024 hop=512"},
    {FAULT_NOTHING_WRITTEN_ALONE, CAMERA "format=u16"},
    {FAULT_NOTHING_WRITTEN_ALONE, CAMERA "format=u16 output=u8 range=-2:-1"},
    {FAULT_HEAD, CAMERA "format=u16 average=all"},
    {FAULT_TAIL, CAMERA "format=u16 average=100 average_mode=max"},
    {FAULT_LINE_POSITION, CAMERA "format=s16 polyphase=4 hop=1536"},
    {FAULT_NIBBLES_SWAPPED, CAMERA "format=mono12p polyphase=4"},
    {FAULT_I_AND_Q_SWAPPED, CAMERA "format=cu8 transform=none scale=complex"},
    {FAULT_LAYOUT, CAMERA "format=s16 channels=2 transform=none"},
    /* The last bin has the least gain by far. */
    {FAULT_WEIGHT, CAMERA "format=s16 sample_rate=48000 weighting=displacement"},
    {FAULT_WEIGHT, CAMERA "format=s16 sample_rate=48000 weighting=a average=8 scale=db"},
    {FAULT_WEIGHTS_SHIFTED, CAMERA "format=s16 sample_rate=48000 weighting=a bands=octave"},
    {FAULT_HEAD, CAMERA "format=s16 average=all average_mode=min"},
    {FAULT_TAIL, CAMERA "format=s16 average=100 average_mode=kurtosis"},
    {FAULT_HEAD, CAMERA "format=s16 channels=2 average=100 combine=stokes"},
    {FAULT_TAIL, CAMERA "format=s16 channels=3 average=all combine=coherence"},
};

static void check_fault_is_caught(const char *settings, enum fault planted,
                                  enum selftest_depth depth)
{
    struct error error;

    assert_ok(self_test(settings, FAULT_NONE, depth, &error), &error);
    ck_assert_int_eq(self_test(settings, planted, depth, &error), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(error.text, "should be from"));
}

START_TEST(the_quick_test_catches_a_planted_fault)
{
    check_fault_is_caught(faulty[_i].settings, faulty[_i].fault, SELFTEST_QUICK);
}
END_TEST

START_TEST(no_tap_of_a_filter_bank_passes_for_another)
{
    wrong_tap = _i;
    check_fault_is_caught(
        "format=s8 samples=8192 lines=4 channels=2 polyphase=8 combine=stokes average=2", FAULT_TAP,
        SELFTEST_QUICK);
}
END_TEST

START_TEST(the_full_test_sees_the_lowest_bit_through_a_filter_bank)
{
    check_fault_is_caught("format=s32 samples=256 lines=16 polyphase=8", FAULT_LOWEST_BIT,
                          SELFTEST_FULL);
}
END_TEST

START_TEST(a_source_that_is_read_in_the_wrong_scale_is_caught)
{
    source = (struct spectrum_source){.axis = {.unit = "Hz", .step = 1}, .scale = SCALE_POWER};
    check_fault_is_caught(CAMERA "transform=none", FAULT_SOURCE_SCALE, SELFTEST_QUICK);
    source.scale = SCALE_DB;
    source.db_reference = 2e-5;
    check_fault_is_caught(CAMERA "transform=none average=4", FAULT_SOURCE_REFERENCE,
                          SELFTEST_QUICK);
    source = (struct spectrum_source){0};
}
END_TEST

START_TEST(the_full_test_catches_a_fault_that_needs_the_configured_size)
{
    struct error error;

    assert_ok(self_test(TALL, FAULT_LAST_LINE_OF_MANY, SELFTEST_QUICK, &error), &error);
    ck_assert_int_eq(self_test(TALL, FAULT_LAST_LINE_OF_MANY, SELFTEST_FULL, &error), -EBADMSG);
    ck_assert_ptr_nonnull(strstr(error.text, "line 999: channel 0, bin 0 is"));
}
END_TEST

START_TEST(a_failure_of_the_back_end_is_passed_on)
{
    struct error error;

    ck_assert_int_eq(self_test(CAMERA "format=u16", FAULT_FAILURE, SELFTEST_FULL, &error), -EIO);
    ck_assert_str_eq(error.text, "the device is gone");
}
END_TEST

#define SMALL "samples=250 lines=63 "

/* Corners that the random recipes of the back end's test do not reach. */
static const char *const sound[] = {
    "format=u8 samples=1 lines=1 scale=db background=line-mean",
    "format=u16 samples=2 lines=65537 window=blackman scale=db",
    "format=s16 samples=4 lines=1 channels=5000 average=3",
    "format=s16 samples=3 lines=1 length=5000 hop=1",
    "format=s16 samples=16 lines=2 length=16 hop=3000000",
    "format=cu8 samples=262144 lines=1 length=1000 hop=333 average=all normalize=rms",
    "format=mono10p samples=333 lines=500 length=100 hop=70 average=4000000000",
    "format=f32 samples=300007 lines=2",
    "format=u16 samples=2 lines=9 fft_size=1048576 bins=5:6",
    SMALL "format=u16 fixed_pattern=min-variance scale=db",
    SMALL "format=u16 bits=1 offset=1e9 fixed_pattern=min-variance background=frame-mean",
    SMALL "format=s16 window=gaussian:0.01 background=highpass:1 scale=db",
    SMALL "format=s16 resample=poly:100 interpolation=lanczos window=flattop scale=db",
    SMALL "format=s32 gain=1e18 full_scale=1e-10",
    SMALL "format=s32 gain=1e18 full_scale=1e-10 scale=complex",
    SMALL "format=s32 gain=1e18 full_scale=1e-10 average=5 output=u8 range=0:1",
    SMALL "format=s32 gain=1e12 scale=power",
    SMALL "format=s32 gain=1e12 scale=power output=u16 range=-1e37:1e37",
    SMALL "format=s16 gain=1e-25 scale=power",
    SMALL "format=s16 gain=1e-25 scale=power output=u16 range=0:1e-33",
    SMALL "format=s16 gain=1e-30 full_scale=1e12",
    SMALL "format=s16 gain=1e-17 scale=db db_reference=1e18 average=2",
    SMALL "format=f32 offset=1e30 background=line-mean scale=db",
    SMALL "format=f64 offset=1e15 gain=1e-9",
    SMALL "format=u16 output=u16 range=1000000:1000000.01",
    SMALL "format=u16 scale=db output=u16 range=-300.001:-299.999 gain=1e-30",
    "format=s16 samples=1 lines=3 polyphase=256 window=rect background=line-mean",
    "format=cs8 samples=65536 lines=1 polyphase=4 hop=1000 output=u8 range=0:1e4",
    SMALL "format=u16 transform=none background=highpass:100 fixed_pattern=min-variance",
    SMALL "format=s16 gain=1e-25 sample_rate=1e9 normalize=density weighting=displacement",
    SMALL "format=s32 gain=1e18 sample_rate=1e-6 weighting=displacement output=u8 range=0:1",
};

START_TEST(a_sound_back_end_raises_no_alarm)
{
    struct error error;
    int result = self_test(sound[_i], FAULT_NONE, SELFTEST_FULL, &error);

    ck_assert_msg(result == 0, "%s: %s", sound[_i], error.text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("self-test");
    TCase *tests = tcase_create("self-test");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_loop_test(tests, the_quick_test_catches_a_planted_fault, 0, COUNT_OF(faulty));
    tcase_add_loop_test(tests, no_tap_of_a_filter_bank_passes_for_another, 1, 8);
    tcase_add_test(tests, the_full_test_sees_the_lowest_bit_through_a_filter_bank);
    tcase_add_test(tests, a_source_that_is_read_in_the_wrong_scale_is_caught);
    tcase_add_test(tests, the_full_test_catches_a_fault_that_needs_the_configured_size);
    tcase_add_test(tests, a_failure_of_the_back_end_is_passed_on);
    tcase_add_loop_test(tests, a_sound_back_end_raises_no_alarm, 0, COUNT_OF(sound));
    suite_add_tcase(suite, tests);
    return suite;
}
