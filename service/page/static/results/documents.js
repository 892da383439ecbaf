// What is said of a search of documents as a whole. Nothing here makes the service judge.

import { counts } from "../api.js";
import { button, counted, h, link, number, rounded, state } from "../dom.js";
import { saveRule } from "../collection/rules.js";
import { askedChips, goesByVerdicts, isStrict } from "../query/query.js";
import { toCount } from "../query/request.js";
import { JUDGED_AT_ONCE, isMet } from "./verdicts.js";

const LOOSER_BY = 0.1;
const RANKED = { strict: false, max_missing: 0 };

const everyPoint = (query) => (askedChips(query).length > 1 ? "every point" : "this point");

const asMany = (query) =>
  query.max_missing ? `all but ${counted(query.max_missing, "point")}` : everyPoint(query);

/** How many documents pass the filters. */
export async function searchedCount(query, info, reply, signal) {
  if (!query.filters.length) return reply.stats.sets;
  const [{ total }] = await counts(
    [toCount({ ...query, elements: [], exclude: [] }, info)],
    signal,
  );
  return total;
}

/** `hits` are all those on show, and `reply` is the last page of them. */
export function documentSummary(hits, { total, next_cursor }, searched, { query, info }) {
  const all = [
    counted(searched, "document"),
    query.filters.length > 0 && ` that pass${searched === 1 ? "es" : ""} the filters`,
  ];
  const found = (label) => [h("strong", {}, label), " of ", all];
  const meet = (count) => (count === 1 ? "meets" : "meet");
  if (!query.elements.length && !query.exclude.length) return all;
  if (total !== null) return [found(number(total)), ", by likeness"];
  if (isStrict(query) && askedChips(query).length && goesByVerdicts(query, info)) {
    const least = next_cursor ? "At least " : "";
    return [found(least + number(hits.length)), ` ${meet(hits.length)} ${asMany(query)}`];
  }
  const meeting = hits.filter(({ points }) => points?.every(isMet)).length;
  const order = query.sort || !query.elements.length ? "first" : "closest";
  const met = ` ${number(meeting)} of them ${meet(meeting)} ${everyPoint(query)}`;
  return [
    found(hits.length ? `The ${order} ${number(hits.length)}` : "0"),
    meeting > 0 && [h("br"), met],
  ];
}

function takeSimilarityOff(app) {
  if (app.info.min_similarity === null) app.act({ threshold: null, closest: false });
  else saveRule("min_similarity", "no similarity", () => null, app, { threshold: null });
}

const offLabel = ({ min_similarity }) =>
  min_similarity === null ? "Take it off" : "Take it off the collection";

export function documentNotes(reply, searched, app) {
  const { query, info } = app;
  if (!goesByVerdicts(query, info)) {
    const said = "With a similarity, documents are found by likeness, not by what they say. ";
    return [[said, link(offLabel(info), () => takeSimilarityOff(app))]];
  }
  if (!reply.hits.length || !reply.warnings.some(({ code }) => code === "nothing_meets")) return [];
  const judged = query.judge ?? JUDGED_AT_ONCE;
  const isAll = searched <= judged || (!reply.next_cursor && reply.hits.length < judged);
  const subject = isAll ? "No document" : `None of the ${number(judged)} judged documents`;
  const lookOn = () => app.act({ strict: true, max_missing: 0 });
  return [
    [
      h("strong", {}, `${subject} meets ${everyPoint(query)}.`),
      !query.sort && " These come closest.",
      !isAll && [" ", link("Look through all the others", lookOn)],
    ],
  ];
}

export function noDocumentFound(searched, app) {
  const { query, info } = app;
  const change = (label, changes) => button(label, () => app.act(changes));
  if (!searched) {
    const remove = change("Remove the filters", { filters: [] });
    return state("The filters leave no document", "None of them was read.", remove);
  }
  const chips = askedChips(query);
  const similarity = query.threshold ?? info.min_similarity;
  const isCounted = chips.length > 0 && (isStrict(query) || similarity !== null);
  const missing = query.max_missing + 1;
  const ordinary = query.elements.map((chip) =>
    chip.role === "must" ? { ...chip, role: "plain" } : chip,
  );
  const isOnlyCounted = isCounted && !query.exclude.length;
  const title = isOnlyCounted ? `No document meets ${asMany(query)}` : "No document meets all this";
  return state(
    similarity === null ? title : "No document is similar enough",
    "Every document was considered. To find some, ask for a little less.",
    [
      isCounted && similarity === null && change("Show the closest", RANKED),
      isCounted &&
        missing < chips.length &&
        change(`Allow ${number(missing)} missing`, { max_missing: missing }),
      chips.some(({ role }) => role === "must") && change("Drop the musts", { elements: ordinary }),
      similarity > LOOSER_BY &&
        change("Match more loosely", { threshold: Number(rounded(similarity - LOOSER_BY)) }),
      query.filters.length > 0 && change("Remove the filters", { filters: [] }),
    ],
  );
}
