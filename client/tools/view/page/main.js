// Puts the page together, and keeps it on the stream that the address names after its #.
import { Display } from "./display.js";
import { $, make, sleep, write } from "./dom.js";
import { Raw } from "./raw.js";
import { savePng } from "./save.js";
import { getState } from "./server.js";
import { Settings } from "./settings.js";
import { showStatus, whyNoFrames } from "./status.js";

const POLL_MS = 500;
const RATE_POLLS = 4; // the rate of pictures is taken over this many

const raw = new Raw();
const settings = new Settings();
export const display = new Display((picture) => {
  if (raw.channel !== picture.input_channel) raw.watch.refresh();
  raw.channel = picture.input_channel;
  showZoom();
});
let state = {};

function showZoom() {
  $("whole").disabled = !display.focus.zoomed && !raw.focus.zoomed;
}

function pause(paused) {
  $("pause").setAttribute("aria-pressed", paused);
  for (const { watch } of [display, raw]) {
    watch.paused = paused;
    watch.refresh();
  }
}

function listStreams(streams, chosen) {
  const names = [...new Set([...streams.map((stream) => stream.name), chosen])].filter(Boolean);
  if (String(names) !== String([...$("stream").options].map((option) => option.value)))
    $("stream").replaceChildren(...names.map((name) => make("option", { value: name }, name)));
  if ($("stream").value !== chosen) $("stream").value = chosen;
}

function follow() {
  const streams = state.status?.streams ?? [];
  const first = streams.find((stream) => stream.kind === "pipeline") ?? streams[0];
  const name = location.hash.slice(1) || display.watch.stream || first?.name;
  if (!name) return;
  const isOther = name !== display.watch.stream;
  if (isOther) pause(false);
  const stream = streams.find((candidate) => candidate.name === name);
  document.title = `${name} – sigpipe`;
  listStreams(streams, name);
  display.follow(name);
  if (stream || isOther) raw.follow(stream?.input ?? null);
  settings.follow(name, `${state.status?.pid} ${stream?.generation}`);
}

async function poll() {
  const counts = [];
  for (; ; await sleep(POLL_MS)) {
    if (document.hidden) continue;
    state = await getState().catch((error) => ({ failure: error.message }));
    follow();
    const { stream, failure } = display.watch;
    const [now, frames] = [performance.now(), display.frames];
    const [then, framesThen] = counts[0] ?? [0, 0];
    counts.push([now, frames]);
    counts.splice(0, counts.length - RATE_POLLS);
    showStatus(state, stream, (1000 * (frames - framesThen)) / (now - then));
    showZoom();
    write($("notice"), failure ?? whyNoFrames(state, stream, display.picture));
    $("notice").hidden = !$("notice").textContent;
    if (raw.watch.failure && !failure) write($("raw-name"), raw.watch.failure);
  }
}

addEventListener("hashchange", follow);
$("stream").addEventListener("change", () => (location.hash = $("stream").value));
$("pause").addEventListener("click", () => pause(!display.watch.paused));
$("whole").addEventListener("click", () => [display, raw].forEach(({ focus }) => focus.reset()));
$("save").addEventListener("click", () => {
  if (display.picture) savePng(display.watch.stream, display.picture, [$("picture"), $("plot")]);
});
poll();
