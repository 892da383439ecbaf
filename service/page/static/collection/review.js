// The matrix: every document's verdict on each of the query's points.

import { call } from "../api.js";
import { button, counted, fill, h, joined, number, problem, state, text, written } from "../dom.js";
import { attempt } from "../prompts.js";
import { OPERATORS, pointsOf } from "../query/query.js";
import { toRequest } from "../query/request.js";
import { titleOf } from "../results/hit.js";
import { badge, isMet, quotation } from "../results/verdicts.js";
import { section } from "./parts.js";

const FIRST_PAGE = 2; // documents
const LARGEST_PAGE = 500;
const PAGE_MS = 1500; // Pages are sized to take about this long, so that progress shows.
const ROWS_AT_ONCE = 200;
const FILES = { ".xlsx": "Download for Excel", ".csv": "Download CSV" };

class Review {
  #app;
  #request;
  #left; // aborted when the view is left
  #opened; // the id of the document that the reader comes back from
  #rows = [];
  #total = null;
  #cursor = null;
  #isWhole = false;
  #running = null; // an AbortController
  #drawn = ROWS_AT_ONCE; // at most
  #status = h("p", { role: "status" });
  #bar = h("progress", { "aria-label": "Documents judged" });
  #pause = button("", () => {
    if (this.#running) this.#running.abort();
    else this.run(); // Not awaited, since the button has to stop it.
  });
  #downloads = Object.entries(FILES).map(([suffix, label]) =>
    button(label, () => attempt(() => this.#download(suffix), "Not downloaded.")),
  );
  #failure = h("div");
  #tallies;
  #body = h("tbody");
  #more = button("Show more", () => this.#draw(ROWS_AT_ONCE), { class: "more-hits" });

  constructor(app, points, left, opened) {
    const { collection, filter } = toRequest(app.query, app.info);
    [this.#app, this.#left, this.#opened] = [app, left, opened];
    this.#request = { collection, points, filter };
    this.#tallies = points.map(() => h("span", { class: "muted small" }));
  }

  get content() {
    const column = (point, place) => h("th", { scope: "col" }, text(point), this.#tallies[place]);
    const columns = [h("th", { scope: "col" }, "Document"), this.#request.points.map(column)];
    return [
      h("div", { class: "progress" }, this.#status, this.#bar, this.#pause, this.#downloads),
      this.#failure,
      h(
        "div",
        { class: "matrix", tabindex: 0, role: "region", "aria-label": "The matrix" },
        h(
          "table",
          { "--points": this.#tallies.length },
          h("thead", {}, h("tr", {}, columns)),
          this.#body,
        ),
      ),
      this.#more,
    ];
  }

  async run() {
    this.#running = new AbortController();
    const signal = AbortSignal.any([this.#left, this.#running.signal]);
    fill(this.#failure);
    try {
      for (let limit = FIRST_PAGE; !this.#isWhole;) {
        this.#draw();
        const [started, cursor] = [performance.now(), this.#cursor];
        const asked = { ...this.#request, limit, cursor };
        const { rows, total, next_cursor } = await call(
          "POST",
          "containment/review",
          asked,
          signal,
        );
        this.#rows.push(...rows);
        [this.#total, this.#cursor, this.#isWhole] = [total, next_cursor, !next_cursor];
        const growth = Math.min(PAGE_MS / (performance.now() - started), 4);
        limit = Math.min(Math.ceil(limit * growth), LARGEST_PAGE);
      }
    } catch ({ message }) {
      if (!signal.aborted) fill(this.#failure, problem(message));
    }
    this.#running = null;
    this.#draw();
  }

  #said() {
    const done = this.#rows.length;
    const all = this.#rows.filter(({ points }) => points.every(isMet)).length;
    const meeting = `${all ? number(all) : "None"} ${all > 1 ? "meet" : "meets"} every point`;
    if (this.#isWhole) return [h("strong", {}, counted(done, "document")), `. ${meeting}.`];
    if (this.#total === null) return this.#running ? "Judging…" : "Stopped.";
    const progress = `${number(done)} of ${counted(this.#total, "document")}`;
    if (this.#running) return ["Judging… ", h("strong", {}, progress)];
    return ["Stopped at ", h("strong", {}, progress), `. ${meeting} so far.`];
  }

  #draw(more = 0) {
    const rows = this.#rows;
    this.#drawn = Math.max(this.#drawn + more, rows.findIndex(({ id }) => id === this.#opened) + 1);
    fill(this.#status, this.#said());
    if (this.#total) this.#bar.value = rows.length / this.#total;
    this.#pause.textContent = this.#running ? "Stop" : "Go on";
    this.#pause.hidden = this.#isWhole;
    this.#bar.hidden = !this.#running;
    for (const download of this.#downloads) download.disabled = !rows.length;
    this.#tallies.forEach((tally, place) =>
      fill(tally, `${number(rows.filter(({ points }) => isMet(points[place])).length)} met`),
    );
    this.#more.hidden = rows.length <= this.#drawn;
    for (const row of rows.slice(this.#body.children.length, this.#drawn)) {
      const line = this.#body.appendChild(this.#line(row));
      if (row.id === this.#opened) line.querySelector("a").focus();
    }
  }

  #line(row) {
    const title = text(titleOf(row, this.#app.info).title);
    const cell = (one) =>
      h(
        "td",
        {},
        badge(one),
        one.by === "user" && h("span", { class: "muted small" }, " by a user"),
        quotation(one),
      );
    const opener = this.#app.linkTo(title, { set: row.id }, { title: "Read it, or correct it" });
    return h("tr", {}, h("th", { scope: "row" }, opener), row.points.map(cell));
  }

  async #download(suffix) {
    const { collection, points } = this.#request;
    const rows = this.#rows.map((row) => ({ ...row, metadata: {} }));
    const part = this.#isWhole ? "" : `-${rows.length}-of-${this.#total}`;
    const href = URL.createObjectURL(await call("POST", "page/matrix", { suffix, points, rows }));
    h("a", { href, download: `${collection}-review${part}${suffix}` }).click();
    URL.revokeObjectURL(href);
  }
}

export function reviewView(app, signal, { opened }) {
  const { filters, exclude } = app.query;
  const points = pointsOf(app.query);
  const toSearch = (label, attributes) => app.linkTo(label, { view: "search" }, attributes);
  if (!points.length) {
    const detail = "Type or paste them in the search, one a line. Every document then gets a row.";
    return state("A matrix needs points", detail, toSearch("Add points", { class: "button" }));
  }
  const review = new Review(app, points, signal, opened?.id);
  const condition = ([field, sign, value]) => text(`${field} ${OPERATORS[sign]} ${written(value)}`);
  const scope = [
    "Every document",
    filters.length > 0 && [" where ", joined(filters.map(condition), ", ")],
    ", in the order in which they were added. ",
    exclude.length > 0 && "The search's exclusions do not apply here. ",
    toSearch("Change the points or filters"),
  ];
  review.run();
  return section("Matrix", scope, review.content);
}
