// The peak hold: the highest that each cell of the plot has been.
import { recut } from "./cells.js";

// Each daemon counts its generations from the start.
const meaningOf = ({ quantity, channel, instance, generation }) =>
  `${quantity} ${channel} ${instance} ${generation}`;

export class Hold {
  #values = null;
  #cut = null;
  #meaning = null;

  constructor(onRelease) {
    this.onRelease = onRelease;
  }

  release() {
    this.#values = null;
    this.onRelease();
  }

  addFrame(picture) {
    const { high, plot } = picture;
    if (meaningOf(picture) !== this.#meaning) this.release();
    this.#meaning = meaningOf(picture);
    const before = this.as(plot);
    this.#values = high.map((value, i) => Math.max(value, before?.[i] ?? value));
    this.#cut = plot;
  }

  // A picture of the waterfall, which also has the frames that the page did not see.
  addRows(picture) {
    if (!this.#values || meaningOf(picture) !== this.#meaning) return;
    recut(picture.held, picture.plot, this.#cut).forEach(
      (value, i) => (this.#values[i] = Math.max(this.#values[i], value)),
    );
  }

  as(cut) {
    return this.#values ? recut(this.#values, this.#cut, cut) : undefined;
  }
}
