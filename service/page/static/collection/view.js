// The views of a collection other than its search. Each is read afresh whenever it is shown.

import { $, button, fill, latest, state } from "../dom.js";
import { returnTo } from "../results/place.js";
import { lexiconView } from "./lexicon.js";
import { reviewView } from "./review.js";
import { rulesView } from "./rules.js";
import { searchesView } from "./searches.js";
import { setsView } from "./sets.js";
import { settingsView } from "./settings.js";

const BUILDERS = {
  review: (app, ...rest) => (app.query.set === null ? reviewView : setsView)(app, ...rest),
  searches: searchesView,
  sets: setsView,
  rules: rulesView,
  lexicon: lexiconView,
  settings: settingsView,
};

export class CollectionView {
  #app;
  #how;

  constructor(app) {
    this.#app = app;
  }

  show(how) {
    this.#how = how;
    const { collection, view, set } = this.#app.query;
    const subject = JSON.stringify([collection, view, set]);
    if (subject !== $("view").dataset.subject) fill($("view"));
    $("view").dataset.subject = subject;
    $("view").setAttribute("aria-busy", "true");
    this.#build();
  }

  cancel() {
    this.#build.cancel();
  }

  #build = latest(async (signal) => {
    const app = this.#app;
    const content = await app
      .refreshInfo(signal)
      .then(() => BUILDERS[app.query.view](app, signal, this.#how))
      .catch(({ message }) =>
        state(
          "This could not be read",
          message,
          button("Try again", () => app.load()),
          { role: "alert" },
        ),
      );
    if (signal.aborted) return;
    const focused = $("view").contains(document.activeElement) ? document.activeElement.id : null;
    fill($("view"), content);
    $("view").setAttribute("aria-busy", "false");
    if (focused !== null) ($(focused) ?? $("view")).focus({ preventScroll: true });
    if (this.#how.opened && app.query.set === null) returnTo($("view"), this.#how.opened);
  });
}
