// The questions before a file changes a collection that exists.

import { counted, h, number, quoted } from "../dom.js";
import { ask } from "../prompts.js";

const EXISTING = {
  update: ["Update them.", "They get the file's contents, and keep their other metadata."],
  keep: ["Keep them as they are.", "Only the new ids are added."],
  overwrite: ["Overwrite them.", "Metadata that the file lacks is lost."],
};

export const agreesToReplace = ({ name, count }, { added, replaced, doubts }) =>
  ask({
    title: ["Replace all the sets of ", quoted(name), "?"],
    detail:
      doubts.map((doubt) => `${doubt} `).join("") +
      `It has ${counted(count, "set")}, and will have only the ${number(added + replaced)} ` +
      "in the file. Its rules, lexicon and saved searches stay. This cannot be undone.",
    verb: "Replace them",
    isFinal: true,
  });

/** Resolves to what becomes of the sets whose ids the file has too, or to null for no adding. */
export async function howToAdd({ name }, { replaced, doubts }) {
  if (!doubts.length) return "update";
  const choice = ([value, [title, detail]]) =>
    h(
      "label",
      { class: "check" },
      h("input", { type: "radio", name: "existing", value, checked: value === "update" }),
      h("span", {}, h("strong", {}, title), ` ${detail}`),
    );
  const choices = h(
    "fieldset",
    { class: "existing", "aria-label": "The stored sets of these ids" },
    Object.entries(EXISTING).map(choice),
  );
  const agrees = await ask({
    title: replaced ? "What about the sets that exist?" : ["Add it to ", quoted(name), " again?"],
    detail: doubts.join(" "),
    fields: replaced > 0 && choices,
    verb: "Add the file",
  });
  return agrees ? choices.querySelector(":checked").value : null;
}
