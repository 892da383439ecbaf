// Taking a file from the user.

import { counted, rounded } from "../dom.js";
import { DOCUMENT_SUFFIXES } from "./formats.js";

/** The file's name, made fit for a collection, and not one that exists. */
export function nameFor(file, collections) {
  const plain = file.name.split(".")[0].normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const stem =
    plain
      .replace(/[^a-z0-9_]+/g, "-")
      .replace(/^[-_]+|-+$/g, "")
      .slice(0, 100) || "sets";
  for (let copy = 1; ; copy += 1) {
    const name = copy === 1 ? stem : `${stem}-${copy}`;
    if (!collections.some((taken) => taken.name === name)) return name;
  }
}

export function sizeOf(bytes) {
  if (bytes < 1e3) return counted(bytes, "byte");
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} kB` : `${rounded(bytes / 1e6)} MB`;
}

/** A browser refuses to read a file that has changed since it was chosen. */
export const hasChanged = (file) =>
  file
    .stream()
    .getReader()
    .read()
    .then(
      () => false,
      () => true,
    );

const isText = ({ name }) => DOCUMENT_SUFFIXES.some((end) => name.toLowerCase().endsWith(end));

/** Several text files are documents, and become one file with a line for each. Otherwise null. */
export async function asDocuments(files) {
  if (files.length < 2 || !files.every(isText)) return null;
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const lineOf = async (file) => {
    try {
      return `${JSON.stringify({ id: file.name, text: decoder.decode(await file.arrayBuffer()) })}\n`;
    } catch {
      throw new Error(`${file.name} cannot be read as UTF-8. Add it alone, and name its encoding.`);
    }
  };
  return new File(await Promise.all(files.map(lineOf)), "documents.jsonl");
}

/** `take` gets the files that are dropped on the page. */
export function acceptDrops(take) {
  const handle = (type, isOver, then) =>
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // The browser would leave the page to show the file.
      document.body.classList.toggle("dragging", isOver(event));
      then?.([...event.dataTransfer.files]);
    });
  handle("dragover", () => true);
  handle("dragleave", (event) => event.relatedTarget !== null);
  handle("drop", () => false, take);
}
