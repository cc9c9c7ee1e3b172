// The words around the plots: the peak, the cursor, and the warning of clipping.
import { ageAxis, binAxis, lineAxis } from "./axes.js";
import { $, write } from "./dom.js";
import { levelText } from "./numbers.js";

const WARNING_MS = 2000; // one clipped frame must be there long enough to be read
let warnedAt = -Infinity;

const valueText = ({ value, phase }, quantity) =>
  levelText(value, quantity) + (Number.isFinite(phase) ? `, ${levelText(phase, "rad")}` : "");

// A phase takes the room of the second width.
function peakText({ peak, quantity, has_phase: hasPhase }, axis) {
  if (!peak) return "";
  const widths = [
    [peak.half_power_width, "−3 dB"],
    [hasPhase ? null : peak.half_magnitude_width, "−6 dB"],
  ].flatMap(([width, fall]) => (width === null ? [] : `${axis.width(width)} at ${fall}`));
  const text = `peak ${axis.place(peak.index, 0.1)}, ${valueText(peak, quantity)}`;
  if (peak.clamped) return `${text} or more; clamped at the top of the range`;
  return widths.length ? `${text}; ${widths.join(", ")}` : text;
}

export function cursorText(picture) {
  const { cursor, quantity } = picture;
  if (!cursor) return "";
  const place = `cursor ${binAxis(picture).place(cursor.index, 1)}`;
  if (picture.list) return `${place}, ${lineAxis(picture).place(picture.line, 1)}`;
  if (picture.states && cursor.value === null) return place;
  return `${place}, ${valueText(cursor, quantity)}`;
}

export function lineName(picture) {
  if (picture.states) return ageAxis(picture).place(picture.line);
  if (picture.list) return `frame ${picture.sequence}`;
  const place = picture.line_axis ? `, ${lineAxis(picture).place(picture.line, 1)}` : "";
  return `line ${picture.line}${place}${picture.parts > 1 ? ", I and Q" : ""}`;
}

export function showReadout(picture) {
  write($("line-name"), picture ? lineName(picture) : "");
  write($("peak"), picture ? peakText(picture, binAxis(picture)) : "");
  write($("cursor"), picture ? cursorText(picture) : "");
}

export function showClipping(clipping) {
  const share = (count) => `${Number(((100 * count) / clipping.values).toPrecision(2))}%`;
  const ends = [
    [clipping?.high, "top"],
    [clipping?.low, "bottom"],
  ].flatMap(([count, end]) => (count ? `${share(count)} at the ${end}` : []));
  if (ends.length) warnedAt = performance.now();
  else if (clipping && performance.now() - warnedAt < WARNING_MS) return;
  write(
    $("clipping"),
    ends.length ? `Clipping: ${ends.join(", ")}` : clipping ? "no clipping" : "",
  );
  $("clipping").className = ends.length ? "bad" : "good";
}
