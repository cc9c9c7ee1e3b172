/* The self-test catches a wrong result of each step of the frame stage, and passes a right one. */
#include "tests/unit/dsp/fixture.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_S 120
#define SETTINGS_BYTES 400

#define RADAR "format=cs16 samples=64 channels=4 lines=32 "
#define DOPPLER RADAR "line_fft=auto "
#define CFAR DOPPLER "combine=sum scale=db detect=cfar:1,3,6 "
#define OCT "format=u16 samples=128 lines=24 background=line-mean "
#define PAIRS OCT "average_mode=pulse-pair "
#define SHAKER "format=s16 samples=128 channels=3 lines=24 average=4 "
#define DISH "format=s8 samples=128 channels=2 lines=24 polyphase=4 average=4 combine=stokes "

enum fault {
    FAULT_NONE,
    FAULT_PARITY_IGNORED,
    FAULT_FIRST_FRAME_TWICE,
    FAULT_TOO_LARGE, /* by a part in a thousand, as are the levels below */
    FAULT_CONJUGATE,
    FAULT_CHANNELS_ROLLED,
    FAULT_ENDS_OF_PAIRS,
    FAULT_LAST_CHANNEL_NEGATED,
    FAULT_LAST_NUMBER, /* of a tail's sums */
    FAULT_LIST_EMPTY,
    FAULT_STRONGEST_MISSING,
    FAULT_WEAKEST_MISSING,
    FAULT_ONE_TOO_MANY,
    FAULT_ORDER,
    FAULT_LEVEL,
    FAULT_THRESHOLD,
    FAULT_LINE,
    FAULT_COUNT_CAPPED,
    FAULT_COUNT_UNSET,
};

static enum fault fault;
static const struct contract *contract;

/* The linker sends the self-test's calls of backend_run() to the wrapper. */
__typeof__(backend_run) __real_backend_run, __wrap_backend_run;

static void spoil_list(struct detection *list)
{
    uint32_t *found = list_found(list, contract->list_lines);
    uint32_t listed = (uint32_t)min_u64(*found, contract->list_lines);
    struct detection first = list[0];

    if (fault == FAULT_COUNT_UNSET || fault == FAULT_COUNT_CAPPED || fault == FAULT_LIST_EMPTY)
        *found = fault == FAULT_COUNT_UNSET ? UINT32_MAX : fault == FAULT_LIST_EMPTY ? 0 : listed;
    if (listed == 0)
        return;
    if (fault == FAULT_STRONGEST_MISSING)
        memmove(list, list + 1, (listed - 1) * sizeof(*list));
    *found -= fault == FAULT_STRONGEST_MISSING || fault == FAULT_WEAKEST_MISSING;
    if (fault == FAULT_ONE_TOO_MANY && listed < contract->list_lines) {
        list[listed] = list[listed - 1];
        list[listed].level -= 1;
        ++*found;
    }
    if (fault == FAULT_ORDER && listed > 1) {
        list[0] = list[1];
        list[1] = first;
    }
    list->level *= fault == FAULT_LEVEL ? 1.001F : 1;
    list->threshold *= fault == FAULT_THRESHOLD ? 1.001F : 1;
    list->line = fault == FAULT_LINE ? (float)!list->line : list->line;
}

static void spoil_lines(const struct piece *output)
{
    size_t count = geometry_bytes(&contract->output, output->lines) / sizeof(float);
    size_t channel = contract->output.samples;
    float *values = output->data;

    for (size_t i = 0; i < count; i++) {
        values[i] *= fault == FAULT_TOO_LARGE ? 1.001F : 1;
        if (fault == FAULT_CONJUGATE && (i % 2 || !contract->output.format.is_complex))
            values[i] = -values[i];
        if (fault == FAULT_CHANNELS_ROLLED && i + channel < count)
            values[i] = values[i + channel];
        if (fault == FAULT_LAST_CHANNEL_NEGATED &&
            (i / channel + 1) % contract->output.channels == 0)
            values[i] = -values[i];
    }
}

