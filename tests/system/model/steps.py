"""The steps that work on lines, as arrays of (lines, channels, samples or bins)."""

import numpy as np
import scipy.fft
import scipy.signal

from .formats import FORMATS

LANCZOS_A = 8
PRODUCTS = ["cross", "h1", "coherence", "stokes"]
PATTERN_RUNS = 9
PATTERN_LINES = 2 * PATTERN_RUNS  # a run of one line has no variance


def is_word(value, word):
    return isinstance(value, str) and value == word


def polynomial(text, size):
    coefficients = [float(number) for number in text.partition(":")[2].split(",")]
    return np.polynomial.polynomial.polyval(np.linspace(0, 1, size), coefficients)


def decode(input, frame):
    format = FORMATS[input["format"]]
    shift = input.get("shift", 0)
    bits = input.get("bits", format.bits - shift)
    full_scale = input.get("full_scale", 1)
    offset = 127.5 if format.name == "cu8" else 0
    if is_word(full_scale, "auto"):
        full_scale = 1 if format.kind == "f" else 2 ** (bits - 1)
        if format.kind == "u" and format.name != "cu8":
            offset = full_scale
    offset = np.reshape(input.get("offset", offset), (-1, 1))
    gain = np.reshape(input.get("gain", 1), (-1, 1))

    def part(raw):
        if format.kind == "f":
            value = raw.astype(f"f{format.bits // 8}")
        else:
            value = (raw.astype(np.int64) >> shift) % (1 << bits)
            if format.kind == "i":
                value -= (value >> (bits - 1)) << bits
        return (value.astype(np.float64) - offset) / full_scale * gain

    if input.get("swap_iq") == "yes":
        return part(frame.imag) + 1j * part(frame.real)
    return part(frame.real) + 1j * part(frame.imag) if format.complex else part(frame)


def less_mean(x, axis=-1):
    """The second round takes off what rounding left of a large constant."""
    x = x - x.mean(axis=axis, keepdims=True)
    return x - x.mean(axis=axis, keepdims=True)


def less_background(pipeline, x):
    choice = pipeline.get("background", "none")
    if isinstance(choice, np.ndarray):
        rows = pipeline.get("channel", slice(None)) if choice.ndim == 2 else slice(None)
        return x - choice[rows]
    if choice == "none":
        return x
    if choice == "frame-mean":
        return less_mean(x, axis=0)
    x = less_mean(x)
    if choice == "line-mean":
        return x
    width, at = int(choice.partition("highpass:")[2]), np.arange(x.shape[-1])
    first, end = np.maximum(at - width, 0), np.minimum(at + width + 1, len(at))
    sums = np.pad(np.cumsum(x, axis=-1), ((0, 0), (0, 0), (1, 0)))
    return x - (sums[..., end] - sums[..., first]) / (end - first)


def positions(choice, length):
    if isinstance(choice, np.ndarray):
        return choice
    if isinstance(choice, str):
        return polynomial(choice, length)
    kind, table = choice
    k = table if kind == "k" else 1 / table
    progress = (k - k[0]) / (k[-1] - k[0])
    return np.interp(np.linspace(0, 1, length), progress, np.arange(length))


def triangle(d):
    return 1 - d


def catmull_rom(d):
    return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2)


def lanczos(d):
    return np.sinc(d) * np.sinc(d / LANCZOS_A)


# Each kernel, as a function of distance, and how many samples it reaches on either side.
KERNELS = {"linear": (triangle, 1), "cubic": (catmull_rom, 2), "lanczos": (lanczos, LANCZOS_A)}


def resample(pipeline, x):
    choice = pipeline.get("resample", "none")
    if is_word(choice, "none"):
        return x
    r = positions(choice, x.shape[-1])
    kernel, reach = KERNELS[pipeline.get("interpolation", "cubic")]
    neighbours = np.floor(r).astype(int) + np.arange(1 - reach, reach + 1)[:, None]
    weights = kernel(np.abs(neighbours - r))
    weights /= weights.sum(axis=0)
    return sum(w * x.take(at, axis=-1, mode="clip") for w, at in zip(weights, neighbours))


def resampled_length(pipeline, length):
    choice = pipeline.get("resample")
    return len(choice) if isinstance(choice, np.ndarray) else length


def window(pipeline, size):
    choice = pipeline.get("window", "hann")
    if isinstance(choice, np.ndarray):
        return choice
    name, _, parameter = choice.replace("rect", "boxcar").partition(":")
    return scipy.signal.get_window((name, float(parameter)) if parameter else name, size)


def is_bypassed(pipeline):
    return pipeline.get("transform") == "none"


def taper(pipeline, size):
    """The window of a whole line, with a filter bank's sinc."""
    taps = pipeline.get("polyphase", 1)
    sinc = np.sinc((np.arange(size) + 0.5) * taps / size - taps / 2) if taps > 1 else 1
    return window(pipeline, size) * sinc


