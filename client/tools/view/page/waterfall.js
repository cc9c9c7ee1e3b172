// The waterfall's pictures and its speed. The server keeps the rows, from every frame.
import { $, offerChoices, write } from "./dom.js";
import { keepWaterfall } from "./server.js";
import { Watch } from "./watch.js";

const KEEP_MS = 10000;

function speedText(seconds) {
  if (seconds < 60) return `${seconds} s`;
  return seconds < 3600 ? `${seconds / 60} min` : `${seconds / 3600} h`;
}

export class Waterfall {
  picture = null;
  #stream = null;
  #isWanted = false;
  #keptAt = -Infinity;
  #held = null; // the newest row when the peak hold began, and how long rows were

  // `query` and `show` are as for a Watch.
  constructor(intervalMs, query, show) {
    this.watch = new Watch(
      intervalMs,
      () => ({ ...query(), seconds: $("speed").value, held_lines: this.#heldLines() }),
      (picture, isNew) => {
        this.#take(picture);
        show(picture, isNew);
      },
      "waterfall",
    );
    $("speed").addEventListener("change", () => this.watch.refresh());
  }

  follow(stream) {
    this.#stream = stream;
    this.#isWanted = false;
    this.#keptAt = -Infinity;
    this.show(false);
  }

  show(isShown) {
    this.picture = null;
    this.#isWanted ||= isShown;
    this.watch.follow(isShown ? this.#stream : null);
    this.watch.step();
    $("speed-label").hidden = !isShown;
    write($("loss"), "");
  }

  // Once it was wanted, it goes on while the page shows something else, is paused or is hidden.
  keep(isWanted = false) {
    this.#isWanted ||= isWanted;
    if (!this.#isWanted || performance.now() - this.#keptAt < KEEP_MS) return;
    this.#keptAt = performance.now();
    keepWaterfall(this.#stream, $("speed").value).catch(() => (this.#keptAt = -Infinity));
  }

  releaseHold() {
    this.#held = null;
  }

  #heldLines() {
    return this.#held && this.picture ? this.picture.newest - this.#held.newest : 0;
  }

  #take(picture) {
    const { newest, line_seconds: seconds, speeds, states } = picture;
    if (this.#held?.seconds !== seconds) {
      this.#held = { newest, seconds };
      picture.held.fill(-Infinity);
    }
    this.picture = picture;
    offerChoices(
      $("speed"),
      speeds.map((speed) => [String(speed), speedText(speed)]),
    );
    write($("loss"), /[23]/.test(states) ? "frames were lost at the red marks" : "");
  }
}
