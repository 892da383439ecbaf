// A document in full, with its verdicts on the query's points and their evidence marked.

import { call } from "../api.js";
import { h, link, problem, text } from "../dom.js";
import { pointsOf } from "../query/query.js";
import { VERDICTS, verdictList } from "../results/verdicts.js";

/** The text is worth showing even if it cannot be judged. */
async function readingOf(id, { query }, signal) {
  const read = (points) =>
    call("POST", "page/document", { collection: query.collection, id, points }, signal);
  try {
    return await read(pointsOf(query));
  } catch (failure) {
    return { ...(await read([])), failure };
  }
}

/** `marks` gets those of each point, in the order of the text. */
function prose(blocks, points, marks) {
  const pieces = blocks.flatMap((block) => block.pieces);
  const lasts = points.map((_, place) => pieces.findLast(([, places]) => places.includes(place)));
  const piece = (role) => (one) => {
    const [words, places] = [one[0].replace(/ {4,}/g, "   "), one[1]]; // Markup leaves spaces.
    if (!places.length) return words;
    // What only introduces the evidence is marked, but has no verdict beside it.
    const isLead = role === "heading" || /[:?]$/.test(words);
    const labelled = places.filter((place) => !isLead || lasts[place] === one);
    const verdicts = new Set(places.map((place) => points[place].verdict));
    const attributes = { class: verdicts.size === 1 && [...verdicts][0], tabindex: -1 };
    const mark = h("mark", attributes, words);
    places.forEach((place) => marks[place].push(mark));
    const label = ({ point, verdict }) =>
      h("span", { class: `verdict ${verdict}` }, `${VERDICTS[verdict]}: `, text(point));
    return [mark, labelled.map((place) => [" ", label(points[place])]), " "];
  };
  const block = ({ role, level, pieces }) =>
    h(
      role === "heading" ? "h3" : "p",
      { class: role, dir: "auto", "--level": level },
      pieces.map(piece(role)),
    );
  return h("div", { class: "prose" }, blocks.map(block));
}

export async function documentOf(stored, app, signal) {
  const { points, blocks, failure } = await readingOf(stored.id, app, signal);
  const marks = points.map(() => []);
  const whole = prose(blocks, points, marks);
  const jump = (_, place) => {
    const [first] = marks[place];
    const go = () => {
      first.scrollIntoView({ block: "center" });
      first.focus({ preventScroll: true });
    };
    return first && link("Go to the evidence", go, { class: "link jump" });
  };
  return [
    failure && problem(`It could not be judged. ${failure.message}`),
    points.length > 0 && verdictList(stored.id, points, app, jump),
    whole,
    h(
      "details",
      {},
      h("summary", { class: "small" }, "As it is stored"),
      h("p", { class: "whole-text" }, text(stored.text)),
    ),
  ];
}
