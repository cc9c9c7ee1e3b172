// Finds the other pipelines of the same input that go with it: detections, en-face and B-scans.
import { getOutline } from "./server.js";

const isEnface = (outline) =>
  Boolean(outline?.axis?.edges && !outline.detections) &&
  Number(outline.input.settings.volume) > 0;
const isImage = (outline) => !outline.detections && !outline.axis.edges;
const hasDoppler = ({ settings }) => settings.line_fft !== "none";

// Whether its lines are those of the pipeline that it reads, one for one.
const passesLinesOn = ({ input, settings }) =>
  input.lineage &&
  Object.entries({
    transform: "none",
    keep_lines: "all",
    line_fft: "none",
    flip: "none",
    scan: "linear",
    average: "1",
    repeats: "1",
  }).every(([key, idle]) => String(settings[key]) === idle);

// Whether two pipelines of one source have the same lines, and bins at the same places.
function areAlike(list, image) {
  const agree = (...keys) => keys.every((key) => list.settings[key] === image.settings[key]);
  const bins = agree("bands") && (list.axis.unit !== "bin" || agree("fft_size", "spectrum"));
  const lines = hasDoppler(list)
    ? hasDoppler(image) && (list.line_axis?.unit !== "bin" || agree("line_fft"))
    : !hasDoppler(image) && agree("keep_lines", "flip", "scan");
  return (
    list.input.name === image.input.name &&
    bins &&
    lines &&
    agree("transform", "repeats", "average", "length", "hop", "polyphase")
  );
}

export class Kin {
  #known = new Map(); // by name: an outline, and the version that it is of

  // Asks only for those that have changed. `status` lists each pipeline after its source.
  async update(status, name) {
    const streams = status?.streams ?? [];
    const subject = streams.find((stream) => stream.name === name);
    const [known, versions] = [new Map(), new Map()];
    for (const stream of streams.filter(({ root }) => subject?.input && root === subject.root)) {
      const version = `${versions.get(stream.input) ?? status.pid} ${stream.generation}`;
      versions.set(stream.name, version);
      if (!stream.input) continue;
      const before = this.#known.get(stream.name);
      const outline =
        before?.version === version
          ? before.outline
          : await getOutline(stream.name).catch(() => null);
      if (outline) known.set(stream.name, { version, outline });
    }
    if (status) this.#known = known;
  }

  // The channel of the raw input that a stream's channel comes from, or the first of several.
  inputChannel(name, channel) {
    const outline = this.#known.get(name)?.outline;
    if (!outline) return channel;
    const { channel: selected, combine, channel_fft: angles } = outline.settings;
    const own = angles !== "none" || ["sum", "stokes"].includes(combine) ? 0 : channel;
    const named = Number(String(selected).split(",")[own]);
    return this.inputChannel(outline.input.name, Number.isInteger(named) ? named : own);
  }

  // The pipeline that made its lines.
  #maker(outline) {
    const source = passesLinesOn(outline) && this.#known.get(outline.input.name)?.outline;
    return source ? this.#maker(source) : outline;
  }

  // Whether each cell that `list` searches has a place in the frames of `image`.
  #canMark(list, image) {
    if (!list.detections || image.detections || list.axis.unit !== image.axis.unit) return false;
    if (image.axis.edges && !list.axis.edges) return false;
    const makers = [list, image].map((outline) => this.#maker(outline));
    return makers[0] === makers[1] || areAlike(...makers) || areAlike(list, image);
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
      lists: all.filter((list) => this.#canMark(list, image)),
      enfaces: isEnface(subject) ? [subject, ...enfaces] : isImage(subject) ? enfaces : [],
    };
  }
}
