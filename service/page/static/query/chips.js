// A list of elements that is typed as chips, with the collection's own elements as suggestions.

import { button, counted, cross, fill, h, input, latest, same, shortened, text } from "../dom.js";
import { onLeaving } from "./leaving.js";
import { totalsAfter } from "./request.js";
import { ALIKE, elementsIn, newAmong, sentenceIn, suggestionsFor } from "./typing.js";
import { labelOf } from "./vectors.js";

const keepFocus = (event) => event.preventDefault();

/** The setup of a list that is part of the query. `changesFor` takes its items. */
export const changingBy = (app, changesFor) => ({
  onChange: (items) => app.change(changesFor(items)),
  totalsOf: (lists, signal) => totalsAfter(lists.map(changesFor), app, signal),
});

export class Chips {
  #items = [];
  #options = [];
  #active = -1;
  #adding = Promise.resolve();
  #info;
  #setup;
  #chips = h("ul", { class: "chips" });
  #list;

  /**
   * The items are strings, unless `itemsWith` makes others: it gives all the items, once some
   * elements are added. `draw` then gives a pill, from an item, its place and a maker of its cross.
   * `totalsOf` takes several lists of items, and says how many sets a search would find with each.
   * With `sentences`, typed text is read as that field of a search, and `onSentence` gets the parts.
   */
  constructor(root, { label, caption, ...setup }) {
    const asStrings = {
      itemsWith: (elements, info) => [...this.#items, ...newAmong(elements, this.#items, info)],
      draw: (item, _, crossFor) => {
        const shown = labelOf(item, this.#info);
        return h("li", { class: "pill" }, text(shortened(shown, 80)), crossFor(shown));
      },
    };
    this.#setup = { ...asStrings, ...setup };
    this.#chips.setAttribute("aria-label", `${label} so far`);
    this.#list = h("ul", {
      id: `${root.id}-options`,
      class: "options",
      role: "listbox",
      "aria-label": "Suggestions",
      tabindex: -1,
      hidden: true,
      onmousedown: keepFocus,
    });
    this.input = input({
      id: `${root.id}-input`,
      role: "combobox",
      "aria-label": label,
      "aria-autocomplete": "list",
      "aria-controls": this.#list.id,
      "aria-expanded": "false",
      placeholder: " ", // The styles tell by it whether there is text.
      spellcheck: "false",
      enterkeyhint: "enter",
      oninput: () => this.#typed(),
      onkeydown: (event) => this.#pressed(event),
      onpaste: (event) => this.#pasted(event),
      onblur: () => this.#close(),
    });
    onLeaving(this.input, () => this.input.value && this.applyTyped());
    const enter = { class: "enter small", tabindex: -1, onmousedown: keepFocus };
    const box = h(
      "div",
      { class: "box", onclick: (event) => event.target === box && this.input.focus() },
      this.#chips,
      this.input,
      button("Add ↵", () => this.applyTyped(), enter),
      this.#list,
    );
    fill(
      root,
      caption && h("label", { class: "caption", for: this.input.id }, label, caption),
      box,
    );
  }

  show(items, info, placeholder = " ") {
    if (info.name !== this.#info?.name) this.input.value = "";
    [this.#items, this.#info, this.input.placeholder] = [items, info, placeholder];
    const pill = (item, place) =>
      this.#setup.draw(item, place, (label) => cross(`Remove ${label}`, () => this.#remove(place)));
    fill(this.#chips, items.map(pill));
  }

  add(elements) {
    const items = this.#setup.itemsWith(elements, this.#info);
    if (!same(items, this.#items)) this.#setup.onChange(items);
  }

  /** Resolves when the text has become chips. */
  applyTyped() {
    const [typed, info, field] = [this.input.value.trim(), this.#info, this.#setup.sentences];
    const read = async () =>
      (field && (await sentenceIn(typed, field, info))) || elementsIn(typed, info);
    return this.#commit(read());
  }

  #remove(place) {
    this.input.focus();
    this.#close(); // Its totals would be those of the old query.
    this.#setup.onChange(this.#items.toSpliced(place, 1));
  }

  /** In turn, so that elements keep the order in which they were typed. */
  #commit(elements) {
    this.input.value = "";
    this.#close();
    return (this.#adding = this.#adding.then(async () => {
      const read = await elements;
      if (Array.isArray(read)) this.add(read);
      else this.#setup.onSentence(read);
    }));
  }

  #pasted(event) {
    const pasted = event.clipboardData.getData("text").trim();
    if (!/[\r\n\t]/.test(pasted)) return;
    event.preventDefault();
    this.#commit(elementsIn(this.input.value + pasted, this.#info));
  }

  #pressed(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") {
      const chosen = this.#options[this.#active];
      if (chosen) this.#commit(chosen.elements);
      else this.applyTyped();
    } else if (step && this.#options.length) {
      const places = this.#options.length + 1; // The one more is the typed text.
      this.#highlight(((this.#active + 1 + step + places) % places) - 1);
    } else if (step) {
      this.#suggest();
    } else if (event.key === "Escape" && this.#options.length) {
      this.#close();
    } else if (
      event.key === "Backspace" &&
      !this.input.value &&
      !event.repeat &&
      this.#items.length
    ) {
      this.#remove(this.#items.length - 1);
    } else {
      return;
    }
    event.preventDefault();
  }

  #typed() {
    this.#highlight(-1);
    if (this.input.value.trim()) this.#suggest(90);
    else this.#close();
  }

  #suggest = latest(async (signal) => {
    const options = await suggestionsFor(this.input.value.trim(), this.#info, signal);
    if (signal.aborted) return;
    this.#open(options);
    // The totals come after the suggestions, which must not wait for them or fail with them.
    const lists = options.map(({ elements }) => this.#setup.itemsWith(elements, this.#info));
    const totals = await this.#setup.totalsOf?.(lists, signal).catch(() => null);
    if (signal.aborted || !totals) return;
    for (const [place, node] of this.#list.querySelectorAll(".total").entries())
      fill(node, totals[place] !== null && `gives ${counted(totals[place], "set")}`);
  });

  #open(options) {
    this.#options = options;
    const option = ({ element, elements, similarity }, place) =>
      h(
        "li",
        { id: `${this.#list.id}-${place}`, role: "option", onclick: () => this.#commit(elements) },
        text(element),
        similarity >= ALIKE &&
          h("span", { class: "muted small" }, `similarity ${similarity.toFixed(2)}`),
        h("span", { class: "total muted small" }),
      );
    fill(this.#list, options.map(option));
    this.#list.hidden = !options.length;
    this.input.setAttribute("aria-expanded", String(options.length > 0));
    this.#highlight(-1);
  }

  #close() {
    this.#suggest.cancel();
    this.#open([]);
  }

  #highlight(place) {
    this.#active = place;
    for (const [at, option] of [...this.#list.children].entries()) {
      option.setAttribute("aria-selected", String(at === place));
    }
    this.input.setAttribute("aria-activedescendant", this.#list.children[place]?.id ?? "");
  }
}
