// Editing and deleting a set. Neither, nor its undoing, overwrites what someone else has changed.

import { call } from "../api.js";
import { field, h, quoted, same } from "../dom.js";
import { announce, ask } from "../prompts.js";
import { Chips } from "../query/chips.js";
import { vectorOf, vectorsIn } from "../query/vectors.js";
import { metadataFields } from "./metadata.js";
import { editor } from "./parts.js";

/** Puts `next` in the place of `old`. Either may be null. */
const change = (collection, old, next) => call("POST", "page/set", { collection, old, new: next });

/** A document's passages follow from its text. */
const asWritten = ({ id, elements, text, metadata }, { kind }) =>
  kind === "document" ? { id, text, metadata } : { id, elements, metadata };

/** `valueOf` reads what was typed. A browser changes line ends, so untouched text is not read. */
function textBox(label, shown, old, valueOf) {
  const box = h("textarea", { id: "set-content", class: "content", dir: "auto" });
  box.value = shown;
  const atFirst = box.value;
  return {
    node: field(label, box),
    read: () => (box.value === atFirst ? old : valueOf(box.value)),
  };
}

function chipBox(elements, info) {
  const node = h("div", { id: "set-elements" });
  const onChange = (changed) => chips.show((elements = changed), info);
  const chips = new Chips(node, { label: "Elements", caption: " of the set", onChange });
  chips.show(elements, info, "Add an element");
  return { node, read: () => chips.applyTyped().then(() => elements) };
}

function contentBox({ elements, text }, info) {
  if (info.kind === "document") return textBox("Text", text, text, String);
  if (info.kind !== "vector") return chipBox(elements, info);
  const lines = elements.map((vector) => vector.join(", ")).join("\n");
  const vectors = (typed) => vectorsIn(typed, info.dim).filter((line) => line.trim());
  return textBox("Vectors, one a line", lines, elements, (typed) => vectors(typed).map(vectorOf));
}

export function setEditor(stored, title, app) {
  const { info } = app;
  const old = asWritten(stored, info);
  const [content, metadata] = [contentBox(stored, info), metadataFields(stored.metadata)];
  const save = async () => {
    const held = { ["text" in old ? "text" : "elements"]: await content.read() };
    const next = { ...old, ...held, metadata: metadata.read() };
    if (same(old, next)) return app.show();
    await change(info.name, old, next);
    app.show();
    const undo = () => change(info.name, next, old).then(() => app.show());
    announce(["Saved the set ", quoted(old.id), "."], undo);
  };
  const fields = [content.node, metadata.node];
  return editor({ title, verb: "Save the set", save, onCancel: () => app.show(), fields });
}

export async function deleteSet(stored, app) {
  const [collection, old] = [app.info.name, asWritten(stored, app.info)];
  const isDeleted = await ask({
    title: ["Delete the set ", quoted(old.id), "?"],
    detail: [
      `It leaves ${collection} for everyone.`,
      "text" in old && " Corrections of its verdicts are lost, even if you undo this.",
    ],
    verb: "Delete the set",
    isFinal: true,
    act: () => change(collection, old, null),
  });
  if (!isDeleted) return app.show(); // Someone may have changed it.
  app.change({ set: null });
  const undo = () => change(collection, null, old).then(() => app.change({ set: old.id }));
  announce(["Deleted the set ", quoted(old.id), "."], undo);
}
