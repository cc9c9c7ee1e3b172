// What bands are called. A standard band goes by its nominal centre, as in ISO 266.
import { brief, hertzText, symbol } from "./numbers.js";

const NOMINAL = [1, 1.25, 1.6, 2, 2.5, 3.15, 4, 5, 6.3, 8]; // a decade's thirds of an octave
const THIRDS_IN_OCTAVE = 3;
const LABELS_PER_TICK = 1.4; // they are shorter than those of other axes

const inThirds = (ratio) => NOMINAL.length * Math.log10(ratio);
const isNear = (a, b) => Math.abs(a - b) < 1e-6;

// How many thirds of an octave its centre lies over 1 Hz, and its width in those. Else null.
function standard({ unit, centers, edges }, band) {
  const [number, width] = [inThirds(centers[band]), inThirds(edges[band][1] / edges[band][0])];
  const isStandard =
    unit === "Hz" &&
    isNear(number, Math.round(number)) &&
    (isNear(width, 1) || isNear(width, THIRDS_IN_OCTAVE));
  return isStandard ? { number: Math.round(number), width: Math.round(width) } : null;
}

function nominal({ number }) {
  const decade = Math.floor(number / NOMINAL.length);
  return NOMINAL[number - decade * NOMINAL.length] * 10 ** decade;
}

const edgesText = ({ edges }, band) => edges[band].map((edge) => brief(edge, 6)).join("–");

export function bandText(axis, band) {
  const known = standard(axis, band);
  if (known) return `${hertzText(nominal(known), " ")}Hz`;
  if (axis.unit === "bin") return `bins ${edgesText(axis, band)}`;
  return `${edgesText(axis, band)} ${symbol(axis.unit)}`;
}

// `counted` is an axis that counts the bands.
export function bandAxis(counted, { first, end }, axis) {
  const bands = Array.from({ length: end - first }, (_, i) => standard(axis, first + i));
  const value = (at) => bandText(axis, Math.round(at));
  const named = { ...counted, value, place: value };
  if (!bands.every(Boolean))
    return {
      ...named,
      title: `band (${symbol(axis.unit) ?? "bins"})`,
      ticks: (count) => counted.ticks(count).map(({ at }) => ({ at, text: edgesText(axis, at) })),
    };
  // Where not all fit, those at the octaves have a label.
  const ticks = (count) =>
    bands.map((band, i) => {
      const fits = bands.length <= LABELS_PER_TICK * count || band.number % THIRDS_IN_OCTAVE === 0;
      return { at: first + i, text: fits ? hertzText(nominal(band)) : "" };
    });
  return { ...named, title: `${bands[0].width === 1 ? "third-" : ""}octave band (Hz)`, ticks };
}
