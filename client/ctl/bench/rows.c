/* The table of the benchmark's trials and rows. */
#include "client/ctl/bench/rows.h"

#include "client/ctl/bench/clients.h"
#include "common/recipe/work.h"

#define IDLE_PACE 100
#define UNEVEN_PACE 200
#define UNEVEN_JITTER 0.4 /* so that frames are 3 to 7 ms apart */
#define LIGHT_PACE 1000
#define SELF_TESTS_TIMES 5 /* at the default seconds, long enough for three self-tests */

#define LINK_TARGET 0.95
#define CPU_TARGET 0.5
#define CPU_TWO_PASS_TARGET 0.35 /* where a step needs the whole frame */
#define SMALL_FRAME_BYTES MIB    /* a copy of less spends much of its time on starting */

/* clang-format off */
#define ONE_LANE(workload, consumers, pace) .lanes = {{workload, consumers, pace}}, .lane_count = 1
#define BUSY {WORKLOAD_REFERENCE, 1, FLAT_OUT}


static const struct trial reference = {ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT)};
static const struct trial on_cpu = {ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT), .on_cpu = true};
static const struct trial oct = {ONE_LANE(WORKLOAD_OCT, 1, FLAT_OUT)};
static const struct trial packed = {ONE_LANE(WORKLOAD_PACKED, 1, FLAT_OUT)};
static const struct trial small = {ONE_LANE(WORKLOAD_SMALL, 1, FLAT_OUT)};
static const struct trial oct_live = {ONE_LANE(WORKLOAD_OCT_LIVE, 1, FLAT_OUT)};
static const struct trial oct_1664 = {ONE_LANE(WORKLOAD_OCT_1664, 1, FLAT_OUT)};
static const struct trial plain_1536 = {ONE_LANE(WORKLOAD_PLAIN_1536, 1, FLAT_OUT)};
static const struct trial sdr = {ONE_LANE(WORKLOAD_SDR, 1, FLAT_OUT)};
static const struct trial welch = {ONE_LANE(WORKLOAD_WELCH, 1, FLAT_OUT)};
static const struct trial radar_128 = {ONE_LANE(WORKLOAD_RADAR_128, 1, FLAT_OUT)};
static const struct trial array_64ch = {ONE_LANE(WORKLOAD_ARRAY_64CH, 1, FLAT_OUT)};
static const struct trial long_16k = {ONE_LANE(WORKLOAD_LONG_16K, 1, FLAT_OUT)};
static const struct trial long_64k = {ONE_LANE(WORKLOAD_LONG_64K, 1, FLAT_OUT)};
static const struct trial long_1m = {ONE_LANE(WORKLOAD_LONG_1M, 1, FLAT_OUT)};
static const struct trial cfar_128 = {ONE_LANE(WORKLOAD_CFAR_128, 1, FLAT_OUT)};
static const struct trial cfar_1024 = {ONE_LANE(WORKLOAD_CFAR_1024, 1, FLAT_OUT)};
static const struct trial en_face = {ONE_LANE(WORKLOAD_EN_FACE, 1, FLAT_OUT)};
static const struct trial decorrelation = {ONE_LANE(WORKLOAD_DECORRELATION, 1, FLAT_OUT)};
static const struct trial stokes = {ONE_LANE(WORKLOAD_STOKES, 1, FLAT_OUT)};
static const struct trial stokes_small = {ONE_LANE(WORKLOAD_STOKES_SMALL, 1, FLAT_OUT)};
static const struct trial coherence = {ONE_LANE(WORKLOAD_COHERENCE, 1, FLAT_OUT)};
static const struct trial coherence_small = {ONE_LANE(WORKLOAD_COHERENCE_SMALL, 1, FLAT_OUT)};
static const struct trial thirds = {ONE_LANE(WORKLOAD_THIRDS, 1, FLAT_OUT)};
static const struct trial thirds_small = {ONE_LANE(WORKLOAD_THIRDS_SMALL, 1, FLAT_OUT)};
static const struct trial configured = {ONE_LANE(WORKLOAD_CONFIGURED, 1, FLAT_OUT)};
static const struct trial spinning = {
    ONE_LANE(WORKLOAD_REFERENCE, 1, ONE_AT_A_TIME), .wait = "spin", .consumers_spin = true};
static const struct trial woken = {ONE_LANE(WORKLOAD_REFERENCE, 1, ONE_AT_A_TIME), .wait = "spin"};
static const struct trial seldom = {ONE_LANE(WORKLOAD_REFERENCE, 1, IDLE_PACE)};
static const struct trial uneven = {
    ONE_LANE(WORKLOAD_REFERENCE, 1, UNEVEN_PACE), .jitter = UNEVEN_JITTER};
