/* What other programs call sigpipe's keys and choices. Each list of names is set apart by spaces.
 */
#include "common/keys/synonyms.h"

#include "common/base/numbers.h"

#include <string.h>

/*
 * Left out, as they can mean something else: SciPy's `flat` for flattop, which to others is rect,
 * and MATLAB's `gausswin`, whose parameter is not sigma.
 */
static const struct {
    const char *key; /* NULL: any that has the choice */
    const char *choice;
    const char *names;
} same_values[] = {
    {NULL, "none", "off no false"},
    {NULL, "poly", "polynomial"},
    {"engine", "cuda", "gpu nvidia"},
    {"resample", "k", "wavenumber"},
    {"resample", "wavelength", "lambda"},
    {"interpolation", "cubic", "catmull-rom"},
    {"window", "rect", "rectangular rectangle rectwin boxcar box ones uniform none off"},
    {"window", "hann", "hanning han hann-periodic"},
    {"window", "hamming", "hamm ham"},
    {"window", "blackman", "black blk"},
    {"window", "blackmanharris", "blackharr bkh"},
    {"window", "flattop", "flattopwin flt"},
    {"window", "kaiser", "ksr"},
    {"window", "tukey", "tukeywin tuk"},
    {"window", "gaussian", "gauss gss"},
    {"spectrum", "half", "one-sided single-sided rfft"},
    {"spectrum", "full", "two-sided"},
    {"spectrum", "centered", "centred fftshift"},
    {"fixed_pattern", "min-variance", "minimum-variance"},
    {"normalize", "density", "psd"},
    {NULL, "mean", "average avg"},
    {NULL, "max", "maximum max-hold peak-hold"},
    {NULL, "min", "minimum min-hold"},
    {"weighting", "none", "z flat"},
    {"weighting", "a", "dba a-weighting"},
    {"weighting", "c", "dbc c-weighting"},
    {"combine", "cross", "csd cpsd cross-spectrum"},
    {"combine", "h1", "frf tfestimate"},
    {"combine", "coherence", "msc mscohere"},
    {"average_mode", "kurtosis", "sk spectral-kurtosis"},
    {"bands", "octave", "octaves"},
    {"bands", "third-octave", "third-octaves thirds third one-third-octave"},
    {"scan", "sinusoid", "sinusoidal sine resonant"},
    {"average_mode", "pulse-pair", "kasai"},
    {"detect", "cfar", "ca-cfar"},
    {"scale", "phase", "angle"},
    {"scale", "magnitude", "mag abs"},
    {"scale", "db", "decibel decibels"},
    {"output", "f32", "float32 single"},
    {"output", "u16", "uint16"},
    {"output", "u8", "uint8"},
};

static const struct {
    const char *key;
    const char *names;
    const char *advice;
} near_values[] = {
    {"background", "mean dc constant",
     "line-mean takes off each line's own mean, and frame-mean the mean of a frame's lines"},
    {"window", "flat", "rect weighs all samples alike, and flattop is SciPy's flat"},
    {"window", "gausswin", "MATLAB's alpha is gaussian's SIGMA = length / (2 alpha)"},
    {"window",
     "barthann bartlett bohman chebwin cosine dpss exponential lanczos nuttall parzen sine taylor "
     "triang triangle triangular welch",
     "save that window's weights, and give the file as a TABLE"},
    {"channel_fft", "auto yes",
     "give the size of the transform, which is at least the count of channels"},
    {"normalize", "spectrum power", "SciPy's scaling='spectrum' is rms, with 'scale' set to power"},
    {"average", "mean max min median",
     "this counts lines, and 'average_mode' says how they are joined"},
    {"scale", "density psd amplitude rms spectrum",
     "'normalize' makes a result an amplitude, an rms or a density"},
    {"scale", "log log10 logarithmic", "db is 10 log10 of the power"},
    {"scale", "dbfs",
     "db is relative to full scale where 'full_scale' is auto and 'normalize' is "
     "amplitude"},
    {"output", "complex complex64 cf32 db magnitude power",
     "this is the type of the numbers, and 'scale' says what they hold"},
};

