// The rules by which a collection's elements match. Each change is saved on its own.

import { call, pathOf } from "../api.js";
import { counted, field, fill, form, h, input, link, note, options, problem } from "../dom.js";
import { THRESHOLDS, thresholdOf } from "../numbers.js";
import { announce, attempt } from "../prompts.js";
import { thresholdRule } from "../query/query.js";
import { findable, row, rows, section } from "./parts.js";
import { describeRule, editRules } from "./rule-edits.js";

const MOST_LISTED = 20;
const BY_WORDS = {
  auto: "As usual",
  any: "If it holds all the words",
  head: "If it also names the same thing",
  suffix: "If it ends with the words",
  off: "Never",
};
const SWITCHES = {
  typos: ["Forgive typos", "“tomatos” matches “tomatoes”."],
  strict_terms: ["Mind numbers and negations", "“1% milk” is not “2% milk”."],
  ignore_amounts: ["Ignore amounts", "“2 cups onions, chopped” is onions."],
  one_to_one: ["Pair one to one", "An element cannot stand in for two."],
};
const LISTS = {
  never_match: {
    title: "Never match",
    detail: "Pairs that do not match, however alike. They spare no set from an exclusion.",
    verb: "is not",
  },
  never_exclude: {
    title: "Never exclude",
    detail: "An exclusion or a diet, and an element that it lets stay.",
    verb: "spares",
    labels: ["Exclusion", "Element to keep"],
  },
  aliases: { title: "Aliases", detail: "Names that match, however unlike.", verb: "also means" },
};

/** `read` gives the new value, or throws the reason why there is none. `changes` are the query's. */
export function saveRule(rule, label, read, app, changes = {}) {
  const { name: collection, [rule]: shown } = app.info;
  const send = async (values) => {
    const { old } = await call("POST", "page/rule", { collection, rule, ...values });
    app.change(changes);
    return old;
  };
  const change = async () => {
    const value = read();
    const held = await send({ new: value });
    const before = held === value ? shown : held; // It may have been sent before.
    announce(`Saved: ${label}.`, () => send({ old: value, new: before }));
  };
  return attempt(change).then((isSaved) => isSaved || app.show());
}

function matching(app) {
  const { info } = app;
  const saving = (rule, label, read) => ({
    id: `rule-${rule}`,
    onchange: ({ target }) => saveRule(rule, label, () => read(target), app),
  });
  const threshold = (rule, { label }) =>
    field(
      label,
      input({
        value: info[rule],
        inputmode: "decimal",
        placeholder: info.kind === "document" && "None, so verdicts decide",
        ...saving(rule, label, ({ value }) => thresholdOf(value, rule, info)),
      }),
    );
  const byWords = (label) =>
    field(
      label,
      h(
        "select",
        saving("match_words", label, ({ value }) => value),
        options(BY_WORDS, info.match_words),
      ),
    );
  const toggle = ([rule, [label, example]]) =>
    h(
      "label",
      { class: "check" },
      h("input", {
        type: "checkbox",
        checked: info[rule],
        ...saving(rule, label, ({ checked }) => checked),
      }),
      h("span", {}, label, " ", h("span", { class: "muted" }, example)),
    );
  const rule = thresholdRule(info);
  return section(
    "Matching",
    "A change is saved at once, for every search. Nothing is indexed again.",
    rule &&
      h(
        "div",
        { class: "fields" },
        threshold(rule, THRESHOLDS[rule]),
        info.match_words && byWords("Match by words"),
      ),
    info.kind === "document" &&
      h(
        "p",
        { class: "muted small" },
        "With a similarity, documents are found by likeness. Empty the box to take it off.",
      ),
    Object.entries(SWITCHES)
      .filter(([name]) => info[name] !== null)
      .map(toggle),
  );
}

/** Two boxes with `verb` between them. `act` takes what they hold. */
function pairForm(id, verb, action, act, labels) {
  const boxes = labels.map((label, place) =>
    input({ id: `${id}-${place}`, "aria-label": label, placeholder: label, required: true }),
  );
  const submit = () => act(boxes.map(({ value }) => value));
  const between = h("span", { class: "muted" }, verb);
  return form(
    submit,
    { class: "pair" },
    boxes[0],
    between,
    boxes[1],
    h("button", { id: `${id}-submit` }, action),
  );
}

async function listed(rule, app) {
  const { title, detail, verb, labels = ["One element", "Another"] } = LISTS[rule];
  const edit = (entries) => attempt(() => editRules(app, entries));
  const entry = (names) =>
    row(
      describeRule({ rule, names }),
      link("Remove", () => edit({ remove: [{ rule, names }] }), {
        "aria-label": `Remove ${names.join(` ${verb} `)}`,
      }),
    );
  const draw = async (like) => {
    const isLike = (name) => name.toLowerCase().includes(like.toLowerCase());
    const found = app.info[rule].filter((names) => names.some(isLike)).reverse();
    const rest = found.length - MOST_LISTED;
    return [
      rows(found.slice(0, MOST_LISTED).map(entry), "None."),
      rest > 0 && h("p", { class: "muted small" }, `And ${counted(rest, "older rule")}.`),
    ];
  };
  const add = (names) => edit({ add: [{ rule, names }] });
  const isLong = app.info[rule].length > MOST_LISTED;
  return section(
    title,
    detail,
    pairForm(rule, verb, "Add", add, labels),
    await (isLong ? findable(`find-${rule}`, "Find a rule", draw) : draw("")),
  );
}

function trial(app) {
  const outcome = h("div", { role: "status" });
  const compare = ([asked, stored]) =>
    call("POST", `${pathOf(app.info.name)}/compare`, { asked, stored }).then(
      ({ match, reason }) => fill(outcome, note(h("strong", {}, match ? "Yes. " : "No. "), reason)),
      ({ message }) => fill(outcome, problem(message)),
    );
  const boxes = pairForm("trial", "finds", "Try", compare, ["Asked", "Stored"]);
  return section("Try a pair", "See whether two elements match, and why.", boxes, outcome);
}

export async function rulesView(app) {
  if (app.info.metric) return matching(app);
  return [
    await listed("never_match", app),
    await listed("aliases", app),
    await listed("never_exclude", app),
    matching(app),
    trial(app),
  ];
}
