// The built-in lexicons that a collection uses, and its own concepts, edited one at a time.

import { call, get, search } from "../api.js";
import { button, counted, field, fill, h, input, joined, link, number } from "../dom.js";
import { quoted, shortened, text } from "../dom.js";
import { announce, ask, attempt } from "../prompts.js";
import { Chips } from "../query/chips.js";
import { editor, findable, row, rows, section } from "./parts.js";
import { editRules } from "./rule-edits.js";

const MOST_NAMED = 3;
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

/** Names the first few. */
function listOf(concepts, total = concepts.length) {
  const named = concepts.slice(0, MOST_NAMED).map(({ name }) => quoted(name));
  return [joined(named, ", "), total > named.length && ` and ${number(total - named.length)} more`];
}

/** Says so if the saved concept finds nothing, as a misspelt name would. */
async function doubtAbout({ name }, collection) {
  const reply = await search({ collection, elements: [name], limit: 0 }).catch(() => null);
  const nearest = reply?.unknown?.[0]?.nearest;
  return (
    reply?.total === 0 && [
      " No set has it or a kind of it, so it finds nothing yet.",
      nearest && [" The nearest element is ", quoted(nearest), "."],
    ]
  );
}

/** Puts `concept` in the place of `old`. Either may be null. With `relink`, links to it follow. */
async function swap(old, concept, app, relink = true) {
  const { collection } = app.query;
  const send = (edit) => call("POST", "page/concepts", { collection, ...edit });
  const { changes } = await send({ changes: [{ old, new: concept }], relink });
  const doubt = concept && (await doubtAbout(concept, collection));
  const linked = changes.slice(1).map((change) => change.new);
  const reversed = changes.map((change) => ({ old: change.new, new: change.old }));
  const undo = () => send({ changes: reversed }).then(() => app.show());
  const told = [
    [concept ? "Saved: " : "Removed: ", quoted((concept ?? old).name), "."],
    linked.length > 0 && [
      " The links from ",
      listOf(linked),
      concept ? " follow it." : " went too.",
    ],
    doubt,
  ];
  app.show();
  announce(told, changes.length > 0 && undo);
}

/** A link keeps a name working, and may be wanted: a built-in lexicon or a set can have it too. */
async function remove(concept, app) {
  const asked = { collection: app.query.collection, link: concept.name };
  const { concepts, total } = await get("page/concepts", asked);
  if (!total) return swap(concept, null, app);
  const unlink = h("input", { type: "checkbox", checked: true });
  await ask({
    title: ["Remove ", quoted(concept.name), "?"],
    detail: [
      [listOf(concepts, total), total > 1 ? " link" : " links", " to it. "],
      "While a link stays, the name goes on finding or excluding what is linked.",
    ],
    fields: h("label", { class: "check" }, unlink, "Remove the links to it too"),
    verb: "Remove the concept",
    isFinal: true,
    act: () => swap(concept, null, app, unlink.checked),
  });
}

function conceptEditor(old, app) {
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
    await swap(old, { ...concept, name: name.value.trim() }, app);
  };
  const title = old ? ["Edit ", quoted(shortened(old.name, 60))] : "New concept";
  const fields = [field("Name", name), lists.map(({ root }) => root)];
  return editor({ title, verb: "Save the concept", save, onCancel: () => app.show(), fields });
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
  const editing = h(
    "div",
    {},
    button("Add a concept", () => edit(null), { id: "add-concept" }),
  );
  const edit = (concept) => {
    fill(editing, conceptEditor(concept, app));
    editing.querySelector("input").focus();
    editing.scrollIntoView(); // Suggestions need room below it.
  };
  const entry = (concept) =>
    row(
      described(concept),
      link("Edit", () => edit(concept), { "aria-label": `Edit ${concept.name}` }),
      link("Remove", () => attempt(() => remove(concept, app), "Not removed."), {
        "aria-label": `Remove ${concept.name}`,
      }),
    );
  const draw = async (like, typing) => {
    const { concepts, total } = await get("page/concepts", { collection, like }, typing);
    const rest = total - concepts.length;
    return [
      rows(concepts.map(entry), like ? "No concept has such a name." : "None yet."),
      rest > 0 && h("p", { class: "muted small" }, `And ${counted(rest, "more concept")}.`),
    ];
  };
  const detail = [
    "They add to the built-in ones. To load many from a file, use ",
    h("code", {}, "enfold lexicon"),
    ".",
  ];
  const list = await findable("find-concept", "Find a concept", draw, signal);
  return [builtIn(app), section("This collection's concepts", detail, editing, list)];
}
