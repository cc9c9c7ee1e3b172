// Detections: where they lie in a picture, their marks, and their table.
import { binAxis, lineAxis } from "./axes.js";
import { THEME, TOP_SHADE, cssColour } from "./colours.js";
import { $, make, offerChoices, write } from "./dom.js";
import { clamp, levelText } from "./numbers.js";

const RADIUS = 7;
const DOT_RADIUS = 4;
const OTHER_CHANNEL = 0.35; // opacity
const TABLE_ROWS = 32;

function positionOf(index, { centers, first, step, wrap }) {
  if (centers) return centers[index];
  return wrap && index >= wrap.index
    ? wrap.first + (index - wrap.index) * step
    : first + index * step;
}

// From an index of one axis to the index at the same position of another. NaN: it has no such band.
function carry(index, from, to) {
  if (!from || !to) return index;
  if (to.edges) {
    const band = to.edges.findIndex((edges) => String(edges) === String(from.edges?.[index]));
    return band < 0 ? NaN : band;
  }
  const position = positionOf(index, from);
  return to.wrap && position < to.first - to.step / 2
    ? to.wrap.index + (position - to.wrap.first) / to.step
    : (position - to.first) / to.step;
}

function circle(context, [x, y], radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

// Rings around the cells of a map, or where there is no map, dots in the colour of their level.
export function drawMarks(pane, picture) {
  const { context } = pane;
  const [black, white] = picture.levels;
  context.save();
  for (const { line, bin, level, isElsewhere } of [...picture.detections].reverse()) {
    const place = picture.scan ? [pane.toX(line), pane.toY(bin)] : [pane.toX(bin), pane.toY(line)];
    context.globalAlpha = isElsewhere ? OTHER_CHANNEL : 1;
    circle(context, place, picture.list ? DOT_RADIUS : RADIUS);
    if (picture.list) {
      const shade = Math.round(clamp((level - black) / (white - black), 0, 1) * TOP_SHADE);
      context.fillStyle = cssColour(picture.palette[shade]);
      context.fill();
    } else {
      Object.assign(context, { strokeStyle: THEME.page, lineWidth: 3.5 }).stroke();
    }
    Object.assign(context, { strokeStyle: THEME.good, lineWidth: picture.list ? 1 : 1.5 }).stroke();
  }
  context.restore();
}

function fillTable(table, rows) {
  while (table.rows.length > rows.length) table.deleteRow(-1);
  rows.forEach((texts, index) => {
    const row = table.rows[index] ?? table.insertRow();
    if (row.cells.length !== texts.length)
      row.replaceChildren(...texts.map(() => make(index ? "td" : "th")));
    texts.forEach((text, column) => write(row.cells[column], text));
  });
}

export class Marks {
  #lists = [];

  constructor(changed) {
    $("marks").addEventListener("change", (this.changed = changed));
  }

  // The outline of the list that is marked, if any.
  get list() {
    return this.#lists.find(({ name }) => name === $("marks").value);
  }

  offer(lists) {
    const before = this.list;
    this.#lists = lists;
    const choices = lists.map(({ name }) => [name, name]);
    offerChoices($("marks"), lists.length ? [...choices, ["", "none"]] : []);
    $("marks-label").hidden = !lists.length;
    if (this.list !== before) this.changed();
  }

  // The picture's detections, at its own indices.
  place({ marks, list: isList, axis, line_axis: lines, doppler, channel, channels }) {
    const from = isList ? {} : this.list;
    if (!marks || !(isList || marks.stream === from?.name)) return [];
    const sharesChannels = from.detections?.channels === channels;
    const placed = marks.rows.map(([line, itsChannel, bin, level, threshold]) => ({
      line: doppler ? carry(line, from.line_axis, lines) : line,
      bin: carry(bin, from.axis, axis),
      channel: itsChannel,
      level,
      threshold,
      isElsewhere: sharesChannels && itsChannel !== channel,
    }));
    return placed.filter(({ bin }) => Number.isFinite(bin));
  }

  show(picture) {
    $("detections").hidden = !picture || !(picture.list || this.list);
    if ($("detections").hidden) return;
    const { marks, detections } = picture;
    const [bins, lines] = [binAxis(picture), lineAxis(picture)];
    const channels = picture.list ? marks.channels : this.list.detections.channels;
    const level = (value) => levelText(value, marks.quantity);
    const columns = [
      [bins.name, ({ bin }) => bins.value(bin, 1)],
      picture.lines.total > 1 && [lines.name, ({ line }) => lines.value(line, 1)],
      channels > 1 && ["channel", ({ channel }) => String(channel)],
      ["level", (detection) => level(detection.level)],
      [marks?.cfar ? "around" : "limit", ({ threshold }) => level(threshold)],
    ].filter(Boolean);
    const rows = detections.slice(0, TABLE_ROWS).map((row) => columns.map(([, text]) => text(row)));
    const count = `${marks?.found} detection${marks?.found === 1 ? "" : "s"}`;
    const part = marks?.found > detections.length ? `; ${detections.length} are marked` : "";
    write($("found"), marks ? count + part : "No list came for this frame");
    fillTable($("detection-table"), [columns.map(([name]) => name), ...rows]);
  }
}
