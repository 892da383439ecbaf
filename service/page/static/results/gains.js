// What one change to the query would gain. Each number is the total of a search of its own.

import { counts } from "../api.js";
import { button, h, number, shortened, text } from "../dom.js";
import { askedChips, chipOf, goesByVerdicts } from "../query/query.js";
import { toCount, toRequest } from "../query/request.js";
import { labelOfChip } from "../query/vectors.js";

const MOST_TRIED = 8;
const MOST_SHOWN = 5;

/** What the sets that just fail to match lack most often. */
async function additions(query, info, signal) {
  if (info.metric || !query.elements.length) return [];
  const nearly = {
    max_missing: query.max_missing + 1,
    min_overlap: 0,
    facets: { missing: MOST_TRIED },
  };
  const [{ facets }] = await counts([{ ...toRequest(query, info), ...nearly }], signal);
  return facets.missing.map(({ value }) => ({
    label: value,
    elements: [...query.elements, chipOf(value)],
  }));
}

function omissions(query, info, reply) {
  const chips = askedChips(query);
  if (reply.next_cursor || chips.length < 2 || chips.length > MOST_TRIED) return [];
  const without = (chip) => query.elements.filter((other) => other !== chip);
  return chips.map((chip) => ({ label: labelOfChip(chip, info), elements: without(chip) }));
}

/** The best changes first, each with its `gain`. */
export async function gainsFor(query, info, reply, signal) {
  if (query.closest || goesByVerdicts(query, info)) return [];
  const within = query.relation === "within";
  const changes = within ? await additions(query, info, signal) : omissions(query, info, reply);
  const replies = await counts(
    changes.map(({ elements }) => toCount({ ...query, elements }, info)),
    signal,
  );
  return changes
    .map((change, place) => ({ ...change, gain: replies[place].total - reply.total }))
    .filter(({ gain }) => gain > 0)
    .sort((one, other) => other.gain - one.gain)
    .slice(0, MOST_SHOWN);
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
