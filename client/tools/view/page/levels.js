// A range of levels that follows what the pictures suggest, without flicker.

const SLACK = 0.1; // of the range: a suggestion that is nearer moves nothing
const PACE = 0.15; // of the way, with each picture
const JUMP = 0.6; // of the range: a suggestion that is further is taken at once

export class Levels {
  range = undefined;
  #moving = false;

  // A range that `encloses` widens at once, since a plot would else cut a new peak off.
  constructor({ encloses = false } = {}) {
    this.encloses = encloses;
  }

  forget() {
    this.range = undefined;
  }

  // Follows, and tells whether it has come to rest.
  settle(suggested) {
    this.follow(suggested);
    return !this.#moving;
  }

  // Whether it jumped, so that the picture at hand has the wrong levels.
  follow(suggested) {
    const range = this.range ?? [NaN, NaN];
    const off =
      Math.max(...range.map((level, end) => Math.abs(level - suggested[end]))) /
      (range[1] - range[0]);
    if (!(off < JUMP)) {
      this.range = suggested;
      return true;
    }
    this.#moving = off > (this.#moving ? SLACK / 4 : SLACK);
    if (this.#moving)
      this.range = range.map((level, end) => level + PACE * (suggested[end] - level));
    const give = SLACK * (range[1] - range[0]);
    if (this.encloses)
      this.range = [
        Math.min(this.range[0], suggested[0] + give),
        Math.max(this.range[1], suggested[1] - give),
      ];
    return false;
  }
}
