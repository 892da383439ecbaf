// Counts over all the matches. Each is the total that pressing it gives or, with a +, the gain.

import { counts } from "../api.js";
import { $, button, fill, h, number, same, shortened, text, written } from "../dom.js";
import { goesByVerdicts } from "../query/query.js";
import { ranksByDistance, toCount, totalsAfter } from "../query/request.js";
import { chipsWith } from "../query/typing.js";

const SHOWN_VALUES = 8;

const facet = (value, count, onPress, attributes) =>
  button(
    [
      text(shortened(written(value), 40)),
      count && [" ", h("span", { class: "count muted" }, count)],
    ],
    onPress,
    { class: "tag", ...attributes },
  );

/** What each change would add to the total, as it is shown: nothing, if it adds none. */
async function gainsAfter(changes, app, signal) {
  const [now, ...totals] = await totalsAfter([{}, ...changes], app, signal);
  return totals.map((total) => total > now && `+${number(total - now)}`);
}

const group = (title, facets) =>
  facets.length > 0 &&
  h(
    "div",
    { role: "group", "aria-label": title },
    h("h3", {}, text(title)),
    h("div", { class: "tags" }, facets),
  );

const isChoiceOf = (field) => (filter) => filter[0] === field && filter[1] === "is";

/** A field is counted without its own choices, since a second choice widens the first. */
function ofField(field, { query, info }) {
  const filters = query.filters.filter((filter) => !isChoiceOf(field)(filter));
  return {
    ...toCount({ ...query, filters }, info),
    facets: { metadata: [field], values: SHOWN_VALUES },
  };
}

async function fieldGroup(field, counted, app, signal) {
  const applied = app.query.filters;
  const choices = counted.map(({ value, count }) => {
    const filter = [field, "is", value];
    const others = applied.filter((one) => !same(one, filter));
    const isPressed = others.length < applied.length;
    return { value, count, filter, isPressed, filters: isPressed ? others : [...others, filter] };
  });
  const changes = choices.map(({ filters }) => ({ filters }));
  const shown = applied.some(isChoiceOf(field))
    ? await gainsAfter(changes, app, signal)
    : choices.map(({ count }) => number(count));
  const choice = ({ value, filter, isPressed }, place) =>
    facet(value, !isPressed && shown[place], () => app.change(changes[place]), {
      "aria-pressed": String(isPressed),
      "data-facet": JSON.stringify(filter),
    });
  return group(field, choices.map(choice));
}

/** The service counts spellings, but a search also finds their stand-ins, so each is tried. */
async function oftenWith(counted, app, signal) {
  // An ordinary element could be the one that is missing, and would narrow nothing.
  const role = app.query.max_missing ? "must" : "plain";
  const changes = counted.map(({ value }) => ({ elements: chipsWith([value], app, role) }));
  const totals = await totalsAfter(changes, app, signal);
  const offers = counted
    .map(({ value }, place) => ({ value, total: totals[place], change: changes[place] }))
    .sort((one, other) => other.total - one.total);
  const offer = ({ value, total, change }) =>
    facet(value, number(total), () => app.change(change), { title: "Add to the search" });
  return group("Often with", offers.map(offer));
}

async function oftenMissing(counted, app, signal) {
  const changes = counted.map(({ value }) => ({ elements: chipsWith([value], app) }));
  const gains = await gainsAfter(changes, app, signal);
  const offer = ({ value }, place) =>
    facet(value, gains[place], () => app.change(changes[place]), { title: "Add to the search" });
  return group("Most often missing", counted.map(offer));
}

async function groupsFor(app, signal) {
  const { query, info } = app;
  if (ranksByDistance(query, info)) return [];
  const fields = (await app.hints).facets;
  const [counted, elementGroup] =
    query.relation === "within" ? ["missing", oftenMissing] : ["elements", oftenWith];
  const ofElements = { ...toCount(query, info), facets: { [counted]: SHOWN_VALUES } };
  const requests = fields.map((field) => ofField(field, app));
  const replies = await counts(info.metric ? requests : [...requests, ofElements], signal);
  const groups = await Promise.all([
    ...fields.map((field, at) =>
      fieldGroup(field, replies[at].facets.metadata[field], app, signal),
    ),
    !info.metric && elementGroup(replies.at(-1).facets[counted], app, signal),
  ]);
  return groups.filter(Boolean);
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
