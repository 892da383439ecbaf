// The request as code. Whatever an element holds, it stays one string when the code is run.

import { base, key } from "../api.js";
import { $ } from "../dom.js";
import { PAGE } from "./pages.js";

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
  const paged = { ...request, limit: PAGE };
  const fields = Object.entries(paged).map(([name, value]) => `    "${name}": ${literal(value)}`);
  const more = request.closest ? "" : ", or send next_cursor back as cursor";
  const command = [
    `curl ${inShell(`${base}containment/search`)}`,
    key.get() && '-H "Authorization: Bearer $ENFOLD_API_KEY"',
    "-H 'Content-Type: application/json'",
    `-d ${inShell(`{\n${fields.join(",\n")}\n  }`)}`,
  ];
  const remark = `# Gives the first ${PAGE} hits. For more, raise limit${more}.`;
  return `${remark}\n${command.filter(Boolean).join(" \\\n  ")}`;
}

/** A ranking has no total, and would go on to the last set, so only its start is asked for. */
function python({ collection, elements, ...options }, total) {
  const isRanking = total === null;
  return [
    "import enfold",
    "",
    ...(key.get() ? ["# Takes the key from ENFOLD_API_KEY."] : []),
    `db = enfold.connect(${inPython(base.replace(/\/$/, ""))})`,
    `sets = db.collection(${inPython(collection)})`,
    isRanking ? "hits = sets.search(" : "hits = sets.iter_hits(",
    `    ${inPython(elements)},`,
    ...Object.entries(options).map(([name, value]) => `    ${name}=${inPython(value)},`),
    isRanking ? `    limit=${PAGE},  # Raise it for more hits.\n).hits` : ")",
    "print([hit.id for hit in hits])",
  ].join("\n");
}

let shown; // the arguments for either language

function draw() {
  const language = $("language").querySelector(":checked").value;
  $("snippet").textContent = { curl, python }[language](...shown);
  $("copy").textContent = "Copy";
}

export function showSnippet(request, total) {
  shown = [request, total];
  draw();
}

$("language").addEventListener("change", draw);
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
