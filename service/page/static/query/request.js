// From the query to a search request, and from a saved request back to a query.

import { counts } from "../api.js";
import {
  askedChips,
  blank,
  goesByVerdicts,
  keyOf,
  preferredChips,
  thresholdRule,
} from "./query.js";
import { vectorOf } from "./vectors.js";

const ANY_NUMBER = 1e9; // the greatest max_missing
const BOUNDS = ["gte", "gt", "lte", "lt"];
const LISTED = { is: "in", not: "nin" };

function filterOf(filters) {
  const conditions = new Map();
  for (const [field, operator, value] of filters) {
    const condition = conditions.get(field) ?? {};
    if (operator in LISTED) (condition[LISTED[operator]] ??= []).push(value);
    else condition[operator] = value;
    conditions.set(field, condition);
  }
  const short = (tests) =>
    Object.keys(tests).length === 1 && tests.in?.length === 1 ? tests.in[0] : tests;
  return Object.fromEntries([...conditions].map(([field, tests]) => [field, short(tests)]));
}

/** A request replaces a collection's lists, so the query's pairs go out with the stored ones. */
function pairRules({ never_match, aliases }, info) {
  const pairKey = (pair) => JSON.stringify(pair.map((name) => keyOf(name, info)).sort());
  const allowed = new Set(aliases.map(pairKey));
  const stored = info.never_match ?? [];
  // A veto outweighs an alias, so the query's alias has to lift a stored one.
  const kept = stored.filter((pair) => !allowed.has(pairKey(pair)));
  const rules = {};
  if (aliases.length) rules.aliases = [...(info.aliases ?? []), ...aliases];
  if (never_match.length || kept.length < stored.length)
    rules.never_match = [...kept, ...never_match];
  return rules;
}

/** Of what one has, the closest sets are those that lack the least. Milk is not nearly sugar. */
export const ranksByDistance = ({ closest, relation }, { kind }) =>
  closest && (relation === "contains" || kind === "vector");

export function toRequest(query, info) {
  const valueOf = (typed) => (info.kind === "vector" ? vectorOf(typed) : typed);
  const elementOf = ({ values, role }) => {
    if (values.length === 1 && role !== "must") return valueOf(values[0]);
    const choice =
      values.length > 1 ? { any_of: values.map(valueOf) } : { value: valueOf(values[0]) };
    return role === "must" ? { ...choice, required: true } : choice;
  };
  const request = { collection: query.collection, elements: askedChips(query).map(elementOf) };
  if (query.relation === "within") {
    request.relation = "within";
    if (query.assume.length) request.assume = query.assume.map(valueOf);
  }
  if (query.max_missing && request.elements.length) request.max_missing = query.max_missing;
  if (info.kind === "document" && request.elements.length) {
    if (query.strict) request.max_missing = query.max_missing;
    if (query.judge !== null) request.judge = query.judge;
  }
  if (ranksByDistance(query, info)) {
    request.closest = true;
  } else {
    const preferred = preferredChips(query);
    if (query.closest) request.max_missing = ANY_NUMBER;
    if (preferred.length) request.prefer = preferred.map(elementOf);
    if (query.sort) request.sort = query.sort;
  }
  const rule = thresholdRule(info);
  if (rule && query.threshold !== null) request[rule] = query.threshold;
  if (query.words) request.match_words = query.words;
  if (query.exclude.length) request.exclude = query.exclude.map(valueOf);
  if (query.diet.length) request.diet = query.diet;
  if (query.filters.length) request.filter = filterOf(query.filters);
  return { ...request, ...pairRules(query, info) };
}

/** A request whose matches are quick to count. Verdicts are not, so it leaves those out. */
export function toCount(query, info) {
  if (info.kind !== "document") return toRequest(query, info);
  // A ranking has no total, and a similarity makes it a search that has one.
  const filtersAlone = { ...blank(info.name), filters: query.filters, threshold: 1 };
  const counted = goesByVerdicts(query, info) ? filtersAlone : { ...query, closest: false };
  return { ...toRequest(counted, info), judge: 0 };
}

/** The total of the search after each of these changes to the query. Null for a ranking. */
export async function totalsAfter(changes, { query, info }, signal) {
  const requests = changes.map((change) => toCount({ ...query, ...change }, info));
  return (await counts(requests, signal)).map(({ total }) => total);
}

/** A saved request holds something that the page has no control for. */
class Unshowable extends Error {}

function refuseAny(rest) {
  if (Object.values(rest).some((value) => value !== null)) throw new Unshowable();
}

const isObject = (value) => value?.constructor === Object && !JSON.isRawJSON?.(value);

function typedOf(value) {
  if (isObject(value)) throw new Unshowable();
  return [value]
    .flat()
    .map((part) => part.rawJSON ?? part)
    .join(",");
}

function chipFrom(element, role) {
  const { value, any_of, required, ...rest } = isObject(element) ? element : { value: element };
  refuseAny(rest);
  return { values: (any_of ?? [value]).map(typedOf), role: required ? "must" : role };
}

function chipsFrom(elements, prefer, within) {
  const chips = elements.map((element) => chipFrom(element, "plain"));
  for (const preferred of prefer.map((element) => chipFrom(element, "prefer"))) {
    const isIt = ({ values, role }) => role === "plain" && `${values}` === `${preferred.values}`;
    const place = within ? chips.findIndex(isIt) : chips.length;
    if (place < 0) throw new Unshowable();
    chips[place] = preferred;
  }
  return chips;
}

function filtersFrom([field, condition]) {
  if (Array.isArray(condition)) throw new Unshowable();
  return Object.entries(isObject(condition) ? condition : { in: [condition] }).flatMap(
    ([test, operand]) => {
      if (BOUNDS.includes(test)) return [[field, test, operand]];
      const operator = { in: "is", nin: "not", ne: "not" }[test];
      const values = [operand].flat();
      if (!operator || !values.length || isObject(operand)) throw new Unshowable();
      return values.map((value) => [field, operator, value]);
    },
  );
}

/** The query that finds what a saved request does, or null if the page cannot show one. */
export function fromRequest(request, info) {
  const { elements, prefer, assume, exclude, relation, max_missing, filter, sort, ...others } =
    request;
  const { [thresholdRule(info)]: threshold, match_words, diet, judge, ...unshown } = others;
  const { limit, explain, facets, include_elements, ...rest } = unshown; // These change no match.
  try {
    refuseAny(rest);
    if (info.kind === "document" && relation === "within") throw new Unshowable();
    return {
      ...blank(info.name),
      relation: relation ?? "contains",
      elements: chipsFrom(elements ?? [], prefer ?? [], relation === "within"),
      assume: (assume ?? []).map(typedOf),
      exclude: (exclude ?? []).map(typedOf),
      diet: diet ?? [],
      max_missing: max_missing ?? 0,
      strict: info.kind === "document" && max_missing === 0,
      judge: judge ?? null,
      threshold: threshold ?? null,
      words: match_words ?? null,
      sort: sort ?? null,
      filters: Object.entries(filter ?? {}).flatMap(filtersFrom),
    };
  } catch (error) {
    if (error instanceof Unshowable) return null;
    throw error;
  }
}
