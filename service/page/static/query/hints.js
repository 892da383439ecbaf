// What a look at a collection suggests: queries to try, and the fields to sort and count by.

import { elementsLike, get, pathOf, search } from "../api.js";
import { chipOf } from "./query.js";

const SAMPLED_SETS = 200;
const MOST_FACETS = 4;
const FOR_THE_DEMO = [
  { label: "tomatos, mozzarella cheese", elements: ["tomatos", "mozzarella cheese"] },
  { label: "chicken, soya sauce", elements: ["chicken", "soya sauce"] },
  { label: "scallion", elements: ["scallion"] },
  {
    label: "what is in my fridge",
    elements: ["eggs", "flour", "milk", "butter", "sugar", "potatoes", "onion"],
    relation: "within",
    max_missing: 1,
    assume: ["salt", "water"],
  },
];

// The first are names, which need no model.
const FOR_THE_JOBS = [
  ["Python", "SQL", "German"],
  ["remote work", "no night shifts"],
  ["pay over 45,000 euros"],
].map((elements) => ({ label: elements.join(" + "), elements }));

/** Each has a label, and the fields of the query that it stands for. */
async function examplesFor(info) {
  if (info.name === "demo-dishes") return FOR_THE_DEMO;
  if (info.kind === "document") return info.name === "demo-jobs" ? FOR_THE_JOBS : [];
  if (info.kind !== "vector") {
    const commonest = await elementsLike(info.name, "", 6);
    return commonest.map(({ element }) => ({ label: element, elements: [element] }));
  }
  const { sets } = await get(`${pathOf(info.name)}/sets`, { limit: 3 });
  const short = (value) =>
    [7, 8, 9]
      .map((digits) => Number(value.toPrecision(digits)))
      .find((rounded) => info.dtype === "float32" && Math.fround(rounded) === value) ?? value;
  return sets
    .filter(({ elements }) => elements.length)
    .map(({ id, elements }) => ({
      label: `part of set ${id}`,
      elements: elements.slice(0, info.dim > 8 ? 2 : 6).map((point) => point.map(short).join(",")),
    }));
}

/** The values that the first sets have in each field of their metadata, repeats included. */
async function sampleOf(info) {
  const { hits } = await search({ collection: info.name, elements: [], limit: SAMPLED_SETS });
  const entries = hits.flatMap(({ metadata }) => Object.entries(metadata));
  const valuesIn = ([, value]) => [value].flat().filter(isComparable);
  return [...Map.groupBy(entries, ([field]) => field)]
    .map(([field, held]) => ({ field, values: held.flatMap(valuesIn) }))
    .filter(({ values }) => values.length);
}

export const isComparable = (value) =>
  ["string", "number", "boolean"].includes(typeof value) || Boolean(JSON.isRawJSON?.(value));

/** Counting a field is of use where its values recur, as those of a name or a price do not. */
function recurs({ values }) {
  const distinct = new Set(values).size;
  const isCategory = values.some((value) => typeof value !== "number");
  return distinct <= (isCategory ? values.length * 0.6 : Math.min(values.length / 2, 12));
}

/** The page works without them, so a failure here is left for the search to report. */
export async function hintsFor(info) {
  const [examples, sample] = await Promise.all([
    examplesFor(info).catch(() => []),
    sampleOf(info).catch(() => []),
  ]);
  return {
    examples: examples.map((example) => ({ ...example, elements: example.elements.map(chipOf) })),
    fields: sample.map(({ field }) => field),
    facets: sample
      .filter(recurs)
      .slice(0, MOST_FACETS)
      .map(({ field }) => field),
  };
}
