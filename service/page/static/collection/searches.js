// Searches that are saved with a collection, for everyone who uses it.

import { call, get, pathOf } from "../api.js";
import { field, h, input, joined, link, quoted, shortened, text, written } from "../dom.js";
import { announce, ask, attempt } from "../prompts.js";
import { OPERATORS, PAIRS } from "../query/query.js";
import { fromRequest, toRequest } from "../query/request.js";
import { labelOf, labelOfChip } from "../query/vectors.js";
import { paged, row, section } from "./parts.js";

const PAGE = 50;
const MARKS = { plain: "", must: " (a must)", prefer: " (preferred)" };

const pathOfSearch = (collection, id) => `${pathOf(collection)}/searches/${encodeURIComponent(id)}`;

/** Saves `search` under the id, or deletes what is there if there is none. */
const put = (path, search) => (search ? call("PUT", path, search) : call("DELETE", path));

async function savedAt(path) {
  try {
    const { id, ...search } = await get(path);
    return search;
  } catch (failure) {
    if (failure.code === "not_found") return null;
    throw failure;
  }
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
  let path, replaced;
  const isSaved = await ask({
    title: "Save this search",
    detail: ["Everyone who uses ", text(collection), " will find it under “Saved”.", leftOut],
    fields: field("Name", name),
    verb: "Save",
    async act() {
      path = pathOfSearch(collection, name.value);
      replaced = await savedAt(path);
      await put(path, search);
    },
  });
  if (!isSaved) return;
  const undo = () => put(path, replaced).then(() => app.show());
  announce(
    [replaced ? "Replaced the saved search " : "Saved the search ", quoted(name.value), "."],
    undo,
  );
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

function entry({ id, ...search }, app) {
  const path = pathOfSearch(app.info.name, id);
  const set = (value) => put(path, value).then(() => app.show());
  const remove = () =>
    attempt(() =>
      set(null).then(() => announce(["Removed the search ", quoted(id), "."], () => set(search))),
    );
  const query = fromRequest(search, app.info);
  const detail = query
    ? described(query, app.info)
    : [
        "It has options that only code can run: ",
        h("code", {}, shortened(JSON.stringify(search), 300)),
      ];
  return row(
    [
      query ? app.linkTo(text(id), query) : h("strong", {}, text(id)),
      h("p", { class: "muted small" }, detail),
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
