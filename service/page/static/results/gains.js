// What one change to the query would gain. Each number is exactly how many more sets it finds.

import { counts } from "../api.js";
import { button, h, number, shortened, text } from "../dom.js";
import { askedChips, chipOf, goesByVerdicts } from "../query/query.js";
import { toRequest, totalsAfter } from "../query/request.js";
import { labelOfChip } from "../query/vectors.js";

const MOST_TRIED = 8;
const MOST_SHOWN = 5;

async function additions({ query, info }, signal) {
  if (info.metric || !query.elements.length) return [];
  const request = { ...toRequest(query, info), facets: { gains: MOST_SHOWN, distinct: true } };
  const [{ facets }] = await counts([request], signal);
  return facets.gains.map(({ value, count }) => ({
    label: value,
    elements: [...query.elements, chipOf(value)],
    gain: count,
  }));
}

async function omissions(reply, { query, info }, signal) {
  const chips = askedChips(query);
  if (reply.next_cursor || chips.length < 2 || chips.length > MOST_TRIED) return [];
  const changes = chips.map((chip) => ({ elements: query.elements.filter((one) => one !== chip) }));
  const totals = await totalsAfter(changes, { query, info }, signal);
  return chips
    .map((chip, place) => ({
      label: labelOfChip(chip, info),
      ...changes[place],
      gain: totals[place] - reply.total,
    }))
    .filter(({ gain }) => gain > 0)
    .sort((one, other) => other.gain - one.gain)
    .slice(0, MOST_SHOWN);
}

/** The best changes first, each with its `gain`. */
export async function gainsFor(reply, app, signal) {
  if (app.query.closest || goesByVerdicts(app.query, app.info)) return [];
  return app.query.relation === "within" ? additions(app, signal) : omissions(reply, app, signal);
}

export function gainsRow(gains, app) {
  const verb = app.query.relation === "within" ? "Add" : "Drop";
  const offer = ({ label, elements, gain }) =>
    button(
      [text(shortened(label, 40)), " ", h("strong", {}, `+${number(gain)}`)],
      () => app.act({ elements }),
      {
        class: "idea",
        "aria-label": `${verb} ${label} to get ${number(gain)} more`,
      },
    );
  const caption = h("span", { class: "muted small" }, `${verb} one thing to get more`);
  return gains.length > 0 && [caption, gains.map(offer)];
}
