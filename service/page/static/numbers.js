// Numbers as people type them. What cannot be read is refused with a RangeError that says why.

/** With a decimal point or a decimal comma. "1,000" could be either, and so is NaN. */
export function numberOf(typed) {
  const isUnclear = /^\s*([1-9]\d{0,2},\d{3})?\s*$/.test(typed);
  return isUnclear ? NaN : Number(typed.replace(",", "."));
}

function checked(value, isValid, typed, wanted) {
  if (isValid) return value;
  throw new RangeError(`“${typed}” is not applied. Type ${wanted}.`);
}

/** 75 and 75% are 0.75. */
function similarityOf(typed) {
  const given = numberOf(typed.replace(/%\s*$/, ""));
  const value = typed.includes("%") || given >= 10 ? Number((given / 100).toPrecision(12)) : given;
  return checked(value, Math.abs(value) <= 1, typed, "a similarity of at most 1, such as 0.75");
}

export function distanceOf(typed) {
  const value = numberOf(typed);
  return checked(value, value >= 0 && value <= 1e18, typed, "a distance such as 0.5 or 1200");
}

export function countOf(typed) {
  const value = numberOf(typed);
  const isValid = Number.isInteger(value) && value >= 0 && value <= 1e9;
  return checked(value, isValid, typed, "a whole number, 0 or more");
}

export const THRESHOLDS = {
  min_similarity: { label: "Similarity at least", read: similarityOf },
  max_distance: { label: "Distance at most", read: distanceOf },
};

/** Documents need none, so for them an empty box is null. */
export const thresholdOf = (typed, rule, { kind }) =>
  kind === "document" && !typed.trim() ? null : THRESHOLDS[rule].read(typed);
