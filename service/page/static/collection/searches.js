// Searches that are saved with a collection, for everyone who uses it.

import { call, get, pathOf, unlessGone } from "../api.js";
import { field, h, input, joined, link, note, quoted, shortened, text, written } from "../dom.js";
import { announce, ask, attempt } from "../prompts.js";
import { OPERATORS, PAIRS } from "../query/query.js";
import { fromRequest, toRequest } from "../query/request.js";
import { labelOf, labelOfChip } from "../query/vectors.js";
import { paged, row, section } from "./parts.js";

const PAGE = 50;
const MARKS = { plain: "", must: " (a must)", prefer: " (preferred)" };

async function savedAs(collection, id) {
  const { id: _, ...search } = await get(
    `${pathOf(collection)}/searches/${encodeURIComponent(id)}`,
  );
  return search;
}

/** Puts `search` in the place of `old`, and offers to undo it. Either may be null. */
async function swap(collection, id, old, search, app) {
  const send = (from, to) => call("POST", "page/search", { collection, id, old: from, new: to });
  await send(old, search);
  const verb = !search ? "Removed the" : old ? "Replaced the saved" : "Saved the";
  announce([verb, " search ", quoted(id), "."], () => send(search, old).then(() => app.show()));
}

export async function saveSearch(app) {
  const { query, info } = app;
  // The request would hold a copy of the collection's rules, which would not follow later edits.
  const unsaved = { closest: false, never_match: [], aliases: [] };
  const { collection, ...search } = toRequest({ ...query, ...unsaved }, info);
  const leftOut = [
    query.closest && " It is saved with true matches only.",
    PAIRS.some((rule) => query[rule].length) &&
      " It uses the collection's rules, so save yours too.",
  ];
  const value = shortened(query.elements.map((chip) => labelOfChip(chip, info)).join(", "), 60);
  // A browser would take "." and ".." out of the path.
  const name = input({
    value,
    required: true,
    pattern: "(?!\\.\\.?$).+",
    onfocus: () => name.select(),
  });
  // What the name held before the first try, since one whose reply is lost may have filled it.
  let seen = {};
  const saveIfFree = async () => {
    const id = name.value;
    if (seen.id !== id) seen = { id, old: await savedAs(collection, id).catch(unlessGone) };
    if (seen.old) return;
    await swap(collection, id, null, search, app).catch((failure) => {
      if (failure.code === "conflict") seen = {};
      throw failure;
    });
  };
  const named = () =>
    ask({
      title: "Save this search",
      detail: ["Everyone who uses ", text(collection), " will find it under “Saved”.", leftOut],
      fields: field("Name", name),
      verb: "Save",
      act: saveIfFree,
    });
  const replaced = ({ id, old }) =>
    ask({
      title: ["Replace the saved search ", quoted(id), "?"],
      detail: "That name is in use, for the search below. Cancel to give yours another.",
      fields: note(detailOf(old, info)),
      verb: "Replace it",
      isFinal: true,
      act: () => swap(collection, id, old, search, app),
    });
  while ((await named()) && seen.old && !(await replaced(seen))) seen = {};
}

function described(query, info) {
  const listed = (lead, items) =>
    items.length > 0 && [
      lead,
      joined(
        items.map((item) => text(item)),
        ", ",
      ),
    ];
  const labels = (values) => values.map((value) => labelOf(value, info));
  const chips = query.elements.map((chip) => labelOfChip(chip, info) + MARKS[chip.role]);
  const filters = query.filters.map(
    ([name, sign, value]) => `${name} ${OPERATORS[sign]} ${written(value)}`,
  );
  const parts = [
    listed(query.relation === "within" ? "made from " : "contains ", chips),
    listed("staples ", labels(query.assume)),
    query.strict && "must meet every point",
    query.max_missing > 0 && `${query.max_missing} may be missing`,
    listed("without ", labels(query.exclude)),
    listed("", query.diet),
    listed("", filters),
    query.sort && ["by ", text(query.sort)],
  ];
  return joined(parts.filter(Boolean), " · ");
}

function detailOf(search, info) {
  const query = fromRequest(search, info);
  if (query) return described(query, info);
  const code = h("code", {}, shortened(JSON.stringify(search), 300));
  return ["It has options that only code can run: ", code];
}

function entry({ id, ...search }, app) {
  const remove = () =>
    attempt(
      () => swap(app.info.name, id, search, null, app).finally(() => app.show()),
      "Not removed.",
    );
  const query = fromRequest(search, app.info);
  return row(
    [
      query ? app.linkTo(text(id), query) : h("strong", {}, text(id)),
      h("p", { class: "muted small" }, detailOf(search, app.info)),
    ],
    link("Remove", remove, { "aria-label": `Remove ${id}` }),
  );
}

export async function searchesView(app, signal) {
  const pageAt = async (cursor) => {
    const asked = { limit: PAGE, ...(cursor && { cursor }) };
    const { searches, next_cursor } = await get(`${pathOf(app.info.name)}/searches`, asked, signal);
    return { items: searches.map((saved) => entry(saved, app)), next_cursor };
  };
  const list = await paged(pageAt, "None yet. Press “Save this search” above the hits of one.");
  return section("Saved searches", "Open one to see what it finds now.", list);
}
