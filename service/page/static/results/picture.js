// The drawings: the funnel, a hit's code against the query's floor or ceiling, and points.

import { counted, h, number, shortened, svg, text } from "../dom.js";
import { hueOf } from "../query/query.js";

const WIDTH = 300;
const WIDEST_COLUMN = 44;

export function funnel({ stats, total, hits, judged }) {
  const stages = [
    ["Stored", stats.sets],
    ["After the prefilter", stats.prefiltered],
    ["After dominance", stats.dominated],
    ...(judged ? [["Judged", judged]] : []),
    total === null ? ["Closest", hits.length] : ["Verified matches", total],
  ];
  const stage = ([label, count]) =>
    h(
      "li",
      { "--share": Math.log1p(count) / Math.log1p(Math.max(stats.sets, 1)) },
      h("span", {}, label),
      h("strong", {}, number(count)),
    );
  const spared = stats.sets - stats.dominated;
  return [
    h("ol", { class: "funnel", "aria-label": "Sets left after each stage" }, stages.map(stage)),
    h(
      "p",
      { class: "muted small" },
      spared > 0
        ? `${counted(spared, "set")} fell away with no element read. The scale is logarithmic.`
        : "The more you ask for, the more sets fall away with no element read.",
    ),
  ];
}

/** Most of a code is zero, so only the coordinates that something lights get a column. */
function columnsOf(coordinates, width, widest) {
  const sorted = [...new Set(coordinates)].sort((one, other) => one - other);
  const step = Math.min(width / sorted.length, widest);
  const left = new Map(sorted.map((coordinate, place) => [coordinate, place * step]));
  return { left, step, count: sorted.length };
}

const coordinatesOf = ({ code, bound }) => [...code, ...bound].map(([coordinate]) => coordinate);

function chart({ code, bound, clauses }, query, { left, step }, height) {
  const within = query.relation === "within";
  const top = Math.max(1, ...code.map(([, value]) => value));
  // The lower of the two is drawn narrower and a little shorter, so that both show when equal.
  const bar = ([coordinate, value], isInner, attributes) => {
    const inset = step > 4 ? step * (isInner ? 0.26 : 0.08) : 0;
    const tall = height * Math.min(value / top, 1) * (isInner ? 0.86 : 1);
    const x = left.get(coordinate) + inset;
    const shape = { x, y: height - tall, width: step - 2 * inset, height: tall };
    return svg("rect", { ...shape, rx: Math.min(2, inset), ...attributes });
  };
  if (within) {
    const ceiling = new Map(bound);
    const isOver = ([coordinate, value]) => value > (ceiling.get(coordinate) ?? 0);
    return [
      bound.map((pair) => bar(pair, false, { class: "outer" })),
      code.map((pair) => bar(pair, true, { class: isOver(pair) ? "over" : "inner" })),
    ];
  }
  const hueAt = ([coordinate]) => {
    const clause = clauses.find((tried) => tried.met && tried.coordinates.includes(coordinate));
    return clause && hueOf(query, clause.element);
  };
  return [
    code.map((pair) => bar(pair, false, { class: "outer" })),
    bound.map((pair) => bar(pair, true, { class: "inner", "--hue": hueAt(pair) })),
  ];
}

export function sparkline(picture, query) {
  const columns = columnsOf(coordinatesOf(picture), 64, 8);
  const viewBox = `0 0 ${columns.step * columns.count || 1} 16`;
  return svg("svg", { viewBox, "aria-hidden": "true" }, chart(picture, query, columns, 16));
}

function lane({ element, met, coordinates }, lit, query, { left, step }) {
  const dot = (coordinate) =>
    svg("circle", {
      cx: left.get(coordinate) + step / 2,
      cy: 6,
      r: Math.max(1.5, Math.min(5.5, step / 2 - 0.5)),
      class: met && lit.has(coordinate) ? "inner" : "hollow",
    });
  const hue = { "--hue": hueOf(query, element) };
  const verdict = `${element}: ${met ? "met" : "not met"}`;
  return [
    h("span", { class: !met && "unmet", title: verdict, ...hue }, text(element)),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} 12`, role: "img", "aria-label": verdict, ...hue },
      svg("line", { x1: 0, x2: WIDTH, y1: 6, y2: 6 }),
      coordinates.map(dot),
    ),
  ];
}

export function figure(title, picture, query) {
  const within = query.relation === "within";
  const asked = picture.clauses.flatMap((clause) => clause.coordinates);
  const columns = columnsOf([...coordinatesOf(picture), ...asked], WIDTH, WIDEST_COLUMN);
  const lit = new Set(picture.code.map(([coordinate]) => coordinate));
  const [outer, inner] = within
    ? ["the query's ceiling", "the set's code"]
    : ["the set's code", "the query's floor"];
  const rule = within
    ? "Every match has a code that stays under the ceiling"
    : "Every match has a code that reaches the floor";
  return h(
    "figure",
    { class: "picture" },
    h("h3", {}, "The code of ", text(shortened(title, 60))),
    h(
      "p",
      { class: "legend small muted" },
      h("span", { class: "outer" }, outer),
      h("span", { class: "inner" }, inner),
    ),
    h(
      "div",
      { class: "lanes" },
      svg(
        "svg",
        { viewBox: `0 0 ${WIDTH} 65`, role: "img", "aria-label": `${inner} against ${outer}` },
        chart(picture, query, columns, 64),
        svg("line", { x1: 0, x2: WIDTH, y1: 64.5, y2: 64.5 }),
      ),
      picture.clauses.map((clause) => lane(clause, lit, query, columns)),
    ),
    h(
      "figcaption",
      { class: "muted small" },
      rule,
      query.max_missing ? ", apart from what it may miss." : ".",
      asked.length > 0 && " Dots mark where an element's stand-ins would show.",
      ` Drawn: ${number(columns.count)} of ${number(picture.width)} coordinates.`,
    ),
  );
}

/** A set of points seen along its two widest axes, with the paired ones marked. */
export function scatter(points, matches, query) {
  const ranges = points[0].map((_, axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { axis, middle: (low + high) / 2, span: high - low };
  });
  const [across, up] = ranges.toSorted((one, other) => other.span - one.span);
  const at = (point, range) =>
    range ? (88 * (point[range.axis] - range.middle)) / (across.span || 1) : 0;
  const dot = (point, attributes) =>
    svg("circle", { cx: at(point, across), cy: -at(point, up), ...attributes });
  const paired = ({ query: asked, stored }) =>
    points[stored] && dot(points[stored], { r: 3.5, class: "inner", "--hue": hueOf(query, asked) });
  return svg(
    "svg",
    { class: "scatter", viewBox: "-50 -50 100 100", role: "img", "aria-label": "The set's points" },
    points.map((point) => dot(point, { r: points.length > 100 ? 0.9 : 2.5, class: "point" })),
    matches.map(paired),
  );
}
