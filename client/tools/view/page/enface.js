// The en-face image beside the B-scan. A click on it chooses which B-scan that is.
import { countedAxis } from "./axes.js";
import { bandText } from "./bands.js";
import { THEME } from "./colours.js";
import { $, offerChoices, write } from "./dom.js";
import { Focus } from "./focus.js";
import { drawImage, markRow } from "./image.js";
import { Levels } from "./levels.js";
import { spread } from "./look.js";
import { levelText } from "./numbers.js";
import { Pane } from "./pane.js";
import { Watch } from "./watch.js";

const INTERVAL_MS = 100;
const DASHES = [6, 4];

// One for each band and channel.
const sourcesOf = (outline) =>
  outline.axis.edges.flatMap((_, band) =>
    Array.from({ length: outline.channels }, (_, channel) => ({
      id: `${outline.name} ${band} ${channel}`,
      text: [
        outline.name,
        bandText(outline.axis, band),
        ...(outline.channels > 1 ? [`channel ${channel}`] : []),
      ].join(", "),
      outline,
      band,
      channel,
    })),
  );

export class Enface {
  picture = null;
  #sources = [];
  #source = null;
  #subject = null;
  #levels = new Levels();
  #refresh = () => this.watch.refresh();

  watch = new Watch(
    INTERVAL_MS,
    () => this.#query(),
    (picture, isNew) => this.#show(picture, isNew),
    "enface",
  );
  focus = new Focus(this.#refresh, (place) => this.#choose(place));
  pane = new Pane($("enface"), this.#refresh);

  constructor(display) {
    this.display = display;
    const meaning = () => ({ x: "bins", y: "lines" });
    this.focus.attach(this.pane, () => this.#draw(), meaning);
    $("enface-source").addEventListener("change", () => this.#follow());
    $("newest").addEventListener("click", () => this.#choose(null));
    $("db").addEventListener("change", this.#refresh);
  }

  // `outlines` are the pipelines that can go with the stream `subject`, the most fitting first.
  offer(subject, outlines) {
    this.#sources = outlines.flatMap(sourcesOf);
    if (subject !== this.#subject) {
      offerChoices($("enface-source"), []);
      this.#choose(null);
    }
    this.#subject = subject;
    offerChoices(
      $("enface-source"),
      this.#sources.map(({ id, text }) => [id, text]),
    );
    $("enface-side").hidden = $("scan-height-label").hidden = !outlines.length;
    this.#follow();
  }

  #follow() {
    const before = this.#source;
    this.#source = this.#sources.find(({ id }) => id === $("enface-source").value);
    if (this.#source?.id !== before?.id) {
      this.watch.follow(this.#source?.outline.name ?? null);
      this.watch.step();
      this.picture = null;
      this.#levels.forget();
      this.pane.forget();
    }
    const volume = (source) => source?.outline.input.settings.volume;
    if (volume(this.#source) !== volume(before)) this.#choose(null);
    this.#caption();
  }

  // The display counts in frames of the input, since its own groups may be others than these.
  #choose(place) {
    this.display.chooseBscan(place ? place.lines * this.#source.outline.group : undefined);
    if (place) this.display.focus.pickLine(place.bins / this.picture.bins.total);
    this.#draw();
    this.#caption();
  }

  get #chosen() {
    return Math.floor(this.display.bscan / this.#source?.outline.group);
  }

  #query() {
    const [black, white] = this.#levels.range ?? [];
    return {
      ...this.focus.query(),
      band: this.#source.band,
      channel: this.#source.channel,
      bscans: this.display.watch.stream,
      line_pixels: this.pane.pixels.y,
      bin_pixels: this.pane.pixels.x,
      db: +$("db").checked,
      black,
      white,
    };
  }

  #show(picture, isNew) {
    this.picture = picture;
    this.focus.adopt(picture, picture.lines.total);
    this.#levels.follow(picture, picture.blank ? null : picture.suggested, isNew);
    if (String(this.#levels.range ?? picture.levels) !== String(picture.levels)) this.#refresh();
    this.#draw();
    this.#caption();
  }

  #status() {
    const { picture } = this;
    if (this.watch.failure || !picture) return this.watch.failure ?? "Waiting for a B-scan";
    const { cursor, line, filled, lines, quantity } = picture;
    if (cursor) return `B-scan ${line}, line ${cursor.index}, ${levelText(cursor.value, quantity)}`;
    if (Number.isNaN(this.#chosen)) return `${filled} of ${lines.total} B-scans; click on one`;
    const { input } = this.#source.outline;
    const { sequence, group: itsGroup } = this.display.picture ?? {};
    const row = (frame) => Math.floor((frame % input.settings.volume) / itsGroup);
    const isThere = row(sequence) === row(this.display.bscan);
    return `${isThere ? "Showing" : "Waiting for"} B-scan ${this.#chosen}`;
  }

  #caption() {
    write($("enface-status"), this.#status());
    $("newest").disabled = this.display.bscan === undefined;
  }

  #draw() {
    const { picture, pane } = this;
    if (!picture) return;
    const { bins, lines } = picture;
    const scales = [spread("scan-width", bins.total), spread("scan-height", lines.total)];
    const { look } = this.display;
    const steps = scales.map((scale) => scale?.step);
    pane.keepAspect(look.aspect([bins, lines], steps));
    const x = countedAxis(bins, "line", scales[0], "x");
    const y = countedAxis(lines, "B-scan", scales[1], "y");
    drawImage(pane, { ...picture, scan: false, palette: look.palette(picture, true) }, x, y, () => {
      markRow(pane, picture.newest, THEME.line);
      if (Number.isNaN(this.#chosen)) return;
      pane.rule("y", this.#chosen, THEME.page);
      pane.rule("y", this.#chosen, THEME.second, DASHES);
    });
  }
}
