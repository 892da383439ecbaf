// What a look at a collection suggests: queries to try, and the fields that can be filtered.

import { call, elementsLike, pathOf } from "./api.js";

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

const pathOfSets = (info, limit) => `${pathOf(info.name)}/sets?limit=${limit}`;

/** Each has a label, and the fields of the query that it stands for. */
async function examplesFor(info) {
  if (info.name === "demo-dishes") return FOR_THE_DEMO;
  if (info.kind !== "vector") {
    const commonest = await elementsLike(info.name, "", 6);
    return commonest.map(({ element }) => ({ label: element, elements: [element] }));
  }
  const { sets } = await call("GET", pathOfSets(info, 3));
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

/** The values that the first sets have in each field of their metadata. */
async function fieldsOf(info) {
  const everything = { collection: info.name, elements: [], limit: 200 };
  const fields = new Map();
  for (const { metadata } of (await call("POST", "containment/search", everything)).hits) {
    for (const [field, value] of Object.entries(metadata)) {
      if (!fields.has(field)) fields.set(field, new Set());
      for (const item of [value].flat().filter(isComparable)) fields.get(field).add(item);
    }
  }
  return fields;
}

export const isComparable = (value) =>
  ["string", "number", "boolean"].includes(typeof value) || Boolean(JSON.isRawJSON?.(value));

/** The page works without them, so a failure here is left for the search to report. */
export async function hintsFor(info) {
  const [examples, fields] = await Promise.all([
    examplesFor(info).catch(() => []),
    fieldsOf(info).catch(() => new Map()),
  ]);
  return { examples, fields };
}
