// How a file was understood, and what loading it does.

import { counted, h, note, number, shortened, text, written } from "../dom.js";

function previewRow({ id, size, elements, metadata }) {
  const isVectors = Array.isArray(elements[0]);
  const shown = isVectors ? [`${number(size)} × ${elements[0].length} numbers`] : elements;
  const more = isVectors ? 0 : size - elements.length;
  const fields = Object.entries(metadata).map(([name, value]) => `${name}: ${written(value)}`);
  return h(
    "tr",
    {},
    h("td", {}, text(shortened(id, 40))),
    h(
      "td",
      {},
      h(
        "ul",
        { class: "pills" },
        shown.map((element) => h("li", { class: "pill tinted" }, text(shortened(element, 40)))),
        more > 0 && h("li", { class: "muted small" }, `and ${number(more)} more`),
      ),
      h("p", { class: "muted small" }, text(shortened(fields.join(" · "), 90))),
    ),
  );
}

export function previewOf({ files, sets, first, warnings, faults, bad_rows }) {
  const leftOut = bad_rows > 0 && `${counted(bad_rows, "bad row")} will be left out.`;
  return [
    h("p", {}, h("strong", {}, counted(sets, "set")), ": ", files[0].description),
    [...warnings, leftOut, ...faults].map((remark) => remark && note(remark)),
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, h("th", {}, "Id"), h("th", {}, "Elements and metadata"))),
      h("tbody", {}, first.slice(0, 3).map(previewRow)),
    ),
  ];
}

export function tally({ added, replaced, removed }) {
  return `${number(added)} added, ${number(replaced)} replaced${removed ? `, ${number(removed)} removed` : ""}`;
}

export function forecastOf(outcome, name) {
  const { replaced, removed, first_id } = outcome;
  const numbering = first_id && ` The file has no ids, so its sets are numbered from ${first_id}.`;
  const said = [`In ${name} this would be ${tally(outcome)}.`, numbering];
  return replaced || removed ? note(said) : h("p", {}, said);
}
