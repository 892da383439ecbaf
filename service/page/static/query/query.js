// The query, which is all the state that the page has, and its form in the address.

import { parsed } from "../api.js";
import { numberOf } from "../numbers.js";

export const VIEWS = {
  search: "Search",
  review: "Matrix",
  searches: "Saved",
  sets: "Sets",
  rules: "Rules",
  lexicon: "Lexicon",
  settings: "Settings",
};
export const OPERATORS = { is: "is", not: "is not", gte: "≥", gt: ">", lte: "≤", lt: "<" };
export const PAIRS = ["never_match", "aliases"];
export const DIETS = ["vegan", "vegetarian", "pescatarian"];
const ROLES = ["plain", "must", "prefer"];
const LISTS = ["assume", "exclude", "diet"];

export const blank = (collection) => ({
  collection,
  view: "search",
  set: null, // the id of the set that is shown in full, in place of the sets or the matrix
  relation: "contains",
  elements: [], // chips
  assume: [],
  exclude: [],
  diet: [],
  max_missing: 0,
  strict: false, // Documents must meet the points. Otherwise they are ranked.
  judge: null, // how many documents are judged, if not the usual number
  threshold: null, // null keeps the collection's own, as for `words`
  words: null,
  closest: false,
  sort: null,
  filters: [], // [field, operator, value]
  never_match: [], // pairs, on top of the collection's own
  aliases: [],
});

/** One element of the query. Any of its `values` meets it. */
export const chipOf = (value) => ({ values: [value], role: "plain" });

/** The chips that decide which sets match. What one would like to use up, one also has. */
export const askedChips = ({ elements, relation }) =>
  elements.filter(({ role }) => role !== "prefer" || relation === "within");

export const preferredChips = ({ elements }) => elements.filter(({ role }) => role === "prefer");

/** Each text of the query, once. */
export const pointsOf = ({ elements }) => [...new Set(elements.flatMap(({ values }) => values))];

export const isStrict = ({ strict, max_missing }) => strict || max_missing > 0;

/** With a similarity, documents are found by likeness instead. */
export const goesByVerdicts = ({ threshold }, info) =>
  info.kind === "document" && (threshold ?? info.min_similarity) === null;

/** The rule that holds the collection's tolerance. Tokens have none. */
export function thresholdRule(info) {
  if (info.kind === "token") return null;
  return info.metric === "l2" ? "max_distance" : "min_similarity";
}

/** Equal for two spellings that are one element to this collection. */
export function keyOf(element, info) {
  const spelt = element.trim().normalize();
  return info.ignore_case ? spelt.toLowerCase() : spelt;
}

/** None, if the text is not a list that passes the test. */
function listIn(json, isValid) {
  try {
    const list = parsed(json);
    return Array.isArray(list) && isValid(list) ? [list] : [];
  } catch {
    return [];
  }
}

const areTexts = (list) => list.every((item) => typeof item === "string");

function chipsIn([name, value]) {
  if (name === "element") return [chipOf(value)];
  const isChoice = (list) => list.length > 1 && ROLES.includes(list[0]) && areTexts(list);
  const choices = name === "choice" ? listIn(value, isChoice) : [];
  return choices.map(([role, ...values]) => ({ values, role }));
}

export function fromAddress(search) {
  const params = new URLSearchParams(search);
  const lists = (name, isValid) => params.getAll(name).flatMap((json) => listIn(json, isValid));
  const numberIn = (name) => [numberOf(params.get(name) ?? "")].find(Number.isFinite) ?? null;
  const query = blank(params.get("collection"));
  if (Object.hasOwn(VIEWS, params.get("view"))) query.view = params.get("view");
  query.set = params.get("set");
  query.elements = [...params].flatMap(chipsIn);
  for (const field of LISTS) query[field] = params.getAll(field);
  for (const field of PAIRS)
    query[field] = lists(field, (pair) => pair.length === 2 && areTexts(pair));
  query.filters = lists(
    "filter",
    (parts) => parts.length === 3 && Object.hasOwn(OPERATORS, parts[1]),
  );
  query.relation = params.get("relation") === "within" ? "within" : "contains";
  query.max_missing = numberIn("max_missing") ?? 0;
  query.strict = params.has("strict");
  query.judge = numberIn("judge");
  query.threshold = numberIn("threshold");
  query.words = params.get("match_words");
  query.closest = params.has("closest");
  query.sort = params.get("sort");
  return query;
}

export function toAddress(query) {
  const params = new URLSearchParams({ collection: query.collection });
  if (query.view !== "search") params.set("view", query.view);
  if (query.set !== null) params.set("set", query.set);
  for (const { values, role } of query.elements) {
    if (role === "plain" && values.length === 1) params.append("element", values[0]);
    else params.append("choice", JSON.stringify([role, ...values]));
  }
  for (const field of LISTS) for (const element of query[field]) params.append(field, element);
  if (query.relation === "within") params.set("relation", "within");
  if (query.max_missing) params.set("max_missing", query.max_missing);
  if (query.strict) params.set("strict", "true");
  if (query.judge !== null) params.set("judge", query.judge);
  if (query.threshold !== null) params.set("threshold", query.threshold);
  if (query.words) params.set("match_words", query.words);
  if (query.closest) params.set("closest", "true");
  if (query.sort) params.set("sort", query.sort);
  for (const filter of query.filters) params.append("filter", JSON.stringify(filter));
  for (const field of PAIRS) {
    for (const pair of query[field]) params.append(field, JSON.stringify(pair));
  }
  return `?${params}`;
}

const HUES = [175, 55, 290, 240, 350, 130, 85, 320];

/** An element keeps its colour from its chip to its pairings and its row in the picture. */
export const hueAt = (place) => HUES[Math.max(place, 0) % HUES.length];

/** A reply names a text as it was asked, and a vector by its place in the request. */
export function chipNamed(query, element) {
  if (typeof element === "number") return askedChips(query)[element];
  const isIt = (typed) => typed.trim().normalize() === element;
  return query.elements.find(({ values }) => values.some(isIt) || isIt(values.join(" or ")));
}

export const hueOf = (query, element) => hueAt(query.elements.indexOf(chipNamed(query, element)));
