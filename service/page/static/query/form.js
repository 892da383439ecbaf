// The controls that show the query and change it.

import { $, button, cross, fill, h, link, problem, shortened, text, written } from "../dom.js";
import { THRESHOLDS, countOf, thresholdOf } from "../numbers.js";
import { Chips, changingBy } from "./chips.js";
import { showDiets } from "./diets.js";
import { Elements } from "./elements.js";
import { wireFilter } from "./filter.js";
import { OPERATORS, goesByVerdicts, isStrict, thresholdRule } from "./query.js";
import { ranksByDistance } from "./request.js";

export class Form {
  #app;
  #elements;
  #lists;

  constructor(app) {
    this.#app = app;
    const list = (field, label, caption, setup) => {
      const changing = changingBy(app, (items) => ({ [field]: items }));
      return new Chips($(field), { label, caption, ...changing, ...setup });
    };
    this.#elements = new Elements(app);
    this.#lists = {
      assume: list("assume", "Staples", ": always at hand, so never missing"),
      exclude: list("exclude", "Without", ": leave out sets that hold any of these", {
        sentences: "exclude",
        onSentence: (read) => app.addSentence(read),
      }),
    };
    this.elements = this.#elements.chips;
    $("relation").addEventListener("change", ({ target }) =>
      app.change({ relation: target.value }),
    );
    $("strictness").addEventListener("change", ({ target }) =>
      app.change({ strict: target.value === "strict", max_missing: 0, closest: false }),
    );
    $("toggle-more").addEventListener("click", () => this.#showMore($("more").hidden));
    $("match-words").addEventListener("change", ({ target }) => {
      const usually = app.info.match_words !== "off";
      app.change({ words: target.checked === usually ? null : target.checked ? "auto" : "off" });
    });
    $("sort").addEventListener("change", ({ target }) =>
      app.change({ sort: target.value || null }),
    );
    this.#wireMissing();
    this.#wireThreshold();
    wireFilter(app);
  }

  #wireMissing() {
    const allow = (count) => {
      const strict = goesByVerdicts(this.#app.query, this.#app.info);
      this.#app.change({ max_missing: count, closest: false, strict });
    };
    onNumber($("max-missing"), countOf, allow);
    $("fewer-missing").addEventListener("click", () => allow(this.#app.query.max_missing - 1));
    $("more-missing").addEventListener("click", () => allow(this.#app.query.max_missing + 1));
  }

  #wireThreshold() {
    const app = this.#app;
    const set = (value, how) => {
      const isUsual = value === app.info[thresholdRule(app.info)];
      app.change({ threshold: isUsual ? null : value }, how);
    };
    onNumber($("threshold"), (typed) => thresholdOf(typed, thresholdRule(app.info), app.info), set);
    $("threshold-slider").addEventListener("input", ({ target }) =>
      set(target.valueAsNumber, { sliding: true }),
    );
  }

  #showMore(shown) {
    $("more").hidden = !shown;
    $("toggle-more").setAttribute("aria-expanded", String(shown));
  }

  show() {
    const { query, info } = this.#app;
    this.#showQuestion(query, info);
    for (const radio of $("relation").elements) radio.checked = radio.value === query.relation;
    this.#elements.show();
    this.#lists.assume.show(query.assume, info);
    this.#lists.exclude.show(query.exclude, info);
    showDiets(this.#app);
    $("assume").hidden = query.relation !== "within";
    $("words").hidden = info.kind !== "text";
    $("match-words").checked = (query.words ?? info.match_words) !== "off";
    $("max-missing").value = query.max_missing;
    $("fewer-missing").disabled = !query.max_missing;
    fill($("number-problem"));
    this.#showThreshold(query, info);
    this.#showApplied(query);
    this.#showHints(query, info);
  }

  #showQuestion(query, info) {
    const isDocument = info.kind === "document";
    const isJudged = goesByVerdicts(query, info);
    const subject = `Find each ${isDocument ? "document" : "set"} in `;
    const ending = isDocument && !isJudged ? " that has passages like these" : " that";
    fill($("question"), subject, text(info.name), ending);
    $("relation").hidden = isDocument;
    $("strictness").hidden = !isJudged;
    $("strictness").elements[Number(isStrict(query))].checked = true;
    $("missing").hidden = isJudged && !isStrict(query);
    $("tolerance").classList.toggle("unused", isJudged);
  }

  #showThreshold(query, info) {
    const rule = thresholdRule(info);
    $("tolerance").hidden = !rule;
    if (!rule) return;
    const usual = info[rule] || 0.25;
    fill($("threshold-label"), THRESHOLDS[rule].label);
    const slider =
      rule === "max_distance"
        ? { min: 0, max: 4 * usual, step: Number((usual / 25).toPrecision(12)) }
        : { min: Math.min(0.3, info[rule] ?? 1), max: 1, step: 0.01 };
    Object.assign($("threshold-slider"), slider);
    $("threshold-slider").value = query.threshold ?? info[rule] ?? slider.min;
    $("threshold").value = query.threshold ?? info[rule] ?? "";
  }

  async #showHints(query, info) {
    const { examples, fields } = await this.#app.hints;
    if (query !== this.#app.query) return;
    const idea = ({ label, ...changes }) =>
      button(text(shortened(label, 40)), () => this.#app.act(changes), { class: "idea" });
    const ideas = query.elements.length ? [] : examples.map(idea);
    fill($("ideas"), ideas.length > 0 && [h("span", { class: "muted small" }, "Try"), ideas]);

    const order = (value, label) => h("option", { value, selected: value === query.sort }, label);
    const sortable = new Set(query.sort ? [...fields, query.sort.replace(/^-/, "")] : fields);
    const bothWays = (field) => [
      order(field, `${shortened(field, 24)}, ascending`),
      order(`-${field}`, `${shortened(field, 24)}, descending`),
    ];
    fill($("sort"), order("", "Best match first"), [...sortable].map(bothWays));
    $("sort").hidden = !sortable.size || ranksByDistance(query, info);
  }

  /** All that narrows the search, so that none of it acts unseen while its panel is shut. */
  #showApplied(query) {
    const pills = (field, parts, verb) =>
      query[field].map((item, place) => {
        const remove = () => this.#app.act({ [field]: query[field].toSpliced(place, 1) });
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
      pills("exclude", (element) => ["", "without", element], "Remove"),
      pills("diet", (diet) => ["", "diet", diet], "Remove"),
      pills("filters", ([field, sign, value]) => [field, OPERATORS[sign], value], "Remove"),
      pills("never_match", ([one, other]) => [one, "is not", other], "Undo"),
      pills("aliases", ([one, other]) => [one, "also means", other], "Undo"),
      hasRules && link("Save for every search", () => this.#app.saveRules()),
    );
  }
}

/** Applies a number once it is typed to the end, or says why it is not applied. */
function onNumber(input, read, apply) {
  input.addEventListener("change", () => {
    try {
      apply(read(input.value));
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      fill($("number-problem"), problem(error.message));
    }
  });
}
