// Draws one line of a frame, over the extremes of all its lines.
import { binAxis, levelAxis } from "./axes.js";
import { binsOf, isRepeat } from "./cells.js";
import { THEME } from "./colours.js";
import { clamp } from "./numbers.js";

const FLOOR_QUANTILE = 0.03; // nulls in dB go arbitrarily deep
const DEEPEST_DB = 160;
const HEADROOM = 0.15; // more than the slack of levels.js, so that no peak is cut off
const DB_FLOOR = -300; // stands for 0
const BAR_GAP = 0.12; // of a band, on either side
const MARK = 8;
const DASHES = [4, 4];

const finite = (values) => values.filter(Number.isFinite);

function withRoom(low, high) {
  const room = HEADROOM * (high - low || Math.abs(high) || 1);
  return [low - room, high + room];
}

const isInput = ({ axis }) => !axis;
const isCentred = ({ centre }) => Number.isFinite(centre);
const hasBars = ({ axis, plot, quantity }) => axis?.edges && plot.each === 1 && quantity !== "rad";

// The levels that hold all of a picture's traces. Null where they have no number.
export function plotRange(picture, held) {
  const { quantity } = picture;
  const inDb = quantity.startsWith("dB");
  const shown = (values) => finite(values).filter((value) => !inDb || value > DB_FLOOR);
  if (quantity === "rad") return [-Math.PI, Math.PI];
  if (picture.list) {
    const levels = finite(picture.detections.flatMap(({ level, threshold }) => [level, threshold]));
    return levels.length ? withRoom(Math.min(...levels), Math.max(...levels)) : null;
  }
  const isTwoSided = isInput(picture) || isCentred(picture);
  const highs = shown(held ?? picture.high);
  const line = shown(isTwoSided ? picture.low : picture.lineHigh);
  const lows = (line.length ? line : highs).sort();
  const high = Math.max(...highs, picture.centre ?? -Infinity);
  const low = lows[isTwoSided || hasBars(picture) ? 0 : Math.floor(FLOOR_QUANTILE * lows.length)];
  if (!Number.isFinite(high - low)) return null;
  if (quantity === "coherence" && high <= 1) return [0, 1 + HEADROOM / 3];
  if (inDb) return withRoom(Math.max(low, high - DEEPEST_DB), high);
  if (isTwoSided) return withRoom(Math.min(low, picture.centre ?? low), high);
  return [0, withRoom(0, high)[1]];
}

function placer(pane, cut) {
  const { top, height } = pane.area;
  return {
    x: (cell) => pane.toX((binsOf(cut, cell)[0] + binsOf(cut, cell)[1] - 1) / 2),
    y: (value) => clamp(pane.toY(value), top - height, top + 2 * height),
  };
}

// With `lows`, it passes through both extremes of each cell. It breaks where a cell has no number,
// and where it would `jump` further.
function stroke(pane, cut, colour, highs, { lows, jump = Infinity } = {}) {
  const { context } = pane;
  const { x, y } = placer(pane, cut);
  let last = -Infinity;
  context.beginPath();
  highs.forEach((high, cell) => {
    if (isRepeat(cut, cell)) return;
    if (high > -Infinity) {
      if (last === -Infinity || Math.abs(high - last) > jump) context.moveTo(x(cell) - 1, y(high));
      context.lineTo(x(cell), y(high));
      if (lows && lows[cell] < high) context.lineTo(x(cell), y(lows[cell]));
    }
    last = high;
  });
  Object.assign(context, { strokeStyle: colour, lineJoin: "bevel" });
  context.stroke();
}

// From `base` to each band's level, or a mere cap there if there is no `base`.
function bars(pane, cut, colour, levels, base) {
  const { y } = placer(pane, cut);
  pane.context.fillStyle = colour;
  levels.forEach((level, cell) => {
    const [left, right] = [BAR_GAP - 0.5, 0.5 - BAR_GAP].map((side) =>
      Math.round(pane.toX(cut.first + cell + side)),
    );
    const height = base === undefined ? 2 : y(base) - y(level);
    if (Number.isFinite(level))
      pane.context.fillRect(left, y(level), Math.max(right - left, 1), height);
  });
}

