// What to say when a search has no hits, and what to try instead.

import { button, counted, number, rounded, state } from "../dom.js";
import { askedChips, thresholdRule } from "../query/query.js";
import { totalsAfter } from "../query/request.js";

// No remedy touches an exclusion or a diet, which may be there for an allergy.
const UNFILTERED = { filters: [] };

/** How many sets would match but for the filters, if those left none. */
export async function hiddenByFilters(reply, app, signal) {
  if (reply.hits.length || !app.query.filters.length) return 0;
  const [total] = await totalsAfter([UNFILTERED], app, signal);
  return total ?? 0;
}

function titleFor({ excluded }, { relation, filters, exclude, diet }) {
  if (excluded?.length) return "Every match holds something that you leave out";
  if (filters.length + exclude.length + diet.length) return "No set matches all this";
  return relation === "within" ? "No set can be made from these" : "No set contains all of these";
}

function empty(app) {
  const add = button("Add a file", () => app.upload(), { class: "primary" });
  const detail =
    "Add a file, or insert sets from code. If a load is under way, they will show here.";
  return state("This collection has no sets yet", detail, add);
}

export function nothingFound(reply, hidden, app) {
  const { query, info } = app;
  const change = (label, changes) => button(label, () => app.act(changes));
  const within = query.relation === "within";
  const asked = askedChips(query).length;
  if (!reply.stats.sets) return empty(app);
  if (within && !asked)
    return state("Add what you have", "You will see the sets that need nothing else.");
  if (hidden) {
    const detail = `Without them, ${counted(hidden, "set")} would match.`;
    return state("The filters leave no set", detail, change("Remove the filters", UNFILTERED));
  }
  const rule = thresholdRule(info);
  const threshold = query.threshold ?? info[rule];
  const looser = rule === "max_distance" ? threshold * 2 : Math.max(threshold - 0.1, -1);
  const missing = query.max_missing + 1;
  return state(
    titleFor(reply, query),
    "Every set was considered. To find some, ask for a little less.",
    [
      (within || missing < asked) &&
        change(`Allow ${number(missing)} missing`, { max_missing: missing }),
      asked > 0 &&
        rule &&
        looser !== threshold &&
        change("Match more loosely", { threshold: Number(rounded(looser)) }),
      asked > 0 && !query.closest && change("Show the closest", { closest: true }),
    ],
  );
}
