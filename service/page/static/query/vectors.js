// Vectors as they are typed and shown. The query keeps each as the text of its numbers.

import { rounded } from "../dom.js";

const SHOWN_NUMBERS = 3;
const BRACKETED = /[([]([^()[\]]*)[)\]]/g;

/** Numbers with or without brackets. Anything else stays text, for the service to refuse. */
export function vectorOf(typed) {
  const numbers = typed
    .split(/[\s,;()[\]]+/)
    .filter(Boolean)
    .map(Number);
  return numbers.length && numbers.every(Number.isFinite) ? numbers : typed;
}

/** One vector in each pair of brackets, on each line, or between semicolons. */
export function vectorsIn(typed, dim) {
  const isAllInBrackets = /^[\s,;()[\]]*$/.test(typed.replace(BRACKETED, ""));
  if (isAllInBrackets) return [...typed.matchAll(BRACKETED)].map(([, inside]) => inside);
  return typed.split(/[\r\n]+/).flatMap((line) => {
    const parts = line.split(";").filter((part) => part.trim());
    return parts.every((part) => vectorOf(part).length === dim) ? parts : [line];
  });
}

export function coordinates(vector) {
  const more = vector.length > SHOWN_NUMBERS ? ", …" : "";
  const short = (value) => (Math.abs(value) < 100 ? rounded(value) : Number(value.toFixed(1)));
  return `(${vector.slice(0, SHOWN_NUMBERS).map(short).join(", ")}${more})`;
}

/** What to show for a value of the query, in a collection of any kind. */
export function labelOf(typed, info) {
  const vector = info.kind === "vector" && vectorOf(typed);
  return Array.isArray(vector) ? coordinates(vector) : typed;
}

export const labelOfChip = ({ values }, info) =>
  values.map((typed) => labelOf(typed, info)).join(" or ");
