// Draws one line of a frame, over the extremes of all its lines.
import { binAxis, clamp, levelAxis } from "./axes.js";
import { THEME } from "./colours.js";

const FLOOR_QUANTILE = 0.03; // nulls in dB go arbitrarily deep
const DEEPEST_DB = 160;
const HEADROOM = 0.15; // more than the slack of levels.js, so that no peak is cut off
const MARK = 8;
const DASHES = [4, 4];

const finite = (values) => values.filter(Number.isFinite);

function withRoom(low, high) {
  const room = HEADROOM * (high - low || Math.abs(high) || 1);
  return [low - room, high + room];
}

function listRange(detections, before) {
  const levels = finite(detections.flatMap(({ level, threshold }) => [level, threshold]));
  return levels.length ? withRoom(Math.min(...levels), Math.max(...levels)) : (before ?? [0, 1]);
}

// The levels that hold all of a picture's traces. Where they have no number, those from `before`.
export function plotRange(picture, before, held) {
  if (picture.quantity === "rad") return [-Math.PI, Math.PI];
  if (picture.list) return listRange(picture.detections, before);
  const isInput = !picture.axis;
  const highs = finite(held ?? picture.high);
  const line = finite(isInput ? picture.low : picture.lineHigh);
  const lows = (line.length ? line : highs).sort();
  const high = Math.max(...highs);
  let low = lows[isInput ? 0 : Math.floor(FLOOR_QUANTILE * lows.length)];
  if (!Number.isFinite(high - low)) return before ?? [0, 1];
  if (picture.quantity.startsWith("dB")) low = Math.max(low, high - DEEPEST_DB);
  return withRoom(low, high);
}

function placer(pane, { first, end, each }) {
  const { top, height } = pane.area;
  return {
    x: (cell) => pane.toX((first + cell * each + Math.min(first + (cell + 1) * each, end) - 1) / 2),
    y: (value) => clamp(pane.toY(value), top - height, top + 2 * height),
  };
}

// With `lows`, it passes through both extremes of each cell. It breaks where a cell has no number.
function stroke(pane, cut, colour, highs, lows) {
  const { context } = pane;
  const { x, y } = placer(pane, cut);
  let drawing = false;
  context.beginPath();
  highs.forEach((high, cell) => {
    if (high > -Infinity) {
      context[drawing ? "lineTo" : "moveTo"](x(cell), y(high));
      if (lows && lows[cell] < high) context.lineTo(x(cell), y(lows[cell]));
    }
    drawing = high > -Infinity;
  });
  Object.assign(context, { strokeStyle: colour, lineJoin: "bevel" });
  context.stroke();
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

export function drawPlot(pane, picture, [low, high], held) {
  const { plot } = picture;
  const isInput = !picture.axis;
  pane.draw(binAxis(picture), levelAxis([high, low], picture.quantity), () => {
    for (const { at } of pane.yTicks()) pane.rule("y", at, THEME.rule);
    if (picture.list) return drawStems(pane, picture.detections);
    if (picture.lines.end - picture.lines.first > 1 && picture.quantity !== "rad")
      band(pane, plot, picture.high, isInput ? picture.low : null);
    for (const rail of picture.clipping?.rails ?? []) pane.rule("y", rail, THEME.bad, DASHES);
    if (held) stroke(pane, plot, isInput ? THEME.text : THEME.second, held);
    if (picture.parts > 1) stroke(pane, plot, THEME.second, picture.qHigh, picture.qLow);
    stroke(pane, plot, THEME.line, picture.lineHigh, isInput ? picture.lineLow : null);
    if (picture.axis?.edges)
      picture.lineHigh.forEach((value, cell) =>
        markPeak(pane, { index: plot.first + cell * plot.each, value }, THEME.line),
      );
    markDetections(pane, picture);
    if (picture.cursor) pane.rule("x", picture.cursor.index, THEME.quiet, DASHES);
    if (picture.peak) markPeak(pane, picture.peak);
  });
}
