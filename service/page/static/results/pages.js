// Fetching hits, a page at a time.

import { call, search } from "../api.js";

export const PAGE = 10; // hits, which is the service's default
const DETAILS_AT_ONCE = 20; // as in details.py

async function detailsOf(request, hits, signal) {
  const starts = [...hits.keys()].filter((place) => place % DETAILS_AT_ONCE === 0);
  const some = (start) => {
    const batch = hits.slice(start, start + DETAILS_AT_ONCE);
    const quoted = batch
      .filter(({ points, matches }) => !points && matches?.[0]?.sentence)
      .map(({ id, matches }) => [id, matches.map(({ sentence }) => sentence)]);
    const ids = batch.map(({ id }) => id);
    const asked = { search: request, ids, sentences: Object.fromEntries(quoted) };
    return call("POST", "page/details", asked, signal)
      .then(({ details }) => details)
      .catch(() => []); // The hits are worth showing without.
  };
  return (await Promise.all(starts.map(some))).flat();
}

/** Judging can take all the time of a page, which then has no hits, but a cursor. */
async function nextHits(request, signal, onProgress) {
  let reply = await search(request, signal);
  for (let judged = 0; reply.next_cursor && !reply.hits.length;) {
    onProgress?.((judged += reply.judged));
    const earlier = reply.warnings.filter(({ code }) => code === "nothing_meets");
    reply = await search({ ...request, cursor: reply.next_cursor }, signal);
    reply.warnings.push(...earlier);
  }
  return reply;
}

/** A reply, and by id what else there is to show of its hits. `paging` has a cursor or a limit. */
export async function fetchPage(request, paging, signal, onProgress) {
  const reply = await nextHits({ ...request, ...paging }, signal, onProgress);
  const details = await detailsOf(request, reply.hits, signal);
  return { reply, details: new Map(details.map((detail) => [detail.id, detail])) };
}
