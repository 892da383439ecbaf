// What the page shows while it has no collection to show.

import { call, pathOf } from "./api.js";
import { button, h, quoted, state } from "./dom.js";
import { wantsKey } from "./key.js";
import { announce, ask } from "./prompts.js";
import { blank } from "./query/query.js";

/** The name that a collection gets once it is loaded. storing.py and modes.py give it this one. */
export const loadingName = ({ name }) =>
  /^(.+)\.(loading-[0-9a-f]{6}|enfold-incoming-[0-9a-f]{8})$/.exec(name)?.[1];

/** Under which the page lists an unfinished load. A whole collection may have its final name. */
export function listedName(unfinished, { collections }) {
  const final = loadingName(unfinished);
  return collections.some(({ name }) => name === final) ? unfinished.name : final;
}

export function unloaded(failure, app) {
  const [title, action] = wantsKey(failure)
    ? ["This service needs a key", "Enter a key"]
    : ["The collections could not be loaded", "Try again"];
  const again = button(action, () => app.load(), { class: "primary" });
  return state(title, failure.message, again, { role: "alert" });
}

function underWay(unfinished, app) {
  const final = loadingName(unfinished);
  const discard = () =>
    ask({
      title: "Discard this load?",
      detail: "None of the file's sets will be kept. You can add the file again.",
      verb: "Discard",
      isFinal: true,
      act: async () => {
        await call("DELETE", pathOf(unfinished.name));
        const isWhole = app.collections.some(({ name }) => name === final);
        if (!isWhole) history.replaceState(null, "", location.pathname); // Any other then opens.
        await app.load(isWhole ? blank(final) : undefined);
        announce(`The load into ${final} is discarded.`);
      },
    });
  return state(
    ["A file is being loaded into ", quoted(final)],
    "Many new texts can take minutes. If the load was interrupted, as by a restart of the " +
      "service, it will never end: discard it, and add the file again.",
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
  const isOpened = (info) => [info.name, loadingName(info)].includes(app.query.collection);
  const unfinished = app.loading.find(isOpened);
  if (unfinished) return underWay(unfinished, app);
  return app.collections.length ? unknown(app) : welcome(app);
}
