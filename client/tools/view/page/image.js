// Draws the frame, or the waterfall, with a colour bar.
import { binAxis, levelAxis, lineAxis } from "./axes.js";
import { PIXELS, THEME, TOP_SHADE } from "./colours.js";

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

const [raster, bar] = [new Raster(), new Raster()];

bar.pixels(1, PIXELS.length).set(PIXELS.slice().reverse());

function drawBar(pane, [black, white]) {
  const left = pane.area.left + pane.area.width + BAR.gap;
  bar.paint(pane.context, { ...pane.area, left, width: BAR.width });
  pane.drawY(levelAxis([white, black]), left + BAR.width, 1);
}

// A scan's bins are depths, and run downward.
export const isScan = (picture) => Boolean(picture?.scan);

// Marks at both edges, since a line across would cover the very line that it shows.
function markLine(pane, picture) {
  const { context, area } = pane;
  context.fillStyle = THEME.second;
  for (const end of [0, 1]) {
    if (isScan(picture))
      context.fillRect(pane.toX(picture.line) - 1, area.top + end * (area.height - MARK), 2, MARK);
    else
      context.fillRect(area.left + end * (area.width - MARK), pane.toY(picture.line) - 1, MARK, 2);
  }
}

export function drawFrame(pane, picture) {
  const { shades } = picture;
  const [lines, bins] = [picture.lines.cells, picture.bins.cells];
  const scan = isScan(picture);
  const pixels = scan ? raster.pixels(lines, bins) : raster.pixels(bins, lines);
  const [perLine, perBin] = scan ? [1, lines] : [bins, 1];
  for (let line = 0, from = 0; line < lines; line++)
    for (let bin = 0, to = line * perLine; bin < bins; bin++, to += perBin)
      pixels[to] = PIXELS[shades[from++]];

  const axes = [binAxis(picture), lineAxis(picture)];
  pane.draw(...(scan ? axes.reverse() : axes), (context) => {
    raster.paint(context, pane.area);
    markLine(pane, picture);
  });
  drawBar(pane, picture.levels);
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
      if (values[cell] > -Infinity) pixels[number * cells + cell] = PIXELS[shades[cell]];
    }
  });
  pane.draw(binAxis(picture), ageAxis(rows, capacity), (context) =>
    raster.paint(context, pane.area),
  );
  drawBar(pane, picture.levels);
}
