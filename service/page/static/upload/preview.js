// How a file was understood, and what loading it does.

import { counted, h, note, number, shortened, text, written } from "../dom.js";

export const nounOf = ({ kind }) => (kind === "document" ? kind : "set");

function previewRow({ id, size, elements, metadata }, isDocument) {
  const isVectors = Array.isArray(elements[0]);
  const shown = isVectors ? [`${number(size)} × ${elements[0].length} numbers`] : elements;
  const more = isVectors ? 0 : size - elements.length;
  const fields = Object.entries(metadata).map(([name, value]) => `${name}: ${written(value)}`);
  const pills = h(
    "ul",
    { class: "pills" },
    shown.map((element) => h("li", { class: "pill tinted" }, text(shortened(element, 40)))),
    more > 0 && h("li", { class: "muted small" }, `and ${number(more)} more`),
  );
  return h(
    "tr",
    {},
    h("td", {}, text(shortened(id, 40))),
    h(
      "td",
      {},
      isDocument ? h("p", {}, text(shortened(elements[0], 120))) : pills,
      h("p", { class: "muted small" }, text(shortened(fields.join(" · "), 90))),
    ),
  );
}

export function previewOf({ files, kind, sets, first }) {
  const isDocument = kind === "document";
  const heading = `${isDocument ? "Text" : "Elements"} and metadata`;
  const rows = first.slice(0, 3).map((shown) => previewRow(shown, isDocument));
  return [
    h("p", {}, h("strong", {}, counted(sets, nounOf({ kind }))), ": ", files[0].description),
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, h("th", {}, "Id"), h("th", {}, heading))),
      h("tbody", {}, rows),
    ),
  ];
}

export function tally({ added, replaced, removed, kept }) {
  const counts = [`${number(added)} added`, `${number(replaced)} replaced`];
  if (removed) counts.push(`${number(removed)} removed`);
  if (kept) counts.push(`${number(kept)} kept as stored`);
  return counts.join(", ");
}

export function forecastOf(forecast, name) {
  const { first_id } = forecast;
  const numbering = first_id && ` The file has no ids, so its sets are numbered from ${first_id}.`;
  return h("p", {}, `In ${name} this would be ${tally(forecast)}.`, numbering);
}

/** What would be lost comes first. */
export function warningsOf({ warnings, faults, bad_rows }, doubts) {
  const leftOut = bad_rows > 0 ? [`${counted(bad_rows, "bad row")} will be left out.`] : [];
  const all = [...doubts, ...leftOut, ...faults, ...warnings];
  const heading = all.length > 1 && h("strong", { class: "small" }, `${all.length} warnings`);
  return [heading, all.map((warning) => note(warning))];
}
