// The settings panel: a row for each key that the server lists.
import { $, make, offer, sleep, write } from "./dom.js";
import { getConfig, getSettings, set, tableAddress } from "./server.js";
import { Sliders, withTables } from "./sliders.js";

const REREAD_MS = 5000;
const BETWEEN_CHANGES_MS = 40; // lets frames of each recipe through while a slider moves

// A pipeline that the stream on show reads has the same keys as that.
const idOf = ({ kind, name, isSource }, key) => `${isSource ? `source-${name}` : kind}-${key.name}`;

function makeRow(section, key, change) {
  const id = idOf(section, key);
  const options = key.choices.map((choice) => make("option", { value: choice }, choice));
  const title = `${key.help}.\nTakes ${key.syntax}`;
  const field = key.only_choices
    ? make("select", { id }, ...options)
    : make("input", { id, spellcheck: false, autocapitalize: "off", autocomplete: "off" });
  const row = make(
    "div",
    { className: "row", title },
    make("label", { htmlFor: id }, key.name),
    field,
    make("span", { className: "note" }, `Takes ${key.syntax}`),
  );
  if (!key.only_choices && options.length) {
    row.append(make("datalist", { id: `${id}-choices` }, ...options));
    field.setAttribute("list", `${id}-choices`);
  }
  // A choice such as "kaiser:" still waits for its number.
  const isUnfinished = () => key.choices.includes(field.value) && field.value.endsWith(":");
  field.addEventListener("input", () => isUnfinished() && row.toggleAttribute("data-hint", true));
  field.addEventListener("change", () => {
    row.toggleAttribute("data-hint", isUnfinished());
    if (!isUnfinished()) change(section.name, key.name, field.value.trim() || null, field);
  });
  return row;
}

function makeGroups(section, change) {
  // The largest group first: a pipeline's chain.
  const size = (title) => section.keys.filter((key) => key.group === title).length;
  const titles = [...new Set(section.keys.map((key) => key.group))].sort(
    (a, b) => size(b) - size(a),
  );
  // Of its many keys, those that are in use come first.
  const isSet = (key) => key.value !== key.default;
  return titles.map((title, index) => {
    const rows = section.keys
      .filter((key) => key.group === title)
      .sort((a, b) => isSet(b) - isSet(a))
      .map((key) => makeRow(section, key, change));
    const summary = make(
      "summary",
      {},
      `${title} `,
      make("span", { className: "note" }, section.name),
    );
    const open = section.kind === "pipeline" && !section.isSource && index === 0;
    return make("details", { open }, summary, ...rows);
  });
}

function offerTables(sections) {
  const links = sections.flatMap(({ name, keys }) =>
    keys
      .filter((key) => key.table_entries)
      .map((key) => {
        const download = `${name}.${key.name}.npy`;
        return make("a", { href: tableAddress(name, key.name), download }, download);
      }),
  );
  $("table-links").replaceChildren(...links);
  $("tables").hidden = !links.length;
}

export class Settings {
  #stream = null;
  #known = null;
  #layout = null;
  #waiting = new Map(); // the newest change to each key
  #sending = false;
  #changes = 0;
  #sliders = new Sliders((key, value) => this.#change(this.#stream, key, value));

  constructor() {
    $("show-config").addEventListener("click", async () => {
      $("config-text").value = await getConfig(this.#stream).catch((error) => `# ${error.message}`);
      offerTables(await getSettings(this.#stream).catch(() => []));
      $("config").showModal();
      $("config-text").select();
    });
    $("close-config").addEventListener("click", () => $("config").close());
  }

  // Picks up what others change, at once if it shows in `version`. Tables make asking costly.
  follow(stream, version) {
    const known = `${stream} ${version} ${Math.floor(performance.now() / REREAD_MS)}`;
    if (known !== this.#known) this.#load(stream);
    [this.#stream, this.#known] = [stream, known];
  }

  // It is for the picture to tell of a daemon that is away.
  async #load(stream) {
    const changes = this.#changes;
    const sections = await getSettings(stream)
      .then(withTables)
      .catch(() => null);
    if (!sections || stream !== this.#stream || this.#sending || changes !== this.#changes) return;
    for (const section of sections.slice(1, -1)) section.isSource = true;
    const layout = String(sections.map((section) => section.name));
    const isNew = layout !== this.#layout;
    if (isNew) {
      const groups = [...sections]
        .reverse()
        .flatMap((section) => makeGroups(section, (...change) => this.#change(...change)));
      $("settings").replaceChildren(...groups);
      $("refusal").hidden = true;
      this.#layout = layout;
    }
    for (const section of sections)
      for (const key of section.keys) {
        const field = $(idOf(section, key));
        field.placeholder = key.table_entries
          ? `a table of ${key.table_entries}`
          : (key.default ?? "");
        // A default stands as the placeholder, so that what was chosen stands out.
        offer(field, key.only_choices || key.value !== key.default ? (key.value ?? "") : "");
        if (document.activeElement !== field) field.removeAttribute("aria-invalid");
      }
    this.#sliders.show(sections, isNew);
  }

  async #change(name, key, value, field) {
    this.#changes++;
    this.#waiting.set(`${name} ${key}`, { name, key, value, field });
    if (this.#sending) return;
    this.#sending = true;
    for (const [id, change] of this.#waiting) {
      this.#waiting.delete(id);
      await this.#send(change);
      await sleep(BETWEEN_CHANGES_MS);
    }
    this.#sending = false;
    this.#load(this.#stream);
  }

  async #send({ name, key, value, field }) {
    const refusal = await set(name, { [key]: value }).then(
      () => "",
      (error) => error.message,
    );
    write($("refusal"), refusal);
    $("refusal").hidden = !refusal;
    field?.setAttribute("aria-invalid", Boolean(refusal));
  }
}