// A bar for each cell, on whole pixels: a jagged outline takes a browser far longer to fill.
function band(pane, cut, highs, lows) {
  const { context, area } = pane;
  const { y } = placer(pane, cut);
  const edge = (cell) =>
    Math.round((area.left + (cell * area.width) / cut.cells) * devicePixelRatio) / devicePixelRatio;
  context.fillStyle = THEME.spread;
  highs.forEach((high, cell) => {
    const [top, bottom] = [Math.round(y(high)), Math.round(y(lows?.[cell] ?? -Infinity))];
    if (high > -Infinity)
      context.fillRect(edge(cell), top, edge(cell + 1) - edge(cell), bottom - top + 1);
  });
}

function markPeak(pane, { index, value }, colour = THEME.text) {
  pane.context.beginPath();
  pane.context.arc(pane.toX(index), pane.toY(value), 4, 0, 2 * Math.PI);
  pane.context.strokeStyle = colour;
  pane.context.stroke();
}

// Each rises from its threshold, or from the mean around it.
function drawStems(pane, detections) {
  pane.context.fillStyle = THEME.line;
  for (const { bin, level, threshold } of detections) {
    const [x, top] = [Math.floor(pane.toX(bin)), pane.toY(level)];
    pane.context.fillRect(x, top, 1, pane.toY(threshold) - top);
    markPeak(pane, { index: bin, value: level }, THEME.good);
  }
}

// Those of the plotted line, along the top.
function markDetections(pane, { detections = [], line }) {
  pane.context.fillStyle = THEME.good;
  for (const { bin, line: itsLine, isElsewhere } of detections)
    if (Math.round(itsLine) === line && !isElsewhere)
      pane.context.fillRect(pane.toX(bin) - 1, pane.area.top, 2, MARK);
}

function drawBands(pane, picture, held) {
  const { plot, quantity } = picture;
  const base = picture.centre ?? (quantity.startsWith("dB") ? -Infinity : 0);
  bars(pane, plot, THEME.spread, picture.high, base);
  if (isCentred(picture)) bars(pane, plot, THEME.spread, picture.low, base);
  bars(pane, plot, THEME.line, picture.lineHigh, base);
  if (held) bars(pane, plot, THEME.second, held);
}

// In a coherence the dips matter as much as the peaks.
function drawCurves(pane, picture, held) {
  const { plot, quantity } = picture;
  const isTwoSided = isInput(picture) || isCentred(picture);
  if (picture.lines.end - picture.lines.first > 1 && quantity !== "rad")
    band(pane, plot, picture.high, isTwoSided ? picture.low : null);
  for (const rail of picture.clipping?.rails ?? []) pane.rule("y", rail, THEME.bad, DASHES);
  if (held) stroke(pane, plot, isInput(picture) ? THEME.text : THEME.second, held);
  if (picture.parts > 1 && !picture.states)
    stroke(pane, plot, THEME.second, picture.qHigh, { lows: picture.qLow });
  stroke(pane, plot, THEME.line, picture.lineHigh, {
    lows: isTwoSided || quantity === "coherence" ? picture.lineLow : null,
    jump: quantity === "rad" ? Math.PI : Infinity,
  });
}

function drawOnGrid(pane, picture, levels, content) {
  pane.draw(binAxis(picture), levels, () => {
    for (const { at } of pane.yTicks()) pane.rule("y", at, THEME.rule);
    if (picture.bins.starts) for (const { at } of pane.xTicks()) pane.rule("x", at, THEME.raised);
    content();
    if (picture.cursor) pane.rule("x", picture.cursor.index, THEME.quiet, DASHES);
  });
}

export function drawPlot(pane, picture, [low, high], held) {
  drawOnGrid(pane, picture, levelAxis([high, low], picture), () => {
    if (picture.list) return drawStems(pane, picture.detections);
    (hasBars(picture) ? drawBands : drawCurves)(pane, picture, held);
    if (isCentred(picture)) pane.rule("y", picture.centre, THEME.quiet);
    markDetections(pane, picture);
    if (picture.peak) markPeak(pane, picture.peak);
  });
}

export function drawPhase(pane, picture) {
  const { plot, phase, peak } = picture;
  drawOnGrid(pane, picture, levelAxis([Math.PI, -Math.PI], { quantity: "rad" }), () => {
    if (hasBars(picture)) bars(pane, plot, THEME.line, phase);
    else stroke(pane, plot, THEME.line, phase, { jump: Math.PI });
    if (peak) markPeak(pane, { index: peak.index, value: peak.phase });
  });
}
