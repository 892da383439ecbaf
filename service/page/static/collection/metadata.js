// The rows in which a set's metadata is edited. A value that is not touched stays just as it is.

import { Failure, parsedExactly } from "../api.js";
import { button, cross, h, input, options, written } from "../dom.js";

const TYPES = { text: "Text", number: "Number", json: "JSON" };
const NUMBER = /^\s*-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?\s*$/i;

function typeOf(value) {
  if (typeof value === "string") return "text";
  return NUMBER.test(written(value)) ? "number" : "json";
}

const refusal = (message) => new Failure("invalid_input", message);

function valueOf(name, type, typed) {
  if (type === "text") return typed;
  if (type === "number" && !NUMBER.test(typed))
    throw refusal(`“${name}” is not a number such as 12 or 0.5. Mend it, or make it a text.`);
  try {
    return parsedExactly(typed);
  } catch {
    throw refusal(`“${name}” is not JSON such as true or ["a", "b"]. Mend it, or make it a text.`);
  }
}

/** Without `stored`, a name and a value, the field is new. `read` gives its entry, if it has one. */
function fieldRow(stored, onRemove) {
  const [oldName, oldValue] = stored ?? ["", ""];
  const name = input({ value: oldName, placeholder: "Field", "aria-label": "Field" });
  const labelled = (what) => ({ "aria-label": `${what} of ${oldName || "the new field"}` });
  const value = h("textarea", { rows: 1, placeholder: "Value", ...labelled("Value") });
  const type = h("select", labelled("Type"), options(TYPES, typeOf(oldValue)));
  value.value = written(oldValue);
  if (!stored) {
    // Filters tell 7 from "7", so a new value's type follows its look until the user picks one.
    value.oninput = () => (type.value = NUMBER.test(value.value) ? "number" : "text");
    type.onchange = () => (value.oninput = null);
  }
  const atFirst = { name: name.value, value: value.value, type: type.value };
  const read = () => {
    const isNamedAsBefore = stored && name.value === atFirst.name;
    const field = isNamedAsBefore ? oldName : name.value.trim();
    if (!field && !isNamedAsBefore) {
      if (value.value) throw refusal(`The value “${value.value}” needs the name of a field.`);
      return null;
    }
    const isTouched = value.value !== atFirst.value || type.value !== atFirst.type;
    return [field, isTouched ? valueOf(field, type.value, value.value) : oldValue];
  };
  const remove = cross(`Remove the field ${oldName}`.trim(), () => onRemove(node));
  const node = h("li", {}, name, value, type, remove);
  return { node, read };
}

/** `read` gives the metadata, or throws a Failure that says what to mend. */
export function metadataFields(metadata) {
  const onRemove = (node) => {
    node.remove();
    more.focus();
  };
  const rows = Object.entries(metadata).map((entry) => fieldRow(entry, onRemove));
  const list = h(
    "ul",
    { class: "metadata", "aria-label": "Metadata" },
    rows.map(({ node }) => node),
  );
  const more = button("Add a field", () => {
    rows.push(fieldRow(null, onRemove));
    list.appendChild(rows.at(-1).node).querySelector("input").focus();
  });
  const read = () => {
    const entries = rows.map((row) => row.node.isConnected && row.read()).filter(Boolean);
    const names = entries.map(([name]) => name);
    const twice = names.find((name, place) => names.indexOf(name) < place);
    if (twice !== undefined) throw refusal(`Two fields are called “${twice}”. Rename one.`);
    return Object.fromEntries(entries);
  };
  return { node: h("div", {}, h("p", { class: "caption" }, "Metadata"), list, more), read };
}
