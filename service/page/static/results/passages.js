// The sentences of a document that cover the query's points, with the covering words marked.

import { h, text } from "../dom.js";
import { hueOf } from "../query/query.js";

function quotation({ query, stored, sentence, distance }, app) {
  const start = sentence.indexOf(stored);
  const hue = { "--hue": hueOf(app.query, query) };
  return h(
    "li",
    {},
    h(
      "span",
      { class: "pill tinted", ...hue },
      text(query),
      h("span", { class: "closeness", title: "Cosine similarity" }, (1 - distance).toFixed(2)),
    ),
    " ",
    h(
      "bdi",
      {},
      sentence.slice(0, start),
      h("mark", { class: "tinted", ...hue }, stored),
      sentence.slice(start + stored.length),
    ),
  );
}

export const quotations = (hit, app) =>
  h(
    "ul",
    { class: "passages", "aria-label": "Covering passages" },
    hit.matches.map((match) => quotation(match, app)),
  );
