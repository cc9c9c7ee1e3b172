/* The fused path against cuFFT, and every route against the others. Runs on a GPU or the double. */
#include "tests/unit/cuda/kinds.h"
#include "tests/unit/cuda/rig.h"

#include <stdio.h>
#include <stdlib.h>

#define PATHS_AGREE 2e-6

static const uint32_t sizes[] = {256,  512,  1024, 2048, 4096, 8192, 16384, 286,   375,   1152,
                                 1536, 1664, 1920, 2000, 1023, 2401, 15015, 65536, 40000, 50625};

static const char *const line_recipes[] = {
    "format=u16",
    "format=s16 shift=2 bits=12 offset=3 gain=0.3 scale=complex normalize=amplitude",
    "format=u16 offset=0.1 spectrum=centered scale=power",
    "format=s16 background=line-mean gain=0.7",
    "format=cf32 background=line-mean",
    "format=u16 background=frame-mean bins=77:79",
    "format=u8 gain=1e-18 full_scale=1e7",
    "format=u32 gain=1e18",
    "format=cs16 bins=3:200 normalize=rms",
    "format=f32 gain=1e-18 full_scale=1e7",
    "format=cf32 gain=1e18 full_scale=1e-5 spectrum=full",
    "format=mono12p background=line-mean bins=5:100",
    "format=cu8 background=line-mean channels=3 channel=2,0",
    "format=raw14 channels=4 layout=planar background=highpass:7 scale=complex",
    "format=cs32be background=highpass:300 resample=poly:0,200,40 interpolation=lanczos",
    "format=s24 dispersion=poly:0,0,9,4 resample=poly:3,250 fixed_pattern=@129 bins=0:129",
    "format=cf64 channels=40 channel=39",
    "format=cs16 sample_rate=48000 weighting=displacement scale=complex",
    "format=u8 length=199 hop=150 background=@199",
    "format=mono10p channels=2 layout=planar length=256 hop=255 average=3",
};

static float *run_path(struct rig *rig, struct backend *backend, bool fused)
{
    size_t shared_bytes = backend->gpu.sharedMemPerBlockOptin;
    float *results = malloc(rig->outputs.bytes);

    backend->gpu.sharedMemPerBlockOptin = fused ? shared_bytes : 0;

    struct backend_plan *plan = rig_plan(rig, backend);

    backend->gpu.sharedMemPerBlockOptin = shared_bytes;
    ck_assert_int_eq(plan_uses_cufft(plan), !fused);
    rig_run(rig, plan);
    rig_check(rig);
    backend_plan_free(plan);
    return memcpy(results, rig->outputs.data, rig->outputs.bytes);
}

static void compare_paths(struct backend *backend, const char *settings)
{
    static struct rig rig;
    struct error error;

    rig_open(&rig, settings, 1, PLACEMENT_ADJACENT);
    ck_assert_succeeds(rig_share(&rig, backend, &error), error);

    float *fused = run_path(&rig, backend, true);
    float *general = run_path(&rig, backend, false);
    struct runs runs = runs_of(rig.recipe->contract.run_lines, rig.part.phase, rig.part.lines);
    size_t line = rig.recipe->contract.output.line_bits / 8 / sizeof(float);
    double largest = 0;
    double apart = 0;

    for (size_t index = runs.first * line; index < (runs.first + runs.whole) * line; index++) {
        largest = fmax(largest, fabs((double)general[index]));
        apart = fmax(apart, fabs((double)fused[index] - general[index]));
    }
    ck_assert_msg(apart < PATHS_AGREE * largest, "%s: %g apart, of %g", settings, apart, largest);
    free(fused);
    free(general);
    rig_unshare(&rig, backend);
    rig_close(&rig);
}

START_TEST(the_fused_kernel_agrees_with_cufft_at_every_size)
{
    struct backend *backend = rig_backend((struct backend_options){.workers = 1});
    uint32_t size = sizes[_i];
    /* A real compiler takes a second for each, so there the sizes share out the recipes. */
    size_t step = backend->compiler.major ? 5 : 1;

    for (size_t index = _i % step; index < COUNT_OF(line_recipes); index += step) {
        char settings[256];
        uint32_t samples = strstr(line_recipes[index], "length=") ? 400 : size;

        snprintf(settings, sizeof(settings), "samples=%u fft_size=%u lines=%u %s", samples, size,
                 size == sizes[0] ? 11 : 5, line_recipes[index]);
        compare_paths(backend, settings);
    }
    backend_close(backend);
}
END_TEST

