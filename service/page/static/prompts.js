// Asking before a change that cannot be undone, and telling of one that is made.

import { $, button, cross, fill, form, h, link, problem } from "./dom.js";
import { withKey } from "./key.js";

/** Stays until the next one, or until the query changes. `undo` may reject with a Failure. */
export function announce(message, undo) {
  const takeBack = () => attempt(undo, "Not undone.");
  const parts = [h("span", {}, message), undo && link("Undo", takeBack), cross("Dismiss", dismiss)];
  fill($("notice"), h("p", {}, parts));
}

export const dismiss = () => fill($("notice"));

/** Resolves to whether the change was made. If it was not, the user has been told why. */
export async function attempt(change, outcome = "Not saved.") {
  dismiss();
  try {
    await withKey(change);
    return true;
  } catch (failure) {
    const told = h("span", {}, `${outcome} ${failure.message}`);
    fill($("notice"), h("p", { role: "alert" }, told, cross("Dismiss", dismiss)));
    return false;
  }
}

/** Does `act` once the user agrees, and shows its failure in place. Resolves to whether it did. */
export function ask({ title, detail, fields, verb, isFinal, act = () => {} }) {
  const dialog = $("ask-dialog");
  const outcome = h("div");
  const agree = h("button", { class: isFinal ? "danger" : "primary" }, verb);
  const submit = async () => {
    try {
      await withKey(act);
      dialog.close("done");
    } catch (failure) {
      fill(outcome, problem(failure.message));
    }
  };
  const actions = h(
    "div",
    { class: "actions" },
    button("Cancel", () => dialog.close()),
    agree,
  );
  const heading = h("h2", { id: "ask-title" }, title);
  fill(
    dialog,
    form(submit, {}, heading, h("p", { class: "muted" }, detail), fields, outcome, actions),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(Boolean(dialog.returnValue)), { once: true }),
  );
}
