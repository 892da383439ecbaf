// The dialog that asks for a key.

import { key } from "./api.js";
import { $ } from "./dom.js";

const REASONS = {
  none: "Use the value of ENFOLD_API_KEY, or of ENFOLD_READ_KEY to search only.",
  wrong: "The service did not accept that key. Ask whoever runs it for the current one.",
  forbidden: "Your key only reads. Changing anything needs the value of ENFOLD_API_KEY.",
};

export const wantsKey = ({ code, message }) =>
  code === "unauthorized" || (code === "forbidden" && message.startsWith("Authorization"));

/** Resolves to whether the key changed. */
export function askForKey(failure) {
  const dialog = $("key-dialog");
  const refused = failure?.code === "forbidden" ? "forbidden" : "wrong";
  $("key-reason").textContent = REASONS[failure && key.get() ? refused : "none"];
  $("key").value = dialog.returnValue = "";
  $("forget-key").hidden = !key.get();
  $("open-key").hidden = false;
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(Boolean(dialog.returnValue)), { once: true }),
  );
}

/** Does the work, and again with a new key for as long as the service wants one and gets one. */
export async function withKey(work) {
  for (;;) {
    try {
      return await work();
    } catch (failure) {
      if (!wantsKey(failure) || !(await askForKey(failure))) throw failure;
    }
  }
}

function use(value) {
  key.set(value);
  $("key-dialog").close("changed");
}

$("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  use($("key").value.trim());
});
$("forget-key").addEventListener("click", () => use(""));
$("cancel-key").addEventListener("click", () => $("key-dialog").close());
$("open-key").hidden = !key.get();