static const struct trial blocking = {ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT), .wait = "block"};
static const struct trial eight_lanes = {
    .lanes = {BUSY, BUSY, BUSY, BUSY, BUSY, BUSY, BUSY, BUSY}, .lane_count = 8};
static const struct trial light_lane = {
    .lanes = {BUSY, {WORKLOAD_SMALL, 1, LIGHT_PACE}}, .lane_count = 2};
static const struct trial beside_longest = {
    .lanes = {{WORKLOAD_SMALL, 1, IDLE_PACE}, {WORKLOAD_LONGEST, 1, FLAT_OUT}}, .lane_count = 2,
    .on_cpu = true, .seconds_times = SELF_TESTS_TIMES};
/* The long pipeline comes first in the config, so that no order favours the light one. */
#define KILLED \
    .lanes = {{WORKLOAD_LONGEST, 0, FLAT_OUT}, {WORKLOAD_SMALL, 1, LIGHT_PACE}}, .lane_count = 2, \
    .kills_engine = true
static const struct trial killed = {KILLED};
static const struct trial killed_on_cpu = {KILLED, .on_cpu = true};
/* These two repeat the first, to run right beside what they are compared with. */
static const struct trial swept = {ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT)};
static const struct trial one_consumer = {ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT)};
static const struct trial eight_consumers = {ONE_LANE(WORKLOAD_REFERENCE, 8, FLAT_OUT)};
static const struct trial two_engines = {
    ONE_LANE(WORKLOAD_REFERENCE, 1, FLAT_OUT), .two_engines = true};
static const struct trial idle = {
    ONE_LANE(WORKLOAD_REFERENCE, 0, FLAT_OUT), .seconds_times = SELF_TESTS_TIMES};

#define ON_GPU (ROW_GPU_DEFAULT | ROW_GPU_ONLY)
#define STREAM_BESIDE(copy, name, about, trial, on_cpu) \
    {name, about, &(trial), FIGURE_RATE, ROW_STREAM, \
     .bare_test = (copy), .gpu_target = LINK_TARGET, .cpu_target = (on_cpu)}
#define STREAM(...) STREAM_BESIDE("copy-both", __VA_ARGS__)
/* A copy for each small frame would be too soft a limit. */
#define SMALL_STREAM(...) STREAM_BESIDE("copy-bulk", __VA_ARGS__)
#define KERNELS(name, trial, target) \
    {name, "the recipe's kernels in bulk, against cuFFT's transforms alone", \
     &(trial), FIGURE_RESIDENT, ROW_KERNELS | ROW_GPU_ONLY, \
     .bare_test = "cufft-bulk", .kernels_test = "resident-bulk", .gpu_target = (target)}

