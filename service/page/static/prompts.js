// Asking before a change that cannot be undone, and telling of one that is made.

import { $, button, cross, fill, form, h, link, problem } from "./dom.js";
import { withKey } from "./key.js";

const UNCERTAIN = "It is not known whether that was done.";
const PASSING = ["unreachable", "overloaded", "unavailable", "storage_error"]; // codes of failures

/** Stays until the next one, or until the query changes. `undo` may reject with a Failure. */
export function announce(message, undo) {
  const takeBack = () => attempt(undo, "Not undone.");
  const parts = [h("span", {}, message), undo && link("Undo", takeBack), cross("Dismiss", dismiss)];
  fill($("notice"), h("p", {}, parts));
}

export const dismiss = () => fill($("notice"));

/** Without a reply, a change may have been made. Every change of the page can be sent twice. */
const isUncertain = ({ code }) => code === "unreachable";

export const refusal = (failure) =>
  problem(
    failure.message + (isUncertain(failure) ? `\n${UNCERTAIN} It is safe to try again.` : ""),
  );

function report(failure, outcome, again) {
  const told = h("span", {}, `${isUncertain(failure) ? UNCERTAIN : outcome} ${failure.message}`);
  const mayPass = again && PASSING.includes(failure.code);
  const parts = [told, mayPass && link("Try again", again), cross("Dismiss", dismiss)];
  fill($("notice"), h("p", { role: "alert" }, parts));
}

/** Resolves to whether the work was done. If it was not, the user has been told why. */
export async function attempt(work, outcome = "Not saved.") {
  dismiss();
  try {
    await withKey(work);
    return true;
  } catch (failure) {
    report(failure, outcome, () => attempt(work, outcome));
    return false;
  }
}

/** Does `act` once the user agrees, and shows its failure in place. Resolves to whether it did. */
export async function ask({ title, detail, fields, verb, isFinal, act = () => {} }) {
  const dialog = $("ask-dialog");
  const outcome = h("div");
  let isDone = false;
  const isShown = () => dialog.open && outcome.isConnected;
  const agree = async () => {
    try {
      await withKey(act);
      if (isShown()) dialog.close();
      return true;
    } catch (failure) {
      if (isShown()) fill(outcome, refusal(failure));
      else report(failure, "Not done.");
      return false;
    }
  };
  const actions = h(
    "div",
    { class: "actions" },
    button("Cancel", () => dialog.close()),
    h("button", { class: isFinal ? "danger" : "primary" }, verb),
  );
  const heading = h("h2", { id: "ask-title" }, title);
  const parts = [heading, h("p", { class: "muted" }, detail), fields, outcome, actions];
  fill(
    dialog,
    form(() => (isDone = agree()), {}, parts),
  );
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return isDone; // Shutting the dialog does not stop what is under way, so that is waited for.
}