int __wrap_backend_run(struct backend_plan *plan, uint32_t worker, const struct part *part,
                       struct error *error)
{
    static struct piece inputs[PART_MAX_PIECES];
    struct part changed = *part;

    changed.inputs = memcpy(inputs, part->inputs, part->input_count * sizeof(*inputs));
    for (uint32_t i = 0; fault == FAULT_PARITY_IGNORED && i < part->input_count; i++)
        inputs[i].is_odd = false;
    if (fault == FAULT_FIRST_FRAME_TWICE)
        inputs[1] = inputs[0];

    int result = __real_backend_run(plan, worker, &changed, error);

    for (uint32_t i = 0; fault != FAULT_NONE && i < part->output_count; i++)
        if (contract->list_lines)
            spoil_list(part->outputs[i].data);
        else
            spoil_lines(&part->outputs[i]);
    if (fault == FAULT_ENDS_OF_PAIRS) {
        double *sums = part->tail.data;

        memcpy(sums + PAIR_LAST * contract->sums.cells, sums + PAIR_FIRST * contract->sums.cells,
               2 * contract->sums.cells * sizeof(*sums));
    }
    for (uint64_t i = 0; fault == FAULT_LAST_NUMBER && i < contract->sums.cells; i++)
        ((double *)part->tail.data)[(contract->sums.numbers - 1) * contract->sums.cells + i] *=
            1.001;
    return result;
}

/* The back end runs `settings` followed by `misread`. */
static int self_test(const char *settings, const char *misread, enum fault planted,
                     enum selftest_depth depth, struct error *error)
{
    char text[SETTINGS_BYTES];

    snprintf(text, sizeof(text), "%s%s%s", settings, misread ? " " : "", misread ? misread : "");

    struct recipe *recipe = recipe_from(settings);
    struct recipe *as_run = recipe_from(text);

    fault = planted;
    contract = &recipe->contract;

    int result = run_self_test(recipe, as_run, depth, error);

    free(as_run);
    free(recipe);
    return result;
}

