// A canvas with two axes around a drawing area. The horizontal one runs right, the vertical down.
import { atShare, shareOf } from "./axes.js";
import { THEME } from "./colours.js";
import { clamp } from "./numbers.js";

const MARGIN = { left: 58, right: 74, top: 8, bottom: 34 };
const NARROW = { below: 420, left: 54, right: 64 };
const TICK = 4;
const TICK_SPACING = { x: 56, y: 26 }; // at least
const LABEL_GAP = 10;
const TITLE_PIXELS = 16;

export class Pane {
  x = null;
  y = null;
  selection = null; // two corners, while the user drags
  #aspect = null;
  #room = null; // for the area

  constructor(canvas, onResize) {
    Object.assign(this, { canvas, onResize });
    this.context = canvas.getContext("2d", { alpha: false });
    this.#measure();
    new ResizeObserver(() => {
      this.#measure();
      this.clear();
      onResize();
    }).observe(canvas);
  }

  #measure() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { left, right, top, bottom } = width < NARROW.below ? { ...MARGIN, ...NARROW } : MARGIN;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = "12px system-ui, sans-serif";
    this.#room = {
      left,
      top,
      width: Math.max(width - left - right, 1),
      height: Math.max(height - top - bottom, 1),
    };
    this.#fit();
  }

  // The area's width over its height; null fills the canvas.
  keepAspect(aspect) {
    if (aspect === this.#aspect) return;
    this.#aspect = aspect;
    this.#fit();
    this.onResize();
  }

  #fit() {
    const room = this.#room;
    const aspect = this.#aspect ?? room.width / room.height;
    const width = clamp(Math.round(room.height * aspect), 1, room.width);
    const height = clamp(Math.round(room.width / aspect), 1, room.height);
    const left = room.left + Math.floor((room.width - width) / 2);
    this.area = { left, top: room.top + Math.floor((room.height - height) / 2), width, height };
    // Cells that each get a pixel at least, even where the browser is zoomed out.
    const density = Math.min(devicePixelRatio, 1);
    this.pixels = {
      x: Math.floor(this.area.width * density),
      y: Math.floor(this.area.height * density),
    };
  }

  clear() {
    this.context.fillStyle = THEME.page;
    this.context.fillRect(0, 0, this.canvas.clientWidth + 1, this.canvas.clientHeight + 1);
  }

  forget() {
    this.x = this.y = null;
    this.clear();
  }

  toX(at) {
    return this.area.left + shareOf(this.x, at) * this.area.width;
  }

  toY(at, axis = this.y) {
    return this.area.top + shareOf(axis, at) * this.area.height;
  }

  // Where a pointer is, on both axes.
  locate(event) {
    const box = this.canvas.getBoundingClientRect();
    const along = (axis, pixels, size) => atShare(axis, clamp(pixels / size, 0, 1 - 1e-9));
    return {
      x: along(this.x, event.clientX - box.left - this.area.left, this.area.width),
      y: along(this.y, event.clientY - box.top - this.area.top, this.area.height),
    };
  }

  // `content` draws within the area.
  draw(x, y, content) {
    const { context, area } = this;
    Object.assign(this, { x, y });
    this.clear();
    context.fillStyle = THEME.quiet;
    this.#drawX();
    this.drawY(y, area.left, -1);
    this.drawTitle(y.title, area.left - this.#room.left + 3);
    context.strokeStyle = THEME.rule;
    context.strokeRect(area.left - 0.5, area.top - 0.5, area.width + 1, area.height + 1);
    context.save();
    context.beginPath();
    context.rect(area.left, area.top, area.width, area.height);
    context.clip();
    content(context);
    this.#drawSelection();
    context.restore();
  }

  #drawX() {
    const { context, area } = this;
    const bottom = area.top + area.height;
    let free = -Infinity;
    Object.assign(context, { textAlign: "center", textBaseline: "top" });
    for (const { at, text } of this.xTicks()) {
      const [place, half] = [this.toX(at), context.measureText(text).width / 2];
      context.fillRect(Math.floor(place), bottom, 1, text ? TICK : TICK / 2);
      if (!text || place - half < free) continue;
      context.fillText(text, place, bottom + TICK + 2);
      free = place + half + LABEL_GAP;
    }
    context.fillText(this.x.title, area.left + area.width / 2, bottom + MARGIN.bottom - 14);
  }

  // Where a title fits in the right margin.
  get rightTitle() {
    return this.canvas.clientWidth - (this.#room.width - this.area.width) / 2 - TITLE_PIXELS;
  }

  xTicks() {
    const ticks = this.x.ticks(Math.max(this.area.width / TICK_SPACING.x, 2));
    return this.x.from > this.x.to ? ticks.reverse() : ticks;
  }

  yTicks(axis = this.y) {
    const { height } = this.area;
    return axis.ticks(Math.max(height / TICK_SPACING.y, Math.min(height / LABEL_GAP, 4)));
  }

  // Ticks from `edge` to the left (-1) or to the right (1).
  drawY(axis, edge, side) {
    const { context } = this;
    Object.assign(context, {
      fillStyle: THEME.quiet,
      textAlign: side < 0 ? "right" : "left",
      textBaseline: "middle",
    });
    for (const { at, text } of this.yTicks(axis)) {
      context.fillRect(edge, Math.floor(this.toY(at, axis)), side * TICK, 1);
      context.fillText(text, edge + side * (TICK + 2), this.toY(at, axis));
    }
  }

  // Upright, from `left` to the right.
  drawTitle(title, left) {
    const { context, area } = this;
    context.save();
    context.translate(left, area.top + area.height / 2);
    context.rotate(-Math.PI / 2);
    Object.assign(context, { textAlign: "center", textBaseline: "top" });
    context.fillText(title, 0, 0, area.height + 2 * MARGIN.top);
    context.restore();
  }

  #drawSelection() {
    if (!this.selection) return;
    const [a, b] = this.selection;
    this.context.strokeStyle = THEME.text;
    this.context.strokeRect(
      this.toX(a.x),
      this.toY(a.y),
      this.toX(b.x) - this.toX(a.x),
      this.toY(b.y) - this.toY(a.y),
    );
  }

  // A line across the area, at `at` on axis "x" or "y".
  rule(axis, at, colour, dashes = []) {
    const { context, area } = this;
    const place = Math.floor(axis === "x" ? this.toX(at) : this.toY(at)) + 0.5;
    context.beginPath();
    context.moveTo(...(axis === "x" ? [place, area.top] : [area.left, place]));
    context.lineTo(
      ...(axis === "x" ? [place, area.top + area.height] : [area.left + area.width, place]),
    );
    context.strokeStyle = colour;
    context.setLineDash(dashes);
    context.stroke();
    context.setLineDash([]);
  }
}
