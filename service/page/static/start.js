// What the page shows while it has no collection to show.

import { call, pathOf } from "./api.js";
import { button, h, quoted, state } from "./dom.js";
import { wantsKey } from "./key.js";
import { ask } from "./prompts.js";
import { blank } from "./query/query.js";

/** The name that a collection gets once its file is loaded. storing.py gives it this one till then. */
export const loadingName = ({ name }) => /^(.+)\.loading-[0-9a-f]{6}$/.exec(name)?.[1];

export function unloaded(failure, app) {
  const [title, action] = wantsKey(failure)
    ? ["This service needs a key", "Enter a key"]
    : ["The collections could not be loaded", "Try again"];
  const again = button(action, () => app.load(), { class: "primary" });
  return state(title, failure.message, again, { role: "alert" });
}

function underWay(unfinished, app) {
  const discard = () =>
    ask({
      title: "Discard this load?",
      detail: "None of the file's sets will be kept. You can add the file again.",
      verb: "Discard",
      isFinal: true,
      act: () => call("DELETE", pathOf(unfinished.name)).then(() => app.load()),
    });
  return state(
    ["A file is being loaded into ", quoted(loadingName(unfinished))],
    "It opens here when it is done. Many new texts can take minutes. " +
      "If the service has been restarted since, the load is lost.",
    button("Discard it", discard),
  );
}

function unknown(app) {
  const open = ({ name }) => button(name, () => app.change(blank(name)));
  const title = ["There is no collection called ", quoted(app.query.collection)];
  return state(title, "Choose another.", app.collections.slice(0, 8).map(open));
}

function welcome(app) {
  const detail = [
    "Drop a file of baskets, tags or ingredient lists anywhere on this page. Or run ",
    h("code", {}, "enfold demo"),
    " for a sample to play with.",
  ];
  const choose = button("Choose a file", () => app.upload(), { class: "primary" });
  return state("Find the sets that contain your set", detail, choose, { class: "state welcome" });
}

export function placeholder(app) {
  const unfinished = app.loading.find((info) => loadingName(info) === app.query.collection);
  if (unfinished) return underWay(unfinished, app);
  return app.collections.length ? unknown(app) : welcome(app);
}
