// The diets and the 14 allergens of EU law, each one press away where the food lexicon is on.

import { $, button, fill, h } from "../dom.js";
import { DIETS } from "./query.js";

// Each label, and its name in the lexicon, which holds in every language.
const ALLERGENS = {
  gluten: "gluten",
  milk: "milk",
  eggs: "egg",
  nuts: "nut",
  peanuts: "peanut",
  soy: "soy",
  sesame: "sesame",
  fish: "fish",
  crustaceans: "crustacean",
  molluscs: "mollusc",
  celery: "celery",
  mustard: "mustard",
  lupin: "lupin",
  sulphites: "sulphite",
};

export const knowsFood = (info) => Boolean(info.lexicons?.includes("food"));

export function showDiets(app) {
  const toggle = (field, label, name = label) => {
    const isIt = (held) => [label, name].includes(held.toLowerCase());
    const held = app.query[field];
    const id = `${field}-${name}`;
    const press = () => {
      app.change({ [field]: held.some(isIt) ? held.filter((one) => !isIt(one)) : [...held, name] });
      $(id).focus();
    };
    return button(label, press, { id, class: "idea", "aria-pressed": String(held.some(isIt)) });
  };
  const row = (caption, toggles) =>
    h("div", { class: "ideas" }, h("span", { class: "muted small" }, caption), toggles);
  const diets = DIETS.map((diet) => toggle("diet", diet));
  const allergens = Object.entries(ALLERGENS).map((names) => toggle("exclude", ...names));
  fill($("diets"), knowsFood(app.info) && [row("Diet", diets), row("Without", allergens)]);
}
