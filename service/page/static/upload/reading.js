// The fields under "Read it another way". The reader's messages quote their labels, from wording.py.

import { field, h, input, options } from "../dom.js";
import { FORMATS } from "./formats.js"; // The service writes it.

const SHAPES = {
  "": "Work it out",
  long: "One element a row (long)",
  list: "A list in one cell (list)",
  rows: "One element a cell (rows)",
  "one-hot": "0/1 columns (one-hot)",
};
const DECIMAL_MARKS = { "": "Work it out", point: "1,234.5 (point)", comma: "1.234,5 (comma)" };
const DATE_ORDERS = {
  "": "Work it out",
  dmy: "31/01/24 (dmy)",
  mdy: "01/31/24 (mdy)",
  ymd: "24/01/31 (ymd)",
};

const listOf = (typed) =>
  typed
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

const FIELDS = [
  { name: "shape", label: "Shape", choices: SHAPES },
  { name: "delimiter", label: "Between columns", example: ", or ; or tab" },
  { name: "separator", label: "Between elements", example: "; or tab or space" },
  { name: "skip", label: "Elements to leave out", example: "NONE, n/a", read: listOf },
  { name: "encoding", label: "Encoding", example: "utf-8" },
  { name: "format", label: "Format", choices: { "": "Work it out", ...FORMATS } },
  { name: "sheet", label: "Sheet of a workbook" },
  { name: "skip_lines", label: "Lines to pass over", type: "number", read: Number },
  { name: "element_field", label: "Field of each object", example: "name, or food.name" },
  { name: "decimal", label: "Decimal mark", choices: DECIMAL_MARKS },
  { name: "dates", label: "Order of dates", choices: DATE_ORDERS },
  { name: "as_text", label: "Columns to keep as text", example: "zip, phone", read: listOf },
];
const SWITCHES = [
  { name: "no_header", label: "No header row" },
  { name: "skip_bad_rows", label: "Leave out bad rows" },
  { name: "ignore_case", label: "Ignore case" },
];

export const READING_OPTIONS = [...FIELDS, ...SWITCHES].map(({ name }) => name);

export function readingFields() {
  const control = ({ name, choices, example, type }) =>
    choices
      ? h("select", { name }, options(choices))
      : input({ name, type, placeholder: example, min: type && 0 });
  const toggle = ({ name, label }) =>
    h("label", { class: "check" }, h("input", { name, type: "checkbox" }), label);
  return [FIELDS.map((entry) => field(entry.label, control(entry))), SWITCHES.map(toggle)];
}

/** `fieldNamed` finds a control. */
export function readingOf(fieldNamed) {
  const given = FIELDS.filter(({ name }) => fieldNamed(name).value);
  return {
    ...Object.fromEntries(
      given.map(({ name, read = String }) => [name, read(fieldNamed(name).value)]),
    ),
    header: !fieldNamed("no_header").checked,
    skip_bad_rows: fieldNamed("skip_bad_rows").checked,
  };
}
