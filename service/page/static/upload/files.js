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

function sizeOf(bytes) {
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

const isDocument = ({ name }) => DOCUMENT_SUFFIXES.some((end) => name.toLowerCase().endsWith(end));
const pathOf = (file) => file.droppedAt || file.webkitRelativePath || file.name;

/**
 * Several files, or a folder of them, as one that starts with their names and sizes. If any is a
 * document, only documents are read. As in `enfold index`, a name is the path under the folder.
 */
export function asOne(files) {
  const folders = new Set(files.map((file) => pathOf(file).match(/^[^/]*(?=\/)/)?.[0]));
  const [folder] = folders.size === 1 ? folders : [];
  const documents = files.filter(isDocument).length;
  const seen = files.filter(({ name }) => !name.startsWith("."));
  if (!documents && seen.length) files = seen;
  if (files.length === 1 && !(folder && documents)) return files[0];
  const names = new Set();
  const nameOf = (file) => {
    const path = pathOf(file).slice(folder ? folder.length + 1 : 0);
    let name = path; // A browser does not say which folders loose files are from.
    for (let copy = 2; names.has(name); copy += 1) name = path.replace(/(\.\w+)?$/, ` (${copy})$1`);
    names.add(name);
    return name;
  };
  // The service only names the other files, so their bytes stay here.
  const parts = files.map((file) => (isDocument(file) || !documents ? file : new Blob()));
  const listing = JSON.stringify(files.map((file, at) => [nameOf(file), parts[at].size]));
  const name = folder ?? (documents ? "documents" : files[0].name);
  const whole = new File([`${listing}\n`, ...parts], name);
  return Object.assign(whole, { several: documents || files.length, areDocuments: documents > 0 });
}

export function hintFor({ size, several, areDocuments }) {
  const files = several && counted(several, "file") + (areDocuments ? ", a document each" : "");
  return [sizeOf(size), files, "choose another"].filter(Boolean).join(" · ");
}

/** The files of a dropped folder, at any depth. */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((found, failed) => entry.file(found, failed));
    return [Object.assign(file, { droppedAt: entry.fullPath.slice(1) })];
  }
  const [reader, entries] = [entry.createReader(), []];
  const some = () => new Promise((found, failed) => reader.readEntries(found, failed));
  for (let more = await some(); more.length; more = await some()) entries.push(...more);
  const seen = entries.filter(({ name }) => !name.startsWith("."));
  return (await Promise.all(seen.map(filesIn))).flat();
}

async function dropped({ items }) {
  const files = [...items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
  return (await Promise.all(files)).flat();
}

/** `take` gets a promise of the files that are dropped on the page. */
export function acceptDrops(take) {
  const handle = (type, isOver, then) =>
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // The browser would leave the page to show the file.
      document.body.classList.toggle("dragging", isOver(event));
      then?.(dropped(event.dataTransfer));
    });
  handle("dragover", () => true);
  handle("dragleave", (event) => event.relatedTarget !== null);
  handle("drop", () => false, take);
}
