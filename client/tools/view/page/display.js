// The chosen stream's image and plots, and the controls that say how they are shown.
import { $, offer, write } from "./dom.js";
import { Focus } from "./focus.js";
import { Hold } from "./hold.js";
import { drawFrame, drawWaterfall, isTrend } from "./image.js";
import { Levels } from "./levels.js";
import { Look } from "./look.js";
import { Marks } from "./marks.js";
import { brief, clamp } from "./numbers.js";
import { Pane } from "./pane.js";
import { drawPhase, drawPlot, plotRange } from "./plot.js";
import { showClipping, showReadout } from "./readout.js";
import { Watch } from "./watch.js";
import { Waterfall } from "./waterfall.js";

const INTERVAL_MS = 31; // a little over 30 pictures a second
const FEW_LINES = 16; // a frame of fewer makes a poor image
const MODES = ["frame", "waterfall", "plot"];

function usualMode(picture) {
  const { lines, doppler, reference, axis } = picture;
  if (isTrend(picture) && axis.unit === "Hz") return "waterfall";
  if (lines.total >= FEW_LINES || doppler) return "frame";
  return Number.isFinite(reference) ? "plot" : "waterfall";
}

function channelName({ channel, channel_axis: angles, reference, subject }) {
  if (angles) return `angle bin ${angles.first + channel}`;
  if (channel === reference) return "the reference";
  if (Number.isFinite(reference)) return `against ${reference}`;
  return subject?.startsWith("Stokes") ? subject : "";
}

// A number that is no channel gives way at once. Any other may be newer than the picture.
function showChannel(picture) {
  const { channel, channels } = picture;
  const field = $("channel");
  const nearest = clamp(Math.trunc(field.valueAsNumber), 0, channels - 1);
  $("channel-label").hidden = channels === 1;
  write($("channel-name"), channelName(picture));
  field.max = channels - 1;
  if (field.value === "") offer(field, channel);
  else if (field.valueAsNumber !== nearest) field.value = nearest;
}

function showLevels([black, white]) {
  const digits = (level) =>
    3 + Math.max(Math.ceil(Math.log10(Math.abs(level) / (white - black))), 0);
  offer($("black"), brief(black, digits(black)));
  offer($("white"), brief(white, digits(white)));
}

export class Display {
  picture = null; // of the newest frame
  frames = 0; // shown so far
  bscan = undefined; // the place in the volume of the frame to show; undefined: the newest
  #mode = null; // null: as suits the stream
  #levels = new Levels();
  #range = new Levels(); // of the plot
  #hold = new Hold(() => this.waterfall.releaseHold());
  #refresh = () => [this.watch, this.waterfall.watch].forEach((watch) => watch.refresh());

