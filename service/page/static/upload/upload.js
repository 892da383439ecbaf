// Dropping in a file: a preview of how it was understood, and then indexing it.

import { call } from "../api.js";
import { $, counted, fill, h, latest, note, problem, text } from "../dom.js";
import { wantsKey, withKey } from "../key.js";
import { distanceOf } from "../numbers.js";
import { oneAtATime } from "../presses.js";
import { announce } from "../prompts.js";
import { blank } from "../query/query.js";
import { agreesToReplace, howToAdd } from "./agreeing.js";
import { Columns } from "./columns.js";
import { acceptDrops, asOne, hasChanged, hintFor, nameFor } from "./files.js";
import { FORMATS } from "./formats.js";
import { forecastOf, nounOf, previewOf, tally, warningsOf } from "./preview.js";
import { READING_OPTIONS, readingFields, readingOf } from "./reading.js";

const TYPING_PAUSE_MS = 350;
const ACCEPTED =
  `${Object.values(FORMATS).join(", ")}, ` +
  "or documents in PDF, Word, HTML, Markdown or text; zipped or not";
const NOT_FOR_READING = ["collection", "max_distance", "metric", "preset", "language"];
const COLUMN_OPTIONS = ["id", "elements", "text"];
const WHY = {
  token: "Suggested, since the elements look like codes or single words.",
  fixed: "Suggested, since the elements come from a fixed list.",
  text: "Suggested, since people word elements like these in different ways.",
  vector: "The elements are lists of numbers.",
  document: "Suggested, since it holds prose. A search then lists the points to cover.",
};

// `crypto.randomUUID` is missing under plain HTTP.
const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

async function explained(failure, file) {
  if (wantsKey(failure)) return "Adding a file needs the full key, the value of ENFOLD_API_KEY.";
  if (failure.code === "too_large") {
    return "This file is over the service's limit (ENFOLD_MAX_BODY_BYTES). Load it with the command “enfold index”.";
  }
  if (failure.code === "unreachable" && (await hasChanged(file))) {
    return `${file.name} has changed on disk. Choose it again; what you have set here is kept.`;
  }
  return failure.message;
}

export class Upload {
  #app;
  #file = null;
  #preview = null;
  #forecast = null;
  #remarks = []; // to show with the next preview
  #id = null; // of this file with these settings. The service stores each id once.
  #unanswered = null; // the id of an upload that got no reply
  #busy = false;
  #chosen = new Set(); // the fields that the user has set, which no suggestion may change
  #columns = new Columns();
  #form = $("upload-form");

  constructor(app) {
    this.#app = app;
    fill($("reading-fields"), readingFields());
    for (const id of ["file", "folder"]) {
      $(id).addEventListener("change", ({ target }) => {
        if (target.files.length) this.#take([...target.files]);
        else this.open(this.#file);
        target.value = ""; // Choosing the same file again is then a change too.
      });
    }
    $("cancel-upload").addEventListener("click", () => $("upload-dialog").close());
    $("upload-dialog").addEventListener("close", () => this.#hidden());
    $("upload-fields").addEventListener("input", ({ target }) => this.#edited(target.name));
    this.#form.addEventListener(
      "submit",
      oneAtATime(() => this.#index()),
    );
    acceptDrops((files) => this.#take(files));
  }

  // `form.elements` would be the field of that name.
  #field = (name) => this.#form.querySelector(`[name="${name}"]`);

  get #mode() {
    return $("upload-mode").querySelector(":checked").value;
  }

  get #name() {
    return this.#field(this.#mode === "new" ? "collection" : "target").value;
  }

  get #target() {
    return this.#app.collections.find(({ name }) => name === this.#name);
  }

  /** Of the collection that the file goes into. */
  get #kind() {
    if (this.#mode === "new") return this.#field("kind").value;
    return this.#target?.kind;
  }

  async #take(chosen) {
    let files;
    try {
      files = await chosen;
    } catch ({ message }) {
      return announce(message);
    }
    if (!files.length) return announce("That folder is empty.");
    this.open(asOne(files));
  }

