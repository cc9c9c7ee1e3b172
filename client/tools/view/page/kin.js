// Finds the other pipelines of a stream's input that go with it: detections, en-face and B-scans.
import { getOutline } from "./server.js";

const isEnface = (outline) =>
  Boolean(outline?.axis?.edges && !outline.detections) &&
  Number(outline.input.settings.volume) > 0;
const isImage = (outline) => !outline.detections && !outline.axis.edges;
const hasDoppler = ({ settings }) => settings.line_fft !== "none";

// Whether each cell that `list` searches has a place in the frames of `image`.
function canMark(list, image) {
  if (!list.detections || !image.axis || image.detections) return false;
  const agree = (...keys) => keys.every((key) => list.settings[key] === image.settings[key]);
  const bins =
    list.axis.unit === image.axis.unit &&
    agree("bands") &&
    (list.axis.unit !== "bin" || agree("fft_size", "spectrum"));
  const lines = hasDoppler(list)
    ? hasDoppler(image) && (list.line_axis?.unit !== "bin" || agree("line_fft"))
    : !hasDoppler(image) && agree("keep_lines", "flip", "scan");
  return bins && lines && agree("repeats", "average", "length", "hop");
}

export class Kin {
  #known = new Map(); // by name: an outline, and the version that it is of

  // Asks only for those that have changed.
  async update(status, name) {
    const streams = status?.streams ?? [];
    const input = streams.find((stream) => stream.name === name)?.input;
    const source = streams.find((stream) => stream.name === input);
    const known = new Map();
    for (const stream of streams.filter((stream) => input && stream.input === input)) {
      const version = `${status.pid} ${source?.generation} ${stream.generation}`;
      const before = this.#known.get(stream.name);
      const outline =
        before?.version === version
          ? before.outline
          : await getOutline(stream.name).catch(() => null);
      if (outline) known.set(stream.name, { version, outline });
    }
    if (status) this.#known = known;
  }

  // `image` is the name of the stream for the large picture. The others are lists of outlines.
  scene(name) {
    const subject = this.#known.get(name)?.outline;
    if (!subject) return { image: name, lists: [], enfaces: [] };
    const all = [...this.#known.values()].map(({ outline }) => outline);
    // Angiography goes with angiography, and structure with structure.
    const likeFirst = (outlines) =>
      outlines.sort((a, b) => (b.group === subject.group) - (a.group === subject.group));
    const image = isEnface(subject) ? (likeFirst(all.filter(isImage))[0] ?? subject) : subject;
    const enfaces = likeFirst(all.filter((outline) => isEnface(outline) && outline !== subject));
    return {
      image: image.name,
      lists: all.filter((list) => canMark(list, image)),
      enfaces: isEnface(subject) ? [subject, ...enfaces] : isImage(subject) ? enfaces : [],
    };
  }
}