static const struct foreign_key foreign_keys[] = {
    {"gpu cuda cpu backend", "engine", "which is auto, cuda or cpu"},
    {"gpus gpu-id", "devices", "which lists GPUs by number"},
    {"threads nthreads num-threads jobs", "workers", "the threads of each engine"},

    {"dtype datatype type sample-type sample-format pixel-format input-format fmt encoding",
     "format", "for how the input is stored, such as int16; 'output' is the type of the results"},
    {"endian endianness byte-order byte-swap", "format",
     "which ends in 'be' for big-endian samples, as s16be does"},
    {"width columns cols samples-per-line samples-per-ascan line-length record-length adc-samples",
     "samples", "which counts those in a line, for each channel"},
    {"height rows lines-per-frame ascans ascans-per-bscan alines chirps records-per-buffer",
     "lines", "which counts those in a frame"},
    {"nchannels num-channels nchan antennas", "channels",
     "which counts them; 'channel' selects some"},
    {"stride pitch bytes-per-line", "line_stride",
     "the bytes from one line of the input to the next; 'hop' steps through a signal"},
    {"fs sr rate srate samp-rate sampling-rate sampling-frequency sample-frequency", "sample_rate",
     "the samples a second in each channel, in Hz"},
    {"dt sample-interval sample-period", "sample_rate", "which is 1 / that interval, in Hz"},
    {"fc cf freq frequency center centre center-freq centre-freq carrier carrier-frequency",
     "center_frequency", "the frequency in Hz that bin 0 stands for"},
    {"prf chirp-rate ascan-rate a-scan-rate sweep-rate", "line_rate", "the lines a second, in Hz"},
    {"slope freq-slope frequency-slope", "chirp_slope", "in Hz a second: 60 MHz/us is 60e12"},
    {"bscans-per-volume frames-per-volume", "volume", "which counts the frames in one"},
    {"bit-depth bits-per-sample", "bits",
     "for how many hold the value; 'format' says how many are stored"},
    {"bit-shift", "shift", "the low bits to drop"},

    {"source", "input", "the name of the stream that a pipeline reads"},
    {"nperseg segment segment-length window-length window-size win-length block-size", "length",
     "the samples in each segment that is transformed"},
    {"overlap noverlap overlap-length overlap-percent", "hop",
     "which counts the samples that do not overlap: hop = length - overlap"},
    {"step hop-length hop-size", "hop", "the samples from the start of one segment to the next"},
    {"detrend remove-dc dc-removal", "background",
     "where line-mean is SciPy's detrend='constant'; none, the default, is False"},
    {"dark dark-frame", "background", "with the path of a table to subtract"},
    {"win taper apodization apodisation window-type window-function", "window", "such as hann"},
    {"nfft fft fft-length fft-len fft-points zero-pad zero-padding padding pad-to", "fft_size",
     "the points of the transform, zeros included; 'length' is the samples that go into it"},
    {"return-onesided onesided sides fftshift", "spectrum",
     "which is half (one-sided), full or centered"},
    {"fmin fmax frequency-range", "span", "which takes LOW:HIGH in the axis's unit, such as Hz"},
    {"scaling norm psd density", "normalize",
     "where density is SciPy's 'density', and rms with 'scale' set to power its 'spectrum'"},
    {"avg averaging navg num-averages", "average", "the count of lines in each result, or all"},
    {"taps ntaps pfb pfb-taps", "polyphase", "the taps of a filter bank"},
    {"ref-channel reference-chan", "reference_channel", "with which 'combine' compares the others"},
    {"doppler doppler-fft", "line_fft", "the transform across a frame's lines"},
    {"angle-fft azimuth-fft", "channel_fft", "the size of the transform across the channels"},
    {"cfar threshold mask alarm", "detect",
     "which is above:LEVEL, mask:TABLE or cfar:GUARD,TRAIN,DB"},
    {"db log mode", "scale", "which is magnitude, power, db, complex or phase"},
    {"ref reference", "db_reference",
     "the magnitude, not the power, that reads as 0 dB, or 'reference_channel' for 'combine'"},
    {"vmin vmax clim db-range dynamic-range", "range",
     "which takes LOW:HIGH, in the scale of the results"},
};

static bool is_among(struct text name, const char *names)
{
    for (struct text rest = text_of(names); !text_is_empty(rest);)
        if (text_is_like(name, text_take(&rest, " ")))
            return true;
    return false;
}

/* Whether what is said of the key `name` holds for `key`. */
static bool is_about(const char *name, const struct key *key)
{
    return strcmp(name, strcmp(key->name, "line_window") == 0 ? "window" : key->name) == 0;
}

const struct choice *synonym_choice(const struct key *key, struct text name)
{
    for (const struct choice *choice = key->choices; choice->name; choice++) {
        if (is_among(name, choice->name))
            return choice;
        for (size_t i = 0; i < COUNT_OF(same_values); i++)
            if ((!same_values[i].key || is_about(same_values[i].key, key)) &&
                strcmp(same_values[i].choice, choice->name) == 0 &&
                is_among(name, same_values[i].names))
                return choice;
    }
    return NULL;
}

const char *synonym_advice(const struct key *key, struct text value)
{
    struct text name = text_take(&value, ":");

    for (size_t i = 0; i < COUNT_OF(near_values); i++)
        if (is_about(near_values[i].key, key) && is_among(name, near_values[i].names))
            return near_values[i].advice;
    return NULL;
}

const struct foreign_key *synonym_key(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_keys); i++)
        if (is_among(text_of(name), foreign_keys[i].names))
            return &foreign_keys[i];
    return NULL;
}
