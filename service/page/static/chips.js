// A list of elements that is typed as chips, with the collection's own elements as suggestions.

import { elementsLike, parsed } from "./api.js";
import { counted, cross, fill, h, latest, rounded, shortened, text } from "./dom.js";
import { hueAt, vectorOf } from "./query.js";

const SUGGESTIONS = 7;
const ALIKE = 0.5; // a similarity that is worth showing
const SEPARATOR = /(?<!\d),|,(?!\d)/; // a comma, but not the one in 1,000

const isAlike = ({ similarity }) => similarity === null || similarity >= ALIKE;

function vectorLabel(typed) {
  const vector = vectorOf(typed);
  if (!Array.isArray(vector)) return typed;
  return `(${vector.slice(0, 3).map(rounded).join(", ")}${vector.length > 3 ? ", …" : ""})`;
}

function vectorsIn(typed) {
  try {
    const list = parsed(typed);
    if (list.every(Array.isArray)) return list.map((vector) => vector.join(","));
  } catch {
    // It is not a JSON list of vectors, so it is one vector a line.
  }
  return typed.split(/[\r\n]+/);
}

export class Chips {
  #values = [];
  #options = [];
  #active = -1;
  #adding = Promise.resolve();
  #info;
  #onChange;
  #coloured;
  #chips = h("ul", { class: "chips" });
  #list;

  /** With a `caption` it is a side field; without, the query's own elements, in their colours. */
  constructor(root, { label, caption, onChange }) {
    this.#onChange = onChange;
    this.#coloured = !caption;
    this.#chips.setAttribute("aria-label", `${label} so far`);
    this.#list = h("ul", {
      id: `${root.id}-options`,
      class: "options",
      role: "listbox",
      "aria-label": "Suggestions",
      tabindex: -1,
      hidden: true,
      onmousedown: (event) => event.preventDefault(), // The input keeps the focus.
    });
    this.input = h("input", {
      id: `${root.id}-input`,
      role: "combobox",
      "aria-label": label,
      "aria-autocomplete": "list",
      "aria-controls": this.#list.id,
      "aria-expanded": "false",
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      enterkeyhint: "enter",
      oninput: () => this.#typed(),
      onkeydown: (event) => this.#pressed(event),
      onpaste: (event) => this.#pasted(event),
      onblur: () => this.#close(),
    });
    const box = h(
      "div",
      { class: "box", onclick: (event) => event.target === box && this.input.focus() },
      this.#chips,
      this.input,
      this.#list,
    );
    fill(root, caption && h("label", { class: "caption", for: this.input.id }, label, caption), box);
  }

  show(values, info, placeholder) {
    if (info.name !== this.#info?.name) this.input.value = "";
    [this.#values, this.#info, this.input.placeholder] = [values, info, placeholder];
    const chip = (value, place) => {
      const label = info.kind === "vector" ? `#${place} ${vectorLabel(value)}` : value;
      return h(
        "li",
        { class: this.#coloured ? "pill tinted" : "pill", "--hue": hueAt(place) },
        text(shortened(label, 80)),
        cross(`Remove ${label}`, () => this.#remove(place)),
      );
    };
    fill(this.#chips, values.map(chip));
  }

  add(elements) {
    const { multiset, ignore_case } = this.#info;
    const folded = (element) => (ignore_case ? element.toLowerCase() : element);
    const values = [...this.#values];
    for (const element of elements.map((typed) => typed.trim()).filter(Boolean)) {
      const isNew = !values.some((held) => folded(held) === folded(element));
      if (multiset || isNew) values.push(element);
    }
    if (values.length > this.#values.length) this.#onChange(values);
  }

  #remove(place) {
    this.#onChange(this.#values.toSpliced(place, 1));
    this.input.focus();
  }

  /** Commas separate elements, unless the whole is in quotes or is a stored element. */
  async #elementsIn(typed) {
    if (this.#info.kind === "vector") return vectorsIn(typed);
    if (/[\r\n\t]/.test(typed)) return typed.split(/[\r\n\t]+/);
    if (/^"[^"]+"$/.test(typed)) return [typed.slice(1, -1)];
    if (!SEPARATOR.test(typed)) return [typed];
    const like = await elementsLike(this.#info.name, typed, SUGGESTIONS).catch(() => []);
    const isStored = like.some(({ element }) => element.toLowerCase() === typed.toLowerCase());
    return isStored ? [typed] : typed.split(SEPARATOR);
  }

  /** In turn, so that elements keep the order in which they were typed. */
  #commit(elements) {
    this.input.value = "";
    this.#close();
    this.#adding = this.#adding.then(async () => this.add(await elements));
  }

  #pasted(event) {
    const pasted = event.clipboardData.getData("text").trim();
    if (!/[\r\n\t]/.test(pasted)) return;
    event.preventDefault();
    this.#commit(this.#elementsIn(this.input.value + pasted));
  }

  #pressed(event) {
    if (event.isComposing) return;
    const typed = this.input.value;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") {
      const chosen = this.#options[this.#active];
      this.#commit(chosen ? [chosen.element] : this.#elementsIn(typed.trim()));
    } else if (step && this.#options.length) {
      const places = this.#options.length + 1; // The one more is the typed text.
      this.#highlight(((this.#active + 1 + step + places) % places) - 1);
    } else if (step) {
      this.#suggest();
    } else if (event.key === "Escape") {
      this.#close();
    } else if (event.key === "Backspace" && !typed && !event.repeat && this.#values.length) {
      this.#remove(this.#values.length - 1);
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
    if (this.#info.kind === "vector") return;
    const like = this.input.value.trim();
    const found = await elementsLike(this.#info.name, like, SUGGESTIONS, signal).catch(() => []);
    if (signal.aborted) return;
    const completes = ({ element }) => element.toLowerCase().startsWith(like.toLowerCase());
    const starting = found.filter(completes).sort((one, other) => other.count - one.count);
    // The meaning of half a word is noise, unless nothing better is on offer.
    const alike = found.filter(
      (suggestion) => !completes(suggestion) && (!starting.length || isAlike(suggestion)),
    );
    this.#open([...starting, ...alike]);
  });

  #open(options) {
    this.#options = options;
    const option = ({ element, count, similarity }, place) =>
      h(
        "li",
        { id: `${this.#list.id}-${place}`, role: "option", onclick: () => this.#commit([element]) },
        text(element),
        h(
          "span",
          { class: "muted small" },
          similarity >= ALIKE && `similarity ${similarity.toFixed(2)} · `,
          counted(count, "set"),
        ),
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
