// The query: read from the address, written back to it, and turned into a search request.

import { parsed } from "./api.js";

const LISTS = { elements: "element", assume: "assume", exclude: "exclude" };
const PAIRS = ["never_match", "aliases"];
export const OPERATORS = { is: "is", gte: "≥", gt: ">", lte: "≤", lt: "<" };

export const blank = (collection) => ({
  collection,
  relation: "contains",
  elements: [],
  assume: [],
  exclude: [],
  max_missing: 0,
  threshold: null, // null keeps the collection's own, as for `words`
  words: null,
  closest: false,
  filters: [], // [field, operator, value]
  never_match: [], // pairs, on top of the collection's own
  aliases: [],
});

function listsIn(params, name, isValid) {
  return params.getAll(name).flatMap((json) => {
    try {
      const list = parsed(json);
      return Array.isArray(list) && isValid(list) ? [list] : [];
    } catch {
      return [];
    }
  });
}

function numberIn(params, name) {
  const value = Number.parseFloat(params.get(name));
  return Number.isFinite(value) ? value : null;
}

export function fromAddress(search) {
  const params = new URLSearchParams(search);
  const query = blank(params.get("collection"));
  for (const [field, name] of Object.entries(LISTS)) query[field] = params.getAll(name);
  for (const field of PAIRS) query[field] = listsIn(params, field, (pair) => pair.length === 2);
  query.filters = listsIn(params, "filter", (parts) => parts.length === 3 && parts[1] in OPERATORS);
  query.relation = params.get("relation") === "within" ? "within" : "contains";
  query.max_missing = numberIn(params, "max_missing") ?? 0;
  query.threshold = numberIn(params, "threshold");
  query.words = params.get("match_words");
  query.closest = params.has("closest");
  return query;
}

export function toAddress(query) {
  const params = new URLSearchParams({ collection: query.collection });
  for (const [field, name] of Object.entries(LISTS)) {
    for (const element of query[field]) params.append(name, element);
  }
  if (query.relation === "within") params.set("relation", "within");
  if (query.max_missing) params.set("max_missing", query.max_missing);
  if (query.threshold !== null) params.set("threshold", query.threshold);
  if (query.words) params.set("match_words", query.words);
  if (query.closest) params.set("closest", "true");
  for (const filter of query.filters) params.append("filter", JSON.stringify(filter));
  for (const field of PAIRS) {
    for (const pair of query[field]) params.append(field, JSON.stringify(pair));
  }
  return `?${params}`;
}

/** The rule that holds the collection's tolerance. Tokens have none. */
export function thresholdRule(info) {
  if (info.kind === "token") return null;
  return info.metric === "l2" ? "max_distance" : "min_similarity";
}

/** Numbers with or without brackets. Anything else stays text, for the service to refuse. */
export function vectorOf(typed) {
  const numbers = typed.split(/[\s,;()[\]]+/).filter(Boolean).map(Number);
  return numbers.length && numbers.every(Number.isFinite) ? numbers : typed;
}

function filterOf(filters) {
  const conditions = new Map();
  for (const [field, operator, value] of filters) {
    const condition = conditions.get(field) ?? {};
    if (operator === "is") (condition.in ??= []).push(value);
    else condition[operator] = value;
    conditions.set(field, condition);
  }
  const short = (tests) =>
    Object.keys(tests).length === 1 && tests.in?.length === 1 ? tests.in[0] : tests;
  return Object.fromEntries([...conditions].map(([field, tests]) => [field, short(tests)]));
}

/** A request replaces a collection's lists, so the query's pairs go out with the stored ones. */
export function pairRules(query, info) {
  const changed = PAIRS.filter((field) => query[field].length);
  return Object.fromEntries(changed.map((rule) => [rule, [...(info[rule] ?? []), ...query[rule]]]));
}

export function toRequest(query, info) {
  const values = (list) => (info.kind === "vector" ? list.map(vectorOf) : list);
  const rule = thresholdRule(info);
  const request = { collection: query.collection, elements: values(query.elements) };
  if (query.relation === "within") {
    request.relation = "within";
    if (query.assume.length) request.assume = values(query.assume);
  }
  if (query.max_missing && query.elements.length) request.max_missing = query.max_missing;
  if (rule && query.threshold !== null) request[rule] = query.threshold;
  if (query.words) request.match_words = query.words;
  if (query.closest) request.closest = true;
  if (query.exclude.length) request.exclude = values(query.exclude);
  if (query.filters.length) request.filter = filterOf(query.filters);
  return { ...request, ...pairRules(query, info), explain: true };
}

const HUES = [175, 55, 290, 240, 350, 130, 85, 320];

/** An element keeps its colour from its chip to its pairings and its row in the picture. */
export const hueAt = (place) => HUES[Math.max(place, 0) % HUES.length];

export function hueOf(query, element) {
  if (typeof element === "number") return hueAt(element);
  return hueAt(query.elements.findIndex((typed) => typed.trim().normalize() === element));
}