  watch = new Watch(
    INTERVAL_MS,
    () => this.#frameQuery(),
    (picture, isNew) => this.#showFrame(picture, isNew),
  );
  waterfall = new Waterfall(
    INTERVAL_MS,
    () => this.#waterfallQuery(),
    (picture, isNew) => this.#showWaterfall(picture, isNew),
  );
  focus = new Focus(this.#refresh);
  image = new Pane($("picture"), this.#refresh);
  plot = new Pane($("plot"), this.#refresh);
  phase = new Pane($("phase"), this.#refresh);
  marks = new Marks(this.#refresh);

  constructor(onPicture, onLook) {
    this.onPicture = onPicture;
    this.look = new Look(() => {
      this.#refresh();
      onLook();
    });
    this.focus.attach(
      this.image,
      () => this.#drawImage(),
      () => this.#meaning(),
    );
    for (const pane of [this.plot, this.phase]) this.focus.attach(pane, () => this.#drawPlots());
    const on = (id, type, action) =>
      $(id).addEventListener(type, () => {
        action();
        this.#refresh();
      });
    for (const mode of MODES) on(`show-${mode}`, "click", () => this.#choose(mode));
    on("hold", "change", () => this.#hold.release());
    for (const type of ["input", "change"]) $("channel").addEventListener(type, this.#refresh);
    on("db", "change", () => this.#startLevels());
    on("auto", "change", () => [this.#levels, this.#range].forEach((levels) => levels.forget()));
    for (const id of ["black", "white"]) on(id, "input", () => ($("auto").checked = false));
  }

  // `lines` are those of its frames, if known. A waterfall is not to miss the first frame.
  follow(stream, lines) {
    if (stream !== this.watch.stream) this.#begin(stream);
    this.waterfall.keep(lines < FEW_LINES);
  }

  #begin(stream) {
    this.watch.follow(stream);
    this.waterfall.follow(stream);
    this.picture = this.#mode = null;
    $("channel").value = "";
    this.#hold.release();
    this.#startLevels();
    this.focus.forget();
    for (const pane of [this.image, this.plot, this.phase]) pane.forget();
    this.marks.show(null);
    showReadout(null);
  }

  chooseBscan(place) {
    if (place === this.bscan) return;
    this.bscan = place;
    this.watch.step();
  }

  // A list may come after its frame has been drawn.
  seekMarks() {
    if (this.picture && this.marks.list && !this.picture.marks) this.watch.refresh();
  }

  #startLevels() {
    $("auto").checked = true;
    this.#levels.forget();
    this.#range.forget();
  }

  #choose(chosen) {
    if (chosen === this.#mode) return;
    this.#mode = $("main").dataset.mode = chosen;
    this.#levels.forget();
    this.image.forget();
    this.waterfall.show(chosen === "waterfall");
    for (const mode of MODES) $(`show-${mode}`).setAttribute("aria-pressed", mode === chosen);
  }

  #meaning() {
    const lines = this.#mode === "waterfall" ? "rows" : "lines";
    if (this.picture && isTrend(this.picture)) return { x: lines };
    if (lines === "rows") return { x: "bins", y: "rows" };
    return this.picture?.scan ? { x: "lines", y: "bins" } : { x: "bins", y: "lines" };
  }

  // Undefined with automatic levels, and while the two numbers make no range.
  #manualLevels() {
    const levels = [$("black").valueAsNumber, $("white").valueAsNumber];
    const wrong = !$("auto").checked && !(levels[0] < levels[1]);
    $("white").setAttribute("aria-invalid", wrong);
    return $("auto").checked || wrong ? undefined : levels;
  }

  #query() {
    const [black, white] = this.#manualLevels() ?? this.#levels.range ?? [];
    return {
      ...this.focus.query(),
      plot_pixels: this.plot.pixels.x,
      channel: $("channel").value,
      db: +$("db").checked,
      log: +$("log").checked,
      black,
      white,
    };
  }

  #imageSize() {
    const pixels = {};
    for (const [axis, name] of Object.entries(this.#meaning()))
      pixels[name] = this.image.pixels[axis];
    return { line_pixels: pixels.lines ?? pixels.rows, bin_pixels: pixels.bins };
  }

  #frameQuery() {
    const size = this.#mode === "frame" ? this.#imageSize() : {};
    return { ...this.#query(), ...size, marks: this.marks.list?.name, bscan: this.bscan };
  }

  #waterfallQuery() {
    const rows = { first_line: undefined, end_line: undefined, line: this.focus.row };
    return { ...this.#query(), ...this.#imageSize(), ...rows };
  }

  #showFrame(picture, isNew) {
    const before = this.picture;
    this.picture = picture;
    this.look.apply(this.watch.stream, picture);
    picture.detections = this.marks.place(picture);
    this.focus.adopt(picture);
    if (!this.#mode) this.#choose(usualMode(picture));
    // It was asked for before its shape was known.
    if (!before || before.quantity !== picture.quantity) {
      this.#startLevels();
      return this.#refresh();
    }
    if (before.scan !== picture.scan) return this.#refresh();
    this.frames += isNew;
    this.#hold.addFrame(picture);
    $("db-label").hidden = !picture.linear;
    $("log-label").hidden = !Number.isFinite(picture.zero);
    $("phase-box").hidden = !picture.has_phase;
    showChannel(picture);
    if (this.#mode === "frame") this.#showImage(picture, isNew, this.focus.query().first_line);
    if (this.#plotted === picture) this.#showLine(picture, isNew);
    this.marks.show(picture);
    if (!picture.axis) showClipping(picture.clipping);
    this.onPicture(picture);
  }

  #showWaterfall(picture, isNew) {
    picture.palette = this.look.palette(picture, false);
    this.focus.adopt(this.picture ?? picture);
    this.#hold.addRows(picture);
    this.#showImage(picture, isNew, picture.line_seconds);
    if (this.#plotted === picture) this.#showLine(picture, isNew);
  }

  #showImage(picture, isNew, view) {
    const needed = picture.blank ? null : picture.suggested;
    this.#levels.follow(picture, needed, isNew, `${view} ${picture.bins.cells}`);
    this.#drawImage();
    if (!$("auto").checked) return;
    showLevels(picture.levels);
    if (String(this.#levels.range ?? picture.levels) !== String(picture.levels)) this.#refresh();
  }

  #showLine(picture, isNew) {
    this.#range.follow(picture, plotRange(picture, this.#held()), isNew);
    this.#drawPlots();
    showReadout(picture);
    if (this.#mode === "plot" && $("auto").checked && this.#range.range)
      showLevels(this.#range.range);
  }

  // The row of the waterfall that the user points at, or else the frame's line.
  get #plotted() {
    return (this.focus.row !== undefined && this.waterfall.picture) || this.picture;
  }

  #held() {
    return $("hold").checked ? this.#hold.as(this.#plotted.plot) : undefined;
  }

  #drawImage() {
    if (this.waterfall.picture) drawWaterfall(this.image, this.waterfall.picture);
    else if (this.#mode === "frame" && this.picture) drawFrame(this.image, this.picture);
  }

  #drawPlots() {
    const range = this.#manualLevels() ?? this.#range.range ?? [0, 1];
    drawPlot(this.plot, this.#plotted, range, this.#held());
    if (this.#plotted.has_phase) drawPhase(this.phase, this.#plotted);
    else this.phase.forget();
  }
}
