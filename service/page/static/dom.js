// Building the page. Strings only ever become text nodes and attribute values, never markup.

import { oneAtATime } from "./presses.js";

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

export const h = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const fill = (node, ...children) => node.replaceChildren(...present(children));

/** Users' text, isolated so that its direction cannot reorder what is around it. */
export const text = (value, attributes = {}) => h("bdi", attributes, String(value));

/** If `onclick` returns a promise, the button ignores presses until that settles. */
export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick: onclick && oneAtATime(onclick), ...attributes }, label);

export const cross = (label, onclick) =>
  button("×", onclick, { class: "cross", "aria-label": label, title: label });

export const link = (label, onclick, attributes = {}) =>
  button(label, onclick, { class: "link", ...attributes });

export const quoted = (value) => ["“", text(value), "”"];

export const joined = (items, between) => items.map((item, place) => [place > 0 && between, item]);

export const note = (...parts) => h("p", { class: "note" }, parts);

export const problem = (message) =>
  h(
    "div",
    { class: "problem", role: "alert" },
    message.split("\n").map((line) => h("p", {}, line)),
  );

export const field = (label, control) => h("label", { class: "field" }, label, control);

export const input = (attributes = {}) =>
  h("input", { autocomplete: "off", autocapitalize: "off", ...attributes });

/** `captions` has one for each value. */
export const options = (captions, chosen) =>
  Object.entries(captions).map(([value, caption]) =>
    h("option", { value, selected: value === chosen }, caption),
  );

/** It stays on the page when it is submitted, and waits for `onSubmit` as a button does. */
export const form = (onSubmit, attributes, ...children) =>
  h("form", { onsubmit: oneAtATime(() => onSubmit()), ...attributes }, children);

/** An empty or failed state: what happened, and what to do about it. */
export const state = (title, detail, actions = [], attributes = {}) =>
  h(
    "div",
    { class: "state", ...attributes },
    h("h2", {}, title),
    h("p", { class: "muted" }, detail),
    h("div", { class: "actions" }, actions),
  );

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const rounded = (value) => String(Number(value.toPrecision(3)));

export const written = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const shortened = (value, most) =>
  value.length > most ? `${[...value].slice(0, most - 1).join("")}…` : value;

/** Runs only the latest call, after a pause. An earlier one is aborted through its signal. */
export function latest(work) {
  let controller;
  const run = (pause = 0) => {
    run.cancel();
    const { signal } = (controller = new AbortController());
    setTimeout(() => signal.aborted || work(signal), pause);
  };
  run.cancel = () => controller?.abort();
  return run;
}
