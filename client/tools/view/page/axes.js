// Axes. An axis runs from `from` to `to`, in indices or in levels. One with a `zero` is
// logarithmic in the distance from that.
import { bandAxis } from "./bands.js";
import { clamp, fixed, hertzText, prefixFor, symbol, withUnit } from "./numbers.js";

const TAKE_PREFIXES = ["Hz", "s"]; // other units are those of their trade, and stay as they are
const NEARLY_LINEAR = 5; // the ratio of a logarithmic axis's ends
const TIME_UNITS = [
  { name: "hours", symbol: "h", seconds: 3600 },
  { name: "minutes", symbol: "min", seconds: 60 },
  { name: "seconds", symbol: "s", seconds: 1 },
];

// How far along the axis `at` lies, from 0 to 1.
export function shareOf({ from, to, zero }, at) {
  if (zero === undefined) return (at - from) / (to - from);
  const rise = (end) => Math.log(Math.max(end - zero, 1e-9) / (from - zero));
  return rise(at) / rise(to);
}

export function atShare({ from, to, zero }, share) {
  if (zero === undefined) return from + share * (to - from);
  return zero + (from - zero) * ((to - zero) / (from - zero)) ** share;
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

function phaseAxis([from, to]) {
  const texts = ["−π", "−π/2", "0", "π/2", "π"];
  const ticks = (count) =>
    texts
      .map((text, i) => ({ at: ((i - 2) * Math.PI) / 2, text }))
      .filter((_, i) => count >= texts.length || i % 2 === 0);
  return { from, to, title: "phase (rad)", ticks };
}

// Of a picture's `quantity`, and of its `subject` if it has one.
export function levelAxis([from, to], { quantity, subject }) {
  const isPhase = quantity === "rad";
  if (isPhase && from === -to && Math.abs(from) === Math.PI) return phaseAxis([from, to]);
  const title = isPhase ? "phase (rad)" : subject ? `${subject}, ${quantity}` : quantity;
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

// Labels at 1, or at 1, 2 and 5, of each decade, and bare ticks between them.
function logAxis(linear, { first, step, unit }, zero) {
  const [low, high] = [linear.from, linear.to].map((at) => first + at * step);
  if (high < NEARLY_LINEAR * low) return { ...linear, zero };
  function ticks(count) {
    const labelled = count < 2.5 * Math.log10(high / low) ? [1] : [1, 2, 5];
    const all = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power < high; power++)
      for (let digit = 1; digit < 10; digit++) {
        const value = digit * 10 ** power;
        const text = labelled.includes(digit) ? hertzText(value) : "";
        if (value >= Math.max(low, unit === "bin") && value <= high)
          all.push({ at: (value - first) / step, text });
      }
    return all;
  }
  if (unit === "bin") return { ...linear, zero, ticks };
  function value(at, resolution) {
    const [factor, prefix] = prefixFor(Math.max(first + at * step, 1));
    return `${fixed((first + at * step) / factor, (resolution * step) / factor)} ${prefix}Hz`;
  }
  return { ...linear, zero, ticks, value, place: value, title: "frequency (Hz)" };
}

// Of a waterfall, whose lines are `line_seconds` long.
export function ageAxis({ lines, line_seconds: seconds }) {
  const whole = lines.total * seconds;
  const unit = TIME_UNITS.find((each) => whole > 2.5 * each.seconds) ?? TIME_UNITS.at(-1);
  const perLine = seconds / unit.seconds;
  const ticks = (count) =>
    roundValues(0, lines.total * perLine * (1 + 1e-6), count, 0).map(({ value, step }) => ({
      at: value / perLine - 0.5,
      text: fixed(value, step),
    }));
  const place = (line) => `${fixed(line * perLine, perLine)} ${unit.symbol} ago`;
  return { from: -0.5, to: lines.total - 0.5, title: `${unit.name} ago`, ticks, place };
}

// Counts what `name` says, unless there is a `scale`, which has a name of its own.
export const countedAxis = (cut, name, scale, scaleName) =>
  scale ? indexAxis(cut, scale, scaleName, symbol(scale.unit)) : indexAxis(cut, COUNTED, name);

export const lineAxis = ({ lines, line_axis: scale }) =>
  countedAxis(lines, "line", scale, LINE_NAMES[scale?.unit]);

// Of a pipeline's bins, or of an input's samples.
export function binAxis({ bins, axis, zero, sample_rate: rate }) {
  if (axis?.edges) return bandAxis(indexAxis(bins, COUNTED, "band"), bins, axis);
  if (axis) {
    const linear = countedAxis(bins, "", axis, BIN_NAMES[axis.unit]);
    return bins.starts ? logAxis(linear, axis, zero) : linear;
  }
  return countedAxis(bins, "sample", rate && { unit: "s", first: 0, step: 1 / rate }, "time");
}
