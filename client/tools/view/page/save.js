// Saves the image and the plot as one PNG, under a line that says what they show.
import { THEME } from "./colours.js";
import { $, make } from "./dom.js";

const TITLE_PIXELS = 28;
const INDENT = 8;

export function savePng(stream, picture, canvases) {
  const top = Math.round(TITLE_PIXELS * devicePixelRatio);
  const height = canvases.reduce((sum, canvas) => sum + canvas.height, top);
  const sheet = make("canvas", { width: canvases[0].width, height });
  const context = sheet.getContext("2d");
  const time = new Date(picture.time_s * 1000).toISOString();
  const title = `${stream}, frame ${picture.sequence}, ${time}, ${$("line-name").textContent}   ${$("peak").textContent}`;

  context.fillStyle = THEME.page;
  context.fillRect(0, 0, sheet.width, top);
  Object.assign(context, {
    fillStyle: THEME.text,
    textBaseline: "middle",
    font: `${13 * devicePixelRatio}px system-ui, sans-serif`,
  });
  context.fillText(title, INDENT, top / 2, sheet.width - 2 * INDENT);
  let y = top;
  for (const canvas of canvases) {
    context.drawImage(canvas, 0, y);
    y += canvas.height;
  }
  sheet.toBlob((blob) => {
    const href = URL.createObjectURL(blob);
    make("a", { href, download: `${stream}-${picture.sequence}.png` }).click();
    URL.revokeObjectURL(href);
  });
}
