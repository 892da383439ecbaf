// The controls that show the query and change it.

import { parsed } from "./api.js";
import { Chips } from "./chips.js";
import { $, button, cross, fill, h, shortened, text, written } from "./dom.js";
import { hintsFor, isComparable } from "./hints.js";
import { OPERATORS, thresholdRule } from "./query.js";

const NO_HINTS = { examples: [], fields: new Map() };

function placeholderFor({ elements }, { kind, dim }) {
  if (elements.length) return "Add another";
  if (kind === "vector") return `Type or paste a vector of ${dim ?? "some"} numbers, then Enter`;
  return kind === "text" ? "Type an element in your own words" : "Type an element, then Enter";
}

export class Form {
  #app;
  #info;
  #hints = NO_HINTS;
  #lists;

  constructor(app) {
    this.#app = app;
    const list = (field, label, caption) =>
      new Chips($(field), { label, caption, onChange: (chips) => app.change({ [field]: chips }) });
    this.#lists = {
      elements: list("elements", "Elements"),
      assume: list("assume", "Staples", ": always at hand, so never missing"),
      exclude: list("exclude", "Without", ": leave out sets that hold any of these"),
    };
    this.elements = this.#lists.elements;
    $("relation").addEventListener("change", ({ target }) => app.change({ relation: target.value }));
    $("toggle-more").addEventListener("click", () => this.#showMore($("more").hidden));
    $("match-words").addEventListener("change", ({ target }) => {
      const usually = this.#info.match_words !== "off";
      app.change({ words: target.checked === usually ? null : target.checked ? "auto" : "off" });
    });
    this.#wireMissing();
    this.#wireThreshold();
    this.#wireFilter();
  }