const struct row rows[] = {
    {"reference", "1000 lines of 2048 u16 in, 1024 f32 magnitudes out",
     &reference, FIGURE_RATE, ROW_STREAM | ROW_GPU_DEFAULT | ROW_CPU_DEFAULT,
     .bare_test = "copy-both", .gpu_target = 0.97, .cpu_target = CPU_TARGET},
    {"oct", "the same with background, resampling, dispersion, fixed pattern and dB",
     &oct, FIGURE_RATE, ROW_STREAM | ROW_GPU_DEFAULT,
     .bare_test = "copy-both", .gpu_target = LINK_TARGET, .cpu_target = CPU_TARGET},
    {"packed", "mono12p in, dB as u8 out",
     &packed, FIGURE_RATE, ROW_STREAM | ROW_GPU_DEFAULT,
     .bare_test = "copy-both", .gpu_target = LINK_TARGET, .cpu_target = CPU_TARGET},
    {"small", "frames of one line",
     &small, FIGURE_RATE, ROW_GPU_DEFAULT, .bare_test = "copy-bulk", .gpu_target = 0.18},
    {"latency", "one frame at a time, p50; wait = spin, and the consumer spins",
     &spinning, FIGURE_P50, ON_GPU, .bare_test = "copy-one", .gpu_target = 1.5},
    {"latency-p99", "the same, p99",
     &spinning, FIGURE_P99, ON_GPU, .bare_test = "copy-one", .gpu_target = 2},
    {"latency-idle", "100 frames a second, p50; the consumer sleeps",
     &seldom, FIGURE_P50, ROW_GPU_DEFAULT, .bare_test = "copy-one", .gpu_target = 3},
    {"latency-uneven", "frames 3 to 7 ms apart at random, p50; the consumer sleeps",
     &uneven, FIGURE_P50, ROW_GPU_DEFAULT, .bare_test = "copy-one", .gpu_target = 2.25},
    {"resident", "the kernels alone, on frames in GPU memory, a launch for each",
     &reference, FIGURE_RESIDENT, ON_GPU,
     .bare_test = "copy-device", .kernels_test = "resident", .gpu_target = 1.5},
    {"reference-cpu", "reference on the CPU engine, beside a GPU",
     &on_cpu, FIGURE_RATE, ON_GPU, .bare_test = "transforms", .cpu_target = CPU_TARGET},

    STREAM("oct-live", "oct with frame-mean and min-variance for its tables",
           oct_live, CPU_TWO_PASS_TARGET),
    STREAM("oct-1664", "1024 lines of 1664 u16; highpass:32, resampling, dispersion, dB",
           oct_1664, CPU_TARGET),
    STREAM("plain-1536", "1024 lines of 1536 u16; dB", plain_1536, CPU_TARGET),
    STREAM("sdr", "512 lines of 4096 cu8; average 64, dB", sdr, CPU_TARGET),
    STREAM("welch", "128 lines of 8192 cs16; length 4096, hop 2048, line-mean, average 256",
           welch, CPU_TARGET),
    STREAM("radar-128", "1024 lines of 8 planar channels of 128 cs16", radar_128, CPU_TARGET),
    STREAM("array-64ch", "32 lines of 64 interleaved channels of 1024 s16; dB",
           array_64ch, CPU_TARGET),
    STREAM("long-16k", "128 lines of 16384 u16; dB", long_16k, CPU_TARGET),
    STREAM("long-64k", "64 lines of 65536 s8; average 64", long_64k, CPU_TARGET),
    STREAM("long-1m", "4 lines of 1048576 cs8; average 4", long_1m, CPU_TARGET),
    SMALL_STREAM("cfar-128", "128 lines of 8 planar channels of 128 cs16; range-Doppler, sum, CFAR",
                 cfar_128, CPU_TWO_PASS_TARGET),
    STREAM("cfar-1024", "the same with 512 lines of 16 channels of 1024",
           cfar_1024, CPU_TWO_PASS_TARGET),
    STREAM("en-face", "oct, down to the mean of 400 bins of each line", en_face, CPU_TARGET),
    STREAM("decorrelation", "oct, with the decorrelation of 4 repeats in place of dB",
           decorrelation, CPU_TWO_PASS_TARGET),
    STREAM("stokes", "512 lines of 2 interleaved channels of 8192 s8; 8 taps, Stokes, average 512",
           stokes, CPU_TARGET),
    SMALL_STREAM("stokes-small", "the same with 16 lines, and average 64",
                 stokes_small, CPU_TARGET),
    STREAM("coherence", "16 interleaved channels of 131072 s32; length 4096, hop 2048, average 64",
           coherence, CPU_TARGET),
    SMALL_STREAM("coherence-small", "the same with 4096 s16; length 1024, hop 512, average 32",
                 coherence_small, CPU_TARGET),
    STREAM("thirds", "64 interleaved channels of 65536 s24; length 8192, hop 4096, average 16, "
           "third-octave bands in dB(A)", thirds, CPU_TARGET),
    SMALL_STREAM("thirds-small", "the same with 2048 s16; length 2048, hop 1024, no average",
                 thirds_small, CPU_TARGET),

    KERNELS("reference-kernels", reference, 0.67),
    KERNELS("packed-kernels", packed, 1),
    KERNELS("oct-kernels", oct, 1),
    KERNELS("oct-live-kernels", oct_live, 2.5),
    KERNELS("oct-1664-kernels", oct_1664, 1.5),
    KERNELS("plain-1536-kernels", plain_1536, 1),
    KERNELS("sdr-kernels", sdr, 1),
    KERNELS("welch-kernels", welch, 1),
    KERNELS("radar-128-kernels", radar_128, 1),
    KERNELS("array-64ch-kernels", array_64ch, 1.5),
    KERNELS("long-16k-kernels", long_16k, 1.25),
    KERNELS("long-64k-kernels", long_64k, 1.5),
    KERNELS("long-1m-kernels", long_1m, 1.5),
    KERNELS("cfar-128-kernels", cfar_128, 1.5),
    KERNELS("cfar-1024-kernels", cfar_1024, 1.5),
    KERNELS("en-face-kernels", en_face, 1.5),
    KERNELS("decorrelation-kernels", decorrelation, 1.5),
    KERNELS("stokes-kernels", stokes, 2),
    KERNELS("stokes-small-kernels", stokes_small, 2),
    KERNELS("coherence-kernels", coherence, 2),
    KERNELS("coherence-small-kernels", coherence_small, 2),
    KERNELS("thirds-kernels", thirds, 2),
    KERNELS("thirds-small-kernels", thirds_small, 2),

    {"resident-bulk", "resident with hundreds of megabytes to each launch and each copy",
     &reference, FIGURE_RESIDENT, ROW_GPU_ONLY,
     .bare_test = "copy-device-bulk", .kernels_test = "resident-bulk"},
    {"latency-asleep", "latency with a consumer that sleeps",
     &woken, FIGURE_P50, ROW_GPU_ONLY, .bare_test = "copy-one"},
    {"latency-idle-cores", "the cores that daemon and engine use for latency-idle",
     &seldom, FIGURE_CORES, 0, .fixed = 1, .gpu_target = 0.1},
    {"latency-uneven-cores", "the cores that daemon and engine use for latency-uneven",
     &uneven, FIGURE_CORES, 0, .fixed = 1, .gpu_target = 0.25},
    {"block", "reference with wait = block",
     &blocking, FIGURE_RATE, ROW_GPU_ONLY, .bare_test = "copy-both", .gpu_target = 0.90},
    {"block-cores", "the cores that daemon and engine use for that",
     &blocking, FIGURE_CORES, ROW_GPU_ONLY, .fixed = 1, .gpu_target = 1.5},
    {"pipelines", "eight producers, pipelines and consumers of reference frames, in sum",
     &eight_lanes, FIGURE_RATE, 0, .bare_test = "copy-both", .gpu_target = 0.90},
    {"memory", "the daemon's own memory with those eight, beyond its rings",
     &eight_lanes, FIGURE_OWN_MEMORY, 0, .fixed = 16, .gpu_target = 1, .cpu_target = 1},
    {"light", "1000 frames of one line a second, beside a pipeline that runs flat out",
     &light_lane, FIGURE_PACED_RATE, 0,
     .fixed = LIGHT_PACE, .gpu_target = 0.99, .cpu_target = 0.99},
    {"neighbour", "the worst latency of one-line frames beside 2^24-point ones, on the CPU engine",
     &beside_longest, FIGURE_WORST, 0, .fixed = 20, .cpu_target = 1},
    {"recovery", "from an engine's kill to a one-line frame, with a 2^24-point pipeline configured",
     &killed, FIGURE_WORST, 0, .fixed = 1000, .gpu_target = 1, .cpu_target = 1},
    {"recovery-cpu", "recovery on the CPU engine, beside a GPU",
     &killed_on_cpu, FIGURE_WORST, ROW_GPU_ONLY, .fixed = 1000, .cpu_target = 1},
    {"consumers", "reference with eight consumers, against one",
     &eight_consumers, FIGURE_RATE, 0,
     .against = &one_consumer, .gpu_target = 0.97, .cpu_target = 0.97},
    {"engines", "reference through two engines on one GPU",
     &two_engines, FIGURE_RATE, ROW_GPU_ONLY, .bare_test = "copy-both"},
    {"idle", "the cores that daemon and engine use with no frames",
     &idle, FIGURE_CORES, 0, .fixed = 1, .gpu_target = 0.005, .cpu_target = 0.005},
    {"sweep", "p50 with reference frames offered at shares of their limit",
     &swept, FIGURE_P50, ROW_SWEEP, .bare_test = "copy-one"},
};
/* clang-format on */

