// The dialog that asks for a key.

import { call, key } from "./api.js";
import { $, fill, problem } from "./dom.js";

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
  fill($("key-problem"));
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

// A key is tried before it is kept, so that a slip does not cost the one that works.
$("key-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const typed = $("key").value.trim();
  try {
    await call("GET", "collections", undefined, undefined, typed);
  } catch (failure) {
    fill($("key-problem"), problem(wantsKey(failure) ? REASONS.wrong : failure.message));
    return $("key").select();
  }
  if ($("key-dialog").open) use(typed);
});
$("forget-key").addEventListener("click", () => use(""));
$("cancel-key").addEventListener("click", () => $("key-dialog").close());
$("open-key").hidden = !key.get();
