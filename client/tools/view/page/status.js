// The figures beside the picture, and what to say when there is no picture.
import { $, make, write } from "./dom.js";
import { withUnit } from "./numbers.js";

const findStream = (state, name) => state.status?.streams.find((stream) => stream.name === name);
const producerOf = (state, stream) => findStream(state, stream.root)?.producer;
const rate = (perSecond) =>
  perSecond.toLocaleString("en", { maximumFractionDigits: perSecond < 100 ? 1 : 0 });

function lossText(lost) {
  const causes = Object.entries(lost).filter(([, frames]) => frames);
  return (
    causes.map(([cause, frames]) => `${frames} ${cause.replace("_", " ")}`).join(", ") || "none"
  );
}

function figures(state, stream, shownPerSecond) {
  const latency = (name) => withUnit(stream.latency_us[name] / 1e6, "s");
  const channels = stream.channels > 1 ? ` × ${stream.channels}` : "";
  return {
    frame: stream.detections
      ? `up to ${stream.lines} detections`
      : `${stream.lines}${channels} × ${stream.samples} ${stream.format}`,
    rate: `${rate(stream.frames_per_s)} frames/s, ${withUnit(stream.bytes_per_s, "B/s")}`,
    shown: `${rate(shownPerSecond)} frames/s`,
    latency: stream.latency_us ? `${latency("p50")}, p99 ${latency("p99")}` : "–",
    lost: lossText(stream.lost),
    producer: producerOf(state, stream)?.name ?? "none",
    engine: state.status.engines.map((engine) => engine.kind).join(", "),
  };
}

// `state` has `status` and `health`, or else `failure`.
export function showStatus(state, name, shownPerSecond) {
  const stream = findStream(state, name);
  const problems = state.failure
    ? [state.failure]
    : state.health.problems.map((problem) => problem.message);
  const rows = Object.entries(stream ? figures(state, stream, shownPerSecond) : {});
  write($("health"), problems.join("\n") || "Healthy");
  $("health").className = problems.length ? "bad" : "good";
  $("figures").replaceChildren(
    ...rows.flatMap(([term, text]) => [make("dt", {}, term), make("dd", {}, text)]),
  );
}

// "" while frames come.
export function whyNoFrames(state, name, hasPicture) {
  if (!name) return state.failure ?? "The daemon has no streams.";
  const stream = findStream(state, name);
  if (!stream) return "";
  if (stream.disabled) return `${name} is disabled. A change to its settings enables it again.`;
  if (!producerOf(state, stream)) return `No producer: nothing feeds ${stream.root}.`;
  if (stream.frames_per_s) return "";
  if (stream.held_by.length) return `${name} is held back by ${stream.held_by.join(", ")}.`;
  return hasPicture ? "" : "Waiting for a frame.";
}
