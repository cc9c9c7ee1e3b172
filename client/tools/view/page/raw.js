// The small plot of a pipeline's input.
import { $, write } from "./dom.js";
import { Focus } from "./focus.js";
import { Levels } from "./levels.js";
import { Pane } from "./pane.js";
import { drawPlot, plotRange } from "./plot.js";
import { cursorText, lineName, showClipping } from "./readout.js";
import { Watch } from "./watch.js";

const INTERVAL_MS = 200;

export class Raw {
  channel = 0;
  #picture = null;
  #range = new Levels();
  #refresh = () => this.watch.refresh();

  watch = new Watch(
    INTERVAL_MS,
    () => ({ ...this.focus.query(), channel: this.channel, plot_pixels: this.pane.pixels.x }),
    (picture, isNew) => this.#show(picture, isNew),
  );
  focus = new Focus(this.#refresh);
  pane = new Pane($("raw"), this.#refresh);

  constructor() {
    this.focus.attach(this.pane, () => this.#draw());
  }

  // `input` is null where the stream on show is an input itself.
  follow(input) {
    $("raw-box").hidden = !input;
    if (input === this.watch.stream) return;
    this.watch.follow(input);
    this.#picture = null;
    this.#range.forget();
    this.focus.reset();
    this.pane.forget();
    write($("raw-name"), "");
    showClipping(null);
  }

  #show(picture, isNew) {
    this.#picture = picture;
    this.focus.adopt(picture);
    this.#range.follow(picture, plotRange(picture), isNew);
    this.#draw();
    write(
      $("raw-name"),
      [`input ${this.watch.stream}`, lineName(picture), cursorText(picture)]
        .filter(Boolean)
        .join(", "),
    );
    showClipping(picture.clipping);
  }

  #draw() {
    if (this.#picture) drawPlot(this.pane, this.#picture, this.#range.range ?? [0, 1]);
  }
}
