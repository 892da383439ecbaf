// What typed text stands for: its elements, and the stored ones that it may be the start of.

import { elementsLike, search } from "../api.js";
import { knowsFood } from "./diets.js";
import { askedChips, keyOf } from "./query.js";
import { vectorsIn } from "./vectors.js";

const SUGGESTIONS = 7;
const SEPARATOR = /(?<!\d),|,(?!\d)/; // a comma, but not the one in 1,000
export const ALIKE = 0.5; // a similarity that is worth showing

const like = (typed, info, signal) =>
  elementsLike(info.name, typed, SUGGESTIONS, signal).catch(() => []);

/** Commas separate elements, unless the whole is in quotes or is a stored element. */
export async function elementsIn(typed, info) {
  if (info.kind === "vector") return vectorsIn(typed, info.dim);
  // A point is often a sentence, so only the end of a line ends it.
  if (info.kind === "document") return typed.replace(/^"([^"]+)"$/, "$1").split(/[\r\n]+/);
  if (/[\r\n\t]/.test(typed)) return typed.split(/[\r\n\t]+/);
  if (/^"[^"]+"$/.test(typed)) return [typed.slice(1, -1)];
  if (!SEPARATOR.test(typed)) return [typed];
  return (await isStored(typed, info)) ? [typed] : typed.split(SEPARATOR);
}

async function isStored(typed, info) {
  const isTyped = ({ element }) => element.toLowerCase() === typed.toLowerCase();
  return (await like(typed, info)).some(isTyped);
}

/**
 * The `elements`, `exclude` and `diet` that the service reads in a text. `field` is "ask" for a
 * sentence, or "exclude". Null if the text is to stand as it was typed.
 */
export async function sentenceIn(typed, field, info) {
  if (info.kind !== "text" || !typed || /^".*"$|[\r\n\t]/.test(typed)) return null;
  if (!knowsFood(info) && !/[\s-]/.test(typed)) return null; // It spares a request.
  const asked = field === "ask" ? { ask: typed } : { elements: [], exclude: [typed] };
  const reply = await search({ collection: info.name, limit: 0, ...asked }).catch(() => null);
  if (!reply) return null;
  const { elements, exclude, diet } = reply.read_as;
  if (field === "exclude") return exclude[0] === typed && !diet.length ? null : reply.read_as;
  const listed = elements.flatMap((element) => element.any_of ?? element);
  const isMore = exclude.length + diet.length > 0 || listed.length > typed.split(SEPARATOR).length;
  const isRead =
    (isMore || (knowsFood(info) && listed[0] !== typed)) && !(await isStored(typed, info));
  return isRead ? reply.read_as : null;
}

/** Those of the elements that add something to the held ones. */
export function newAmong(elements, held, info) {
  const seen = new Set(held.map((element) => keyOf(element, info)));
  const isNew = (element) => !seen.has(keyOf(element, info)) && seen.add(keyOf(element, info));
  const given = elements.map((typed) => typed.trim()).filter(Boolean);
  return info.multiset ? given : given.filter(isNew);
}

/** The query's chips, once it asks for these elements too. One that was only preferred gives way. */
export function chipsWith(elements, { query, info }, role = "plain") {
  const asked = askedChips(query);
  const alone = ({ values }) => (values.length === 1 ? values : []);
  const added = newAmong(elements, asked.flatMap(alone), info);
  const isAdded = (value) => added.some((one) => keyOf(one, info) === keyOf(value, info));
  return [
    ...query.elements.filter((chip) => asked.includes(chip) || !alone(chip).some(isAdded)),
    ...added.map((value) => ({ values: [value], role })),
  ];
}

const completing = (typed) => (suggestion) =>
  ` ${suggestion.element}`.toLowerCase().includes(` ${typed}`.toLowerCase());

function ordered(found, typed) {
  const completes = completing(typed);
  const starting = found.filter(completes).sort((one, other) => other.count - one.count);
  // The meaning of half a word is noise, unless nothing better is on offer.
  const isAlike = ({ similarity }) =>
    !starting.length || similarity === null || similarity >= ALIKE;
  return [
    ...starting,
    ...found.filter((suggestion) => !completes(suggestion) && isAlike(suggestion)),
  ];
}

/** For the last element that was typed. Each has the `elements` that choosing it adds. */
export async function suggestionsFor(typed, info, signal) {
  if (info.metric) return []; // Vectors and documents share no elements.
  const earlier = typed.split(SEPARATOR);
  const last = earlier.pop().trim();
  const [forLast, forWhole] = await Promise.all([
    like(last, info, signal),
    earlier.length ? like(typed, info, signal) : [],
  ]);
  const after = (before) => (found) => ({ ...found, elements: [...before, found.element] });
  return [
    ...forWhole.filter(completing(typed)).map(after([])),
    ...ordered(forLast, last).map(after(earlier)),
  ].slice(0, SUGGESTIONS);
}
