// Dropping in a file: a preview of how it was understood, and then indexing it.

import { call } from "./api.js";
import { $, counted, fill, h, latest, number, rounded, shortened, text, written } from "./dom.js";
import { wantsKey, withKey } from "./key.js";
import { blank } from "./query.js";

const TYPING_PAUSE_MS = 350;
const FORMATS = "CSV, TSV, xlsx, JSON, JSON Lines, Parquet, npz or plain lines; zipped or not";
const SHAPES = {
  "": "Work it out",
  long: "One element a row (long)",
  list: "A list in one cell (list)",
  rows: "One element a cell (rows)",
  "one-hot": "0/1 columns (one-hot)",
};
const DECIMAL_MARKS = { "": "Work it out", point: "1,234.5 (point)", comma: "1.234,5 (comma)" };
const DATE_ORDERS = {
  "": "Work it out",
  dmy: "31/01/24 (dmy)",
  mdy: "01/31/24 (mdy)",
  ymd: "24/01/31 (ymd)",
};

const listOf = (typed) => typed.split(",").map((item) => item.trim()).filter(Boolean);

// The reader's messages quote these labels, from wording.py.
const FIELDS = [
  { name: "id", label: "Id columns", suggests: "upload-columns", read: listOf },
  { name: "elements", label: "Element column", suggests: "upload-columns" },
  { name: "shape", label: "Shape", choices: SHAPES },
  { name: "separator", label: "Between elements", example: "; or tab or space" },
  { name: "skip", label: "Elements to leave out", example: "NONE, n/a", read: listOf },
  { name: "encoding", label: "Encoding", example: "utf-8" },
  { name: "format", label: "Format", example: "csv, tsv, lines, json, jsonl" },
  { name: "sheet", label: "Sheet of a workbook" },
  { name: "skip_lines", label: "Lines to pass over", type: "number", read: Number },
  { name: "element_field", label: "Field of each object", example: "name" },
  { name: "decimal", label: "Decimal mark", choices: DECIMAL_MARKS },
  { name: "dates", label: "Order of dates", choices: DATE_ORDERS },
  { name: "as_text", label: "Columns to keep as text", suggests: "upload-columns", read: listOf },
];
const SWITCHES = [
  { name: "no_header", label: "No header row" },
  { name: "skip_bad_rows", label: "Leave out bad rows" },
  { name: "ignore_case", label: "Ignore case" },
];

function field({ name, label, choices, suggests, example, type }) {
  const options = Object.entries(choices ?? {}).map(([value, caption]) =>
    h("option", { value }, caption),
  );
  const typing = { autocomplete: "off", autocapitalize: "off", min: type && 0 };
  const control = choices
    ? h("select", { name }, options)
    : h("input", { name, type, list: suggests, placeholder: example, ...typing });
  return h("label", { class: "field" }, label, control);
}

const toggle = ({ name, label }) =>
  h("label", { class: "check" }, h("input", { name, type: "checkbox" }), label);

/** The file's name, made fit for a collection, and not one that exists. */
function nameFor(file, collections) {
  const plain = file.name.split(".")[0].normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const stem = plain.replace(/[^a-z0-9_]+/g, "-").replace(/^[-_]+|-+$/g, "").slice(0, 100) || "sets";
  for (let copy = 1; ; copy += 1) {
    const name = copy === 1 ? stem : `${stem}-${copy}`;
    if (!collections.some((taken) => taken.name === name)) return name;
  }
}