  /** Another file in the open dialog is most often the same one, mended, so the form is kept. */
  async open(file = null) {
    const isAfresh = !$("upload-dialog").open;
    if (isAfresh) $("upload-dialog").showModal();
    if (this.#busy) return;
    [this.#file, this.#preview, this.#id] = [file, null, newId()];
    if (isAfresh) this.#reset();
    fill($("file-name"), file ? text(file.name) : "Drop files or a folder here, or choose a file");
    fill($("file-hint"), file ? hintFor(file) : ACCEPTED);
    if (file?.areDocuments) {
      this.#field("kind").value = "document";
      this.#chosen.add("kind");
      fill($("kind-reason"));
    }
    $("upload-fields").hidden = !file;
    this.#showState("");
    if (!file) return;
    this.#offerNames();
    await this.#app.list().catch(() => {}); // The preview reports a service that is down.
    this.#offerNames();
    this.#refresh(0);
  }

  #reset() {
    this.#form.reset();
    this.#chosen.clear();
    this.#columns.reset();
    $("reading").open = false;
    for (const id of ["preview", "upload-problem", "upload-warnings"]) fill($(id));
    for (const id of ["kind-reason", "preset-reason"]) fill($(id));
    if (this.#app.info?.count === 0) $("upload-mode").querySelector("[value=add]").checked = true;
  }

  #offerNames() {
    const { collections, query } = this.#app;
    const target = this.#chosen.has("target") ? this.#field("target").value : query.collection;
    const option = ({ name, count }) =>
      h("option", { value: name, selected: name === target }, `${name} · ${counted(count, "set")}`);
    fill(this.#field("target"), collections.map(option));
    $("upload-mode").hidden = !collections.length;
    if (!this.#chosen.has("collection"))
      this.#field("collection").value = nameFor(this.#file, collections);
  }

  /** A load goes on behind the shut dialog, and the page can then show that it does. */
  #hidden() {
    this.#read.cancel();
    if (!this.#busy) return;
    announce(`Loading ${this.#file.name} into ${this.#name}…`);
    this.#app.list().catch(() => {});
  }

  #edited(name) {
    this.#chosen.add(name);
    this.#id = newId();
    if (["kind", "preset"].includes(name)) fill($(`${name}-reason`));
    if (NOT_FOR_READING.includes(name)) this.#showState($("upload-status").textContent);
    else this.#refresh(TYPING_PAUSE_MS);
  }

  #refresh(pause) {
    this.#preview = null;
    this.#showState("Reading the file…");
    $("preview").setAttribute("aria-busy", "true");
    this.#read(pause);
  }

  #showState(status) {
    const isNew = this.#mode === "new";
    const kind = isNew && this.#field("kind").value;
    const applying = {
      collection: isNew,
      target: !isNew,
      kind: isNew,
      ignore_case: kind === "token",
      preset: kind === "text",
      language: kind === "text",
      metric: kind === "vector",
      max_distance: kind === "vector" && this.#field("metric").value === "l2",
    };
    for (const [name, applies] of Object.entries(applying)) {
      this.#field(name).closest("label").hidden = this.#field(name).disabled = !applies;
    }
    const isAgain = this.#id && this.#id === this.#unanswered; // The name may be taken by itself.
    const isTaken = isNew && !isAgain && Boolean(this.#target);
    $("upload-exists").hidden = !isTaken;
    fill(
      $("upload-exists"),
      `${this.#name} exists. Choose another name, or “Add” or “Replace” above.`,
    );
    $("upload-fields").disabled = $("file").disabled = $("folder").disabled = this.#busy;
    $("start-upload").disabled = this.#busy || isTaken || !this.#preview;
    const sets = this.#preview ? ` ${counted(this.#preview.sets, nounOf(this.#preview))}` : "";
    fill($("start-upload"), isAgain ? "Send it again" : `Index${sets}`);
    fill($("cancel-upload"), this.#busy ? "Hide" : "Cancel");
    fill($("upload-status"), status);
  }

  /** Of a new collection. The preview needs only those that bear on reading. */
  #settings(step) {
    const valueOf = (name) => {
      const { disabled, type, checked, value } = this.#field(name);
      return (!disabled && (type === "checkbox" ? checked : value)) || undefined;
    };
    const ignore_case = valueOf("ignore_case");
    if (step === "preview")
      return { ignore_case, kind: this.#chosen.has("kind") ? valueOf("kind") : undefined };
    const max_distance = valueOf("max_distance") && distanceOf(valueOf("max_distance"));
    return {
      ignore_case,
      max_distance,
      kind: valueOf("kind"),
      preset: valueOf("preset"),
      language: valueOf("language"),
      metric: valueOf("metric"),
    };
  }

  async #send(step, signal, existing) {
    const [file, mode] = [this.#file, this.#mode];
    const asked = {
      id: this.#id,
      filename: file.name,
      several: Boolean(file.several),
      mode,
      collection: step === "preview" && mode === "new" ? undefined : this.#name,
      settings: this.#settings(step),
      reading: { ...readingOf(this.#field), ...this.#columns.picked },
      agreed: step === "index" ? this.#forecast?.doubts : undefined,
      existing,
    };
    const path = `page/${step}?${new URLSearchParams({ asked: JSON.stringify(asked) })}`;
    return withKey(() => call("POST", path, file, signal));
  }

  #read = latest(async (signal) => {
    const reply = await this.#send("preview", signal).catch(async (failure) => ({
      problem: await explained(failure, this.#file),
      options: [],
    }));
    if (signal.aborted) return;
    const { preview, columns, options } = reply;
    if (columns && this.#columns.prune(columns)) return this.#refresh(0);
    if (columns) this.#columns.show(columns, preview?.files[0], preview?.kind ?? this.#kind);
    this.#preview = preview;
    this.#forecast = reply.forecast;
    // A table whose columns are not picked yet is the usual start, and no mistake.
    const wantsColumns =
      columns?.length > 1 && options.some((name) => COLUMN_OPTIONS.includes(name));
    const told = wantsColumns
      ? note(h("strong", {}, "Pick the columns below. "), reply.problem)
      : null;
    fill($("upload-problem"), !preview && (told ?? problem(reply.problem)));
    fill(
      $("preview"),
      reply.forecast && forecastOf(reply.forecast, this.#name),
      preview && previewOf(preview),
    );
    const doubts = [...this.#remarks.splice(0), ...(reply.forecast?.doubts ?? [])];
    fill($("upload-warnings"), preview && warningsOf(preview, doubts));
    $("preview").setAttribute("aria-busy", "false");
    if (preview && this.#mode === "new" && !this.#chosen.has("kind")) {
      this.#field("kind").value = preview.kind;
      fill($("kind-reason"), WHY[reply.is_fixed_list ? "fixed" : preview.kind]);
    }
    if (preview && !this.#chosen.has("preset")) {
      this.#field("preset").value = preview.preset ?? "";
      fill(
        $("preset-reason"),
        preview.preset && `Chosen because these look like ${preview.preset}.`,
      );
    }
    if (preview && !this.#chosen.has("language"))
      this.#field("language").value = preview.language ?? "en";
    const wantsOption = options.some((name) => READING_OPTIONS.includes(name));
    if (wantsOption && !wantsColumns) $("reading").open = true;
    this.#showState("");
  });

  /** Resolves to what becomes of stored sets of the file's ids, or to null if the user declines. */
  async #agreed() {
    if (this.#mode === "new") return "overwrite";
    if (this.#mode === "add") return howToAdd(this.#target, this.#forecast);
    return (await agreesToReplace(this.#target, this.#forecast)) ? "overwrite" : null;
  }

  async #index() {
    const existing = await this.#agreed();
    if (!existing) return;
    const name = this.#name;
    const sending = this.#send("index", undefined, existing);
    this.#busy = true;
    this.#showState("Indexing… Many new texts can take minutes.");
    const { outcome, failure } = await sending.then(
      (outcome) => ({ outcome }),
      (failure) => ({ failure }),
    );
    this.#busy = false;
    if (failure) return this.#showFailure(failure);
    const wasHidden = !$("upload-dialog").open;
    $("upload-dialog").close();
    // Whoever hid the dialog has gone on to something else, and stays there.
    await this.#app.load(wasHidden && this.#app.info ? {} : blank(name));
    announce(`${name}: ${tally(outcome)}.`);
    if (!wasHidden) this.#app.focus();
  }

  async #showFailure(failure) {
    const isUnknown = failure.code === "unreachable";
    if (isUnknown) this.#unanswered = this.#id;
    const outcome = isUnknown
      ? "The file may have been loaded. Send it again: it will not be stored twice."
      : "Nothing was loaded.";
    fill($("upload-problem"), problem(`${await explained(failure, this.#file)}\n${outcome}`));
    if (!$("upload-dialog").open) $("upload-dialog").showModal();
    this.#chosen.add("collection").add("target");
    await this.#app.list().catch(() => {});
    this.#offerNames();
    if (["conflict", "not_found"].includes(failure.code) && this.#mode !== "new") {
      // What the user agreed to is out of date, so they get a fresh preview.
      this.#remarks = ["The collection has changed since the last preview. Nothing was loaded."];
      return this.#refresh(0);
    }
    this.#showState("");
    $("upload-problem").scrollIntoView({ block: "center" });
  }
}
