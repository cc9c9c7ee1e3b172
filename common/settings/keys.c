/* The table of keys: each setting's name, place, type, range, default and help. */
#include "common/settings/keys.h"

#include <float.h>
#include <sched.h>

#define LONGEST_TIMEOUT_S 1e6
#define HIGHEST_RATE_HZ 1e18
#define MOST_GPUS 256
#define MOST_USERS 256
#define MOST_MEMORY (UINT64_C(1) << 52) /* a double holds every whole number up to here */
/* Back ends work in float32, where these, and the squares of the narrower pair, still fit. */
#define LARGEST_LEVEL 1e37
#define LARGEST_FACTOR 1e18
#define SMALLEST_FACTOR 1e-18

#define IN(section) (1U << (section))
#define DAEMON(field)                                                                              \
    .name = #field, .group = KEYS_DAEMON, .sections = IN(SECTION_DAEMON),                          \
    .offset = offsetof(struct daemon_settings, field)
#define INPUT(field, key_group)                                                                    \
    .name = #field, .group = (key_group), .sections = IN(SECTION_INPUT),                           \
    .offset = offsetof(struct input_settings, field)
#define PIPELINE(field, key_group)                                                                 \
    .name = #field, .group = (key_group), .sections = IN(SECTION_PIPELINE),                        \
    .offset = offsetof(struct pipeline_settings, field)
#define STREAM(field, in)                                                                          \
    .name = #field, .group = KEYS_STREAM, .sections = (in),                                        \
    .offset = offsetof(struct input_settings, stream.field)
#define ANY_STREAM (IN(SECTION_INPUT) | IN(SECTION_PIPELINE))

#define NUMBER(value_type, text, from, to)                                                         \
    .type = (value_type), .placeholder = (text), .low = (from), .high = (to)
#define CHOICE(list) .type = VALUE_CHOICE, .choices = (list)
#define METHOD(list) .type = VALUE_METHOD, .choices = (list)
#define BLANK_BY_DEFAULT(word) .blank = (word), .preset = (word)

_Static_assert(offsetof(struct input_settings, stream) ==
                   offsetof(struct pipeline_settings, stream),
               "one row serves a stream's key in both sections");

/* clang-format off */
static const struct choice engines[] = {
    [ENGINE_AUTO] = {.name = "auto"}, [ENGINE_CUDA] = {.name = "cuda"},
    [ENGINE_CPU] = {.name = "cpu"}, {0}};
static const struct choice waits[] = {
    [WAIT_ADAPTIVE] = {.name = "adaptive"}, [WAIT_SPIN] = {.name = "spin"},
    [WAIT_BLOCK] = {.name = "block"}, {0}};
static const struct choice transfers[] = {
    [TRANSFER_AUTO] = {.name = "auto"}, [TRANSFER_COPY] = {.name = "copy"},
    [TRANSFER_MAPPED] = {.name = "mapped"}, {0}};
static const struct choice layouts[] = {
    [LAYOUT_INTERLEAVED] = {.name = "interleaved"}, [LAYOUT_PLANAR] = {.name = "planar"}, {0}};
