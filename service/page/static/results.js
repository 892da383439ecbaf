// Running the search, and showing what came of it.

import { call } from "./api.js";
import { $, button, counted, fill, h, latest, number, rounded, state, text } from "./dom.js";
import { hitCard, titleOf } from "./hit.js";
import { askForKey, wantsKey } from "./key.js";
import { figure, funnel } from "./picture.js";
import { blank, thresholdRule, toRequest } from "./query.js";
import { showSnippet } from "./snippets.js";

const SLOW_MS = 1500;
const MOST_UNKNOWN = 4;
const besideTheHits = matchMedia("(min-width: 62rem)"); // as in search.css

/** A page of hits, and by id what else there is to show of them. */
async function fetchPage(request, cursor, signal) {
  const reply = await call("POST", "containment/search", { ...request, cursor }, signal);
  const asked = { search: request, ids: reply.hits.map((hit) => hit.id) };
  const none = { details: [] }; // The hits are worth showing without.
  const { details } = asked.ids.length
    ? await call("POST", "page/details", asked, signal).catch(() => none)
    : none;
  return { reply, details: new Map(details.map((detail) => [detail.id, detail])) };
}

function summary({ total, hits, stats }, query) {
  const all = counted(stats.sets, "set");
  if (total === null) return [h("strong", {}, `The closest ${hits.length}`), ` of ${all}`];
  const found = [h("strong", {}, number(total)), ` of ${all}`];
  if (!query.elements.length) return found;
  const took = stats.took_ms < 100 ? rounded(Number(stats.took_ms.toPrecision(2))) : null;
  const time = `${took ?? number(Math.round(stats.took_ms))} ms`;
  const verb = total === 1 ? " matches" : " match";
  return [found, verb, h("span", { class: "muted small" }, ` · exact · ${time}`)];
}

export class Results {
  #app;
  #placeFigure = () => {};

