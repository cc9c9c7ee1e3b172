// Axes, and numbers with their units. An axis runs from `from` to `to`, in indices or in levels.

const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];
const TAKE_PREFIXES = ["Hz", "s"]; // other units are those of their trade, and stay as they are
const NO_PREFIX = PREFIXES.indexOf("");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function prefixFor(size) {
  const power = size ? clamp(Math.floor(Math.log10(size) / 3), -NO_PREFIX, NO_PREFIX) : 0;
  return [1000 ** power, PREFIXES[NO_PREFIX + power]];
}

// With as many decimals as it takes to tell values `resolution` apart.
function fixed(value, resolution) {
  const decimals = clamp(Math.ceil(-Math.log10(resolution) - 1e-9), 0, 12);
  return value
    .toFixed(decimals)
    .replace(/^-(?=[0.]*$)/, "")
    .replace("-", "−");
}

// To three digits.
export function withUnit(value, unit) {
  const [scale, prefix] = prefixFor(value);
  return `${fixed(value / scale, value / scale / 100 || 1)} ${prefix}${unit}`;
}

export function brief(value, digits) {
  const rounded = Number(value.toPrecision(digits));
  return rounded && (Math.abs(rounded) < 1e-2 || Math.abs(rounded) >= 1e6)
    ? rounded.toExponential()
    : String(rounded);
}

export function levelText(value, quantity) {
  if (value === null) return "not a number";
  if (quantity.startsWith("dB")) return `${fixed(value, 0.1)} ${quantity}`;
  if (quantity === "rad") return `${fixed(value, 0.001)} rad`;
  return brief(value, 5).replaceAll("-", "−");
}

// Multiples of 1, 2 or 5 times a power of ten; about `count` of them, or fewer.
function roundValues(low, high, count, leastStep) {
  const wanted = Math.max((high - low) / count, leastStep);
  const decade = 10 ** Math.floor(Math.log10(wanted));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= wanted);
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, count + 1);
  return Array.from({ length }, (_, i) => ({ value: (first + i) * step, step }));
}

export function levelAxis([from, to], quantity) {
  const title = quantity === "rad" ? "phase (rad)" : quantity;
  const size = Math.max(Math.abs(from), Math.abs(to));
  const [scale, prefix] = size >= 1e4 || size < 1e-2 ? prefixFor(size) : [1, ""];
  const text = (value, step) =>
    size / scale >= 1e4 || size / scale < 1e-2
      ? value.toPrecision(2)
      : fixed(value / scale, step / scale) + (value ? prefix : "");
  const ticks = (count) =>
    roundValues(Math.min(from, to), Math.max(from, to), count, 0).map(({ value, step }) => ({
      at: value,
      text: text(value, step),
    }));
  return { from, to, title, ticks };
}

// Index i lies at i, and reaches half a step to either side. `scale` is a description's `axis`.
function indexAxis({ first, end }, scale, name, unit) {
  const [from, to] = [first - 0.5, end - 0.5];
  const jump = scale.wrap ? clamp(scale.wrap.index - 0.5, from, to) : to;
  const pieces = [
    { from, to: jump, origin: scale.first },
    { from: jump, to, origin: scale.wrap?.first - scale.wrap?.index * scale.step },
  ].filter((piece) => piece.to > piece.from);
  const valueIn = (piece, at) => piece.origin + at * scale.step;
  const size = Math.max(
    ...pieces.flatMap((piece) => [piece.from, piece.to].map((at) => Math.abs(valueIn(piece, at)))),
  );
  const takesPrefix = TAKE_PREFIXES.includes(unit);
  const [factor, prefix] = takesPrefix ? prefixFor(size / 10) : [1, ""]; // 1090 MHz, not 1.09 GHz

  function ticksIn(piece, count) {
    const share = (piece.to - piece.from) / (to - from);
    return roundValues(
      valueIn(piece, piece.from),
      valueIn(piece, piece.to),
      count * share,
      unit ? 0 : 1,
    ).map(({ value, step }) => ({
      at: (value - piece.origin) / scale.step,
      text: fixed(value / factor, step / factor),
    }));
  }

  // `resolution` is in indices.
  function value(at, resolution) {
    const position = valueIn(at < jump ? pieces[0] : pieces.at(-1), at);
    const number = fixed(position / factor, (resolution * scale.step) / factor);
    return unit ? `${number} ${prefix}${unit}` : number;
  }

  function width(indices) {
    const length = indices * scale.step;
    if (takesPrefix) return withUnit(length, unit);
    return unit ? `${fixed(length, length / 100)} ${unit}` : `${fixed(indices, 0.01)} ${name}s`;
  }

  return {
    from,
    to,
    name,
    title: unit ? `${name} (${prefix}${unit})` : name,
    ticks: (count) => pieces.flatMap((piece) => ticksIn(piece, count)),
    value,
    place: (at, resolution) => (unit ? "" : `${name} `) + value(at, resolution),
    width,
  };
}

const COUNTED = { first: 0, step: 1 };
const BIN_NAMES = { Hz: "frequency", m: "range", um: "depth", bin: "bin" };
const LINE_NAMES = { s: "time", Hz: "Doppler", "m/s": "velocity", bin: "Doppler bin", mm: "x" };

const symbol = (unit) => (unit === "bin" ? undefined : unit.replace("um", "µm"));
const edgesText = ({ edges }, band) => edges[band].map((edge) => brief(edge, 6)).join("–");

export const bandText = (axis, band) =>
  axis.unit === "bin"
    ? `bins ${edgesText(axis, band)}`
    : `${edgesText(axis, band)} ${symbol(axis.unit)}`;

function bandAxis(cut, axis) {
  const counted = indexAxis(cut, COUNTED, "band");
  const value = (at) => bandText(axis, Math.round(at));
  return {
    ...counted,
    title: `band (${symbol(axis.unit) ?? "bins"})`,
    ticks: (count) => counted.ticks(count).map(({ at }) => ({ at, text: edgesText(axis, at) })),
    value,
    place: value,
  };
}

// Counts what `name` says, unless there is a `scale`, which has a name of its own.
export const countedAxis = (cut, name, scale, scaleName) =>
  scale ? indexAxis(cut, scale, scaleName, symbol(scale.unit)) : indexAxis(cut, COUNTED, name);

export const lineAxis = ({ lines, line_axis: scale }) =>
  countedAxis(lines, "line", scale, LINE_NAMES[scale?.unit]);

// Of a pipeline's bins, or of an input's samples.
export function binAxis({ bins, axis, sample_rate: rate }) {
  if (axis?.edges) return bandAxis(bins, axis);
  if (axis) return countedAxis(bins, "", axis, BIN_NAMES[axis.unit]);
  return countedAxis(bins, "sample", rate && { unit: "s", first: 0, step: 1 / rate }, "time");
}
