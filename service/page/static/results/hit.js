// One hit: which element paired with which, what is missing, and what else the set holds.

import {
  button,
  counted,
  cross,
  h,
  link,
  number,
  rounded,
  shortened,
  text,
  written,
} from "../dom.js";
import { isComparable } from "../query/hints.js";
import { chipNamed, hueOf, preferredChips } from "../query/query.js";
import { coordinates, labelOfChip } from "../query/vectors.js";
import { scatter, sparkline } from "./picture.js";
import { findingsOf, isMet } from "./verdicts.js";

const MOST_PILLS = 14;
const MOST_TAGS = 4;
const MOST_AXES = 3; // of points that are drawn
const REASONS = {
  similarity: "Paired by cosine similarity",
  words: "Paired because it holds the same words",
  spelling: "Paired because one is a misspelling of the other",
  alias: "Paired by an alias",
  synonym: "Paired because a lexicon has them as one thing",
  narrower: "Paired because a lexicon has one as a kind of the other",
  distance: "Paired at this distance",
};

/** The first few, and a button that gives way to the rest. */
function folded(items, most, tag) {
  if (items.length <= most + 1) return items;
  const unfold = () => {
    const card = more.closest(".hit");
    more.replaceWith(...items.slice(most));
    card.focus({ preventScroll: true });
  };
  const label = `${number(items.length - most)} more`;
  const more = h(tag, {}, link(label, unfold));
  return [...items.slice(0, most), more];
}

function closeness({ by, distance }) {
  if (by === "distance") return rounded(distance);
  if (by === "similarity") return (1 - distance).toFixed(2);
  return by;
}

/** A text names itself. A vector comes as its place, in the query or in the set. */
function namesFor(elements, { query, info }) {
  const isPlace = (element) => typeof element === "number";
  const point = (place) =>
    `#${place} ${elements[place] ? coordinates(elements[place]) : ""}`.trim();
  return {
    asked(element) {
      const chip = chipNamed(query, element);
      return isPlace(element) && chip ? labelOfChip(chip, info) : element;
    },
    stored: (element) => (isPlace(element) ? point(element) : element),
  };
}

/** `role` is "staple", "preferred" or nothing. */
function pairing(match, names, app, role) {
  const { query, stored, by } = match;
  const isStaple = role === "staple";
  const pill = isStaple
    ? { class: "pill pairing staple" }
    : { class: "pill tinted pairing", "--hue": hueOf(app.query, query) };
  const mark = role && h("span", { class: "muted closeness" }, role);
  const hasNames = typeof query === "string";
  if (by === "equal" && hasNames) return h("li", pill, mark, text(stored, { class: "stored" }));
  return h(
    "li",
    pill,
    mark,
    h(
      "span",
      {},
      (hasNames || !isStaple) && [text(names.asked(query)), " → "],
      text(names.stored(stored), { class: "stored" }),
    ),
    h("span", { class: "closeness reason", title: REASONS[by] }, closeness(match)),
    hasNames &&
      cross(`Rule out: ${query} is not ${stored}`, () =>
        app.overrule("never_match", query, stored),
      ),
  );
}

/** A click adds it to the query. Typing does the same, so the Tab key passes it by. */
function addable(element, app) {
  const attributes = { class: "plain", tabindex: -1, title: "Add to the search" };
  return button(text(element), () => app.add(element), attributes);
}

function pills(hit, elements, app) {
  const names = namesFor(elements, app);
  const lacked = (element) => {
    if (app.query.relation !== "within") return text(names.asked(element));
    return typeof element === "number" ? names.stored(element) : addable(element, app);
  };
  const missing = (element) =>
    h(
      "li",
      { class: "pill missing" },
      h("span", { class: "closeness" }, "missing"),
      lacked(element),
    );
  const unchecked = (element) =>
    h(
      "li",
      { class: "pill unchecked", title: "No lexicon knows what this holds, so read its label" },
      h("span", { class: "closeness" }, "not checked"),
      text(element),
    );
  const wishFor = (element) =>
    typeof element === "number"
      ? preferredChips(app.query)[element]
      : chipNamed(app.query, element);
  const preferred = (element) =>
    h(
      "li",
      { class: "pill preferred" },
      h("span", { class: "muted closeness" }, "preferred"),
      text(typeof element === "number" ? labelOfChip(wishFor(element), app.info) : element),
    );
  // Under "can be made from these", what is preferred is paired too, and is named only there.
  const pairs = app.info.kind === "document" ? [] : hit.matches;
  const paired = pairs.map(({ query }) => chipNamed(app.query, query));
  const isApart = (element) => !wishFor(element) || !paired.includes(wishFor(element));
  return [
    pairs.map((match, at) =>
      pairing(match, names, app, paired[at]?.role === "prefer" && "preferred"),
    ),
    (hit.assumed ?? []).map((match) => pairing(match, names, app, "staple")),
    (hit.preferred ?? []).filter(isApart).map(preferred),
    hit.points ? [] : hit.unmatched.map(missing),
    (hit.unchecked ?? []).map(unchecked),
  ].flatMap((items) => folded(items, MOST_PILLS, "li"));
}

