// Asks the server. Addresses are relative, so each carries the page's token.

const GONE = "sigpiped-ctl view does not answer. If it was started again, open its new address.";
const TRACES = ["high", "low", "lineHigh", "lineLow", "qHigh", "qLow"];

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
export const tableAddress = (stream, key) => `table?${new URLSearchParams({ stream, key })}`;

export async function set(name, settings) {
  await (await ask("set", {}, { method: "POST", body: JSON.stringify({ name, settings }) })).json();
}

// Null where no new frame came. picture.c has the format.
export async function getPicture(query) {
  const bytes = await (await ask("picture", query)).arrayBuffer();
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
