// Draws the frame, or the waterfall, with a colour bar.
import { binAxis, levelAxis, lineAxis } from "./axes.js";
import { THEME, TOP_SHADE } from "./colours.js";
import { drawMarks } from "./marks.js";

const BAR = { gap: 5, width: 8 };
const ROW_PIXELS = 2;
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

function drawBar(pane, { levels: [black, white], palette, quantity }) {
  const left = pane.area.left + pane.area.width + BAR.gap;
  const axis = levelAxis([white, black], quantity);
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

export function drawFrame(pane, picture) {
  const [bins, lines] = [binAxis(picture), lineAxis(picture)];
  const rising = { ...lines, from: lines.to, to: lines.from };
  const axes = picture.scan ? [lines, bins] : [bins, picture.doppler ? rising : lines];
  pane.keepAspect(picture.aspect);
  drawImage(pane, picture, ...axes, () => {
    if (!picture.list) (picture.scan ? markColumn : markRow)(pane, picture.line, THEME.second);
    drawMarks(pane, picture);
  });
}

// Rows come at no fixed rate, so each tick is put at the first row that is as old as it says.
function ageAxis(rows, capacity) {
  const ages = rows.map((row) => rows[0].time - row.time);
  function ticks(count) {
    const oldest = ages.at(-1);
    if (!(oldest > 0)) return [{ at: 0, text: "0" }];
    const least = capacity / count / 2;
    let free = 0;
    return levelAxis([0, oldest])
      .ticks(Math.max((count * rows.length) / capacity, 2))
      .map(({ at, text }) => ({ at: ages.findIndex((age) => age >= at), text: at ? text : "0" }))
      .filter(({ at }) => at >= free && (free = at + least));
  }
  return { from: 0, to: capacity, title: "seconds ago", ticks };
}

export function drawWaterfall(pane, picture, history) {
  const raster = rasterOf(pane);
  pane.keepAspect(null);
  const capacity = Math.ceil(pane.pixels.y / ROW_PIXELS);
  const rows = history.rows.slice(0, capacity);
  const { cells } = picture.plot;
  const [black, white] = picture.levels;
  const factor = TOP_SHADE / (white - black);
  const pixels = raster.pixels(cells, capacity).fill(0);
  const shades = new Uint8ClampedArray(cells);
  rows.forEach((row, number) => {
    const values = row.as(picture.plot);
    for (let cell = 0; cell < cells; cell++) {
      shades[cell] = (values[cell] - black) * factor;
      if (values[cell] > -Infinity) pixels[number * cells + cell] = picture.palette[shades[cell]];
    }
  });
  pane.draw(binAxis(picture), ageAxis(rows, capacity), (context) =>
    raster.paint(context, pane.area),
  );
  drawBar(pane, picture);
}
