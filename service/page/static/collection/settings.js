// What a collection was made with, and renaming and deleting it.

import { call, pathOf, unlessGone } from "../api.js";
import { button, counted, field, h, input, number, quoted, text } from "../dom.js";
import { announce, ask } from "../prompts.js";
import { row, rows, section } from "./parts.js";

const NAME = {
  required: true,
  maxlength: 128,
  pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]*",
  title: "Letters, digits, _ . and -",
};
const FACTS = {
  kind: "Kind of element",
  multiset: "Repeats count",
  ignore_case: "Ignores case",
  language: "Language",
  text_model: "Text model",
  text_revision: "Model's revision",
  text_prompt: "Model's prompt",
  dim: "Numbers in a vector",
  metric: "Metric",
  dtype: "Stored as",
  auto_train: "Trains by itself",
};

function facts(info) {
  const { name, width, trained } = info.encoder;
  const worded = (value) =>
    typeof value === "boolean" ? (value ? "yes" : "no") : value.toLocaleString("en");
  const fact = (label, value) => [h("dt", {}, label), h("dd", {}, text(worded(value)))];
  return h(
    "dl",
    {},
    Object.entries(FACTS).map(
      ([setting, label]) => info[setting] !== null && fact(label, info[setting]),
    ),
    fact("Encoder", `${name}, ${number(width)} wide, ${trained ? "trained" : "not trained yet"}`),
  );
}

async function rename(app) {
  const { name } = app.info;
  const to = input({ ...NAME, value: name, onfocus: ({ target }) => target.select() });
  let unanswered; // the new name of a try whose reply was lost
  const move = async (from, to) => {
    await call("POST", `${pathOf(from)}/rename`, { to }).catch((failure) => {
      if (failure.code === "not_found" && to === unanswered) return;
      if (failure.code === "unreachable") unanswered = to;
      if (failure.code === "conflict")
        failure.message = `There is already a collection called ${to}.`;
      throw failure;
    });
    await app.load({ collection: to });
  };
  const isRenamed = await ask({
    title: ["Rename ", quoted(name), "?"],
    detail: "Links and programs that use the old name will no longer find it.",
    fields: field("New name", to),
    verb: "Rename",
    act: () => move(name, to.value),
  });
  if (isRenamed) announce(`Renamed ${name} to ${to.value}.`, () => move(to.value, name));
}

async function drop(app) {
  const { name, count } = app.info;
  const typed = input({ required: true, pattern: name.replaceAll(".", "\\."), title: name });
  const isDeleted = await ask({
    title: ["Delete ", quoted(name), "?"],
    detail: `It goes with its ${counted(count, "set")}, rules, lexicon and saved searches. This cannot be undone.`,
    fields: field("Type its name to confirm", typed),
    verb: "Delete the collection",
    isFinal: true,
    act: () => call("DELETE", pathOf(name)).catch(unlessGone),
  });
  if (!isDeleted) return;
  history.pushState(null, "", "./");
  await app.load();
  announce(`Deleted ${name}.`);
}

export const settingsView = (app) => [
  section(
    "Settings",
    "These are fixed when a collection is made. What can be changed is under “Rules”.",
    facts(app.info),
  ),
  section(
    "Rename or delete",
    null,
    rows([
      row(
        "Give it another name. Nothing is indexed again.",
        button("Rename…", () => rename(app)),
      ),
      row(
        "Delete it with all that it holds.",
        button("Delete…", () => drop(app), { class: "risky" }),
      ),
    ]),
  ),
];
