// Puts the page together, and keeps it on the stream that the address names after its #.
import { Display } from "./display.js";
import { $, offerChoices, sleep, write } from "./dom.js";
import { Enface } from "./enface.js";
import { Kin } from "./kin.js";
import { Raw } from "./raw.js";
import { Recorder } from "./record.js";
import { savePng } from "./save.js";
import { getState } from "./server.js";
import { Settings } from "./settings.js";
import { showStatus, whyNoFrames } from "./status.js";

const POLL_MS = 500;
const RATE_POLLS = 4; // the rate of pictures is taken over this many

const raw = new Raw();
const settings = new Settings();
const kin = new Kin();
const recorder = new Recorder(() => subject);
export const display = new Display(
  (picture) => {
    const channel = kin.inputChannel(display.watch.stream, picture.channel);
    if (raw.channel !== channel) raw.watch.refresh();
    raw.channel = channel;
    showZoom();
  },
  () => enface.watch.refresh(),
);
export const enface = new Enface(display);
const parts = [display, raw, enface];
let state = {};
let subject = null;

function showZoom() {
  $("whole").disabled = !parts.some(({ focus }) => focus.zoomed);
}

function pause(paused) {
  $("pause").setAttribute("aria-pressed", paused);
  for (const { watch } of [...parts, display.waterfall]) {
    watch.paused = paused;
    watch.refresh();
  }
}

function listStreams(streams, chosen) {
  const names = [...new Set([...streams.map((stream) => stream.name), chosen])];
  offerChoices(
    $("stream"),
    names.map((name) => [name, name]),
  );
  if ($("stream").value !== chosen) $("stream").value = chosen;
}

function named() {
  const streams = state.status?.streams ?? [];
  const first = streams.find((stream) => stream.kind === "pipeline") ?? streams[0];
  return location.hash.slice(1) || subject || first?.name;
}

async function follow() {
  const name = named();
  if (!name) return;
  await kin.update(state.status, name);
  if (name !== named()) return;
  const streams = state.status?.streams ?? [];
  const isOther = name !== subject;
  subject = name;
  if (isOther) pause(false);
  const stream = streams.find((candidate) => candidate.name === name);
  const scene = kin.scene(name);
  document.title = `${name} – sigpipe`;
  listStreams(streams, name);
  display.follow(scene.image, stream?.lines);
  display.marks.offer(scene.lists);
  enface.offer(name, scene.enfaces);
  if (stream || isOther) raw.follow(stream?.input ? stream.root : null);
  settings.follow(name, `${state.status?.pid} ${stream?.generation}`);
}

async function poll() {
  const counts = [];
  for (; ; await sleep(POLL_MS)) {
    display.waterfall.keep();
    if (document.hidden) continue;
    state = await getState().catch((error) => ({ failure: error.message }));
    await follow();
    const { stream, failure } = display.watch;
    const [now, frames] = [performance.now(), display.frames];
    const [then, framesThen] = counts[0] ?? [0, 0];
    counts.push([now, frames]);
    counts.splice(0, counts.length - RATE_POLLS);
    showStatus(state, subject, (1000 * (frames - framesThen)) / (now - then));
    recorder.show(state.recording);
    display.seekMarks();
    showZoom();
    const why = failure ?? display.waterfall.watch.failure;
    write($("notice"), why ?? whyNoFrames(state, stream, display.picture));
    $("notice").hidden = !$("notice").textContent;
    if (raw.watch.failure && !failure) write($("raw-name"), raw.watch.failure);
  }
}

addEventListener("hashchange", follow);
$("stream").addEventListener("change", () => (location.hash = $("stream").value));
$("pause").addEventListener("click", () => pause(!display.watch.paused));
$("whole").addEventListener("click", () => parts.forEach(({ focus }) => focus.reset()));
$("save").addEventListener("click", () => {
  const canvases = ["picture", "enface", "plot", "phase"].map($).filter((box) => box.offsetWidth);
  if (display.picture) savePng(display.watch.stream, display.picture, canvases);
});
poll();