static const struct faulty {
    const char *settings;
    const char *misread;
    enum fault fault;
    enum selftest_depth depth;
} faulty[] = {
    {DOPPLER "line_window=hann", .misread = "line_window=tukey:0.99"},
    {DOPPLER "scale=complex", .fault = FAULT_CONJUGATE},
    {DOPPLER "normalize=rms", .fault = FAULT_TOO_LARGE},
    {DOPPLER "transmitters=2 scale=complex", .misread = "transmitters=1"},
    {DOPPLER "transmitters=2 channel_fft=8", .misread = "transmitters=4"},
    {DOPPLER "average=4", .misread = "average_mode=max"},
    {DOPPLER "scale=db output=u8 range=60:100", .misread = "line_window=hamming",
     .depth = SELFTEST_FULL},
    {RADAR "channel_fft=5", .fault = FAULT_CHANNELS_ROLLED},
    {RADAR "combine=sum", .misread = "channel=0,1,2"},
    {RADAR "combine=sum", .fault = FAULT_TOO_LARGE},
    {OCT "flip=odd", .fault = FAULT_PARITY_IGNORED},
    {OCT "flip=even bands=10:20", .fault = FAULT_PARITY_IGNORED},
    {OCT "flip=odd average=7", .misread = "flip=even"},
    {OCT "flip=odd scan=sinusoid", .misread = "scan=linear"},
    {OCT "repeats=3", .misread = "repeat_mode=max"},
    {OCT "repeats=512 repeat_mode=max", .fault = FAULT_TOO_LARGE},
    {OCT "repeats=4 repeat_mode=speckle", .fault = FAULT_TOO_LARGE},
    {OCT "repeats=4 repeat_mode=decorrelation", .fault = FAULT_TOO_LARGE},
    {OCT "repeats=2 repeat_mode=decorrelation background=frame-mean",
     .fault = FAULT_FIRST_FRAME_TWICE},
    {OCT "bands=3:9,20:40.5", .misread = "bands=3:9,20:40.4"},
    {OCT "bands=3:9 band_mode=max", .misread = "band_mode=sum"},
    {OCT "scale=phase", .fault = FAULT_CONJUGATE},
    {PAIRS "average=3", .fault = FAULT_CONJUGATE},
    {PAIRS "average=3 bands=5:30 scale=db", .fault = FAULT_TOO_LARGE},
    {PAIRS "average=100", .fault = FAULT_ENDS_OF_PAIRS},
    {SHAKER "combine=cross", .fault = FAULT_CONJUGATE},
    {SHAKER "combine=cross average=1", .misread = "reference_channel=1"},
    {SHAKER "combine=cross bands=5:30 scale=phase", .fault = FAULT_CONJUGATE},
    {SHAKER "combine=cross scale=db", .fault = FAULT_TOO_LARGE},
    {SHAKER "combine=cross average=100", .fault = FAULT_LAST_NUMBER},
    {SHAKER "combine=h1", .fault = FAULT_CONJUGATE},
    {SHAKER "combine=h1", .misread = "channel=0,2,1"},
    {SHAKER "combine=h1 gain=1,1e-9,1e9", .misread = "gain=1,1.001e-9,1e9"},
    {SHAKER "combine=h1 average=100", .fault = FAULT_LAST_NUMBER},
    {SHAKER "combine=h1 scale=db output=u8 range=-60:-40", .misread = "channel=0,2,1",
     .depth = SELFTEST_FULL},
    {SHAKER "combine=h1 scale=magnitude detect=above:50", .fault = FAULT_LIST_EMPTY,
     .depth = SELFTEST_FULL},
    {SHAKER "combine=coherence", .fault = FAULT_TOO_LARGE},
    {SHAKER "combine=coherence", .misread = "reference_channel=2"},
    {SHAKER "combine=coherence bands=5:30 band_mode=mean", .misread = "channel=0,2,1"},
    {SHAKER "combine=coherence average=all", .fault = FAULT_LAST_NUMBER},
    {DOPPLER "combine=coherence average=4", .misread = "channel=0,1,3,2"},
    {DISH "scale=auto", .misread = "channel=1,0"},
    {DISH "scale=auto", .fault = FAULT_LAST_CHANNEL_NEGATED},
    {DISH "bands=5:30", .fault = FAULT_LAST_CHANNEL_NEGATED},
    {DISH "scale=db", .fault = FAULT_CHANNELS_ROLLED},
    {DISH "average=all", .fault = FAULT_LAST_NUMBER},
    {DISH "output=u8 range=-3000:3000", .misread = "gain=1,-1", .depth = SELFTEST_FULL},
    {SHAKER "average_mode=min", .misread = "average_mode=max"},
    {SHAKER "average_mode=min", .fault = FAULT_TOO_LARGE},
    {SHAKER "average_mode=kurtosis", .fault = FAULT_TOO_LARGE},
    {SHAKER "average_mode=kurtosis combine=sum", .misread = "channel=0,1"},
    {SHAKER "average_mode=kurtosis average=100", .fault = FAULT_LAST_NUMBER},
    {SHAKER "average_mode=kurtosis average=20 output=u8 range=0:2", .misread = "channel=0,2,1",
     .depth = SELFTEST_FULL},
    {CFAR "max_detections=256", .fault = FAULT_LIST_EMPTY},
    {CFAR "max_detections=256", .fault = FAULT_STRONGEST_MISSING},
    {CFAR "max_detections=256", .fault = FAULT_LEVEL},
    {CFAR "max_detections=256", .fault = FAULT_THRESHOLD},
    {CFAR "max_detections=256", .fault = FAULT_LINE},
    {CFAR "max_detections=256", .fault = FAULT_COUNT_UNSET},
    {CFAR "max_detections=256", .misread = "detect=cfar:1,4,6"},
    {DOPPLER "detect=cfar:1,3,6", .fault = FAULT_WEAKEST_MISSING},
    {DOPPLER "detect=cfar:1,3,6 max_detections=2000", .fault = FAULT_ONE_TOO_MANY},
    {DOPPLER "detect=cfar:1,3,6", .fault = FAULT_ORDER},
    {DOPPLER "detect=cfar:1,3,6 max_detections=3", .fault = FAULT_COUNT_CAPPED},
    {DOPPLER "detect=cfar:1,3,6 max_detections=1", .misread = "detect=cfar:1,3,6.5"},
    {DOPPLER "detect=above:3000", .fault = FAULT_WEAKEST_MISSING, .depth = SELFTEST_FULL},
    {OCT "scale=db detect=above:60 average=2", .fault = FAULT_LIST_EMPTY},
    /* So large that the reference works out a stretch of the bins. */
    {"format=cs16 samples=256 channels=8 lines=128 line_fft=auto combine=sum detect=cfar:2,4,15",
     .fault = FAULT_LIST_EMPTY},
};

