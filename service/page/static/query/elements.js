// The query's own elements, and the panel that gives one alternatives or makes it a must.

import { $, button, fill, h, shortened, text } from "../dom.js";
import { Chips, changingBy } from "./chips.js";
import { knowsFood } from "./diets.js";
import { hueAt } from "./query.js";
import { chipsWith } from "./typing.js";
import { labelOfChip } from "./vectors.js";

const MARKS = { must: "must", prefer: "preferred" };
const MEANINGS = {
  contains: {
    plain: "A set needs it, unless some may be missing.",
    must: "A set needs it, however many may be missing.",
    prefer: "No set needs it. Those that have it come first.",
  },
  document: {
    plain: "It ranks the documents, or is needed if they must meet every point.",
    must: "Only documents that meet it are shown.",
    prefer: "No document needs it. Those that meet it come first.",
  },
  within: {
    plain: "You have it, and a set may use it.",
    must: "Only sets that use it are shown.",
    prefer: "Sets that use it come first.",
  },
};

function placeholderFor({ elements }, info) {
  const { kind, dim } = info;
  if (elements.length) return "Add another";
  if (kind === "vector") return `Type or paste a vector of ${dim ?? "some"} numbers, then Enter`;
  if (kind === "document") return "Type a point that a document should meet, then Enter";
  if (kind === "text" && knowsFood(info)) return "Try “chicken and rice without dairy”";
  return kind === "text" ? "Type an element in your own words" : "Type an element, then Enter";
}

export class Elements {
  #app;
  #alternatives;
  #edited = null; // the chip whose panel is open

  constructor(app) {
    this.#app = app;
    this.chips = new Chips($("elements"), {
      label: "Elements",
      itemsWith: (elements, info) => chipsWith(elements, { query: app.query, info }),
      draw: (...chip) => this.#pill(...chip),
      ...changingBy(app, (elements) => ({ elements })),
      sentences: "ask",
      onSentence: (read) => app.addSentence(read),
    });
    this.#alternatives = new Chips($("alternatives"), {
      label: "Alternatives",
      caption: ": any one of these will do",
      ...changingBy(app, (values) => this.#replacing({ ...this.#edited, values })),
      onChange: (values) => this.#edit({ values }),
    });
    $("role").addEventListener("change", ({ target }) => this.#edit({ role: target.value }));
    $("close-chip").addEventListener("click", () => this.#open(null));
    $("chip").addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.defaultPrevented) this.#open(null);
    });
  }

  show() {
    const { query, info } = this.#app;
    if (!query.elements.includes(this.#edited)) this.#edited = null;
    this.chips.show(query.elements, info, placeholderFor(query, info));
    $("chip").hidden = !this.#edited;
    if (!this.#edited) return;
    const { values, role } = this.#edited;
    $("chip").style.setProperty("--hue", hueAt(query.elements.indexOf(this.#edited)));
    this.#alternatives.show(values, { ...info, multiset: false }, "or…");
    for (const radio of $("role").elements) radio.checked = radio.value === role;
    fill($("role-meaning"), (MEANINGS[info.kind] ?? MEANINGS[query.relation])[role]);
  }

  #pill(chip, place, crossFor) {
    const label = labelOfChip(chip, this.#app.info);
    const isOpen = chip === this.#edited;
    const face = [
      chip.role in MARKS && h("span", { class: "mark" }, MARKS[chip.role]),
      text(shortened(label, 80)),
    ];
    return h(
      "li",
      { class: `pill tinted ${chip.role}-chip`, "--hue": hueAt(place) },
      button(face, () => this.#open(isOpen ? null : chip), {
        class: "plain opener",
        title: "Give it alternatives, or make it a must or a preference",
        "aria-label": `Options of ${label}`,
        "aria-controls": "chip",
        "aria-expanded": String(isOpen),
      }),
      crossFor(label),
    );
  }

  async #open(chip) {
    if (this.#edited) await this.#alternatives.applyTyped();
    this.#edited = chip;
    this.show();
    // A radio takes the focus, since a text field would bring up a phone's keyboard.
    ($("chip").hidden ? this.chips.input : $("role").querySelector(":checked")).focus();
  }

  /** The change that puts `edited` in the open chip's place. One that has no values left goes. */
  #replacing(edited) {
    const chips = this.#app.query.elements.map((chip) => (chip === this.#edited ? edited : chip));
    return { elements: chips.filter(({ values }) => values.length) };
  }

  #edit(changes) {
    const edited = { ...this.#edited, ...changes };
    const replaced = this.#replacing(edited);
    this.#edited = edited;
    this.#app.change(replaced);
  }
}
