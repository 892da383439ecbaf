// A collection's sets: all of them in order, and one in full.

import { get, parsedExactly } from "../api.js";
import {
  button,
  counted,
  form,
  h,
  input,
  joined,
  quoted,
  shortened,
  state,
  text,
  written,
} from "../dom.js";
import { toAddress } from "../query/query.js";
import { sizeOf, titleOf } from "../results/hit.js";
import { fetchPage } from "../results/pages.js";
import { documentOf } from "./document.js";
import { paged, row, section } from "./parts.js";
import { deleteSet, setEditor } from "./set-edits.js";

const PAGE = 20;
const FIRST_ELEMENTS = 8;

function finder(app) {
  const id = input({ id: "set-id", "aria-label": "Id", placeholder: "Id", required: true });
  return form(
    () => app.change({ set: id.value }),
    { class: "lookup" },
    id,
    h("button", {}, "Show the set"),
  );
}

function entry(hit, detail, app) {
  const { field, title } = titleOf(hit, app.info);
  const shown = { vector: 0, document: 1 }[app.info.kind] ?? FIRST_ELEMENTS;
  const first = (detail?.elements ?? []).slice(0, shown);
  const rest = first.length > 0 && hit.size > first.length && ", …";
  const facts = [field && `id ${shortened(hit.id, 24)}`, sizeOf(hit.size, app.info)];
  const elements = h(
    "p",
    { class: "muted small" },
    joined(
      first.map((element) => text(element)),
      ", ",
    ),
    rest,
  );
  const size = h("span", { class: "muted small" }, facts.filter(Boolean).join(" · "));
  return row([app.linkTo(text(title), { set: hit.id }), elements], size);
}

async function all(app, signal, { opened }) {
  const request = { collection: app.info.name, elements: [] };
  const pageAt = async (cursor) => {
    const limit = cursor ? PAGE : Math.max(PAGE, opened?.shown ?? 0);
    const { reply, details } = await fetchPage(request, { cursor, limit }, signal);
    const items = reply.hits.map((hit) => entry(hit, details.get(hit.id), app));
    return { items, next_cursor: reply.next_cursor };
  };
  const list = await paged(pageAt, "None yet. Add a file, or insert sets from code.");
  return section(
    counted(app.info.count, "set"),
    "In the order in which they were added.",
    finder(app),
    list,
  );
}

function elementsOf({ elements }, info) {
  if (info.kind !== "vector") {
    return h(
      "ul",
      { class: "pills" },
      elements.map((element) => h("li", { class: "pill" }, text(element))),
    );
  }
  const lines = elements.map((vector, place) => `#${place} (${vector.join(", ")})`);
  return h("pre", { tabindex: 0 }, lines.join("\n"));
}

/** To the search or the matrix, if that asks for something or the set was opened from it. */
function wayBack(app) {
  const isReview = app.query.view === "review";
  const label = `← Back to the ${isReview ? "matrix" : "hits"}`;
  const changes = { view: isReview ? "review" : "search", set: null };
  const isOrigin = history.state?.list === toAddress({ ...app.query, ...changes });
  const isOffered = isOrigin || app.query.elements.length > 0;
  return isOffered && app.linkTo(label, changes, { class: "button back" });
}

async function one(app, signal) {
  const { collection, set: id } = app.query;
  const back = app.linkTo("All sets", { view: "sets", set: null }, { class: "button" });
  const { stored, metadata_json } = await get("page/set", { collection, id }, signal);
  if (!stored)
    return state(["There is no set ", quoted(id)], "Ids are exact, letter case included.", back);
  stored.metadata = parsedExactly(metadata_json);
  const fields = Object.entries(stored.metadata).map(([name, value]) => [
    h("dt", {}, text(name)),
    h("dd", {}, text(written(value))),
  ]);
  const isDocument = app.info.kind === "document";
  const { title } = titleOf(stored, app.info);
  const edit = () => {
    const editing = setEditor(stored, ["Edit ", quoted(shortened(title, 60))], app);
    whole.replaceWith(editing);
    editing.querySelector("input, textarea").focus();
  };
  const whole = section(
    text(title),
    ["id ", text(stored.id), ` · ${sizeOf(stored.elements.length, app.info)}`],
    isDocument ? await documentOf(stored, app, signal) : elementsOf(stored, app.info),
    fields.length > 0 && h("dl", {}, fields),
    h(
      "div",
      { class: "actions" },
      back,
      button("Edit", edit),
      button("Delete…", () => deleteSet(stored, app), { class: "risky" }),
    ),
  );
  return [wayBack(app), whole];
}

export const setsView = (app, ...rest) => (app.query.set === null ? all : one)(app, ...rest);
