// What is kept of earlier pictures: the waterfall's rows, and the peak hold.

const MOST_ROWS = 1024;

// Moves a trace from one cut of the bins to another, by maximum. What it lacks is -Infinity.
function recut(values, from, to) {
  if (from.first === to.first && from.end === to.end && from.each === to.each) return values;
  return Float32Array.from({ length: to.cells }, (_, cell) => {
    const first = Math.max(to.first + cell * to.each, from.first);
    const end = Math.min(to.first + (cell + 1) * to.each, to.end, from.end);
    let highest = -Infinity;
    for (
      let i = Math.floor((first - from.first) / from.each);
      first < end && from.first + i * from.each < end;
      i++
    )
      highest = Math.max(highest, values[i]);
    return highest;
  });
}

// A trace that keeps the cut that it came in, and so survives a zoom.
class Kept {
  #key = null;
  #recut = null;

  constructor(values, cut, time) {
    Object.assign(this, { values, cut, time });
  }

  as(cut) {
    const key = `${cut.first} ${cut.end} ${cut.each}`;
    if (key !== this.#key) this.#recut = recut(this.values, this.cut, cut);
    this.#key = key;
    return this.#recut;
  }
}

export class History {
  rows = []; // the newest first
  #held = null;
  #meaning = null;
  #recipe = null;

  clear() {
    this.rows = [];
    this.releaseHold();
  }

  releaseHold() {
    this.#held = null;
  }

  add(picture, isNew) {
    const { high, plot } = picture;
    const meaning = JSON.stringify([plot.total, picture.axis, picture.quantity, picture.channel]);
    const recipe = `${picture.instance} ${picture.generation}`; // each daemon counts from the start
    if (meaning !== this.#meaning) this.clear();
    if (recipe !== this.#recipe) this.releaseHold();
    [this.#meaning, this.#recipe] = [meaning, recipe];

    if (!isNew) this.rows.shift();
    this.rows.unshift(new Kept(high.slice(), plot, picture.time_s));
    this.rows.splice(MOST_ROWS);
    const before = this.#held?.as(plot);
    this.#held = new Kept(
      high.map((value, i) => Math.max(value, before?.[i] ?? value)),
      plot,
    );
  }

  held(cut) {
    return this.#held?.as(cut);
  }
}
