// Running the search, and showing what came of it.

import { $, button, counted, fill, h, latest, number, rounded, state } from "../dom.js";
import { askForKey, wantsKey } from "../key.js";
import { blank } from "../query/query.js";
import { toRequest } from "../query/request.js";
import { showFacets } from "./facets.js";
import { gainsFor, gainsRow } from "./gains.js";
import { hitCard, titleOf } from "./hit.js";
import { doubtsAbout, notesOn, withNearest } from "./notes.js";
import { hiddenByFilters, nothingFound } from "./nothing.js";
import { fetchPage } from "./pages.js";
import { figure, funnel } from "./picture.js";
import { currentPlace } from "./place.js";
import { showSnippet } from "./snippets.js";

const SLOW_MS = 1500;
const PAGE = 10; // hits, which is the service's default
const besideTheHits = matchMedia("(min-width: 62rem)"); // as in results.css

function summary({ total, hits, stats }, query) {
  const all = counted(stats.sets, "set");
  if (total === null) return [h("strong", {}, `The closest ${hits.length}`), ` of ${all}`];
  const found = [h("strong", {}, number(total)), ` of ${all}`];
  if (!query.elements.length) return found;
  if (query.closest) return [found, total === 1 ? " uses some of these" : " use some of these"];
  const took = stats.took_ms < 100 ? rounded(Number(stats.took_ms.toPrecision(2))) : null;
  const time = `${took ?? number(Math.round(stats.took_ms))} ms`;
  const verb = total === 1 ? " matches" : " match";
  return [found, verb, h("span", { class: "muted small" }, ` · exact · ${time}`)];
}

/** All that stands above the hits, and so must be there before them. None of it is needed. */
async function adviceOn(request, reply, { query, info }, signal) {
  const [unknown, doubts, gains, hidden] = await Promise.all([
    withNearest(reply.unknown, info.name, signal).catch(() => reply.unknown),
    doubtsAbout(request, signal).catch(() => null),
    gainsFor(query, info, reply, signal).catch(() => []),
    hiddenByFilters(query, info, reply, signal).catch(() => 0),
  ]);
  return { unknown, doubts, gains, hidden };
}

function placeFacets() {
  if (besideTheHits.matches) $("aside").prepend($("facets"));
  else $("hits").before($("facets"));
  $("facets").open = besideTheHits.matches;
}

export class Results {
  #app;
  #place = null; // in the list, if the reader is to stay there
  #placeFigure = () => {};

  constructor(app) {
    this.#app = app;
    placeFacets();
    besideTheHits.addEventListener("change", () => {
      placeFacets();
      this.#placeFigure();
    });
  }

  /** From the moment of a change, so that old hits never pass for the new query's. */
  refresh({ pause, inPlace }) {
    this.#place = inPlace ? currentPlace() : null;
    for (const id of ["results", "facets"]) $(id).setAttribute("aria-busy", "true");
    this.#search(pause);
  }

  cancel() {
    this.#search.cancel();
  }

  #search = latest(async (signal) => {
    const app = this.#app;
    const slow = setTimeout(() => {
      if (signal.aborted) return;
      fill($("summary"), "Searching… The first search after a start can take up to a minute.");
    }, SLOW_MS);
    try {
      await app.refreshInfo(signal);
      const request = { ...toRequest(app.query, app.info), explain: true };
      const page = await fetchPage(
        request,
        { limit: Math.max(PAGE, this.#place?.shown ?? 0) },
        signal,
      );
      const advice = await adviceOn(request, page.reply, app, signal);
      if (!signal.aborted) this.#show(page, advice, request, signal);
    } catch (failure) {
      if (!signal.aborted) this.#showFailure(failure);
    } finally {
      clearTimeout(slow);
      if (!signal.aborted) $("results").setAttribute("aria-busy", "false");
    }
  });

  #clear() {
    for (const id of ["summary", "notes", "gains", "hits", "after", "picture"]) fill($(id));
    this.#placeFigure = () => {};
  }

  #show(page, advice, request, signal) {
    const [app, { reply }] = [this.#app, page];
    this.#clear();
    $("aside").hidden = false;
    fill($("summary"), summary(reply, app.query));
    fill($("notes"), notesOn(request, reply, advice, app));
    fill($("gains"), gainsRow(advice.gains, app));
    fill($("funnel"), funnel(reply));
    showSnippet(request);
    this.#append(page, request, signal);
    if (!reply.hits.length) fill($("after"), nothingFound(reply, advice.hidden, app));
    else if (besideTheHits.matches) $("hits").querySelector(".spark")?.click();
    this.#place?.restore();
    showFacets(app, signal);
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
        const next = await fetchPage(request, { cursor: reply.next_cursor }, signal);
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

  #failed(failure) {
    const app = this.#app;
    const reload = async () => {
      await app.load();
      $("summary").focus({ preventScroll: true });
    };
    const actions = wantsKey(failure)
      ? button("Enter a key", async () => (await askForKey(failure)) && reload())
      : [
          button("Try again", reload),
          ["invalid_input", "too_costly"].includes(failure.code) &&
            button("Start over", () => app.act(blank(app.query.collection))),
        ];
    return state("The search failed", failure.message, actions, { role: "alert" });
  }

  #showFailure(failure) {
    this.#clear();
    $("aside").hidden = $("facets").hidden = true;
    fill($("after"), this.#failed(failure));
  }
}
