// The page's state: the collections, and the query, which lives in the address.

import { get, pathOf } from "./api.js";
import { editRules } from "./collection/rule-edits.js";
import { saveSearch } from "./collection/searches.js";
import { CollectionView } from "./collection/view.js";
import { $, counted, fill, h, latest, same, text } from "./dom.js";
import { askForKey, showCaller, withKey } from "./key.js";
import { showKeys } from "./keys.js";
import { announce, attempt, dismiss } from "./prompts.js";
import { Form } from "./query/form.js";
import { hintsFor } from "./query/hints.js";
import { PAIRS, VIEWS, blank, fromAddress, toAddress } from "./query/query.js";
import { newAmong } from "./query/typing.js";
import { placeOfLink } from "./results/place.js";
import { Results } from "./results/results.js";
import { listedName, loadingName, placeholder, unloaded } from "./start.js";
import { Upload } from "./upload/upload.js";

const SLIDING_PAUSE_MS = 120;
const WATCHING_PAUSE_MS = 2000;

function viewsOf({ kind, metric }) {
  const applies = { lexicon: !metric, review: kind === "document" };
  return Object.keys(VIEWS).filter((view) => applies[view] ?? true);
}

class App {
  collections = [];
  loading = []; // the unfinished collections of uploads that are under way
  query = blank(null);
  #form = new Form(this);
  #results = new Results(this);
  #view = new CollectionView(this);
  #upload = new Upload(this);
  #wasSliding = false;
  #hinted = {};
  #opened = null; // the `id` of the set that is shown in full, and its place in the list it came from

  get info() {
    return this.collections.find(({ name }) => name === this.query.collection);
  }

  /** A promise, which is made anew when the collection or its size changes. */
  get hints() {
    const about = `${this.info.name} ${this.info.count}`;
    if (about !== this.#hinted.about) this.#hinted = { about, hints: hintsFor(this.info) };
    return this.#hinted.hints;
  }

  /** Reads the collections, then shows `query`, or the one in the address. */
  async load(query) {
    try {
      await withKey(() => this.list());
    } catch (failure) {
      this.collections = this.loading = [];
      this.#showCollections();
      return this.#showInstead(unloaded(failure, this));
    }
    this.#hinted = {};
    if (query) this.change(query);
    else this.follow();
  }

  async list() {
    const { collections } = await get("collections");
    this.collections = collections.filter((info) => !loadingName(info));
    this.loading = collections.filter(loadingName);
    this.#showCollections();
  }

  /** Others may have changed the rules since this tab last read them. */
  async refreshInfo(signal) {
    const fresh = await get(pathOf(this.query.collection), undefined, signal);
    if (signal.aborted || same(fresh, this.info)) return;
    this.collections = this.collections.map((info) => (info.name === fresh.name ? fresh : info));
    this.#showCollections();
    if (this.query.view === "search") this.#form.show();
  }

  follow() {
    this.query = fromAddress(location.search);
    this.query.collection ??= this.collections[0]?.name ?? this.loading.map(loadingName)[0];
    this.#wasSliding = false;
    dismiss();
    this.show();
  }

  /** A slider's many small changes make one step in the history, and wait for each other. */
  change(changes, { sliding = false, inPlace = false, from = history.state } = {}) {
    // Judging more than usual is slow, so it lasts only as long as the question does.
    const isNewQuestion = "elements" in changes || "threshold" in changes;
    this.query = { ...this.query, ...(isNewQuestion && { judge: null }), ...changes };
    const address = toAddress(this.query);
    const isNewStep = address !== location.search && !(sliding && this.#wasSliding);
    // An opened set's step keeps the place to go back to, which so outlasts a reload.
    const place = this.query.set === null ? null : from;
    history[isNewStep ? "pushState" : "replaceState"](place, "", address);
    this.#wasSliding = sliding;
    dismiss();
    this.show({ pause: sliding ? SLIDING_PAUSE_MS : 0, inPlace });
  }

  /** A change by a button that is then gone, and so has to hand the focus on. */
  act(changes) {
    this.change(changes);
    $("summary").focus({ preventScroll: true });
  }

  /** A link to the query with these changes, which can also be opened in a new tab. */
  linkTo(label, changes, attributes = {}) {
    const opened = changes.set ?? null;
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      const from = opened && { list: toAddress(this.query), ...placeOfLink(event.currentTarget) };
      this.change(changes, { from });
      scrollTo(0, 0);
    };
    const href = toAddress({ ...this.query, ...changes });
    return h("a", { href, onclick, "data-set": opened, ...attributes }, label);
  }

  add(element) {
    this.#form.elements.add([element]);
  }

  /** Adds the parts of a reply's `read_as` to the query. */
  addSentence({ elements, exclude, diet }) {
    const { query, info } = this;
    const chips = elements
      .map((element) => ({ values: element.any_of ?? [element], role: "plain" }))
      .filter(({ values }) => !query.elements.some((held) => same(held.values, values)));
    const joined = (held, added) => [
      ...held,
      ...newAmong(added, held, { ...info, multiset: false }),
    ];
    this.change({
      elements: [...query.elements, ...chips],
      exclude: joined(query.exclude, exclude),
      diet: joined(query.diet, diet),
    });
  }

  /** Several values of a field widen its filter; a new bound replaces the old one. */
  filter(field, operator, value) {
    const takesSeveral = ["is", "not"].includes(operator);
    const isReplaced = (old) =>
      old[0] === field && old[1] === operator && (!takesSeveral || same(old[2], value));
    const kept = this.query.filters.filter((old) => !isReplaced(old));
    this.change({ filters: [...kept, [field, operator, value]] });
  }

  /** Adds a pair to `never_match` or to `aliases`, and takes it out of the other. */
  overrule(rule, ...pair) {
    const { never_match, aliases } = this.query;
    const without = (pairs) => pairs.filter((old) => !same(old.toSorted(), pair.toSorted()));
    const rules = { never_match: without(never_match), aliases: without(aliases) };
    rules[rule].push(pair);
    this.change(rules, { inPlace: true });
    if (rule === "aliases") return;
    const undo = () => this.change({ never_match, aliases }, { inPlace: true });
    announce(["In this search, ", text(pair[0]), " is not ", text(pair[1]), "."], undo);
  }

  saveRules() {
    const add = PAIRS.flatMap((rule) => this.query[rule].map((names) => ({ rule, names })));
    return attempt(() =>
      editRules(this, { add }, () => this.act({ never_match: [], aliases: [] })),
    );
  }

  upload(file) {
    this.#upload.open(file);
  }

  focus() {
    this.#form.elements.input.focus();
  }

  show(how = {}) {
    const { query, info } = this;
    this.#showCollections();
    if (info?.count || !query.collection) this.#watch.cancel();
    else this.#watch(WATCHING_PAUSE_MS);
    if (!info) return this.#showInstead(placeholder(this));
    if (info.kind === "document") query.relation = "contains";
    if (!viewsOf(info).includes(query.view)) query.view = "search";
    const isBack = (this.#opened?.list ?? toAddress(query)) === toAddress(query);
    how = { ...how, opened: isBack ? this.#opened : null };
    this.#opened = query.set === null ? null : { id: query.set, ...history.state };
    const isSearch = query.view === "search";
    const asked = info.kind === "vector" ? [] : query.elements.flatMap(({ values }) => values);
    const subject = isSearch ? asked.join(", ") : VIEWS[query.view];
    document.title = [subject, info.name, "Enfold"].filter(Boolean).join(" · ");
    this.#reveal(isSearch ? "workspace" : "view");
    this.#showTabs();
    if (!isSearch) return this.#view.show(how);
    this.#form.show();
    this.#results.refresh(how);
  }

  /** A collection that is empty or absent may be one that a file is being loaded into. */
  #watch = latest(async (signal) => {
    const seen = () => [this.info?.count, this.loading.map(({ name }) => name)];
    const before = seen();
    if (!document.hidden) await this.list().catch(() => {});
    if (signal.aborted) return;
    if (same(before, seen())) this.#watch(WATCHING_PAUSE_MS);
    else this.show();
  });

  #reveal(part) {
    this.#results.cancel();
    this.#view.cancel();
    for (const id of ["start", "workspace", "view"]) $(id).hidden = id !== part;
    $("tabs").hidden = part === "start";
  }

