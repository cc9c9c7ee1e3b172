// Numbers with their units.

const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T"];
const NO_PREFIX = PREFIXES.indexOf("");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function prefixFor(size) {
  const power = size ? clamp(Math.floor(Math.log10(size) / 3), -NO_PREFIX, NO_PREFIX) : 0;
  return [1000 ** power, PREFIXES[NO_PREFIX + power]];
}

// With as many decimals as it takes to tell values `resolution` apart.
export function fixed(value, resolution) {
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
  if (quantity === "coherence") return fixed(value, 0.001);
  return brief(value, 5).replaceAll("-", "−");
}

// Such as "31.5" and "1.25k", with `gap` after the digits.
export function hertzText(hertz, gap = "") {
  const [scale, prefix] = prefixFor(Math.max(hertz, 1) * (1 + 1e-9));
  return `${brief(hertz / scale, 3)}${gap}${prefix}`;
}

export const symbol = (unit) => (unit === "bin" ? undefined : unit.replace("um", "µm"));
