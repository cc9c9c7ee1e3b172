// Draws a frame or a waterfall, with a colour bar.
import { ageAxis, binAxis, levelAxis, lineAxis } from "./axes.js";
import { THEME, TOP_SHADE } from "./colours.js";
import { drawMarks } from "./marks.js";

const BAR = { gap: 5, width: 8 };
const MARK = 7;

// Cells, which are stretched over an area of at least as many pixels.
class Raster {
  #canvas = document.createElement("canvas");
  #image = null;

  pixels(width, height) {
    if (this.#image?.width !== width || this.#image.height !== height) {
      Object.assign(this.#canvas, { width, height });
      this.#image = new ImageData(width, height);
    }
    return new Uint32Array(this.#image.data.buffer);
  }

  paint(context, { left, top, width, height }) {
    this.#canvas.getContext("2d").putImageData(this.#image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(this.#canvas, left, top, width, height);
  }
}

const bar = new Raster();
const rasters = new Map(); // by pane

const rasterOf = (pane) => rasters.get(pane) ?? rasters.set(pane, new Raster()).get(pane);

function drawBar(pane, { levels: [black, white], palette, ...picture }) {
  const left = pane.area.left + pane.area.width + BAR.gap;
  const axis = levelAxis([white, black], picture);
  bar.pixels(1, palette.length).set(palette.slice().reverse());
  bar.paint(pane.context, { ...pane.area, left, width: BAR.width });
  pane.drawY(axis, left + BAR.width, 1);
  pane.drawTitle(axis.title, pane.rightTitle);
}

// Marks at both edges, since a line across would cover the very line that it shows.
export function markRow(pane, row, colour) {
  const { context, area } = pane;
  context.fillStyle = colour;
  for (const end of [0, 1])
    context.fillRect(area.left + end * (area.width - MARK), pane.toY(row) - 1, MARK, 2);
}

function markColumn(pane, column, colour) {
  const { context, area } = pane;
  context.fillStyle = colour;
  for (const end of [0, 1])
    context.fillRect(pane.toX(column) - 1, area.top + end * (area.height - MARK), 2, MARK);
}

// A scan's bins run downward. Else they run across, and its lines the way that `y` does.
function paintShades(pane, { shades, scan, palette, ...picture }) {
  const [lines, bins] = [picture.lines.cells, picture.bins.cells];
  const raster = rasterOf(pane);
  const pixels = scan ? raster.pixels(lines, bins) : raster.pixels(bins, lines);
  const [perLine, perBin] = scan ? [1, lines] : [bins, 1];
  const rises = pane.y.from > pane.y.to;
  for (let line = 0, from = 0; line < lines; line++) {
    let to = (rises ? lines - 1 - line : line) * perLine;
    for (let bin = 0; bin < bins; bin++, to += perBin) pixels[to] = palette[shades[from++]];
  }
  raster.paint(pane.context, pane.area);
}

function drawGrid(pane) {
  for (const { at } of pane.xTicks()) pane.rule("x", at, THEME.raised);
  for (const { at } of pane.yTicks()) pane.rule("y", at, THEME.raised);
}

export function drawImage(pane, picture, x, y, overlay) {
  pane.draw(x, y, () => {
    if (picture.list) drawGrid(pane);
    else paintShades(pane, picture);
    overlay();
  });
  drawBar(pane, picture);
}

// One value a line, such as a band's level, is drawn as a curve along the lines.
export const isTrend = ({ bins, axis, list }) => bins.total === 1 && Boolean(axis) && !list;

function drawTrend(pane, picture, x, overlay) {
  const { shades, lines, states, levels } = picture;
  const [black, white] = levels;
  pane.keepAspect(null);
  pane.draw(x, levelAxis([white, black], picture), (context) => {
    drawGrid(pane);
    overlay();
    context.beginPath();
    const hasLines = (cell) => cell >= 0 && (!states || states[cell] % 2);
    shades.forEach((shade, cell) => {
      const left = pane.toX(lines.first + (cell + 0.5) * lines.each - 0.5);
      const top = pane.toY(black + ((white - black) * shade) / TOP_SHADE);
      if (!hasLines(cell - 1)) context.moveTo(left + 1, top);
      if (hasLines(cell)) context.lineTo(left, top);
    });
    Object.assign(context, { strokeStyle: THEME.line, lineJoin: "bevel" }).stroke();
  });
}

const reversed = (axis) => ({ ...axis, from: axis.to, to: axis.from });

export function drawFrame(pane, picture) {
  const [bins, lines] = [binAxis(picture), lineAxis(picture)];
  if (isTrend(picture))
    return drawTrend(pane, picture, lines, () => {
      markColumn(pane, picture.line, THEME.second);
      for (const { line } of picture.detections) markColumn(pane, line, THEME.good);
    });
  const axes = picture.scan ? [lines, bins] : [bins, picture.doppler ? reversed(lines) : lines];
  pane.keepAspect(picture.aspect);
  drawImage(pane, picture, ...axes, () => {
    if (!picture.list) (picture.scan ? markColumn : markRow)(pane, picture.line, THEME.second);
    drawMarks(pane, picture);
  });
}

// Where each stretch of rows whose states match begins on the screen, and how long it is.
const stretches = (states, pattern, toPixel) =>
  [...states.matchAll(pattern)].map(({ index, 0: rows }) => {
    const [from, to] = [index, index + rows.length].map((row) => Math.round(toPixel(row - 0.5)));
    return [from, to - from];
  });

// Time without lines is left blank, or grey if they were lost. Any loss is marked at the edges.
export function drawWaterfall(pane, picture) {
  pane.keepAspect(null);
  const { context, area } = pane;
  const isAcross = isTrend(picture);
  const [start, size] = isAcross ? [area.top, area.height] : [area.left, area.width];
  const toPixel = (row) => (isAcross ? pane.toX(row) : pane.toY(row));
  function fill(pattern, colour, from, width) {
    context.fillStyle = colour;
    for (const [at, length] of stretches(picture.states, pattern, toPixel))
      context.fillRect(...(isAcross ? [at, from, length, width] : [from, at, width, length]));
  }
  function markGaps() {
    fill(/0+/g, THEME.page, start, size);
    fill(/2+/g, THEME.spread, start, size);
    for (const from of [start, start + size - MARK]) fill(/[23]+/g, THEME.bad, from, MARK);
  }
  if (isAcross) drawTrend(pane, picture, reversed(ageAxis(picture)), markGaps);
  else drawImage(pane, { ...picture, scan: false }, binAxis(picture), ageAxis(picture), markGaps);
}
