// A range of levels that holds still. It widens at once for what does not fit, and narrows only
// when nothing has needed the room for a long time, so that bursts do not recolour the picture.

const SLACK = 0.1; // of the range: a suggestion that is nearer moves nothing
const JUMP = 0.5; // of the range: after a change of settings, one that is further is taken at once
const PACE = 0.2; // of the way, with each period
const PERIOD_MS = 1000; // or until the next frame, if that is later
const MEMORY = { first: 30, most: 3600 }; // periods

const enclosing = (a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1])];

export class Levels {
  range = undefined;
  #periods = []; // what each needed, the newest first
  #began = 0; // the newest of them
  #memory = 0;
  #narrows = false;
  #hasNarrowed = false;
  #view = null;
  #recipe = null;

  forget() {
    this.range = undefined;
  }

  // `needed` is null where the picture is silent. Another `view` of the stream starts anew.
  follow(picture, needed, isNew, view = "") {
    const { quantity, channel, bins, instance, generation } = picture;
    const itsView = `${quantity} ${channel} ${bins.first} ${bins.end} ${view}`;
    const recipe = `${instance} ${generation}`;
    if (itsView !== this.#view) this.forget();
    this.#view = itsView;
    if (!needed) return;
    if (!this.range || recipe !== this.#recipe) this.#start(needed);
    this.#recipe = recipe;
    this.#widen(needed);
    if (isNew && performance.now() - this.#began >= PERIOD_MS) {
      this.#narrow();
      this.#beginPeriod(needed);
    }
    this.#periods[0] = enclosing(this.#periods[0], needed);
  }

  // As a share of the range.
  #distance(levels) {
    const [low, high] = this.range;
    return Math.max(Math.abs(levels[0] - low), Math.abs(levels[1] - high)) / (high - low);
  }

  #start(needed) {
    if (!this.range || this.#distance(needed) > JUMP) this.range = needed;
    this.#periods = [];
    this.#memory = MEMORY.first;
    this.#narrows = this.#hasNarrowed = false;
    this.#beginPeriod(needed);
  }

  #beginPeriod(needed) {
    this.#periods.unshift(needed);
    this.#periods.splice(this.#memory);
    this.#began = performance.now();
  }

  // Room that was given up and is needed again is kept twice as long.
  #widen(needed) {
    const wider = enclosing(this.range, needed);
    if (this.#distance(wider) <= SLACK) return;
    if (this.#hasNarrowed) this.#memory = Math.min(2 * this.#memory, MEMORY.most);
    this.#narrows = this.#hasNarrowed = false;
    this.range = wider;
  }

  #narrow() {
    if (this.#periods.length < this.#memory) return;
    const needed = this.#periods.reduce(enclosing);
    this.#narrows = this.#distance(needed) > (this.#narrows ? SLACK / 2 : 2 * SLACK);
    this.#hasNarrowed ||= this.#narrows;
    if (this.#narrows)
      this.range = this.range.map((level, end) => level + PACE * (needed[end] - level));
  }
}
