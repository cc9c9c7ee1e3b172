// How images are laid out and coloured: their orientation, palette and aspect, and a scan's size.
import { PALETTES } from "./colours.js";
import { $ } from "./dom.js";

const UM_PER_MM = 1000;
const SIZES = ["scan-width", "scan-height"];

// These last as long as the tab. A browser may refuse to store them.
const choices = new Map();

function remember(key, value) {
  choices.set(key, value);
  try {
    sessionStorage.setItem(key, value);
  } catch {}
}

function recall(key) {
  try {
    return choices.get(key) ?? sessionStorage.getItem(key);
  } catch {
    return null;
  }
}

// What the bins are. No slider changes this, though one may turn Hz into bins.
function kindOf({ doppler, axis }) {
  if (doppler) return "map";
  if (axis?.edges) return "bands";
  return { m: "range", um: "depth" }[axis?.unit] ?? "other";
}

const millimetres = (id) => ($(id).valueAsNumber > 0 ? $(id).valueAsNumber : null);
const span = ({ first, end }) => end - first;

export const spread = (id, count) =>
  millimetres(id) && { unit: "mm", first: 0, step: millimetres(id) / count };

export class Look {
  #key = null;

  constructor(changed) {
    for (const id of ["palette", "aspect", "log", ...SIZES]) {
      const property = $(id).type === "checkbox" ? "checked" : "value";
      if (recall(id)) $(id)[property] = JSON.parse(recall(id));
      $(id).addEventListener("input", () => {
        remember(id, JSON.stringify($(id)[property]));
        changed();
      });
    }
    $("turn").addEventListener("click", () => {
      remember(this.#key, recall(this.#key) === "down" ? "across" : "down");
      changed();
    });
  }

  palette({ quantity, centre }, isScan) {
    const plain = isScan ? "grey" : "colour";
    const usual = quantity === "rad" ? "phase" : Number.isFinite(centre) ? "signed" : plain;
    return PALETTES[$("palette").value] ?? PALETTES[usual];
  }

  // Width over height, given what an index measures along each where both are known. Else null.
  aspect([across, down], steps) {
    const cell = steps.every(Boolean) ? steps[0] / steps[1] : 1;
    return $("aspect").checked ? (cell * span(across)) / span(down) : null;
  }

  // The settings only suggest a stream's first orientation, so it holds while they are tuned.
  apply(stream, picture) {
    const { axis, lines, bins, doppler } = picture;
    const kind = kindOf(picture);
    this.#key = `${stream} ${kind}`;
    const suggested = kind === "depth" || (kind === "other" && picture.scan) ? "down" : "across";
    if (!recall(this.#key)) remember(this.#key, suggested);
    picture.scan = recall(this.#key) === "down";
    picture.palette = this.palette(picture, picture.scan && !picture.list);

    const isSwept = !doppler && (picture.scan || kind === "depth");
    const width = isSwept && spread("scan-width", lines.total);
    const steps = [width?.step * UM_PER_MM, axis?.unit === "um" && axis.step];
    const hasEnface = !$("enface-side").hidden;
    if (width || (isSwept && hasEnface)) picture.line_axis = width;
    picture.aspect = picture.scan
      ? this.aspect([lines, bins], steps)
      : this.aspect([bins, lines], steps.reverse());
    $("scan-size").hidden = !isSwept && !hasEnface;
  }
}
