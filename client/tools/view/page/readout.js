// The words around the plots: the peak, the cursor, and the warning of clipping.
import { binAxis, levelText, lineAxis } from "./axes.js";
import { $, write } from "./dom.js";

const WARNING_MS = 2000; // one clipped frame must be there long enough to be read
let warnedAt = -Infinity;

function peakText({ peak, quantity }, axis) {
  if (!peak) return "";
  const widths = [
    [peak.half_power_width, "−3 dB"],
    [peak.half_magnitude_width, "−6 dB"],
  ].flatMap(([width, fall]) => (width === null ? [] : `${axis.width(width)} at ${fall}`));
  const text = `peak ${axis.place(peak.index, 0.1)}, ${levelText(peak.value, quantity)}`;
  if (peak.clamped) return `${text} or more; clamped at the top of the range`;
  return widths.length ? `${text}; ${widths.join(", ")}` : text;
}

export function cursorText(picture) {
  const { cursor, quantity } = picture;
  if (!cursor) return "";
  const place = `cursor ${binAxis(picture).place(cursor.index, 1)}`;
  if (picture.list) return `${place}, ${lineAxis(picture).place(picture.line, 1)}`;
  return `${place}, ${levelText(cursor.value, quantity)}`;
}

export function lineName(picture) {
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
