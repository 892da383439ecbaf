// Changing a collection's lists of rules, one entry at a time, so that others' entries are kept.

import { call } from "../api.js";
import { joined, quoted } from "../dom.js";
import { announce } from "../prompts.js";

const VERBS = { aliases: " also means ", never_match: " is not ", never_exclude: " spares " };

export function describeRule({ rule, names }) {
  if (rule === "lexicons") return ["the lexicon ", quoted(names[0]), " applies"];
  const [first, ...others] = names.map(quoted);
  return [first, VERBS[rule], joined(others, " and ")];
}

/** Adds and removes entries, each a `rule` and its `names`. Then `show`s, and offers to undo it. */
export async function editRules(app, edit, show = () => app.show()) {
  const { collection } = app.query;
  const send = (entries) => call("POST", "page/rules", { collection, ...entries });
  const { added, removed } = await send(edit);
  show();
  const told = (verb, entries) =>
    entries.length > 0 && [`${verb}: `, joined(entries.map(describeRule), "; "), ". "];
  const undo = async () => {
    await send({ add: removed, remove: added, undoing: true });
    app.show();
  };
  if (!added.length && !removed.length) announce("The rules already say so.");
  else announce([told("Saved", added), told("Removed", removed)], undo);
}
