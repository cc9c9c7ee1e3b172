// The part of a stream that the user looks at: the zoom, the cursor and the plotted line.
import { atShare, shareOf } from "./axes.js";
import { listen } from "./gestures.js";

const REACH_PIXELS = 14; // the read-out takes the highest peak this near the cursor
const FEWEST = { bins: 4, lines: 1 };

export class Focus {
  #zoom = {};
  #pointer = {};
  #picked = undefined;
  #share = undefined; // of a line that was picked before any frame had come
  #shape = null;

  // `onPick` gets the indices of a click.
  constructor(changed, onPick = () => {}) {
    Object.assign(this, { changed, onPick });
  }

  get zoomed() {
    return Boolean(this.#zoom.bins || this.#zoom.lines);
  }

  // That of a waterfall, which the user points at.
  get row() {
    return this.#pointer.rows;
  }

  reset() {
    this.#zoom = {};
    this.#pointer = {};
    this.#picked = undefined;
    this.changed();
  }

  // For another stream.
  forget() {
    this.#shape = this.totals = this.#share = undefined;
    this.reset();
  }

  // Plots the line that begins at this share of the frame.
  pickLine(share) {
    if (this.totals) this.#picked = Math.floor(share * this.totals.lines + 1e-6);
    this.#share = this.totals ? undefined : share;
    this.changed();
  }

  // Indices mean something else once the bins lie elsewhere, or lines that are no mere count do.
  adopt(picture, lines = picture.doppler && picture.line_axis) {
    const shape = JSON.stringify([picture.bins.total, picture.axis, lines]);
    if (this.#shape && shape !== this.#shape) this.reset();
    this.#shape = shape;
    this.totals = { bins: picture.bins.total, lines: picture.lines.total };
    if (this.#share !== undefined) this.pickLine(this.#share);
  }

  query() {
    const { bins = [], lines = [] } = this.#zoom;
    return {
      first_bin: bins[0],
      end_bin: bins[1],
      first_line: lines[0],
      end_line: lines[1],
      line: this.#pointer.lines ?? this.#picked,
      cursor: this.#pointer.bins,
      reach: this.#pointer.reach,
    };
  }

  // `meaning` says what the pane's axes are now, such as { x: "lines", y: "bins" }.
  attach(pane, redraw, meaning = () => ({ x: "bins" })) {
    const point = (place) => {
      this.#pointer = {};
      for (const [axis, name] of Object.entries(place ? meaning() : {})) {
        this.#pointer[name] = Math.round(place[axis]);
        if (name !== "bins") continue;
        const share = shareOf(pane[axis], place[axis]) + REACH_PIXELS / pane.pixels[axis];
        this.#pointer.reach = Math.ceil(atShare(pane[axis], share) - place[axis]);
      }
      this.changed();
    };
    const pick = (place) => {
      point(place);
      this.#picked = this.#pointer.lines ?? this.#picked;
      this.onPick(this.#pointer);
    };
    const zoom = (ranges, outward) => {
      if (!ranges) return this.reset();
      for (const [axis, name] of Object.entries(meaning()))
        if (ranges[axis] && name in FEWEST) this.#zoomTo(name, ranges[axis], outward);
      this.changed();
    };
    listen(pane, { point, pick, zoom, redraw });
  }

  #zoomTo(name, range, outward) {
    const [from, to] = [Math.min(...range), Math.max(...range)];
    const [down, up] = outward ? [Math.floor, Math.ceil] : [Math.round, Math.round];
    const total = this.totals[name];
    const first = Math.max(Math.min(down(from + 0.5), total - FEWEST[name]), 0);
    const end = Math.min(Math.max(up(to + 0.5), first + FEWEST[name]), total);
    this.#zoom[name] = end - first < total ? [first, end] : undefined;
    if (name === "lines" && (this.#picked < first || this.#picked >= end)) this.#picked = undefined;
  }
}