  #wireMissing() {
    const input = $("max-missing");
    const allow = (count) => this.#app.change({ max_missing: Math.max(0, count) });
    input.addEventListener("input", () => {
      if (input.value && input.validity.valid) allow(input.valueAsNumber);
    });
    input.addEventListener("blur", () => (input.value = this.#app.query.max_missing));
    $("fewer-missing").addEventListener("click", () => allow(this.#app.query.max_missing - 1));
    $("more-missing").addEventListener("click", () => allow(this.#app.query.max_missing + 1));
  }

  #wireThreshold() {
    for (const input of [$("threshold-slider"), $("threshold")]) {
      input.addEventListener("input", () => {
        if (!input.value || !input.validity.valid) return;
        const isUsual = input.valueAsNumber === this.#info[thresholdRule(this.#info)];
        this.#app.change({ threshold: isUsual ? null : input.valueAsNumber }, "sliding");
      });
    }
  }

  #wireFilter() {
    const options = Object.entries(OPERATORS).map(([value, sign]) => h("option", { value }, sign));
    fill($("filter-operator"), options);
    const seen = () => [...(this.#hints.fields.get($("filter-field").value.trim()) ?? [])];
    $("filter-field").addEventListener("input", () =>
      fill($("filter-values"), seen().map((value) => h("option", { value: written(value) }))),
    );
    $("filter").addEventListener("submit", (event) => {
      event.preventDefault();
      const value = typedValue($("filter-value").value.trim(), seen());
      this.#app.filter($("filter-field").value.trim(), $("filter-operator").value, value);
      $("filter-value").value = "";
    });
  }

  #showMore(shown) {
    $("more").hidden = !shown;
    $("toggle-more").setAttribute("aria-expanded", String(shown));
  }

  show(query, info) {
    if (info !== this.#info) this.#adopt(info);
    const within = query.relation === "within";
    fill($("question"), "Find each set in ", text(info.name), " that");
    for (const radio of $("relation").elements) radio.checked = radio.value === query.relation;
    this.#lists.elements.show(query.elements, info, placeholderFor(query, info));
    this.#lists.assume.show(query.assume, info, "");
    this.#lists.exclude.show(query.exclude, info, "");
    $("assume").hidden = !within;
    $("words").hidden = info.kind !== "text";
    $("match-words").checked = (query.words ?? info.match_words) !== "off";
    showNumber($("max-missing"), query.max_missing);
    $("fewer-missing").disabled = !query.max_missing;
    this.#showThreshold(query, info);
    this.#showIdeas();
    this.#showApplied(query);
  }

  async #adopt(info) {
    [this.#info, this.#hints] = [info, NO_HINTS];
    const hints = await hintsFor(info);
    if (info !== this.#info) return;
    this.#hints = hints;
    fill($("filter-fields"), [...hints.fields.keys()].map((value) => h("option", { value })));
    this.#showIdeas();
  }

  #showThreshold(query, info) {
    const rule = thresholdRule(info);
    $("tolerance").hidden = !rule;
    if (!rule) return;
    const isDistance = rule === "max_distance";
    const usual = info[rule] || 0.25;
    $("threshold-label").textContent = isDistance ? "Distance at most" : "Similarity at least";
    const slider = isDistance
      ? { min: 0, max: 4 * usual, step: Number((usual / 25).toPrecision(12)) }
      : { min: Math.min(0.3, info[rule]), max: 1, step: 0.01 };
    Object.assign($("threshold-slider"), slider);
    Object.assign($("threshold"), isDistance ? { min: 0, max: 1e18 } : { min: -1, max: 1 });
    for (const id of ["threshold-slider", "threshold"]) {
      showNumber($(id), query.threshold ?? info[rule]);
    }
  }

  #showIdeas() {
    const idea = ({ label, ...changes }) => {
      const take = () => {
        this.#app.change(changes);
        $("summary").focus({ preventScroll: true });
      };
      return button(text(shortened(label, 40)), take, { class: "idea" });
    };
    const ideas = this.#app.query.elements.length ? [] : this.#hints.examples.map(idea);
    fill($("ideas"), ideas.length > 0 && [h("span", { class: "muted small" }, "Try"), ideas]);
  }

  /** All that narrows the search, so that none of it acts unseen while its panel is shut. */
  #showApplied(query) {
    const pills = (field, parts, verb) =>
      query[field].map((item, place) => {
        const remove = () => {
          this.#app.change({ [field]: query[field].toSpliced(place, 1) });
          $("summary").focus({ preventScroll: true });
        };
        const [left, middle, right] = parts(item).map((part) => shortened(written(part), 40));
        return h(
          "span",
          { class: field in this.#lists ? "pill repeated" : "pill" },
          h("span", {}, text(left), " ", h("span", { class: "muted" }, middle), " ", text(right)),
          cross(`${verb} ${left} ${middle} ${right}`.replace(/\s+/g, " "), remove),
        );
      });
    const hasRules = query.never_match.length + query.aliases.length > 0;
    fill(
      $("applied"),
      query.relation === "within" && pills("assume", (staple) => ["", "staple", staple], "Remove"),
      pills("exclude", (element) => ["", "without", element], "Remove"),
      pills("filters", ([field, sign, value]) => [field, OPERATORS[sign], value], "Remove"),
      pills("never_match", ([one, other]) => [one, "is not", other], "Undo"),
      pills("aliases", ([one, other]) => [one, "also means", other], "Undo"),
      hasRules && button("Save for every search", () => this.#app.saveRules(), { class: "link" }),
    );
  }
}

/** Leaves alone a field that already says this number, as "0.70" does while it is being typed. */
function showNumber(input, value) {
  if (input.valueAsNumber !== value) input.value = value;
}

/** A filter matches only values of its own type, so follow the field's. Quotes force a string. */
function typedValue(typed, seen) {
  const holdsStrings = seen.length > 0 && seen.every((value) => typeof value === "string");
  if (holdsStrings && !/^".*"$/.test(typed)) return typed;
  try {
    return isComparable(parsed(typed)) ? parsed(typed) : typed;
  } catch {
    return typed;
  }
}
