// What the views of a collection are made of.

import { button, fill, form, h, input, latest, note, problem } from "../dom.js";
import { withKey } from "../key.js";
import { dismiss, refusal } from "../prompts.js";

const TYPING_PAUSE_MS = 200;

export const section = (title, detail, ...content) =>
  h(
    "section",
    { class: "card" },
    h("div", {}, h("h2", {}, title), detail && h("p", { class: "muted small" }, detail)),
    content,
  );

/** A form in a view. If `save` fails, it says why and keeps what was typed. */
export function editor({ title, verb, save, onCancel, fields }) {
  const outcome = h("div", { class: "outcome" });
  const submit = async () => {
    dismiss();
    fill(outcome);
    await withKey(save).catch((failure) => {
      const next =
        failure.original?.endsWith("meanwhile.") && note("Cancel to see it as it is now.");
      fill(outcome, refusal(failure), next);
      outcome.scrollIntoView({ block: "center" });
    });
  };
  // The buttons are shown above the fields, where no list of suggestions can cover them.
  const heading = h(
    "div",
    { class: "heading" },
    h("h3", {}, title),
    h(
      "div",
      { class: "actions" },
      button("Cancel", onCancel),
      h("button", { class: "primary" }, verb),
    ),
  );
  return form(submit, { class: "editor" }, outcome, fields, heading);
}

/** One line of a list: what it is, and what can be done with it. */
export const row = (content, ...actions) =>
  h("li", {}, h("div", {}, content), h("div", { class: "actions" }, actions));

export const rows = (items, none) =>
  items.length ? h("ul", { class: "rows" }, items) : h("p", { class: "muted" }, none);

/** A list that grows by a button. `pageAt` takes a cursor, and gives `items` and `next_cursor`. */
export async function paged(pageAt, none) {
  const first = await pageAt();
  const [list, after] = [rows(first.items, none), h("div")];
  const showMore = async (cursor) => {
    fill(after, h("p", { class: "muted more-hits" }, "Loading…"));
    try {
      const { items, next_cursor } = await pageAt(cursor);
      list.append(...items);
      items[0]?.querySelector("a, button").focus();
      offerMore(next_cursor);
    } catch ({ message }) {
      fill(after, problem(message));
    }
  };
  const offerMore = (cursor) =>
    fill(after, cursor && button("Show more", () => showMore(cursor), { class: "more-hits" }));
  offerMore(first.next_cursor);
  return [list, after];
}

/** A list under a box that narrows it. `draw` takes the text and a signal, and gives the list. */
export async function findable(id, label, draw, signal) {
  // The view is drawn anew after each edit, and the list should stay as it was narrowed.
  const value = document.getElementById(id)?.value ?? "";
  const list = h("div", { class: "found" }, await draw(value.trim(), signal));
  const redraw = latest(async (typing) => {
    const found = await draw(box.value.trim(), typing).catch(({ message }) => problem(message));
    if (!typing.aborted) fill(list, found);
  });
  const oninput = () => redraw(TYPING_PAUSE_MS);
  const box = input({
    id,
    value,
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput,
  });
  return [box, list];
}
