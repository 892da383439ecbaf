// The page's state: the collections, and the query, which lives in the address.

import { call, pathOf } from "./api.js";
import { $, button, counted, fill, h, state, text } from "./dom.js";
import { Form } from "./form.js";
import { askForKey, wantsKey, withKey } from "./key.js";
import { blank, fromAddress, pairRules, toAddress } from "./query.js";
import { Results } from "./results.js";
import { Upload } from "./upload.js";

const SLIDING_PAUSE_MS = 120;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

class App {
  collections = [];
  query = blank(null);
  #form = new Form(this);
  #results = new Results(this);
  #upload = new Upload(this);
  #wasSliding = false;

  get info() {
    return this.collections.find(({ name }) => name === this.query.collection);
  }

  /** Reads the collections, then shows `query`, or the one in the address. */
  async load(query) {
    try {
      ({ collections: this.collections } = await withKey(() => call("GET", "collections")));
    } catch (failure) {
      const [title, action] = wantsKey(failure)
        ? ["This service needs a key", "Enter a key"]
        : ["The collections could not be loaded", "Try again"];
      const again = button(action, () => this.load(), { class: "primary" });
      return this.#showInstead(state(title, failure.message, again, { role: "alert" }));
    }
    const option = ({ name, kind, count }) =>
      h("option", { value: name }, `${name} · ${counted(count, "set")} of ${kind}s`);
    fill($("collection"), this.collections.map(option));
    if (query) this.change(query);
    else this.follow();
  }

  follow() {
    this.query = fromAddress(location.search);
    this.query.collection ??= this.collections[0]?.name;
    this.#wasSliding = false;
    this.#show();
  }

  /** A slider's many small changes make one step in the history, and wait for each other. */
  change(changes, sliding = false) {
    this.query = { ...this.query, ...changes };
    const address = toAddress(this.query);
    const isNewStep = address !== location.search && !(sliding && this.#wasSliding);
    history[isNewStep ? "pushState" : "replaceState"](null, "", address);
    this.#wasSliding = sliding;
    this.#show(sliding ? SLIDING_PAUSE_MS : 0);
  }

  add(element) {
    this.#form.elements.add([element]);
  }

  /** Several values of a field widen its filter; a new bound replaces the old one. */
  filter(field, operator, value) {
    const isReplaced = (old) =>
      old[0] === field && old[1] === operator && (operator !== "is" || same(old[2], value));
    const kept = this.query.filters.filter((old) => !isReplaced(old));
    this.change({ filters: [...kept, [field, operator, value]] });
  }

  /** Adds a pair to `never_match` or to `aliases`, and takes it out of the other. */
  overrule(rule, ...pair) {
    const without = (pairs) => pairs.filter((old) => !same(old, pair));
    const rules = {
      never_match: without(this.query.never_match),
      aliases: without(this.query.aliases),
    };
    rules[rule].push(pair);
    this.change(rules);
    $("summary").focus({ preventScroll: true });
  }

  async saveRules() {
    const path = pathOf(this.query.collection);
    const note = (attributes, ...parts) => h("p", { class: "note", ...attributes }, parts);
    try {
      // Read anew, so that pairs that others have saved since the page loaded are kept.
      await withKey(async () => call("PATCH", path, pairRules(this.query, await call("GET", path))));
    } catch (failure) {
      return $("applied").append(note({ role: "alert" }, `Not saved. ${failure.message}`));
    }
    await this.load({ never_match: [], aliases: [] });
    $("applied").append(note({ role: "status" }, "Saved in the collection's rules."));
    $("summary").focus({ preventScroll: true });
  }

  upload(file) {
    this.#upload.open(file);
  }

  focus() {
    this.#form.elements.input.focus();
  }

  #showInstead(content) {
    this.#results.cancel();
    $("workspace").hidden = true;
    fill($("start"), content);
  }

  #show(pause = 0) {
    const { query, info, collections } = this;
    $("collection").hidden = !collections.length;
    $("collection").value = query.collection;
    if (!info) return this.#showInstead(collections.length ? this.#unknown() : this.#welcome());
    const asked = info.kind === "vector" ? "" : query.elements.join(", ");
    document.title = [asked, info.name, "Enfold"].filter(Boolean).join(" · ");
    fill($("start"));
    $("workspace").hidden = false;
    this.#form.show(query, info);
    this.#results.refresh(pause);
  }

  #unknown() {
    const open = ({ name }) => button(name, () => this.change(blank(name)));
    const title = ["There is no collection called “", text(this.query.collection), "”"];
    return state(title, "Choose another.", this.collections.slice(0, 8).map(open));
  }

  #welcome() {
    const detail = [
      "Drop a file of baskets, tags or ingredient lists anywhere on this page. Or run ",
      h("code", {}, "enfold demo"),
      " for a sample to play with.",
    ];
    const choose = button("Choose a file", () => this.upload(), { class: "primary" });
    return state("Find the sets that contain your set", detail, choose, { class: "state welcome" });
  }
}

const app = new App();
$("collection").addEventListener("change", ({ target }) => app.change(blank(target.value)));
$("open-upload").addEventListener("click", () => app.upload());
$("open-key").addEventListener("click", async () => (await askForKey()) && app.load());
addEventListener("popstate", () => app.follow());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  app.focus();
});

await app.load();
// On a phone, the keyboard would cover the results.
if (matchMedia("(pointer: fine)").matches) app.focus();
