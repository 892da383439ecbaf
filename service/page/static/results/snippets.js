// The request as code. Whatever an element holds, it stays one string when the code is run.

import { base, key } from "../api.js";
import { $ } from "../dom.js";

const inShell = (value) => `'${value.replaceAll("'", "'\\''")}'`;

/** JSON with spaces, which is Python too once the three constants have their names. */
function literal(value, constants = {}) {
  const inner = (item) => literal(item, constants);
  if (Array.isArray(value)) return `[${value.map(inner).join(", ")}]`;
  if (value && typeof value === "object" && !JSON.isRawJSON?.(value)) {
    const fields = Object.entries(value).map(([name, item]) => `${inner(name)}: ${inner(item)}`);
    return `{${fields.join(", ")}}`;
  }
  const json = JSON.stringify(value);
  return constants[json] ?? json;
}

const inPython = (value) => literal(value, { true: "True", false: "False", null: "None" });

function curl(request) {
  const fields = Object.entries(request).map(([name, value]) => `    "${name}": ${literal(value)}`);
  return [
    `curl ${inShell(`${base}containment/search`)}`,
    key.get() && '-H "Authorization: Bearer $ENFOLD_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${inShell(`{\n${fields.join(",\n")}\n  }`)}`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}

function python({ collection, elements, ...options }) {
  return [
    "import enfold",
    "",
    ...(key.get() ? ["# Takes the key from ENFOLD_API_KEY."] : []),
    `db = enfold.connect(${inPython(base.replace(/\/$/, ""))})`,
    `sets = db.collection(${inPython(collection)})`,
    "reply = sets.search(",
    `    ${inPython(elements)},`,
    ...Object.entries(options).map(([name, value]) => `    ${name}=${inPython(value)},`),
    ")",
    "print([hit.id for hit in reply.hits])",
  ].join("\n");
}

let shown;

export function showSnippet(request = shown) {
  shown = request;
  const language = $("language").querySelector(":checked").value;
  $("snippet").textContent = { curl, python }[language](request);
  $("copy").textContent = "Copy";
}

$("language").addEventListener("change", () => showSnippet());
$("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText($("snippet").textContent);
    $("copy").textContent = "Copied";
  } catch {
    // Browsers give the clipboard only to HTTPS and localhost.
    getSelection().selectAllChildren($("snippet"));
    $("copy").textContent = "Selected: copy it now";
  }
});