  #showInstead(content) {
    this.#reveal("start");
    fill($("start"), content);
  }

  #showCollections() {
    const option = (value, detail) => h("option", { value }, `${value} · ${detail}`);
    const options = [
      ...this.collections.map(({ name, kind, count }) =>
        option(
          name,
          kind === "document" ? counted(count, kind) : `${counted(count, "set")} of ${kind}s`,
        ),
      ),
      ...this.loading.map((info) => option(listedName(info, this), "loading…")),
    ];
    const labels = (nodes) => [...nodes].map((node) => node.textContent);
    // Filling it shuts the list, if the user has it open.
    if (!same(labels(options), labels($("collection").options))) fill($("collection"), options);
    $("collection").hidden = !options.length;
    $("collection").value = this.query.collection;
  }

  #showTabs() {
    const hadFocus = $("tabs").contains(document.activeElement);
    const tab = (view) =>
      this.linkTo(
        VIEWS[view],
        { view, set: null },
        { "aria-current": view === this.query.view && "page" },
      );
    fill($("tabs"), viewsOf(this.info).map(tab));
    if (hadFocus) $("tabs").querySelector("[aria-current]")?.focus();
  }
}

const app = new App();
$("collection").addEventListener("change", ({ target }) =>
  app.change({ ...blank(target.value), view: app.query.view }),
);
$("open-upload").addEventListener("click", () => app.upload());
$("open-key").addEventListener("click", async () => (await askForKey()) && app.load());
$("open-keys").addEventListener("click", showKeys);
$("save-search").addEventListener("click", () => saveSearch(app));
addEventListener("popstate", () => app.follow());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  app.focus();
});

showCaller();
await app.load();
// On a phone, the keyboard would cover the results.
if (matchMedia("(pointer: fine)").matches) app.focus();
