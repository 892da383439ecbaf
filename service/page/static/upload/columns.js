// Picking, from a look at the file's columns, those that hold the ids and the elements.

import { $, fill, h, shortened, text } from "../dom.js";

// As in wording.py. A document's text is picked as another set's elements are.
const LABELS = { id: "Id columns", elements: "Element column" };
const DOCUMENT_LABELS = { ...LABELS, elements: "Text column" };

export class Columns {
  picked = { id: [], elements: null }; // by the user
  #shown = this.picked; // with what the reader chose by itself

  reset() {
    this.picked = this.#shown = { id: [], elements: null };
    fill($("columns"));
  }

  /** Forgets the picks of columns that the file no longer has. Returns whether there were any. */
  prune(columns) {
    const has = (picked) => columns.some(({ name }) => name === picked);
    const { id, elements } = this.picked;
    if (!columns.length || (id.every(has) && (elements === null || has(elements)))) return false;
    this.picked = { id: id.filter(has), elements: has(elements) ? elements : null };
    return true;
  }

  /** `understood` is how the reader took the file, if it could. */
  show(columns, understood, kind) {
    this.#shown = understood ?? this.picked;
    const labels = kind === "document" ? DOCUMENT_LABELS : LABELS;
    const names = JSON.stringify([columns, labels]);
    // Drawing the same columns again would lose the focus and the scrolling.
    if (names !== $("columns").firstChild?.dataset.names) {
      fill($("columns"), columns.length > 1 && this.#table(columns, names, labels));
    }
    this.#tick();
  }

  #table(columns, names, labels) {
    const box = (role, name) =>
      h("input", {
        type: "checkbox",
        value: name,
        "data-role": role,
        "aria-label": `${labels[role]}: ${name}`,
        oninput: ({ target }) => this.#pick(role, name, target.checked),
      });
    const row = ({ name, cells }) =>
      h(
        "tr",
        {},
        h(
          "td",
          {},
          h("strong", {}, text(name)),
          h("p", { class: "muted small" }, text(shortened(cells.join(" · "), 56))),
        ),
        Object.keys(labels).map((role) => h("td", {}, h("label", {}, box(role, name)))),
      );
    const headings = ["Column", ...Object.values(labels)].map((label) => h("th", {}, label));
    return h(
      "table",
      { "data-names": names },
      h("thead", {}, h("tr", {}, headings)),
      h("tbody", {}, columns.map(row)),
    );
  }

  /** A column has one role, and one column has the elements. */
  #pick(role, name, isOn) {
    const id = this.#shown.id.filter((column) => column !== name);
    const others = this.picked.elements === name ? null : this.picked.elements;
    this.picked = this.#shown = {
      id: isOn && role === "id" ? [...id, name] : id,
      elements: isOn && role === "elements" ? name : others,
    };
    this.#tick();
  }

  #tick() {
    for (const box of $("columns").querySelectorAll("input")) {
      box.checked = [this.#shown[box.dataset.role]].flat().includes(box.value);
    }
  }
}