function sizeOf(bytes) {
  if (bytes < 1e3) return counted(bytes, "byte");
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} kB` : `${rounded(bytes / 1e6)} MB`;
}

function previewRow({ id, size, elements, metadata }) {
  const isVectors = Array.isArray(elements[0]);
  const shown = isVectors ? [`${number(size)} × ${elements[0].length} numbers`] : elements;
  const more = isVectors ? 0 : size - elements.length;
  const fields = Object.entries(metadata).map(([name, value]) => `${name}: ${written(value)}`);
  return h(
    "tr",
    {},
    h("td", {}, text(shortened(id, 40))),
    h(
      "td",
      {},
      h(
        "ul",
        { class: "pills" },
        shown.map((element) => h("li", { class: "pill tinted" }, text(shortened(element, 40)))),
        more > 0 && h("li", { class: "muted small" }, `and ${number(more)} more`),
      ),
      h("p", { class: "muted small" }, text(shortened(fields.join(" · "), 90))),
    ),
  );
}

const problem = (message) =>
  h(
    "div",
    { class: "problem", role: "alert" },
    message.split("\n").map((line) => h("p", {}, line)),
  );

const question = (message) =>
  h("p", { class: "note" }, h("strong", {}, "Say how to read it, below. "), message);

function previewOf({ files, sets, first, warnings, faults, bad_rows }) {
  const leftOut = bad_rows > 0 && `${counted(bad_rows, "bad row")} will be left out.`;
  return [
    h("p", {}, h("strong", {}, counted(sets, "set")), ": ", files[0].description),
    [...warnings, leftOut, ...faults].map((note) => note && h("p", { class: "note" }, note)),
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, h("th", {}, "Id"), h("th", {}, "Elements and metadata"))),
      h("tbody", {}, first.slice(0, 3).map(previewRow)),
    ),
  ];
}

export class Upload {
  #app;
  #file = null;
  #preview = null;
  #columns = [];
  #busy = false;
  #form = $("upload-form");

  constructor(app) {
    this.#app = app;
    const columns = h("datalist", { id: "upload-columns" });
    fill($("reading-fields"), FIELDS.map(field), SWITCHES.map(toggle), columns);
    $("file").addEventListener("change", ({ target }) => this.open(target.files[0] ?? this.#file));
    $("cancel-upload").addEventListener("click", () => $("upload-dialog").close());
    $("upload-dialog").addEventListener("close", () => this.#read.cancel());
    $("upload-fields").addEventListener("input", ({ target }) => this.#edited(target.name));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#index();
    });
    this.#acceptDrops();
  }

  #acceptDrops() {
    const handle = (type, isOver, then) =>
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault(); // The browser would leave the page to show the file.
        document.body.classList.toggle("dragging", isOver(event));
        then?.(event.dataTransfer.files);
      });
    handle("dragover", () => true);
    handle("dragleave", (event) => event.relatedTarget !== null);
    handle("drop", () => false, (files) => this.open(files[0], files.length));
  }

  // `form.elements` would be the field of that name.
  #field = (name) => this.#form.querySelector(`[name="${name}"]`);

  get #existing() {
    return this.#app.collections.find(({ name }) => name === this.#field("collection").value);
  }

  open(file = null, dropped = 1) {
    if (!$("upload-dialog").open) $("upload-dialog").showModal();
    if (this.#busy) return;
    [this.#file, this.#preview, this.#columns] = [file, null, []];
    this.#form.reset();
    $("reading").open = false;
    fill($("preview"));
    fill($("file-name"), file ? text(file.name) : "Drop a file here, or choose one");
    const only = dropped > 1 ? ` · only the first of the ${dropped} files` : "";
    fill($("file-hint"), file ? `${sizeOf(file.size)}${only} · choose another` : FORMATS);
    $("upload-fields").hidden = !file;
    if (file) {
      const { info, collections } = this.#app;
      this.#field("collection").value = info?.count === 0 ? info.name : nameFor(file, collections);
      this.#refresh(0);
    } else {
      this.#showState("");
    }
  }

  #edited(name) {
    const wasExisting = !$("upload-exists").hidden;
    // The name matters to the reading only if it is that of a collection, with its own kind.
    const sameReading = name === "collection" && !wasExisting && !this.#existing;
    if (!sameReading && name !== "max_distance") this.#refresh(TYPING_PAUSE_MS);
  }

  #refresh(pause) {
    this.#preview = null;
    this.#showState("Reading the file…");
    $("preview").setAttribute("aria-busy", "true");
    this.#read(pause);
  }

  #showState(status) {
    const existing = this.#existing;
    const kind = this.#field("kind");
    if (existing) kind.value = existing.kind;
    kind.disabled = this.#field("ignore_case").disabled = Boolean(existing);
    const needsDistance = kind.value === "vector" && !existing;
    $("upload-distance").hidden = this.#field("max_distance").disabled = !needsDistance;
    $("upload-exists").hidden = !existing;
    fill(
      $("upload-exists"),
      existing && `${existing.name} exists. The sets join it, and replace any with the same ids.`,
    );
    $("upload-fields").disabled = $("file").disabled = this.#busy;
    $("start-upload").disabled = this.#busy || !this.#preview;
    fill($("start-upload"), this.#preview ? `Index ${counted(this.#preview.sets, "set")}` : "Index");
    fill($("cancel-upload"), this.#busy ? "Hide" : "Cancel");
    fill($("upload-status"), status);
  }

  #send(step, collection, signal) {
    const reading = {
      header: !this.#field("no_header").checked,
      skip_bad_rows: this.#field("skip_bad_rows").checked,
    };
    for (const { name, read = String } of FIELDS) {
      const { value } = this.#field(name);
      const isColumn = name === "id" && this.#columns.includes(value); // It may hold a comma.
      if (value) reading[name] = isColumn ? [value] : read(value);
    }
    const settings = {};
    if (!this.#existing) {
      // Left unsaid, the kind is tokens or vectors, as the file has it.
      const kind = this.#field("kind").value;
      if (kind !== "token") settings.kind = kind;
      if (this.#field("ignore_case").checked) settings.ignore_case = true;
      const distance = this.#field("max_distance");
      if (!distance.disabled && distance.value) settings.max_distance = distance.valueAsNumber;
    }
    const asked = JSON.stringify({ filename: this.#file.name, collection, settings, reading });
    const path = `page/${step}?${new URLSearchParams({ asked })}`;
    return withKey(() => call("POST", path, this.#file, signal));
  }

  #read = latest(async (signal) => {
    const reply = await this.#send("preview", this.#existing?.name, signal).catch((failure) => ({
      problem: explained(failure),
      columns: [],
      options: [],
    }));
    if (signal.aborted) return;
    this.#preview = reply.preview;
    if (reply.columns.length) this.#columns = reply.columns;
    fill($("upload-columns"), this.#columns.map((value) => h("option", { value })));
    // A table whose columns are not named yet is the usual start, and no mistake.
    const untouched = FIELDS.every(({ name }) => !this.#field(name).value);
    const tell = untouched && reply.columns.length ? question : problem;
    fill($("preview"), reply.preview ? previewOf(reply.preview) : tell(reply.problem));
    $("preview").setAttribute("aria-busy", "false");
    if (reply.preview) this.#field("kind").value = reply.preview.kind;
    else if (reply.options.length) $("reading").open = true;
    this.#showState("");
  });

  async #index() {
    const name = this.#field("collection").value;
    const sending = this.#send("index", name);
    this.#busy = true;
    const isText = this.#field("kind").value === "text";
    this.#showState(isText ? "Indexing… Many new texts can take minutes." : "Indexing…");
    const failure = await sending.then(() => null, (cause) => cause);
    this.#busy = false;
    this.#showState("");
    if (failure) {
      const outcome = failure.code === "unreachable" ? "" : "\nNothing was loaded.";
      $("preview").querySelector(".problem")?.remove();
      $("preview").prepend(problem(explained(failure) + outcome));
      if (!$("upload-dialog").open) $("upload-dialog").showModal();
      return;
    }
    $("upload-dialog").close();
    await this.#app.load(blank(name));
    this.#app.focus();
  }
}

function explained(failure) {
  if (wantsKey(failure)) return "Adding a file needs the full key, the value of ENFOLD_API_KEY.";
  if (failure.code !== "too_large") return failure.message;
  return "This file is over the service's limit (ENFOLD_MAX_BODY_BYTES). Load it with enfold index.";
}