static const struct choice backgrounds[] = {
    [BACKGROUND_NONE] = {.name = "none"},
    [BACKGROUND_LINE_MEAN] = {.name = "line-mean"},
    [BACKGROUND_FRAME_MEAN] = {.name = "frame-mean"},
    [BACKGROUND_HIGHPASS] = {"highpass", ARGUMENT_COUNT, "W", 1, LIMIT_FFT_SIZE},
    [BACKGROUND_TABLE] = {CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice resamples[] = {
    [RESAMPLE_NONE] = {.name = "none"},
    [RESAMPLE_POLY] = {"poly", ARGUMENT_REALS, "C0,C1,...", -FLT_MAX, FLT_MAX},
    [RESAMPLE_K] = {"k", ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    [RESAMPLE_WAVELENGTH] = {"wavelength", ARGUMENT_TABLE, "TABLE", FLT_MIN, FLT_MAX},
    [RESAMPLE_TABLE] = {CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice interpolations[] = {
    [INTERPOLATION_LINEAR] = {.name = "linear"}, [INTERPOLATION_CUBIC] = {.name = "cubic"},
    [INTERPOLATION_LANCZOS] = {.name = "lanczos"}, {0}};
static const struct choice windows[] = {
    [WINDOW_RECT] = {.name = "rect"},
    [WINDOW_HANN] = {.name = "hann"},
    [WINDOW_HAMMING] = {.name = "hamming"},
    [WINDOW_BLACKMAN] = {.name = "blackman"},
    [WINDOW_BLACKMANHARRIS] = {.name = "blackmanharris"},
    [WINDOW_FLATTOP] = {.name = "flattop"},
    [WINDOW_KAISER] = {"kaiser", ARGUMENT_REAL, "BETA", 0, LARGEST_FACTOR},
    [WINDOW_TUKEY] = {"tukey", ARGUMENT_REAL, "ALPHA", 0, 1},
    [WINDOW_GAUSSIAN] = {"gaussian", ARGUMENT_REAL, "SIGMA", SMALLEST_FACTOR, LARGEST_FACTOR},
    [WINDOW_TABLE] = {CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice dispersions[] = {
    [DISPERSION_NONE] = {.name = "none"},
    [DISPERSION_POLY] = {"poly", ARGUMENT_REALS, "D0,D1,...", -FLT_MAX, FLT_MAX},
    [DISPERSION_TABLE] = {CHOICE_TABLE, ARGUMENT_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice fixed_patterns[] = {
    [FIXED_PATTERN_NONE] = {.name = "none"},
    [FIXED_PATTERN_MIN_VARIANCE] = {.name = "min-variance"},
    [FIXED_PATTERN_TABLE] = {CHOICE_TABLE, ARGUMENT_COMPLEX_TABLE, "TABLE", -FLT_MAX, FLT_MAX},
    {0}};
static const struct choice spectra[] = {
    [SPECTRUM_AUTO] = {.name = "auto"}, [SPECTRUM_HALF] = {.name = "half"},
    [SPECTRUM_FULL] = {.name = "full"}, [SPECTRUM_CENTERED] = {.name = "centered"}, {0}};
static const struct choice normalizations[] = {
    [NORMALIZE_NONE] = {.name = "none"}, [NORMALIZE_AMPLITUDE] = {.name = "amplitude"},
    [NORMALIZE_RMS] = {.name = "rms"}, [NORMALIZE_DENSITY] = {.name = "density"}, {0}};
static const struct choice average_modes[] = {
    [AVERAGE_MEAN] = {.name = "mean"}, [AVERAGE_MAX] = {.name = "max"}, {0}};
static const struct choice scales[] = {
    [SCALE_MAGNITUDE] = {.name = "magnitude"}, [SCALE_POWER] = {.name = "power"},
    [SCALE_DB] = {.name = "db"}, [SCALE_COMPLEX] = {.name = "complex"},
    [SCALE_AUTO] = {.name = "auto"}, {0}};
static const struct choice outputs[] = {
    [OUTPUT_F32] = {.name = "f32"}, [OUTPUT_U16] = {.name = "u16"}, [OUTPUT_U8] = {.name = "u8"},
    {0}};

const struct key keys[] = {
    {DAEMON(engine), CHOICE(engines), .preset = "auto",
     .help = "What computes. auto takes the GPU, and the CPU where there is no NVIDIA driver or "
             "while the driver fails; cuda never takes the CPU"},
    {DAEMON(devices), NUMBER(VALUE_INDICES, "LIST", 0, MOST_GPUS - 1), .most_items = LIMIT_DEVICES,
     BLANK_BY_DEFAULT("0"), .help = "The GPUs to use, with an engine for each entry"},
    {DAEMON(workers), NUMBER(VALUE_COUNT, "N", 1, LIMIT_WORKERS), BLANK_BY_DEFAULT("auto"),
     .help = "Threads of each engine"},
    {DAEMON(cpus), NUMBER(VALUE_INDICES, "LIST", 0, CPU_SETSIZE - 1), .most_items = CPU_SETSIZE,
     BLANK_BY_DEFAULT("any"),
     .help = "The cores to run on: the first for the dispatcher, the rest for workers"},
    {DAEMON(wait), CHOICE(waits), .preset = "adaptive",
     .help = "How workers wait. spin spends cores on the least latency; block spares them"},
    {DAEMON(transfer), CHOICE(transfers), .preset = "auto",
     .help = "Whether frames are copied to and from the GPU, or its kernels work on the slots"},
    {DAEMON(memory_limit), NUMBER(VALUE_BYTES, "BYTES", 1, MOST_MEMORY), BLANK_BY_DEFAULT("auto"),
     .help = "The most that all rings may take together, such as 512M or 2GiB. auto is half of "
             "the machine's or the cgroup's memory"},
    {DAEMON(job_timeout), NUMBER(VALUE_REAL, "SECONDS", 0.001, LONGEST_TIMEOUT_S), .preset = "3",
     .help = "An engine that takes longer over a job is replaced. Large jobs get more"},
    {DAEMON(self_test_interval), NUMBER(VALUE_REAL, "SECONDS", 0.001, LONGEST_TIMEOUT_S),
     .preset = "3", .help = "The least time between an engine's periodic self-tests"},
    {DAEMON(stop_timeout), NUMBER(VALUE_REAL, "SECONDS", 0, LONGEST_TIMEOUT_S), .preset = "5",
     .help = "How long a stopping daemon waits for frames that make no progress"},

    {INPUT(format, KEYS_FRAME), .type = VALUE_FORMAT, .placeholder = "FORMAT",
     .help = "How a sample is stored, such as u16, cs16 or mono12p"},
    {INPUT(samples, KEYS_FRAME), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX),
     .help = "Samples in a line, for each channel"},
    {INPUT(lines, KEYS_FRAME), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX),
     .help = "The most lines in a frame"},
    {INPUT(channels, KEYS_FRAME), NUMBER(VALUE_COUNT, "N", 1, LIMIT_CHANNELS), .preset = "1",
     .help = "Channels in a line"},
    {INPUT(layout, KEYS_FRAME), CHOICE(layouts), .preset = "interleaved",
     .help = "Whether channels alternate sample by sample, or follow each other within a line"},
    {INPUT(line_stride, KEYS_FRAME), NUMBER(VALUE_BYTES, "BYTES", 1, LIMIT_FRAME_BYTES),
     BLANK_BY_DEFAULT("none"),
     .help = "From the start of one line to the start of the next, where lines are padded"},
    {INPUT(sample_rate, KEYS_FRAME), NUMBER(VALUE_REAL, "HZ", SMALLEST_FACTOR, HIGHEST_RATE_HZ),
     BLANK_BY_DEFAULT("unknown"),
     .help = "Samples a second in each channel. It puts the bins' axis in Hz"},
    {INPUT(center_frequency, KEYS_FRAME),
     NUMBER(VALUE_REAL, "HZ", -HIGHEST_RATE_HZ, HIGHEST_RATE_HZ), .preset = "0",
     .help = "The frequency that bin 0 stands for"},

    {INPUT(shift, KEYS_DECODE), NUMBER(VALUE_COUNT, "N", 0, 31), .preset = "0",
     .help = "Low bits to drop from each integer"},
    {INPUT(bits, KEYS_DECODE), NUMBER(VALUE_COUNT, "N", 1, 32), BLANK_BY_DEFAULT("all"),
     .help = "Bits to keep after the shift. In a signed format the highest is the sign"},
    {INPUT(offset, KEYS_DECODE), NUMBER(VALUE_REALS, "X,...", -LARGEST_LEVEL, LARGEST_LEVEL),
     .most_items = LIMIT_CHANNELS, BLANK_BY_DEFAULT("auto"),
     .help = "The code that means zero: one, or one for each channel. auto is 127.5 for cu8, "
             "2^(bits-1) for other unsigned formats where full_scale is auto, and else 0"},
    {INPUT(full_scale, KEYS_DECODE), NUMBER(VALUE_REAL, "X", SMALLEST_FACTOR, LARGEST_FACTOR),
     .blank = "auto", .preset = "1",
     .help = "Divides each value. auto is 2^(bits-1) for integers and 1 for floats, and is the "
             "default for WAV and SigMF files"},
    {INPUT(gain, KEYS_DECODE), NUMBER(VALUE_REALS, "X,...", -LARGEST_FACTOR, LARGEST_FACTOR),
     .most_items = LIMIT_CHANNELS, BLANK_BY_DEFAULT("1"),
     .help = "Multiplies each value: one, or one for each channel"},

    {PIPELINE(input, KEYS_STREAM), .type = VALUE_NAME, .placeholder = "NAME",
     .help = "The input that a pipeline consumes"},
    {INPUT(stall_timeout, KEYS_STREAM), NUMBER(VALUE_REAL, "SECONDS", 0, LONGEST_TIMEOUT_S),
     .blank = "off", .preset = "5",
     .help = "An attached producer that sends nothing for this long has stalled. Use 0 or off for "
             "a triggered source"},
    {STREAM(slots, ANY_STREAM), NUMBER(VALUE_COUNT, "N", 2, LIMIT_SLOTS), BLANK_BY_DEFAULT("auto"),
     .help = "Frames that the stream can hold. auto gives small frames more slots than large ones"},
    {STREAM(max_latest, ANY_STREAM), NUMBER(VALUE_COUNT, "N", 0, LIMIT_CONSUMERS), .preset = "4",
     .help = "The most latest consumers. Each has two slots of its own, beyond slots"},
    {STREAM(wait_for, ANY_STREAM), .type = VALUE_NAMES, .placeholder = "NAME,...",
     .most_items = LIMIT_CONSUMERS, BLANK_BY_DEFAULT("none"),
     .help = "Frames wait until the consumers of these names are attached"},
    {STREAM(hold_timeout, ANY_STREAM), NUMBER(VALUE_REAL, "SECONDS", 0, LONGEST_TIMEOUT_S),
     BLANK_BY_DEFAULT("off"),
     .help = "A lossless consumer that holds the stream back for this long is dropped, and told"},
    {STREAM(producers, IN(SECTION_INPUT)), .type = VALUE_USERS, .placeholder = "USER,@GROUP,...",
     .most_items = MOST_USERS, BLANK_BY_DEFAULT("@sigpipe"),
     .help = "Who may produce, beside root and the daemon's user"},
    {STREAM(consumers, ANY_STREAM), .type = VALUE_USERS, .placeholder = "USER,@GROUP,...",
     .most_items = MOST_USERS, BLANK_BY_DEFAULT("@sigpipe"),
     .help = "Who may consume, beside root and the daemon's user"},

    {PIPELINE(channel, KEYS_CHAIN), NUMBER(VALUE_INDICES, "LIST", 0, LIMIT_CHANNELS - 1),
     .most_items = LIMIT_CHANNELS, BLANK_BY_DEFAULT("all"),
     .help = "The channels to process, counted from 0, in the order of the results"},
    {PIPELINE(length, KEYS_CHAIN), NUMBER(VALUE_COUNT, "N", 1, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("auto"),
     .help = "Samples in each line that is transformed. auto is the input's samples"},
    {PIPELINE(hop, KEYS_CHAIN), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), BLANK_BY_DEFAULT("auto"),
     .help = "Samples from the start of one such line to the next. auto is length"},
    {PIPELINE(background, KEYS_CHAIN), METHOD(backgrounds), .preset = "none",
     .help = "What to subtract from each line"},
    {PIPELINE(resample, KEYS_CHAIN), METHOD(resamples), .preset = "none",
     .help = "The positions at which to read each line, or each sample's k or wavelength"},
    {PIPELINE(interpolation, KEYS_CHAIN), CHOICE(interpolations), .preset = "cubic",
     .help = "How resampling reads between samples"},
    {PIPELINE(window, KEYS_CHAIN), METHOD(windows), .preset = "hann",
     .help = "The window, periodic as scipy.signal.get_window gives it"},
    {PIPELINE(dispersion, KEYS_CHAIN), METHOD(dispersions), .preset = "none",
     .help = "The phase to take off each sample, in radians"},
    {PIPELINE(fft_size, KEYS_CHAIN), NUMBER(VALUE_COUNT, "N", 1, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("auto"),
     .help = "The size of the transform. auto is the line's length; more appends zeros"},
    {PIPELINE(fixed_pattern, KEYS_CHAIN), METHOD(fixed_patterns), .preset = "none",
     .help = "What to subtract from each complex bin"},
    {PIPELINE(spectrum, KEYS_CHAIN), CHOICE(spectra), .preset = "auto",
     .help = "Which bins, in which order. auto is half for a real format, centered for a complex"},
    {PIPELINE(bins, KEYS_CHAIN), NUMBER(VALUE_SLICE, "A:B", 0, LIMIT_FFT_SIZE),
     BLANK_BY_DEFAULT("all"),
     .help = "Keeps indices A to B-1 of that spectrum. Either end may be left out"},
    {PIPELINE(normalize, KEYS_CHAIN), CHOICE(normalizations), .preset = "none",
     .help = "Makes a tone read as its amplitude or its RMS, or noise as power per Hz"},
    {PIPELINE(average, KEYS_CHAIN), NUMBER(VALUE_COUNT, "N", 1, UINT32_MAX), .blank = "all",
     .preset = "1", .help = "Lines whose power makes one result"},
    {PIPELINE(average_mode, KEYS_CHAIN), CHOICE(average_modes), .preset = "mean",
     .help = "How those lines are joined"},
    {PIPELINE(scale, KEYS_CHAIN), CHOICE(scales), .preset = "auto",
     .help = "What a result holds. auto is magnitude, or power where normalize is density"},
    {PIPELINE(db_reference, KEYS_CHAIN), NUMBER(VALUE_REAL, "X", SMALLEST_FACTOR, LARGEST_FACTOR),
     .preset = "1", .help = "The magnitude that reads as 0 dB"},
    {PIPELINE(output, KEYS_CHAIN), CHOICE(outputs), .preset = "f32",
     .help = "The type of the results. Integers need range"},
    {PIPELINE(range, KEYS_CHAIN), NUMBER(VALUE_RANGE, "LOW:HIGH", -LARGEST_LEVEL, LARGEST_LEVEL),
     BLANK_BY_DEFAULT("none"), .help = "The values that become an integer's 0 and its maximum"},
};
/* clang-format on */

const size_t key_count = COUNT_OF(keys);

_Static_assert(COUNT_OF(keys) <= MOST_KEYS, "`given` needs more bits");
