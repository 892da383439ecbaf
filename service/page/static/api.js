// Requests to the service. Paths are relative, so the page also works under a proxy's prefix.

import { inPageWords } from "./wording.js";

export const base = new URL(".", location.href).href;

// Another site's page cannot send this header. It vouches for ours where a proxy rewrites Host.
export const FROM_THE_PAGE = { "X-Requested-With": "Enfold" };

/** `message` is for the user. `original` is as the service put it, if it comes from there. */
export class Failure extends Error {
  constructor(code, message, original = message) {
    super(message);
    this.code = code;
    this.original = original;
  }
}

/** Catches the failure of a deletion whose work is done, as it is after a lost reply. */
export function unlessGone(failure) {
  if (failure.code !== "not_found") throw failure;
}

export const key = {
  get: () => sessionStorage.getItem("enfold-key") ?? "",
  set: (value) => sessionStorage.setItem("enfold-key", value),
};

/** JSON.parse, except that whole numbers too large for JavaScript keep their digits. */
export function parsed(json) {
  return JSON.parse(json, (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

/** For what is written back: every number keeps its spelling, so 1.0 does not become 1. */
export function parsedExactly(json) {
  return JSON.parse(json, (_, value, { source } = {}) =>
    typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value,
  );
}

/** `body`, like the reply, is a file or a value in JSON. Rejects with a Failure. */
export async function call(method, path, body, signal, secret = key.get()) {
  const headers = { ...FROM_THE_PAGE };
  if (secret) headers.Authorization = `Bearer ${secret}`;
  if (body instanceof Blob) {
    headers["Content-Type"] = "application/octet-stream";
  } else if (body !== undefined) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, reply;
  try {
    response = await fetch(base + path, { method, headers, body, signal });
    const isFile = response.headers.get("Content-Type") === "application/octet-stream";
    reply = isFile ? await response.blob() : parsed(await response.text());
  } catch {
    throw new Failure(
      "unreachable",
      response
        ? `Something else answered in place of the service, with status ${response.status}.`
        : "The service did not answer. Check that enfold serve is still running.",
    );
  }
  if (response.ok) return reply;
  const { code, message = `Status ${response.status}.` } = reply;
  // The service words what is wrong with a file for the page, and begins with the file's name.
  const isWorded = body instanceof Blob && code === "invalid_input";
  throw new Failure(code, isWorded ? message : inPageWords(message), message);
}

export const pathOf = (name) => `collections/${encodeURIComponent(name)}`;

export const get = (path, params, signal) =>
  call("GET", params ? `${path}?${new URLSearchParams(params)}` : path, undefined, signal);

export const search = (request, signal) => call("POST", "containment/search", request, signal);

/** Replies without hits, for their totals and facets. */
export async function counts(requests, signal) {
  const searches = requests.map((request) => ({ ...request, limit: 0 }));
  if (!searches.length) return [];
  return (await call("POST", "containment/search/batch", { searches }, signal)).results;
}

export const elementsLike = async (name, like, limit, signal) =>
  (await get(`${pathOf(name)}/elements`, { like, limit }, signal)).elements;
