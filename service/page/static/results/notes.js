// Why a search found what it did: what in it can have had no effect, and what rules bear on it.

import { call, elementsLike } from "../api.js";
import { describeRule, editRules } from "../collection/rule-edits.js";
import {
  counted,
  joined,
  link,
  note,
  number,
  quoted,
  same,
  shortened,
  text,
  written,
} from "../dom.js";
import { attempt } from "../prompts.js";
import { OPERATORS, keyOf } from "../query/query.js";
import { ranksByDistance } from "../query/request.js";
import { inPageWords } from "../wording.js";

const MOST_OF_A_SORT = 4;
const MOST_EXCLUDED = 12;

/** The first few. Where no element is spelt nearly so, one may have it as a word. */
export function withNearest(unknown, collection, signal) {
  const completed = async ({ element, nearest }) => ({
    element,
    nearest: nearest ?? (await elementsLike(collection, element, 1, signal))[0]?.element,
  });
  return Promise.all((unknown ?? []).slice(0, MOST_OF_A_SORT).map(completed));
}

/** The exclusions and filters that no set answers to, each with what sets do have. */
export async function doubtsAbout(request, signal) {
  if (!request.exclude && !request.filter) return null;
  return call("POST", "page/doubts", request, signal);
}

const offer = (label, app, changes) => [" ", link(label, () => app.act(changes))];

function aboutUnknown({ element, nearest }, app) {
  const swap = (typed) => (typed.trim().normalize() === element ? nearest : typed);
  const elements = app.query.elements.map((chip) => ({ ...chip, values: chip.values.map(swap) }));
  return [
    ["No set has ", quoted(element), "."],
    nearest && [
      [" The nearest is ", quoted(nearest), "."],
      offer("Search for that", app, { elements }),
      [" ", link("They mean the same", () => app.overrule("aliases", element, nearest))],
    ],
  ];
}

/** Those that the request still has, and that name one of its elements. */
function savedVetoes(request, { query, info }) {
  const staples = query.relation === "within" ? query.assume : [];
  const typed = [...query.elements.flatMap(({ values }) => values), ...staples];
  const asked = new Set(typed.map((element) => keyOf(element, info)));
  return (info.never_match ?? [])
    .filter((pair) => pair.some((name) => asked.has(keyOf(name, info))))
    .filter((pair) => request.never_match?.some((sent) => same(sent, pair)) ?? true);
}

function aboutVeto(names, app) {
  const saved = { rule: "never_match", names };
  const remove = () => attempt(() => editRules(app, { remove: [saved] }));
  return ["A saved rule says that ", describeRule(saved), ". ", link("Remove that rule", remove)];
}

function aboutExclusion({ element, nearest }, app) {
  const exclude = app.query.exclude.map((typed) =>
    typed.trim().normalize() === element ? nearest : typed,
  );
  return [
    ["No set has ", quoted(element), ", so it leaves nothing out."],
    nearest && [
      " The nearest is ",
      quoted(nearest),
      ".",
      offer("Leave that out instead", app, { exclude }),
    ],
  ];
}

/** Each choice takes the place of a part of the filters that `isWrong` picks. */
function corrections(choices, app, isWrong, part) {
  const corrected = (choice) =>
    app.query.filters.map((filter) => (isWrong(filter) ? filter.with(part, choice) : filter));
  return choices.map((choice) =>
    offer(text(shortened(written(choice), 40)), app, { filters: corrected(choice) }),
  );
}

function aboutField({ field, fields }, app) {
  const choices = corrections(fields, app, ([name]) => name === field, 0);
  return ["No set has the field ", quoted(field), choices.length ? [". Sets have:", choices] : "."];
}

function aboutValue({ field, value, values }, app) {
  const isWrong = ([name, , given]) => name === field && same(given, value);
  const choices = corrections(values, app, isWrong, 2);
  return [
    "No set's ",
    text(field),
    " is ",
    quoted(written(value)),
    choices.length ? [". Sets have:", choices] : ".",
  ];
}

const aboutBound = ({ field, operator, value, least, greatest }) => [
  ["No set's ", text(field), ` is ${OPERATORS[operator]} `, quoted(written(value)), ". "],
  ["It runs from ", quoted(written(least)), " to ", quoted(written(greatest)), "."],
];

function aboutExcluded(excluded) {
  const more = excluded.length - MOST_EXCLUDED;
  const named = joined(excluded.slice(0, MOST_EXCLUDED).map(quoted), ", ");
  return ["Left out for holding ", named, more > 0 ? ` and ${number(more)} more.` : "."];
}

function aboutWarning({ code, message }, app) {
  const lexicon = code === "spelling_only" && message.match(/add (\w+) to lexicons$/)?.[1];
  const add = () =>
    attempt(() => editRules(app, { add: [{ rule: "lexicons", names: [lexicon] }] }));
  return [
    text(inPageWords(message)),
    lexicon && [" ", link(`Turn on the ${lexicon} lexicon`, add)],
  ];
}

const isReread = (request, read) => read && !same(read.exclude, request.exclude ?? []);

function aboutReading({ exclude, diet }) {
  const parts = [...exclude.map((name) => ["without ", quoted(name)]), ...diet];
  return ["Read as: ", joined(parts, ", "), "."];
}

function aboutClosest(app) {
  const said = ranksByDistance(app.query, app.info)
    ? "These are the closest sets, however far."
    : "These sets lack the least, however much that is.";
  return [said, offer("Back to true matches", app, { closest: false })];
}

/** `doubts` says more than the reply's warnings do about exclusions and filters. */
export function notesOn(request, reply, { doubts, unknown }, app) {
  const some = (items, about) =>
    (items ?? []).slice(0, MOST_OF_A_SORT).map((item) => about(item, app));
  const isTold = ({ code, message }) =>
    doubts && (code === "unmatched_exclusion" || message.startsWith("filter:"));
  const unlisted = (reply.unknown?.length ?? 0) - MOST_OF_A_SORT;
  const notes = [
    ...some(doubts?.fields, aboutField),
    ...some(doubts?.values, aboutValue),
    ...some(doubts?.bounds, aboutBound),
    ...some(doubts?.exclusions, aboutExclusion),
    ...some(
      reply.warnings.filter((warning) => !isTold(warning)),
      aboutWarning,
    ),
    isReread(request, reply.read_as) && aboutReading(reply.read_as),
    ...some(savedVetoes(request, app), aboutVeto),
    ...some(unknown, aboutUnknown),
    unlisted > 0 && `No set has ${counted(unlisted, "more element")} of the query.`,
    reply.excluded?.length > 0 && aboutExcluded(reply.excluded),
    app.query.closest && aboutClosest(app),
  ];
  return notes.filter(Boolean).map((parts) => note(parts));
}
