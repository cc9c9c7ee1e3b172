// Asks the server. Addresses are relative, so each carries the page's token.

const GONE = "sigpiped-ctl view does not answer. If it was started again, open its new address.";
const POST = { method: "POST" };
const TRACES = ["high", "low", "lineHigh", "lineLow", "qHigh", "qLow", "held", "phase"];

async function ask(name, query = {}, options = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const response = await fetch(`${name}?${new URLSearchParams(given)}`, options).catch(() => {
    throw new Error(GONE);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const getState = async () => (await ask("state")).json();
export const getSettings = async (stream) => (await ask("settings", { stream })).json();
export const getConfig = async (stream) => (await ask("config", { stream })).text();
export const getOutline = async (stream) => (await ask("outline", { stream })).json();
export const keepWaterfall = (stream, seconds) => ask("keep", { stream, seconds });
export const startRecording = async (stream) => (await ask("record", { stream }, POST)).json();
export const stopRecording = async () => (await ask("stop", {}, POST)).json();
export const tableAddress = (stream, key) => `table?${new URLSearchParams({ stream, key })}`;

export async function set(name, settings) {
  await (await ask("set", {}, { ...POST, body: JSON.stringify({ name, settings }) })).json();
}

// The numbers of a real table, which come as a .npy file of float64.
export async function getTable(stream, key, entries) {
  const bytes = await (await ask("table", { stream, key })).arrayBuffer();
  return new Float64Array(bytes.slice(-entries * Float64Array.BYTES_PER_ELEMENT));
}

// Null where no new frame came. picture.h has the format.
export async function getPicture(route, query) {
  const bytes = await (await ask(route, query)).arrayBuffer();
  if (!bytes.byteLength) return null;
  const [length] = new Uint32Array(bytes, 0, 1);
  const picture = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
  let offset = 4 + length;
  for (const name of TRACES) {
    picture[name] = new Float32Array(bytes, offset, picture.plot.cells);
    offset += picture[name].byteLength;
  }
  picture.shades = new Uint8Array(bytes, offset);
  return picture;
}
