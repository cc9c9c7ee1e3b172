// Keeps asking for one stream's pictures, one at a time, so that a slow page just gets fewer.
import { sleep } from "./dom.js";
import { getPicture } from "./server.js";

const WAIT_MS = 100; // for a frame; also the longest that a zoom waits for its turn
const RETRY_MS = 500;

export class Watch {
  stream = null;
  paused = false;
  failure = null;
  #id = crypto.getRandomValues(new Uint32Array(1))[0];
  #stale = false;
  #steps = false;
  #wake = () => {};

  // `query` gives what to ask for now. `show` gets each picture, and whether its frame is new.
  constructor(intervalMs, query, show, route = "picture") {
    this.route = route;
    document.addEventListener("visibilitychange", () => this.#wake());
    this.#run(intervalMs, query, show);
  }

  follow(stream) {
    if (stream === this.stream) return;
    this.stream = stream;
    this.failure = null;
    this.refresh();
  }

  // Asks for a picture even if no new frame comes.
  refresh() {
    this.#stale = true;
    this.#wake();
  }

  // Takes one more frame, even while paused.
  step() {
    this.#steps = true;
    this.refresh();
  }

  async #ask(query) {
    const { stream } = this;
    const again = this.#stale;
    const paused = this.paused && !this.#steps;
    this.#stale = this.#steps = false;
    try {
      const picture = await getPicture(this.route, {
        ...query,
        page: this.#id,
        stream,
        paused: +paused,
        again: +again,
        wait_ms: again ? 0 : WAIT_MS,
      });
      this.failure = null;
      return stream === this.stream ? picture : null;
    } catch (error) {
      if (stream === this.stream) this.failure = error.message;
      await sleep(RETRY_MS);
      return null;
    }
  }

  async #run(intervalMs, query, show) {
    let due = 0;
    let shown = null;
    for (;;) {
      while (!this.stream || document.hidden || (this.paused && !this.#stale))
        await new Promise((resolve) => (this.#wake = resolve));
      // A late picture is made up for by the next, but by no more.
      due = Math.max(due + intervalMs, performance.now());
      const picture = await this.#ask(query());
      if (picture) {
        const frame = `${this.stream} ${picture.taken} ${picture.time_s}`;
        show(picture, frame !== shown);
        shown = frame;
      }
      if (due > performance.now()) await sleep(due - performance.now());
    }
  }
}
