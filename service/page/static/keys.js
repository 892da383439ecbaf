// The operator's dialog: the stored keys, and making and deleting one.

import { Failure, call, get, parsed, unlessGone } from "./api.js";
import { row, rows } from "./collection/parts.js";
import { $, button, field, fill, form, h, input, link, note, options } from "./dom.js";
import { quoted, text } from "./dom.js";
import { caller, scopeOf } from "./key.js";
import { ask, attempt, refusal } from "./prompts.js";

const dialog = $("keys-dialog");

const show = (onSubmit, title, ...content) =>
  fill(dialog, form(onSubmit, {}, h("h2", { id: "keys-title" }, title), content));

const actions = (...buttons) => h("div", { class: "actions" }, buttons);

const deleteKey = (id) => call("DELETE", `keys/${encodeURIComponent(id)}`).catch(unlessGone);

/** A key with this id is from a try whose reply was lost, so nobody has its secret. */
const makeKey = (fields) =>
  call("POST", "keys", fields).catch(async (failure) => {
    if (failure.code !== "conflict") throw failure;
    await deleteKey(fields.id);
    return call("POST", "keys", fields);
  });

const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => (byte % 16).toString(16)).join(
    "",
  );

async function remove({ id, name }) {
  const isDeleted = await ask({
    title: ["Delete the key ", quoted(name), "?"],
    detail: "Whatever uses it is refused from now on. This cannot be undone.",
    verb: "Delete the key",
    isFinal: true,
    act: () => deleteKey(id),
  });
  if (isDeleted) await showKeys();
}

async function list() {
  const { keys } = await get("keys");
  const rowOf = (key) =>
    row(
      [
        h("p", {}, h("strong", {}, text(key.name)), " ", h("code", {}, key.id)),
        h("p", { class: "muted small" }, scopeOf(key)),
      ],
      link("Delete", () => remove(key), { "aria-label": `Delete the key ${key.name}` }),
    );
  show(
    draft,
    "Keys",
    caller.kind === "keyless" &&
      note("Until the service has ENFOLD_API_KEY, a request without a key may do everything."),
    rows(keys.map(rowOf), "There are none yet. A key can be limited to one customer's sets."),
    actions(
      button("Close", () => dialog.close()),
      h("button", { class: "primary" }, "New key…"),
    ),
  );
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".primary").focus();
}

export async function showKeys() {
  if (!(await attempt(list, "The keys could not be loaded."))) dialog.close();
}

function filterOf(typed) {
  try {
    return typed.trim() ? parsed(typed) : null;
  } catch {
    throw new Failure("invalid_input", 'Write the filter as JSON, such as {"tenant": "acme"}.');
  }
}

function draft() {
  const id = randomId();
  const name = input({ required: true, maxlength: 200 });
  const access = h("select", {}, options({ read: "Read", write: "Read and write" }));
  const collections = input({ placeholder: "All" });
  const filter = input({ placeholder: "None", spellcheck: "false" });
  const expires = input({ type: "datetime-local" });
  const [outcome, make] = [h("div"), h("button", { class: "primary" }, "Make the key")];
  const submit = async () => {
    try {
      const made = await makeKey({
        id,
        name: name.value,
        access: access.value,
        collections: collections.value.trim() ? collections.value.trim().split(/[\s,]+/) : null,
        filter: filterOf(filter.value),
        expires: expires.value ? new Date(expires.value).toISOString() : null,
      });
      reveal(made);
    } catch (failure) {
      fill(outcome, refusal(failure));
    }
  };
  show(
    submit,
    "New key",
    h("div", { class: "fields" }, field("Name", name), field("It may", access)),
    field("Only these collections, with commas between; * stands for anything", collections),
    field('Only the sets that pass this filter, such as {"tenant": "acme"}', filter),
    field("Expires, in your time zone; empty for never", expires),
    outcome,
    actions(button("Back", showKeys), make),
  );
  name.focus();
}

function reveal(made) {
  const secret = input({ readonly: true, value: made.key, onfocus: () => secret.select() });
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(made.key);
    target.textContent = "Copied";
  };
  show(
    showKeys,
    ["The key ", quoted(made.name)],
    h("p", { class: "muted" }, scopeOf(made)),
    field("Copy it now. The service keeps only its hash, so it cannot be shown again.", secret),
    // Browsers offer the clipboard only under HTTPS and on loopback.
    actions(navigator.clipboard && button("Copy", copy), h("button", { class: "primary" }, "Done")),
  );
  secret.focus();
}

dialog.addEventListener("close", () => fill(dialog)); // No secret stays in the page.
