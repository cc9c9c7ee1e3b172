// The chosen stream's image and plot, and the controls that say how they are shown.
import { brief, clamp } from "./axes.js";
import { $, offer, write } from "./dom.js";
import { Focus } from "./focus.js";
import { History } from "./history.js";
import { drawFrame, drawWaterfall } from "./image.js";
import { Levels } from "./levels.js";
import { Look } from "./look.js";
import { Marks } from "./marks.js";
import { Pane } from "./pane.js";
import { drawPlot, plotRange } from "./plot.js";
import { showClipping, showReadout } from "./readout.js";
import { Watch } from "./watch.js";

const INTERVAL_MS = 31; // a little over 30 pictures a second
const FEW_LINES = 16; // a frame of fewer makes a poor image, so its stream opens as a waterfall

// A number that is no channel gives way at once. Any other may be newer than the picture.
function showChannel({ channel, channels, channel_axis: angles }) {
  const field = $("channel");
  const nearest = clamp(Math.trunc(field.valueAsNumber), 0, channels - 1);
  $("channel-label").hidden = channels === 1;
  write($("angle"), angles ? `angle bin ${angles.first + channel}` : "");
  field.max = channels - 1;
  if (field.value === "") offer(field, channel);
  else if (field.valueAsNumber !== nearest) field.value = nearest;
}

export class Display {
  picture = null;
  frames = 0; // shown so far
  bscan = undefined; // the place in the volume of the frame to show; undefined: the newest
  #waterfall = null; // null: as suits the stream
  #history = new History();
  #levels = new Levels();
  #range = new Levels({ encloses: true }); // of the plot
  #refresh = () => this.watch.refresh();

  watch = new Watch(
    INTERVAL_MS,
    () => this.#query(),
    (picture, isNew) => this.#show(picture, isNew),
  );
  focus = new Focus(this.#refresh);
  image = new Pane($("picture"), this.#refresh);
  plot = new Pane($("plot"), this.#refresh);
  marks = new Marks(this.#refresh);

  constructor(onPicture, onLook) {
    this.onPicture = onPicture;
    this.look = new Look(() => {
      this.#refresh();
      onLook();
    });
    const redraw = () => this.#draw();
    this.focus.attach(this.image, redraw, () => this.#meaning());
    this.focus.attach(this.plot, redraw);
    const on = (id, type, action) =>
      $(id).addEventListener(type, () => {
        action();
        this.#refresh();
      });
    on("show-frame", "click", () => this.#choose(false));
    on("show-waterfall", "click", () => this.#choose(true));
    on("hold", "change", () => this.#history.releaseHold());
    for (const type of ["input", "change"]) $("channel").addEventListener(type, this.#refresh);
    on("db", "change", () => this.#startLevels());
    on("auto", "change", () => this.#levels.forget());
    for (const id of ["black", "white"]) on(id, "input", () => ($("auto").checked = false));
  }

  follow(stream) {
    if (stream === this.watch.stream) return;
    this.watch.follow(stream);
    this.picture = this.#waterfall = null;
    $("channel").value = 0;
    this.#history.clear();
    this.#startLevels();
    this.focus.forget();
    this.image.forget();
    this.plot.forget();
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
    if (this.picture && this.marks.list && !this.picture.marks) this.#refresh();
  }

  #startLevels() {
    $("auto").checked = true;
    this.#levels.forget();
    this.#range.forget();
  }

  #choose(waterfall) {
    this.#waterfall = waterfall;
    this.#levels.forget();
    $("show-frame").setAttribute("aria-pressed", !waterfall);
    $("show-waterfall").setAttribute("aria-pressed", waterfall);
  }

  #meaning() {
    if (this.#waterfall) return { x: "bins" };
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
    const pixels = { lines: 1 };
    for (const [axis, name] of Object.entries(this.#meaning()))
      pixels[name] = this.image.pixels[axis];
    return {
      ...this.focus.query(),
      line_pixels: pixels.lines,
      bin_pixels: pixels.bins,
      plot_pixels: this.plot.pixels.x,
      channel: $("channel").value,
      marks: this.marks.list?.name,
      bscan: this.bscan,
      db: +$("db").checked,
      black,
      white,
    };
  }

  #show(picture, isNew) {
    const before = this.picture;
    this.picture = picture;
    this.look.apply(this.watch.stream, picture);
    picture.detections = this.marks.place(picture);
    this.focus.adopt(picture);
    if (this.#waterfall === null)
      this.#choose(picture.lines.total < FEW_LINES && !picture.doppler);
    // It was asked for before its shape was known.
    if (!before || before.quantity !== picture.quantity) {
      this.#startLevels();
      return this.#refresh();
    }
    if (before.scan !== picture.scan) return this.#refresh();
    this.frames += isNew;
    this.#history.add(picture, isNew);
    const isBlank = picture.list && !picture.detections.length;
    const jumped = !isBlank && this.#levels.follow(picture.suggested);
    if (jumped && $("auto").checked && String(picture.levels) !== String(picture.suggested))
      this.#refresh();
    this.#range.follow(plotRange(picture, this.#range.range, this.#held()));
    this.#draw();
    this.#showControls(picture);
    showReadout(picture);
    this.marks.show(picture);
    if (!picture.axis) showClipping(picture.clipping);
    this.onPicture(picture);
  }

  #showControls(picture) {
    $("db-label").hidden = !picture.linear;
    $("turn").disabled = $("aspect").disabled = this.#waterfall;
    showChannel(picture);
    if (!$("auto").checked) return;
    const digits = (level) =>
      3 +
      Math.max(Math.ceil(Math.log10(Math.abs(level) / (picture.levels[1] - picture.levels[0]))), 0);
    ["black", "white"].forEach((id, end) =>
      offer($(id), brief(picture.levels[end], digits(picture.levels[end]))),
    );
  }

  #held() {
    return $("hold").checked ? this.#history.held(this.picture.plot) : undefined;
  }

  #draw() {
    if (!this.#range.range) return;
    if (this.#waterfall) drawWaterfall(this.image, this.picture, this.#history);
    else drawFrame(this.image, this.picture);
    drawPlot(this.plot, this.picture, this.#manualLevels() ?? this.#range.range, this.#held());
  }
}