static const struct job {
    const char *settings;
    uint32_t frames;
} jobs[] = {
    {"format=u16 samples=256 lines=1 bins=0:128", 512},
    {"format=u16 samples=256 lines=3 scale=db output=u8 range=40:140", 9},
    {"format=mono12p samples=255 lines=3 fft_size=256 output=u16 range=0:1e5", 9},
    {"format=mono14p samples=33 lines=1 length=512 hop=101", 70},
    {"format=s16 samples=101 lines=3 length=256 hop=64 gain=0.7 background=line-mean", 7},
    {"format=cf32 samples=333 lines=3 length=1024 hop=100 gain=0.7 background=@1024", 5},
    {"format=raw10 samples=44 lines=5 length=35 hop=11 average=7", 6},
    {"format=cs8 samples=30 lines=4 channels=2 line_stride=137 length=256 hop=300", 9},
    {"format=u16 samples=256 lines=19 background=frame-mean fixed_pattern=min-variance", 3},
    {"format=cu8 samples=21 lines=40 channels=2 background=frame-mean fixed_pattern=min-variance "
     "average=70 average_mode=max",
     4},
    {"format=f32 samples=1 lines=5", 3},
    {"format=s8 samples=16 lines=9 channels=2 polyphase=4 combine=stokes average=20", 9},
    {"format=s16 samples=90 lines=9 channels=3 length=256 hop=70 combine=coherence average=17", 3},
    {"format=cs16 samples=8 lines=21 channels=2 layout=planar line_stride=66 length=16 polyphase=3 "
     "gain=0.7",
     4},
    {"format=raw10 samples=44 lines=5 length=30 hop=10 polyphase=2 average=7", 6},
    {"format=cu8 samples=256 lines=9 channels=2 line_stride=1026 hop=192 polyphase=5 "
     "background=line-mean",
     3},
    {"format=u16 samples=64 lines=25 hop=54 polyphase=4 background=line-mean", 4},
    {"format=s8 samples=302 lines=4 channels=2 layout=planar length=16 polyphase=3", 3},
    {"format=s16 samples=40 lines=50 channels=2 length=16 hop=14 polyphase=12", 3},
    {"format=cs16 samples=40 lines=5 length=32 hop=16 polyphase=4 scale=complex", 4},
    {"format=s8 samples=48 lines=4 channels=3 layout=planar length=256 hop=80", 4},
    {"format=cs8 samples=9 lines=6 channels=2 line_fft=8 detect=above:99 max_detections=5", 70},
    {"format=u8 samples=20 lines=7 flip=even average=5 average_mode=pulse-pair", 6},
};

/* Runs the job by one route. The first route's results, checked, become `expected`. */
static void run_route(struct rig *rig, enum transfer_mode transfer, bool shares, unsigned on_gpu,
                      char **expected)
{
    struct backend *backend = rig_backend((struct backend_options){0, 1, WAIT_SPIN, transfer});

    /* So that a small job has several batches of spectra. */
    if (recipe_has_frame_stage(rig->recipe))
        backend->gpu.multiProcessorCount = 1;

    struct backend_plan *plan = rig_plan(rig, backend);
    struct error error;

    if (shares)
        ck_assert_succeeds(rig_share(rig, backend, &error), error);
    /* On any GPU, this takes the route that Orin would. */
    backend->gpu.pageableMemoryAccess = 0;
    if (!on_gpu)
        backend->gpu.integrated = transfer == TRANSFER_AUTO && rig->part.alone;
    if (on_gpu && !backend->gpu.integrated)
        rig_run_on_gpu(rig, plan, on_gpu);
    else
        rig_run(rig, plan);
    if (!*expected) {
        rig_check(rig);
        *expected = malloc(rig->outputs.bytes + rig->sums.bytes);
        memcpy(*expected, rig->outputs.data, rig->outputs.bytes);
        memcpy(*expected + rig->outputs.bytes, rig->sums.data, rig->sums.bytes);
    }
    ck_assert_msg(!memcmp(*expected, rig->outputs.data, rig->outputs.bytes) &&
                      !memcmp(*expected + rig->outputs.bytes, rig->sums.data, rig->sums.bytes),
                  "%s: transfer %d, with sides %u on the GPU, gives other bits", rig->settings,
                  transfer, on_gpu);
    rig_unshare(rig, backend);
    backend_plan_free(plan);
    backend_close(backend);
}

