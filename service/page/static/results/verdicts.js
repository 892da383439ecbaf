// What a document says of each point, and the buttons that correct it.

import { Failure, call, pathOf, unlessGone } from "../api.js";
import { h, link, quoted, text } from "../dom.js";
import { announce, attempt } from "../prompts.js";

export const VERDICTS = { met: "Met", contradicted: "Contradicted", not_stated: "Not stated" };
const DECIDERS = {
  words: "Decided by its words",
  amount: "Decided by comparing the amounts",
  model: "Decided by a model, which can be wrong",
  user: "Corrected by a user",
};
export const JUDGED_AT_ONCE = 20; // the service's default
const MOST_JUDGED = 1000;

export const isMet = ({ verdict }) => verdict === "met";

export const badge = ({ verdict, by }) =>
  h("span", { class: `verdict ${verdict}`, title: DECIDERS[by] }, VERDICTS[verdict]);

/** Evidence can be long, so the point stands out where it is there to the letter. */
function stressed(sentence, point) {
  if (!point) return sentence;
  const letters = point.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const word = new RegExp(`(?<![\\p{L}\\p{N}])(${letters})(?![\\p{L}\\p{N}])`, "iu");
  return sentence.split(word).map((part, place) => (place % 2 ? h("strong", {}, part) : part));
}

export const quotation = ({ point, evidence }) =>
  evidence.length > 0 &&
  h(
    "blockquote",
    {},
    evidence.map(({ plain, text: raw, page }, place) => [
      place > 0 && " … ",
      h("bdi", {}, stressed(plain ?? raw, point)),
      page &&
        page !== evidence[place + 1]?.page &&
        h("span", { class: "muted" }, ` (page ${page})`),
    ]),
  );

const correctionOf = ({ verdict, by }) => (by === "user" ? verdict : null);

/** A `verdict` of null takes the correction back. */
function correct(id, old, verdict, app) {
  const { point } = old;
  const collection = app.info.name;
  const path = `${pathOf(collection)}/verdicts`;
  const set = async (value) => {
    if (value) await call("PUT", path, { id, point, verdict: value });
    else await call("DELETE", path, { id, point }).catch(unlessGone);
    app.show({ inPlace: true });
  };
  const told = verdict
    ? ["Saved for everyone: ", quoted(point), ` is ${VERDICTS[verdict].toLowerCase()} in `]
    : ["The judge's verdict on ", quoted(point), " holds again in "];
  const undo = async () => {
    const { points } = await call("POST", "page/document", { collection, id, points: [point] });
    if (![verdict, correctionOf(old)].includes(correctionOf(points[0])))
      throw new Failure("conflict", "Someone has corrected that verdict meanwhile.");
    await set(correctionOf(old));
  };
  return attempt(() => set(verdict).then(() => announce([told, quoted(id), "."], undo)));
}

/** The styles show them only to a key that writes. */
function corrections(id, one, app) {
  const choice = (label, verdict, name) =>
    link(label, () => correct(id, one, verdict, app), { "aria-label": name });
  const others = Object.entries(VERDICTS)
    .filter(([verdict]) => verdict !== one.verdict)
    .map(([verdict, label]) => [verdict, label.toLowerCase()]);
  return h(
    "span",
    { class: "corrections muted small" },
    "Mark as",
    others.map(([verdict, label]) => choice(label, verdict, `Mark as ${label}: ${one.point}`)),
    one.by === "user" && choice("take back", null, `Take back the correction: ${one.point}`),
  );
}

/** `below` gives what stands under a verdict, from it and its place. */
export function verdictList(id, points, app, below = quotation) {
  const item = (one, place) =>
    h(
      "li",
      {},
      badge(one),
      h(
        "span",
        { class: "point" },
        text(one.point),
        one.by === "user" && h("span", { class: "muted small" }, " · corrected by a user"),
      ),
      below(one, place),
      corrections(id, one, app),
    );
  return h("ul", { class: "verdicts", "aria-label": "Verdicts" }, points.map(item));
}

function nearestPassages(hit, sentences, app) {
  const judgeMore = ({ target }) => {
    const card = target.closest(".hit");
    const rank = [...card.parentNode.children].indexOf(card) + 1;
    const judge = Math.min(Math.ceil(rank / JUDGED_AT_ONCE) * JUDGED_AT_ONCE, MOST_JUDGED);
    app.change({ judge }, { inPlace: true });
  };
  const item = ({ query, sentence }, place) =>
    h(
      "li",
      {},
      h("span", { class: "verdict" }, "Not judged"),
      h("span", { class: "point" }, text(query)),
      quotation({ evidence: [{ plain: sentences?.[place], text: sentence }] }),
    );
  return [
    h("ul", { class: "verdicts", "aria-label": "Nearest passages" }, hit.matches.map(item)),
    h(
      "p",
      { class: "unjudged muted small" },
      "These passages are only the nearest, and may say something else. ",
      link("Judge more", judgeMore),
    ),
  ];
}

export function findingsOf(hit, detail, app) {
  if (hit.points) return verdictList(hit.id, hit.points, app);
  return hit.matches.length > 0 && nearestPassages(hit, detail?.sentences, app);
}
