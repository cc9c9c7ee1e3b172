// Saves the canvases as one PNG, placed as on the page and under a line that says what they show.
import { THEME } from "./colours.js";
import { $, make } from "./dom.js";

const TITLE_PIXELS = 28;
const INDENT = 8;

export function savePng(stream, picture, canvases) {
  const top = Math.round(TITLE_PIXELS * devicePixelRatio);
  const origin = canvases[0].getBoundingClientRect();
  const places = canvases.map((canvas) => {
    const box = canvas.getBoundingClientRect();
    const offset = (side) => Math.round((box[side] - origin[side]) * devicePixelRatio);
    return { canvas, x: offset("left"), y: top + offset("top") };
  });
  const width = Math.max(...places.map(({ canvas, x }) => x + canvas.width));
  const height = Math.max(...places.map(({ canvas, y }) => y + canvas.height));
  const sheet = make("canvas", { width, height });
  const context = sheet.getContext("2d");
  const time = new Date(picture.time_s * 1000).toISOString();
  const title = `${stream}, frame ${picture.sequence}, ${time}, ${$("line-name").textContent}   ${$("peak").textContent}`;

  context.fillStyle = THEME.page;
  context.fillRect(0, 0, width, height);
  Object.assign(context, {
    fillStyle: THEME.text,
    textBaseline: "middle",
    font: `${13 * devicePixelRatio}px system-ui, sans-serif`,
  });
  context.fillText(title, INDENT, top / 2, sheet.width - 2 * INDENT);
  for (const { canvas, x, y } of places) context.drawImage(canvas, x, y);
  sheet.toBlob((blob) => {
    const href = URL.createObjectURL(blob);
    make("a", { href, download: `${stream}-${picture.sequence}.png` }).click();
    URL.revokeObjectURL(href);
  });
}