static void compare_routes(struct job job, enum placement placement, bool every_route)
{
    static struct rig rig;
    char *expected = NULL;

    rig_open(&rig, job.settings, job.frames, placement);
    run_route(&rig, TRANSFER_COPY, true, 0, &expected);
    run_route(&rig, TRANSFER_MAPPED, true, 0, &expected);
    if (every_route) {
        run_route(&rig, TRANSFER_AUTO, true, 0, &expected);
        run_route(&rig, TRANSFER_MAPPED, false, 0, &expected);
        run_route(&rig, TRANSFER_AUTO, true, INPUT_ON_GPU << placement % 2, &expected);
        run_route(&rig, TRANSFER_AUTO, placement != PLACEMENT_PITCHED, INPUT_ON_GPU | OUTPUT_ON_GPU,
                  &expected);
        rig.part.alone = true;
        run_route(&rig, TRANSFER_AUTO, true, 0, &expected);
    }
    free(expected);
    rig_close(&rig);
}

START_TEST(every_route_gives_the_same_bits_wherever_the_frames_lie)
{
    compare_routes(jobs[_i], PLACEMENT_ADJACENT, true);
    compare_routes(jobs[_i], PLACEMENT_PITCHED, true);
    compare_routes(jobs[_i], PLACEMENT_SCATTERED, true);
}
END_TEST

/* Wide padding and long hops fill several tiles with little to compute. */
static const struct job tiled_jobs[] = {
    {"format=u16 samples=256 lines=7 line_stride=1000000", 4},
    {"format=u8 samples=30 lines=20 line_stride=1000001 background=frame-mean "
     "fixed_pattern=min-variance average=11",
     2},
    {"format=mono12p samples=3000001 lines=1 length=256 hop=777777 average=2", 5},
    {"format=cs16 samples=500 lines=9 channels=2 layout=planar line_stride=900000 length=700 "
     "hop=333 average=all",
     3},
    {"format=u8 samples=2 lines=65537", 1},
    {"format=s24 samples=700 channels=64 lines=1 length=600 hop=250 fft_size=8192 gain=0.3 "
     "bands=1:70",
     2},
    {"format=s32 samples=700 channels=40 lines=1 length=600 hop=250 fft_size=8192 bands=1:70", 2},
    {"format=s8 samples=256 lines=11 channels=2 line_stride=2000000 polyphase=2 combine=stokes "
     "average=30",
     4},
    {"format=s16 samples=64 lines=7 line_stride=1000000 polyphase=5 average=6", 4},
    {"format=s16 samples=64 lines=7 line_stride=1000002 polyphase=5 average=6", 4},
    {"format=u8 samples=8 lines=9 channels=3 fft_size=4096 average=40 combine=coherence", 10},
    {"format=u8 samples=16 lines=3 channels=140 fft_size=8192 spectrum=full scale=complex", 1},
    {"format=u8 samples=8 lines=9 fft_size=8192 average=13 bands=1:70,9:4000 band_mode=max", 6},
    {"format=u8 samples=8 lines=9 fft_size=4096 average=40 average_mode=pulse-pair flip=odd", 10},
    {"format=cu8 samples=8 lines=5 fft_size=4096 detect=cfar:9,90,0.5 max_detections=600", 4},
    {"format=cu8 samples=999 lines=3 channels=3 line_fft=4 combine=sum repeats=2 scale=db", 3},
    {"format=cu8 samples=150 lines=70 channels=2 line_fft=auto detect=cfar:1,3,7", 2},
    {"format=cu8 samples=130 lines=9 line_fft=150 detect=cfar:30,9,6", 1},
};

START_TEST(a_job_of_several_tiles_is_right)
{
    compare_routes(tiled_jobs[_i], PLACEMENT_SCATTERED, false);
}
END_TEST

START_TEST(each_kind_of_kernel_is_right)
{
    compare_routes((struct job){kernel_kinds[_i], 2}, PLACEMENT_SCATTERED, false);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda paths");
    TCase *tests = tcase_create("paths");
    TCase *routes = tcase_create("routes");
    TCase *kinds = tcase_create("kinds"); /* scripts/test runs these under compute-sanitizer */

    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, the_fused_kernel_agrees_with_cufft_at_every_size, 0,
                        COUNT_OF(sizes));
    tcase_add_loop_test(tests, a_job_of_several_tiles_is_right, 0, COUNT_OF(tiled_jobs));
    suite_add_tcase(suite, tests);
    tcase_set_timeout(routes, 120);
    tcase_add_loop_test(routes, every_route_gives_the_same_bits_wherever_the_frames_lie, 0,
                        COUNT_OF(jobs));
    suite_add_tcase(suite, routes);
    tcase_set_timeout(kinds, 120);
    tcase_add_loop_test(kinds, each_kind_of_kernel_is_right, 0, COUNT_OF(kernel_kinds));
    suite_add_tcase(suite, kinds);
    return suite;
}