def transform(pipeline, x):
    """From resample to transform. Gives all bins in `fft`'s order, and the window."""
    y = resample(pipeline, x)
    size = y.shape[-1]
    if is_bypassed(pipeline):
        return y + 0j, np.ones(size)
    w = taper(pipeline, size)
    size //= pipeline.get("polyphase", 1)
    y = (y * w).reshape(*y.shape[:-1], -1, size).sum(axis=-2)
    phase = pipeline.get("dispersion", "none")
    if not is_word(phase, "none"):
        y = y * np.exp(-1j * (polynomial(phase, size) if isinstance(phase, str) else phase))
    return scipy.fft.fft(y, pipeline.get("fft_size", size)), w


def quietest_means(spectra, error):
    """
    For min-variance: in each bin, the means of the runs that may vary least, the best first.

    Moving each value by `error` moves a run's deviation by at most as much. So a back end within
    the tolerance may find any run quietest that is within twice that of the true one.
    A run with a NaN or an infinity is no candidate, and where all are such the mean is NaN.
    """
    count = len(spectra) // PATTERN_RUNS
    runs = spectra[: count * PATTERN_RUNS].reshape(PATTERN_RUNS, count, *spectra.shape[1:])
    runs = np.where(np.isfinite(runs), runs, np.nan)  # NaN sorts last
    order = runs.std(axis=1).argsort(axis=0, kind="stable")
    deviations = np.take_along_axis(runs.std(axis=1), order, axis=0)
    means = np.take_along_axis(runs.mean(axis=1), order, axis=0)
    return np.where(deviations <= deviations[0] + 2 * error, means, means[0])


def spectrum(input, pipeline):
    choice = "full" if is_bypassed(pipeline) else pipeline.get("spectrum", "auto")
    whole = "full" if "chirp_slope" in input else "centered"
    automatic = whole if FORMATS[input["format"]].complex else "half"
    return automatic if choice == "auto" else choice


def slice_of(pipeline, key):
    return slice(*map(int, pipeline[key].split(":"))) if key in pipeline else slice(None)


def kept_bins(input, pipeline, size):
    """Indices into `fft`'s order."""
    every = np.arange(size)
    orders = {"half": every[: size // 2 + 1], "full": every, "centered": np.fft.fftshift(every)}
    return orders[spectrum(input, pipeline)][slice_of(pipeline, "bins")]


def of_kept_bins(input, pipeline, size, table):
    """It is in the results' order: an entry for each kept bin, or for each before `bins`."""
    is_cut = len(table) == len(kept_bins(input, pipeline, size))
    return table if is_cut else table[slice_of(pipeline, "bins")]


def normalisation(input, pipeline, w, size):
    """What each bin's magnitude is multiplied by, in `fft`'s order."""
    s = np.ones(size)
    if spectrum(input, pipeline) == "half" and not FORMATS[input["format"]].complex:
        s[1 : (size + 1) // 2] = 2
    choice = pipeline.get("normalize", "none")
    if choice == "amplitude":
        return s / abs(w.sum())
    if choice == "rms":
        return np.sqrt(s) / abs(w.sum())
    if choice == "density":
        return np.sqrt(s / (input["sample_rate"] * (w**2).sum()))
    return np.ones(size)


def has_pairs(pipeline):
    return pipeline.get("average_mode") == "pulse-pair"


def has_products(pipeline):
    """Of lines or of channels."""
    return has_pairs(pipeline) or pipeline.get("combine") in PRODUCTS


def has_complex_runs(pipeline):
    return has_pairs(pipeline) or pipeline.get("combine") in ("cross", "h1")


def is_ratio(pipeline):
    modes = {pipeline.get(key) for key in ("repeat_mode", "average_mode", "combine")}
    return bool(modes & {"speckle", "decorrelation", "kurtosis", "coherence"})


def scale_of(pipeline):
    """A ratio stands where the power would."""
    is_power = pipeline.get("normalize") == "density" or is_ratio(pipeline)
    if has_complex_runs(pipeline):
        return pipeline.get("scale", "phase" if has_pairs(pipeline) else "complex")
    return pipeline.get("scale", "power" if is_power or has_products(pipeline) else "magnitude")


def scale(pipeline, power):
    if scale_of(pipeline) == "db":
        return 10 * np.log10(np.maximum(power / pipeline.get("db_reference", 1) ** 2, 1e-30))
    return power if scale_of(pipeline) == "power" else np.sqrt(power)


def encode(pipeline, values):
    output = pipeline.get("output", "f32")
    if output == "f32":
        return values
    low, high = map(float, pipeline["range"].split(":"))
    top = {"u8": 255, "u16": 65535}[output]
    return np.nan_to_num(np.clip(np.rint((values - low) / (high - low) * top), 0, top))
