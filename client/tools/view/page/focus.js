// The part of a stream that the user looks at: the zoom, the cursor and the plotted line.
import { listen } from "./gestures.js";

const REACH_PIXELS = 14; // the read-out takes the highest peak this near the cursor
const FEWEST = { bins: 4, lines: 1 };

export class Focus {
  #zoom = {};
  #pointer = {};
  #picked = undefined;
  #shape = null;

  constructor(changed) {
    this.changed = changed;
  }

  get zoomed() {
    return Boolean(this.#zoom.bins || this.#zoom.lines);
  }

  reset() {
    this.#zoom = {};
    this.#pointer = {};
    this.#picked = undefined;
    this.changed();
  }

  // Indices mean something else once the bins lie elsewhere.
  adopt(picture) {
    const shape = JSON.stringify([picture.bins.total, picture.axis]);
    if (this.#shape && shape !== this.#shape) this.reset();
    this.#shape = shape;
    this.totals = { bins: picture.bins.total, lines: picture.lines.total };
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
        if (name === "bins")
          this.#pointer.reach = Math.ceil(
            (REACH_PIXELS * (pane[axis].to - pane[axis].from)) / pane.pixels[axis],
          );
      }
      this.changed();
    };
    const pick = (place) => {
      point(place);
      this.#picked = this.#pointer.lines ?? this.#picked;
    };
    const zoom = (ranges, outward) => {
      if (!ranges) return this.reset();
      for (const [axis, name] of Object.entries(meaning()))
        if (ranges[axis]) this.#zoomTo(name, ranges[axis], outward);
      this.changed();
    };
    listen(pane, { point, pick, zoom, redraw });
  }

  #zoomTo(name, [from, to], outward) {
    const [down, up] = outward ? [Math.floor, Math.ceil] : [Math.round, Math.round];
    const total = this.totals[name];
    const first = Math.max(Math.min(down(from + 0.5), total - FEWEST[name]), 0);
    const end = Math.min(Math.max(up(to + 0.5), first + FEWEST[name]), total);
    this.#zoom[name] = end - first < total ? [first, end] : undefined;
    if (name === "lines" && (this.#picked < first || this.#picked >= end)) this.#picked = undefined;
  }
}
