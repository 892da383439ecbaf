// Counts over all the matches, each of which narrows the search when it is pressed.

import { counts } from "../api.js";
import { $, button, fill, h, number, same, shortened, text, written } from "../dom.js";
import { goesByVerdicts } from "../query/query.js";
import { ranksByDistance, toCount, toRequest } from "../query/request.js";

const SHOWN_VALUES = 8;

/** A field is counted without its own choices, since a second choice widens the first. */
function ofField(field, query, info) {
  const filters = query.filters.filter(([name, operator]) => name !== field || operator !== "is");
  return {
    ...toCount({ ...query, filters }, info),
    facets: { metadata: [field], values: SHOWN_VALUES },
  };
}

function facet({ value, count }, onPress, attributes) {
  const label = [
    text(shortened(written(value), 40)),
    " ",
    h("span", { class: "muted" }, number(count)),
  ];
  return button(label, onPress, { class: "tag", ...attributes });
}

const group = (title, facets) =>
  facets.length > 0 &&
  h(
    "div",
    { role: "group", "aria-label": title },
    h("h3", {}, text(title)),
    h("div", { class: "tags" }, facets),
  );

function fieldGroup(field, counted, app) {
  const choice = (entry) => {
    const filter = [field, "is", entry.value];
    const others = app.query.filters.filter((applied) => !same(applied, filter));
    const isPressed = others.length < app.query.filters.length;
    const toggle = () => app.change({ filters: isPressed ? others : [...others, filter] });
    return facet(entry, toggle, {
      "aria-pressed": String(isPressed),
      "data-facet": JSON.stringify(filter),
    });
  };
  return group(field, counted.map(choice));
}

async function groupsFor(app, signal) {
  const { query, info } = app;
  if (ranksByDistance(query, info)) return [];
  const fields = (await app.hints).facets;
  const [title, counted] =
    query.relation === "within" ? ["Most often missing", "missing"] : ["Often with", "elements"];
  const ofElements = { ...toRequest(query, info), facets: { [counted]: SHOWN_VALUES } };
  const requests = fields.map((field) => ofField(field, query, info));
  const replies = await counts(info.metric ? requests : [...requests, ofElements], signal);
  const addable = (entry) =>
    facet(entry, () => app.add(entry.value), { title: "Add to the search" });
  return [
    ...fields.map((field, place) => fieldGroup(field, replies[place].facets.metadata[field], app)),
    group(title, replies[fields.length]?.facets[counted].map(addable) ?? []),
  ].filter(Boolean);
}

/** They come after the hits, which must not wait for them or fail with them. */
export async function showFacets(app, signal) {
  const groups = await groupsFor(app, signal).catch(() => []);
  if (signal.aborted) return;
  const focused =
    $("facet-groups").contains(document.activeElement) && document.activeElement.dataset;
  const isJudged = goesByVerdicts(app.query, app.info); // Then verdicts are not counted.
  fill($("facets-title"), isJudged ? "Documents to search among" : "Among the matches");
  fill($("facet-groups"), groups);
  $("facets").hidden = !groups.length;
  $("facets").setAttribute("aria-busy", "false");
  if (!focused) return;
  const again = [...$("facet-groups").querySelectorAll("[data-facet]")];
  (again.find(({ dataset }) => dataset.facet === focused.facet) ?? $("summary")).focus({
    preventScroll: true,
  });
}