START_TEST(a_planted_fault_is_caught)
{
    const struct faulty *row = &faulty[_i];
    struct error error;

    assert_ok(self_test(row->settings, NULL, FAULT_NONE, row->depth, &error), &error);
    ck_assert_int_eq(self_test(row->settings, row->misread, row->fault, row->depth, &error),
                     -EBADMSG);
}
END_TEST

/* Corners that the random recipes of the back end's test do not reach. */
static const char *const sound[] = {
    "format=u8 samples=1 lines=1 line_fft=1 channel_fft=1 combine=sum detect=above:0",
    "format=u8 samples=2 lines=3 line_fft=65537 detect=cfar:0,64,-200 max_detections=65536",
    "format=s16 samples=20000 lines=2 detect=cfar:96,4000,200",
    "format=s16 samples=4 lines=1 channels=3000 combine=sum",
    "format=s16 samples=2 lines=70000 scan=sinusoid flip=even average=all",
    "format=s16 samples=16 lines=1 flip=odd average=400 detect=above:1",
    "format=s16 samples=3 lines=1 length=5000 hop=1 bands=0:2501 detect=above:1",
    "format=s16 samples=8 lines=20000 average=19999 average_mode=pulse-pair scale=complex",
    OCT "repeats=512 repeat_mode=speckle bands=0:65 band_mode=mean average=2",
    OCT "repeats=511 repeat_mode=decorrelation fixed_pattern=min-variance flip=odd",
    OCT "bits=1 repeats=2 repeat_mode=decorrelation output=u8 range=0:1",
    DOPPLER "gain=1e18 full_scale=1e-10 channel_fft=4 detect=cfar:1,1,0",
    DOPPLER "gain=1e-30 full_scale=1e12 combine=sum scale=db detect=above:-300",
    RADAR "lines=2001 samples=2 line_fft=auto line_window=gaussian:0.01",
    PAIRS "gain=1e-25 average=4",
    PAIRS "gain=1e18 average=4 scale=complex",
    SHAKER "combine=h1 gain=1e-30,1e18,1 full_scale=1e5 scale=phase",
    SHAKER "combine=h1 gain=1e18,1e-30,1 scale=db output=u8 range=-300:300",
    SHAKER "combine=coherence bits=1 window=gaussian:0.01 detect=cfar:1,2,0",
    "format=s16 samples=4 lines=2 channels=3000 average=2 combine=coherence reference_channel=2999",
    "format=s16 samples=8 lines=20000 channels=2 average=19999 combine=coherence",
    "format=s16 samples=8 lines=20000 average=19999 average_mode=kurtosis gain=1e18",
    DISH "gain=1e18,-1e18 bands=0:65",
};

START_TEST(a_sound_back_end_raises_no_alarm)
{
    struct error error;
    int result = self_test(sound[_i], NULL, FAULT_NONE, SELFTEST_FULL, &error);

    ck_assert_msg(result == 0, "%s: %s", sound[_i], error.text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("self-test of the frame stage");
    TCase *tests = tcase_create("self-test");

    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_loop_test(tests, a_planted_fault_is_caught, 0, COUNT_OF(faulty));
    tcase_add_loop_test(tests, a_sound_back_end_raises_no_alarm, 0, COUNT_OF(sound));
    suite_add_tcase(suite, tests);
    return suite;
}