  constructor(app) {
    this.#app = app;
    besideTheHits.addEventListener("change", () => this.#placeFigure());
  }

  /** From the moment of a change, so that old hits never pass for the new query's. */
  refresh(pause) {
    $("results").setAttribute("aria-busy", "true");
    this.#search(pause);
  }

  cancel() {
    this.#search.cancel();
  }

  #search = latest(async (signal) => {
    const { query, info } = this.#app;
    const request = toRequest(query, info);
    const slow = setTimeout(() => {
      if (signal.aborted) return;
      fill($("summary"), "Searching… The first search after a start can take up to a minute.");
    }, SLOW_MS);
    try {
      const page = await fetchPage(request, undefined, signal);
      if (!signal.aborted) this.#show(page, request, signal);
    } catch (failure) {
      if (!signal.aborted) this.#showFailure(failure);
    } finally {
      clearTimeout(slow);
      if (!signal.aborted) $("results").setAttribute("aria-busy", "false");
    }
  });

  #clear() {
    for (const id of ["summary", "notes", "hits", "after", "picture"]) fill($(id));
    this.#placeFigure = () => {};
  }

  #show(page, request, signal) {
    const { reply } = page;
    this.#clear();
    $("aside").hidden = false;
    fill($("summary"), summary(reply, this.#app.query));
    fill($("notes"), this.#notes(reply));
    fill($("funnel"), funnel(reply));
    showSnippet(request);
    this.#append(page, request, signal);
    if (!reply.hits.length) fill($("after"), this.#nothingFound(reply));
    else if (besideTheHits.matches) $("hits").querySelector(".spark")?.click();
  }

  #append({ reply, details }, request, signal) {
    const cards = reply.hits.map((hit) => {
      const detail = details.get(hit.id);
      const card = hitCard(hit, detail, this.#app, () => this.#explain(card, hit, detail));
      return card;
    });
    $("hits").append(...cards);
    const showMore = async () => {
      fill($("after"), h("p", { class: "muted more-hits" }, "Loading…"));
      try {
        const next = await fetchPage(request, reply.next_cursor, signal);
        if (!signal.aborted) this.#append(next, request, signal)[0]?.focus();
      } catch (failure) {
        if (!signal.aborted) fill($("after"), this.#failed(failure));
      }
    };
    fill($("after"), reply.next_cursor && button("Show more", showMore, { class: "more-hits" }));
    return cards;
  }

  /** On a narrow screen the picture opens inside its hit, and a second press shuts it. */
  #explain(card, hit, { picture }) {
    const pressed = card.querySelector(".spark");
    const shutting = pressed.getAttribute("aria-pressed") === "true" && !besideTheHits.matches;
    document.querySelector("figure.picture")?.remove();
    for (const spark of $("hits").querySelectorAll(".spark")) {
      spark.setAttribute("aria-pressed", String(spark === pressed && !shutting));
    }
    const drawn = shutting ? "" : figure(titleOf(hit).title, picture, this.#app.query);
    this.#placeFigure = () => (besideTheHits.matches ? $("picture") : card).append(drawn);
    this.#placeFigure();
  }

  /** A button that is gone once it has acted, so it hands the focus on. */
  #action(label, act, attributes) {
    const press = () => {
      act();
      $("summary").focus({ preventScroll: true });
    };
    return button(label, press, attributes);
  }

  #notes({ unknown, excluded }) {
    const app = this.#app;
    const link = (label, act) => [" ", this.#action(label, act, { class: "link" })];
    const quoted = (element) => ["“", text(element), "”"];
    const replace = (element, nearest) => {
      const elements = app.query.elements.map((asked) => (asked === element ? nearest : asked));
      app.change({ elements });
    };
    const aboutUnknown = ({ element, nearest }) => [
      ["No set has ", quoted(element), "."],
      nearest && [
        [" The nearest is ", quoted(nearest), "."],
        link("Search for that", () => replace(element, nearest)),
        link("They mean the same", () => app.overrule("aliases", element, nearest)),
      ],
    ];
    const unlisted = (unknown?.length ?? 0) - MOST_UNKNOWN;
    const notes = [
      ...(unknown ?? []).slice(0, MOST_UNKNOWN).map(aboutUnknown),
      unlisted > 0 && `No set has ${counted(unlisted, "more element")} of the query.`,
      excluded?.length > 0 && [
        "Left out for holding ",
        excluded.slice(0, 12).map((dropped, place) => [place > 0 && ", ", quoted(dropped)]),
        excluded.length > 12 ? ` and ${number(excluded.length - 12)} more.` : ".",
      ],
      app.query.closest && [
        "These are the closest sets, however far.",
        link("Back to true matches", () => app.change({ closest: false })),
      ],
    ];
    return notes.filter(Boolean).map((note) => h("p", { class: "note" }, note));
  }

  #nothingFound({ stats }) {
    const app = this.#app;
    const { query, info } = app;
    const change = (label, changes) => this.#action(label, () => app.change(changes));
    if (!stats.sets) {
      const add = button("Add a file", () => app.upload(), { class: "primary" });
      return state("This collection is empty", "Add a file, or insert sets from code.", add);
    }
    const within = query.relation === "within";
    if (within && !query.elements.length) {
      return state("Add what you have", "You will see the sets that need nothing else.");
    }
    const rule = thresholdRule(info);
    const threshold = query.threshold ?? info[rule];
    const looser = rule === "max_distance" ? threshold * 2 : Math.max(threshold - 0.1, -1);
    const asks = query.elements.length > 0;
    const narrowed = query.filters.length + query.exclude.length > 0;
    const missing = query.max_missing + 1;
    return state(
      within ? "No set can be made from these" : "No set contains all of these",
      "Every set was considered. To find some, ask for a little less.",
      [
        (within || missing < query.elements.length) &&
          change(`Allow ${number(missing)} missing`, { max_missing: missing }),
        asks &&
          rule &&
          looser !== threshold &&
          change("Match more loosely", { threshold: Number(rounded(looser)) }),
        asks && !query.closest && change("Show the closest", { closest: true }),
        narrowed && change("Remove the filters", { filters: [], exclude: [] }),
      ],
    );
  }

  #failed(failure) {
    const app = this.#app;
    const reload = () => app.load();
    const actions = wantsKey(failure)
      ? button("Enter a key", async () => (await askForKey(failure)) && reload())
      : [
          this.#action("Try again", reload),
          ["invalid_input", "too_costly"].includes(failure.code) &&
            this.#action("Start over", () => app.change(blank(app.query.collection))),
        ];
    return state("The search failed", failure.message, actions, { role: "alert" });
  }

  #showFailure(failure) {
    this.#clear();
    $("aside").hidden = true;
    fill($("after"), this.#failed(failure));
  }
}