const size_t row_count = COUNT_OF(rows);

const struct row_group row_groups[] = {
    {"streams", "reference, oct, packed, and oct-live to thirds-small", ROW_STREAM},
    {"kernels", "every NAME-kernels", ROW_KERNELS},
    {"recipes", "streams, and on a GPU kernels", ROW_STREAM | ROW_KERNELS},
};

const size_t row_group_count = COUNT_OF(row_groups);

void rows_of_configured(const struct recipe *recipe, struct row made[CONFIGURED_ROWS])
{
    const struct contract *contract = &recipe->contract;

    made[0] = (struct row)STREAM("stream", "the pipeline, between processes", configured,
                                 contract->whole_frames ? CPU_TWO_PASS_TARGET : CPU_TARGET);
    made[1] = (struct row)KERNELS("kernels", configured, 0);
    if (!work_has_transforms(recipe)) {
        made[1].about = "the recipe's kernels in bulk, against a copy of their bytes in the GPU";
        made[1].bare_test = "copy-device-bulk";
    }
    /* The targets are for frames that can fill a link one at a time. */
    if (geometry_bytes(&contract->input, contract->input.lines) < SMALL_FRAME_BYTES) {
        made[0].bare_test = "copy-bulk";
        made[0].gpu_target = made[0].cpu_target = 0;
    }
}
