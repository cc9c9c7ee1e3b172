// Sliders for the polynomials of dispersion and resampling.
//
// The settings count t from 0 to 1 along the line, where each coefficient also shifts the image.
// A slider sets a coefficient in u = 2t - 1 instead, by adding a curve that is 0 at both ends.
import { $, make, offer } from "./dom.js";

const TERMS = [
  { name: "square", power: 2, curve: [0, -4, 4] }, // u² - 1
  { name: "cube", power: 3, curve: [0, 4, -12, 8] }, // u³ - u
];
const DISPERSION_RADIANS = 60;
const RESAMPLE_SHARE = 1 / 12; // of the line
const ROOM = 1.5; // for a value near or past those
const STEP = 0.05;
const DIGITS = 10;

const choose = (n, k) => (k ? (choose(n - 1, k - 1) * n) / k : 1);
const coefficientInU = (poly, power) =>
  poly.reduce((sum, c, k) => sum + (c * choose(k, power)) / 2 ** k, 0);

function withTerm(poly, { power, curve }, value) {
  const more = value - coefficientInU(poly, power);
  const length = Math.max(poly.length, curve.length);
  return Array.from({ length }, (_, k) =>
    Number(((poly[k] ?? 0) + more * (curve[k] ?? 0)).toFixed(DIGITS)),
  );
}

class Group {
  #poly = [];

  constructor(key, title, change) {
    this.note = make("p", { className: "note" });
    this.rows = TERMS.map((term) =>
      this.#makeRow(`${key}-${term.name}`, term, (text) => change(key, text)),
    );
    const summary = make("summary", { id: `${key}-sliders` }, title);
    this.element = make("details", {}, summary, this.note, ...this.rows.map((row) => row.element));
  }

  #makeRow(id, term, change) {
    const slider = make("input", { id, type: "range", step: STEP });
    const number = make("input", { type: "number", step: "any", ariaLabel: id });
    const apply = (from, to) => () => {
      if (!Number.isFinite(from.valueAsNumber)) return;
      to.value = from.value;
      this.#poly = withTerm(this.#poly, term, from.valueAsNumber);
      change(`poly:${this.#poly}`);
    };
    slider.addEventListener("input", apply(slider, number));
    number.addEventListener("change", apply(number, slider));
    const element = make(
      "div",
      { className: "row slider" },
      make("label", { htmlFor: id }, term.name),
      slider,
      number,
    );
    return { term, slider, number, element };
  }

  // `neutral` is the polynomial that does nothing.
  show(key, neutral, reach) {
    this.note.hidden = !key.table_entries;
    this.note.textContent = `A table is in force. For sliders, set ${key.name} to none below.`;
    this.#poly = key.value?.startsWith("poly:")
      ? key.value.slice("poly:".length).split(",").map(Number)
      : neutral;
    for (const { term, slider, number, element } of this.rows) {
      const value = Number(coefficientInU(this.#poly, term.power).toFixed(2));
      // The ends are whole, so that the steps fall on 0, and stay put while the slider is in use.
      const stays = document.activeElement === slider && Math.abs(value) <= slider.max;
      const end = stays ? slider.max : Math.ceil(Math.max(reach, ROOM * Math.abs(value)));
      element.hidden = Boolean(key.table_entries);
      Object.assign(slider, { min: -end, max: end, value });
      offer(number, value);
    }
  }
}

export class Sliders {
  constructor(change) {
    this.dispersion = new Group("dispersion", "Dispersion, in radians", change);
    this.resample = new Group("resample", "Resampling, in samples", change);
    $("sliders").append(this.dispersion.element, this.resample.element);
    $("sliders").hidden = true;
  }

  // They start folded away where the bins are frequencies, and nothing is bent yet.
  show([input, pipeline], isNew) {
    $("sliders").hidden = !pipeline;
    if (!pipeline) return;
    const key = (section, name) => section.keys.find((row) => row.name === name);
    const [first, end] = key(pipeline, "crop").value.split(":").map(Number);
    const samples = (end || Number(key(input, "samples").value)) - (first || 0);
    const length = Number(key(pipeline, "length").value) || samples;
    const inUse = ["dispersion", "resample"].some((name) => key(pipeline, name).value !== "none");
    if (isNew)
      this.dispersion.element.open = this.resample.element.open =
        inUse || !Number(key(input, "sample_rate").value);
    this.dispersion.show(key(pipeline, "dispersion"), [0], DISPERSION_RADIANS);
    this.resample.show(key(pipeline, "resample"), [0, length - 1], length * RESAMPLE_SHARE);
  }
}