/** The set's elements that no pill names. */
function others(hit, elements, app) {
  const told = new Set([...hit.matches, ...(hit.assumed ?? [])].map(({ stored }) => stored));
  for (const element of [...(hit.unchecked ?? []), ...(hit.preferred ?? [])]) told.add(element);
  if (app.query.relation === "within") hit.unmatched.forEach((element) => told.add(element));
  const items = elements
    .filter((element) => !told.has(element))
    .map((element) => h("li", {}, addable(element, app)));
  const unsent = hit.size - elements.length;
  if (hit.matches.length) items[0]?.prepend("also: ");
  if (items.length && unsent > 0) items.push(h("li", {}, `and ${number(unsent)} more`));
  return folded(items, MOST_PILLS, "li");
}

function tag([field, value], app) {
  const shown = Array.isArray(value) ? value.map(written).join(", ") : written(value);
  const label = [text(field, { class: "muted" }), " ", text(shortened(shown, 60))];
  if (!isComparable(value)) return h("span", { class: "tag", title: shown }, label);
  const title = `Show only sets whose ${field} is ${shown}`;
  return button(label, () => app.filter(field, "is", value), { class: "tag", title, tabindex: -1 });
}

/** The field that people would call the set by, if it has one. */
export function titleOf({ id, metadata }, { kind }) {
  const isName = ([field, value]) => /^(name|title)$/i.test(field) && typeof value === "string";
  const [field, title] = Object.entries(metadata).find(isName) ?? [];
  const noun = kind === "document" ? "Document" : "Set";
  return title?.trim() ? { field, title } : { title: /^\d+$/.test(id) ? `${noun} ${id}` : id };
}

export const sizeOf = (size, { kind }) =>
  counted(size, kind === "document" ? "passage" : "element");

export function hitCard(hit, detail, app, onExplain) {
  const { field, title } = titleOf(hit, app.info);
  const tags = Object.entries(hit.metadata).filter(([name]) => name !== field);
  const elements = detail?.elements ?? [];
  const hasPoints = Array.isArray(elements[0]);
  const isDocument = app.info.kind === "document";
  const distance = hit.distance < 0.01 ? rounded(hit.distance) : hit.distance.toFixed(2);
  const facts = [
    field && `id ${shortened(hit.id, 24)}`,
    hit.points
      ? `meets ${hit.points.filter(isMet).length} of ${hit.points.length}`
      : sizeOf(hit.size, app.info),
    !hit.points && hit.distance > 0 && `distance ${distance}`,
  ];
  const explain = `Show the code of ${title}`;
  return h(
    "li",
    { class: "card hit", tabindex: -1, "data-id": hit.id },
    h(
      "div",
      { class: "heading" },
      h(
        "h3",
        {},
        app.linkTo(text(title), { view: "sets", set: hit.id }, { title: "Show it in full" }),
      ),
      h("span", { class: "facts muted small" }, facts.filter(Boolean).join(" · ")),
      detail?.picture &&
        button(sparkline(detail.picture, app.query), onExplain, {
          class: "spark",
          "aria-label": explain,
          "aria-pressed": "false",
          title: explain,
        }),
    ),
    h(
      "div",
      { class: "body" },
      hasPoints && app.info.dim <= MOST_AXES && scatter(elements, hit.matches, app.query),
      isDocument && findingsOf(hit, detail, app),
      h("ul", { class: "pills", "aria-label": "Pairings" }, pills(hit, elements, app)),
      h(
        "ul",
        { class: "others", "aria-label": "Also holds" },
        !hasPoints && !isDocument && others(hit, elements, app),
      ),
      h(
        "div",
        { class: "tags" },
        folded(
          tags.map((entry) => tag(entry, app)),
          MOST_TAGS,
          "span",
        ),
      ),
    ),
  );
}
