// The built-in lexicons that a collection uses, and its own concepts, edited one at a time.

import { call, get } from "../api.js";
import {
  button,
  counted,
  field,
  fill,
  form,
  h,
  input,
  joined,
  link,
  quoted,
  text,
} from "../dom.js";
import { announce, attempt } from "../prompts.js";
import { Chips } from "../query/chips.js";
import { findable, row, rows, section } from "./parts.js";
import { editRules } from "./rule-edits.js";

const BUILT_IN = {
  food: "Ingredients, their other names, and the allergens in them.",
  tech: "Software, languages and skills, and their short names.",
};
const LISTS = {
  synonyms: ["Also called", ": other names for the same thing"],
  broader: ["A kind of", ": asking for these finds it"],
  made_from: ["Made from", ": leaving these out leaves it out"],
  counts_as: ["Counts as", ": like a kind, but not made of the same"],
};

function builtIn(app) {
  const toggle = ([name, about]) => {
    const onchange = async ({ target }) => {
      const edit = { [target.checked ? "add" : "remove"]: [{ rule: "lexicons", names: [name] }] };
      if (!(await attempt(() => editRules(app, edit)))) app.show();
    };
    const checked = app.info.lexicons?.includes(name);
    const box = h("input", { id: `lexicon-${name}`, type: "checkbox", checked, onchange });
    return h(
      "label",
      { class: "check" },
      box,
      h("span", {}, name, " ", h("span", { class: "muted" }, about)),
    );
  };
  return section("Built-in lexicons", null, Object.entries(BUILT_IN).map(toggle));
}

/** Puts `concept` in the place of `old`. Either may be null. */
function swap(old, concept, app) {
  const { collection } = app.query;
  const send = (edit) => call("POST", "page/concepts", { collection, ...edit });
  return attempt(async () => {
    const { saved } = await send({ old, concept });
    app.show();
    const told = [concept ? "Saved: " : "Removed: ", quoted((concept ?? old).name), "."];
    announce(told, () => send({ old: saved, concept: old }).then(() => app.show()));
  });
}

function editor(old, app, onCancel) {
  const concept = { ...old };
  const info = { ...app.info, multiset: false };
  const name = input({ id: "concept-name", value: old?.name, required: true });
  const lists = Object.entries(LISTS).map(([list, [label, caption]]) => {
    const root = h("div", { id: `concept-${list}` });
    const onChange = (names) => chips.show((concept[list] = names), info);
    const chips = new Chips(root, { label, caption, onChange });
    chips.show(concept[list] ?? [], info);
    return { root, chips };
  });
  const save = async () => {
    for (const { chips } of lists) await chips.applyTyped();
    await swap(old, { ...concept, name: name.value }, app);
  };
  return form(
    save,
    { class: "editor", "aria-label": "Concept" },
    field("Name", name),
    lists.map(({ root }) => root),
    h(
      "div",
      { class: "actions" },
      button("Cancel", onCancel),
      h("button", { class: "primary" }, "Save the concept"),
    ),
  );
}

function described(concept) {
  const lists = Object.entries(LISTS)
    .filter(([list]) => concept[list])
    .map(([list, [label]]) => [
      `${label.toLowerCase()} `,
      joined(
        concept[list].map((name) => text(name)),
        ", ",
      ),
    ]);
  return [
    h("strong", {}, text(concept.name)),
    h("p", { class: "muted small" }, joined(lists, " · ")),
  ];
}

export async function lexiconView(app, signal) {
  const { collection } = app.query;
  const editing = h("div");
  const close = () =>
    fill(
      editing,
      button("Add a concept", () => edit(null), { id: "add-concept" }),
    );
  const edit = (concept) => {
    fill(editing, editor(concept, app, close));
    editing.querySelector("input").focus();
  };
  const entry = (concept) =>
    row(
      described(concept),
      link("Edit", () => edit(concept), { "aria-label": `Edit ${concept.name}` }),
      link("Remove", () => swap(concept, null, app), { "aria-label": `Remove ${concept.name}` }),
    );
  const draw = async (like, typing) => {
    const { concepts, total } = await get("page/concepts", { collection, like }, typing);
    const rest = total - concepts.length;
    return [
      rows(concepts.map(entry), like ? "No concept has such a name." : "None yet."),
      rest > 0 && h("p", { class: "muted small" }, `And ${counted(rest, "more concept")}.`),
    ];
  };
  close();
  const detail = [
    "They add to the built-in ones. To load many from a file, use ",
    h("code", {}, "enfold lexicon"),
    ".",
  ];
  const list = await findable("find-concept", "Find a concept", draw, signal);
  return [builtIn(app), section("This collection's concepts", detail, editing, list)];
}
