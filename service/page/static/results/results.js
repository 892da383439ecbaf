// Running the search, and showing what came of it.

import { $, button, counted, fill, h, latest, link, note, number, rounded, state } from "../dom.js";
import { askForKey, wantsKey } from "../key.js";
import { blank, goesByVerdicts } from "../query/query.js";
import { toRequest } from "../query/request.js";
import { documentNotes, documentSummary, noDocumentFound, searchedCount } from "./documents.js";
import { showFacets } from "./facets.js";
import { gainsFor, gainsRow } from "./gains.js";
import { hitCard, titleOf } from "./hit.js";
import { doubtsAbout, notesOn, withNearest } from "./notes.js";
import { hiddenByFilters, nothingFound } from "./nothing.js";
import { PAGE, fetchPage } from "./pages.js";
import { figure, funnel } from "./picture.js";
import { currentPlace, placeOf } from "./place.js";
import { showSnippet } from "./snippets.js";

const SLOW_MS = 1500;
const JUDGING_SHOWS_MS = 300;
const FIRST_JUDGING_MS = 15_000;
const FIRST_SEARCH = "Searching… The first search after a start can take up to a minute.";
const FIRST_USE = "If the judge has never run here, it is first downloaded, which takes minutes.";
const TOLD_APART = ["nothing_meets", "unfinished"]; // warnings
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
async function adviceOn(request, reply, app, signal) {
  const { query, info } = app;
  const isDocument = info.kind === "document";
  const [unknown, doubts, gains, hidden, searched] = await Promise.all([
    withNearest(reply.unknown, info.name, signal).catch(() => reply.unknown),
    doubtsAbout(request, signal).catch(() => null),
    gainsFor(reply, app, signal).catch(() => []),
    !isDocument && hiddenByFilters(reply, app, signal).catch(() => 0),
    isDocument && searchedCount(query, info, reply, signal),
  ]);
  return { unknown, doubts, gains, hidden, searched };
}

const judging = (judged, stop) => [
  "Judging what the documents say… ",
  judged > 0 && `${number(judged)} read so far. `,
  link("Stop", stop),
];

function placeFacets() {
  if (besideTheHits.matches) $("aside").prepend($("facets"));
  else $("hits").before($("facets"));
  $("facets").open = besideTheHits.matches;
}

export class Results {
  #app;
  #place = null; // in the list, if the reader is to stay there
  #placeFigure = () => {};
  #hits = []; // on show
  #searched; // how many documents pass the filters

  constructor(app) {
    this.#app = app;
    placeFacets();
    besideTheHits.addEventListener("change", () => {
      placeFacets();
      this.#placeFigure();
    });
  }

  /** From the moment of a change, so that old hits never pass for the new query's. */
  refresh({ pause, inPlace, opened }) {
    this.#place = inPlace ? currentPlace() : placeOf(opened);
    for (const id of ["results", "facets"]) $(id).setAttribute("aria-busy", "true");
    const { query, info } = this.#app;
    const hasMatrix = info.kind === "document" && query.elements.length > 0;
    const attributes = { class: "button quiet small" };
    const toMatrix = this.#app.linkTo("Judge all, as a matrix", { view: "review" }, attributes);
    fill($("to-matrix"), hasMatrix && toMatrix);
    this.#search(pause);
  }

  cancel() {
    this.#search.cancel();
  }

  #search = latest(async (signal) => {
    const app = this.#app;
    const say = (...parts) => signal.aborted || fill($("summary"), parts);
    const onProgress = (judged) => {
      if (judged) timers.forEach(clearTimeout);
      say(judging(judged, () => this.#stop()));
    };
    const timers = this.#isJudged
      ? [
          setTimeout(onProgress, JUDGING_SHOWS_MS),
          setTimeout(
            say,
            FIRST_JUDGING_MS,
            judging(0, () => this.#stop()),
            h("br"),
            FIRST_USE,
          ),
        ]
      : [setTimeout(say, SLOW_MS, FIRST_SEARCH)];
    try {
      await app.refreshInfo(signal);
      const request = { ...toRequest(app.query, app.info), explain: true };
      const page = await fetchPage(
        request,
        { limit: Math.max(PAGE, this.#place?.shown ?? 0) },
        signal,
        onProgress,
      );
      const advice = await adviceOn(request, page.reply, app, signal);
      if (!signal.aborted) this.#show(page, advice, request, signal);
    } catch (failure) {
      if (!signal.aborted) this.#showInstead(this.#failed(failure));
    } finally {
      timers.forEach(clearTimeout);
      if (!signal.aborted) $("results").setAttribute("aria-busy", "false");
    }
  });

  get #isJudged() {
    const { query, info } = this.#app;
    const asks = query.elements.length + query.exclude.length > 0;
    return asks && (goesByVerdicts(query, info) || query.judge > 0);
  }

  #stop() {
    this.cancel();
    const goOn = button("Go on", () => this.#app.act({}));
    this.#showInstead(state("Stopped", "The verdicts so far are kept, so none is lost.", goOn));
    $("results").setAttribute("aria-busy", "false");
    goOn.focus({ preventScroll: true });
  }

  #clear() {
    for (const id of ["summary", "notes", "gains", "hits", "after", "picture"]) fill($(id));
    this.#hits = [];
    this.#placeFigure = () => {};
  }

  #show(page, advice, request, signal) {
    const [app, { reply }] = [this.#app, page];
    this.#clear();
    $("aside").hidden = false;
    const isDocument = app.info.kind === "document";
    const warnings = reply.warnings.filter(({ code }) => !TOLD_APART.includes(code));
    this.#searched = advice.searched;
    fill($("summary"), summary(reply, app.query));
    fill(
      $("notes"),
      isDocument && documentNotes(reply, advice.searched, app).map((parts) => note(parts)),
      notesOn(request, { ...reply, warnings }, advice, app),
    );
    fill($("gains"), gainsRow(advice.gains, app));
    fill($("funnel"), funnel(reply));
    showSnippet(request, reply.total);
    this.#append(page, request, signal);
    const nothing = () =>
      isDocument && reply.stats.sets
        ? noDocumentFound(advice.searched, app)
        : nothingFound(reply, advice.hidden, app);
    if (!reply.hits.length) fill($("after"), nothing());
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
    this.#hits.push(...reply.hits);
    if (this.#app.info.kind === "document")
      fill($("summary"), documentSummary(this.#hits, reply, this.#searched, this.#app));
    const showMore = async () => {
      const stopping = new AbortController();
      const either = AbortSignal.any([signal, stopping.signal]);
      const onProgress = (judged) => {
        const said = this.#isJudged ? judging(judged, () => stopping.abort()) : "Loading…";
        fill($("after"), h("p", { class: "muted more-hits" }, said));
      };
      onProgress(0);
      try {
        const next = await fetchPage(request, { cursor: reply.next_cursor }, either, onProgress);
        if (!signal.aborted) this.#append(next, request, signal)[0]?.focus();
      } catch (failure) {
        if (!signal.aborted) fill($("after"), either.aborted ? more : this.#failed(failure));
      }
    };
    const more = button("Show more", showMore, { class: "more-hits" });
    fill($("after"), reply.next_cursor && more);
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
    const drawn = shutting
      ? ""
      : figure(titleOf(hit, this.#app.info).title, picture, this.#app.query);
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
            button("Clear the whole search", () => app.act(blank(app.query.collection))),
        ];
    return state("The search failed", failure.message, actions, { role: "alert" });
  }

  #showInstead(content) {
    this.#clear();
    $("aside").hidden = $("facets").hidden = true;
    fill($("after"), content);
  }
}
