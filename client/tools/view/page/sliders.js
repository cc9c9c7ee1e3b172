// Sliders for the polynomials of dispersion and resampling.
//
// The settings count t from 0 to 1 along the line, where each coefficient also shifts the image.
// A slider sets a coefficient in u = 2t - 1 instead, by adding a curve that is 0 at both ends.
// Where a table is in force, the curves are added to that.
import { $, make, offer } from "./dom.js";
import { getTable } from "./server.js";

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

function addedTo(table, poly) {
  const at = (t) => poly.reduceRight((sum, c) => sum * t + c, 0);
  return table.map((value, j) => value + at(j / (table.length - 1 || 1)));
}

const areEqual = (a, b) => a?.length === b.length && b.every((value, j) => value === a[j]);

// Gives the sliders' keys their `table`, where that is of phases or of positions.
export async function withTables(sections) {
  const { name, keys } = sections.at(-1);
  for (const key of keys)
    if (["dispersion", "resample"].includes(key.name) && key.table_form === "table")
      key.table = await getTable(name, key.name, key.table_entries);
  return sections;
}

class Group {
  #poly = [];
  #base = null; // the table as it was before the sliders moved

  constructor(key, title, change) {
    this.note = make("p", { className: "note" });
    this.rows = TERMS.map((term) =>
      this.#makeRow(`${key}-${term.name}`, term, (value) => change(key, value)),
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
      const values = this.#base && [...addedTo(this.#base, this.#poly)];
      change(values ? { form: "table", values } : `poly:${this.#poly}`);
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

  // `neutral` is the polynomial that does nothing. Another's table starts the sliders anew.
  #adopt({ table, value }, neutral) {
    if (table && areEqual(this.#base && addedTo(this.#base, this.#poly), table)) return;
    this.#base = table;
    if (value?.startsWith("poly:")) this.#poly = value.slice("poly:".length).split(",").map(Number);
    else this.#poly = table ? [0] : neutral;
  }

  show(key, neutral, reach) {
    this.note.hidden = !key.table_entries;
    this.note.textContent = key.table
      ? "Added to the table."
      : `Sliders cannot move a table of each sample's ${key.table_form}.`;
    this.#adopt(key, neutral);
    for (const { term, slider, number, element } of this.rows) {
      const value = Number(coefficientInU(this.#poly, term.power).toFixed(2));
      // The ends are whole, so that the steps fall on 0, and stay put while the slider is in use.
      const stays = document.activeElement === slider && Math.abs(value) <= slider.max;
      const end = stays ? slider.max : Math.ceil(Math.max(reach, ROOM * Math.abs(value)));
      element.hidden = Boolean(key.table_entries && !key.table);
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
  show([input, pipeline, reader], isNew) {
    const key = (section, name) => section.keys.find((row) => row.name === name);
    $("sliders").hidden =
      Boolean(reader) || !pipeline || key(pipeline, "transform").value === "none";
    if ($("sliders").hidden) return;
    const [first, end] = key(pipeline, "crop").value.split(":").map(Number);
    const samples = (end || Number(key(input, "samples").value)) - (first || 0);
    const length = Number(key(pipeline, "length").value) || samples;
    const inUse = ["dispersion", "resample"].some((name) => key(pipeline, name).value !== "none");
    const hasDepths = key(input, "wavelengths").value !== "unknown";
    if (isNew)
      this.dispersion.element.open = this.resample.element.open =
        inUse || hasDepths || !Number(key(input, "sample_rate").value);
    this.dispersion.show(key(pipeline, "dispersion"), [0], DISPERSION_RADIANS);
    this.resample.show(key(pipeline, "resample"), [0, length - 1], length * RESAMPLE_SHARE);
  }
}
