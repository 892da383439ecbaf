// The row that adds a filter, and offers the fields and values that the collection has.

import { counts, get, parsed } from "../api.js";
import { $, fill, h, options, written } from "../dom.js";
import { isComparable } from "./hints.js";
import { onLeaving } from "./leaving.js";
import { OPERATORS } from "./query.js";

const OFFERED_VALUES = 200;

/** A filter matches only values of its own type, so follow the field's. Quotes force a string. */
function typedValue(typed, seen) {
  const holdsStrings = seen.length > 0 && seen.every((value) => typeof value === "string");
  if (holdsStrings && !/^".*"$/.test(typed)) return typed;
  try {
    return isComparable(parsed(typed)) ? parsed(typed) : typed;
  } catch {
    return typed;
  }
}

/** The commonest. Filters work without these offers, so a failure is left to the search. */
async function valuesOf(collection, field) {
  const facets = { metadata: [field], values: OFFERED_VALUES };
  const [reply] = await counts([{ collection, elements: [], facets }]).catch(() => []);
  return reply?.facets.metadata[field].map(({ value }) => value) ?? [];
}

const offer = (list, values) =>
  fill(
    list,
    values.map((value) => h("option", { value: written(value) })),
  );

export function wireFilter(app) {
  const typed = (id) => $(id).value.trim();
  const apply = async () => {
    const [field, operator, value] = ["filter-field", "filter-operator", "filter-value"].map(typed);
    if (!field || !value) return;
    $("filter-field").value = $("filter-value").value = "";
    app.filter(field, operator, typedValue(value, await valuesOf(app.query.collection, field)));
  };
  fill($("filter-operator"), options(OPERATORS));
  $("filter-field").addEventListener("focus", async () => {
    const { collection } = app.query;
    const { fields } = await get("page/fields", { collection }).catch(() => ({ fields: [] }));
    offer($("filter-fields"), fields);
  });
  $("filter-value").addEventListener("focus", async () => {
    const field = typed("filter-field");
    offer($("filter-values"), field ? await valuesOf(app.query.collection, field) : []);
  });
  $("filter").addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  onLeaving($("filter"), apply);
}
