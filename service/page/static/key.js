// The key in use, and the dialog that asks for one.

import { call, get, key } from "./api.js";
import { $, fill, problem, quoted, shortened, text, written } from "./dom.js";
import { oneAtATime } from "./presses.js";

const REASONS = {
  none: "Use a key that was made for you, or the value of ENFOLD_API_KEY or ENFOLD_READ_KEY.",
  wrong: "The service did not accept that key. Ask whoever runs it for the current one.",
  reads: "Your key only reads. Changing anything needs one that writes.",
  forbidden: "Your key may not do that. Ask whoever runs the service for one that may.",
};
const FIXED = {
  operator: ["Operator's key", "You are using the operator's key, which may do everything."],
  read: ["Read key", "You are using the read key, which reads every collection."],
};

/** Its `kind` is keyless, operator, read or stored. A stored one has its `key`. */
export let caller = {};

export function scopeOf({ access, collections, filter, expires }) {
  const when = expires && new Date(expires);
  const day = when?.toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  return [
    access === "write" ? "Reads and writes " : "Reads ",
    filter && ["the sets that pass ", text(written(filter)), " in "],
    collections?.join(", ") ?? "every collection",
    ".",
    when && ` ${when > Date.now() ? "Expires" : "Expired"} on ${day}.`,
  ];
}

function described({ kind, key: stored }) {
  if (!stored) return FIXED[kind] ?? ["Key"];
  const sort = stored.filter || stored.collections ? "Scoped" : "Stored";
  return [
    [`${sort} ${stored.access} key: `, text(shortened(stored.name, 20))],
    ["You are using the key ", quoted(stored.name), ". ", scopeOf(stored)],
  ];
}

export async function showCaller() {
  caller = await get("page/key").catch(() => ({}));
  const [label, detail] = described(caller);
  fill($("open-key"), label);
  fill($("key-in-use"), detail);
  $("key-in-use").hidden = !detail;
  const isOperator = ["operator", "keyless"].includes(caller.kind);
  document.body.classList.toggle("writes", isOperator || caller.key?.access === "write");
  $("open-keys").hidden = !isOperator;
}

export const wantsKey = ({ code, original }) =>
  code === "unauthorized" || (code === "forbidden" && original.startsWith("Authorization"));

/** Resolves to whether the key changed. */
export function askForKey(failure) {
  const dialog = $("key-dialog");
  const lacking = failure?.original.includes("only reads") ? "reads" : "forbidden";
  const refused = failure?.code === "forbidden" ? lacking : "wrong";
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
  showCaller();
  $("key-dialog").close("changed");
}

// A key is tried before it is kept, so that a slip does not cost the one that works.
async function tryKey() {
  const typed = $("key").value.trim();
  try {
    await call("GET", "collections", undefined, undefined, typed);
  } catch (failure) {
    fill($("key-problem"), problem(wantsKey(failure) ? REASONS.wrong : failure.message));
    return $("key").select();
  }
  if ($("key-dialog").open) use(typed);
}

$("key-form").addEventListener("submit", oneAtATime(tryKey));
// Only a fresh page is sure to hold nothing that was read with the key.
$("forget-key").addEventListener("click", () => {
  key.set("");
  location.reload();
});
$("cancel-key").addEventListener("click", () => $("key-dialog").close());
$("open-key").hidden = !key.get();
