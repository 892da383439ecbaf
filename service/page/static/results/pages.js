// Fetching hits, a page at a time.

import { call, search } from "../api.js";

const DETAILS_AT_ONCE = 20; // as in details.py

async function detailsOf(request, ids, signal) {
  const starts = [...ids.keys()].filter((place) => place % DETAILS_AT_ONCE === 0);
  const some = (start) =>
    call(
      "POST",
      "page/details",
      { search: request, ids: ids.slice(start, start + DETAILS_AT_ONCE) },
      signal,
    )
      .then(({ details }) => details)
      .catch(() => []); // The hits are worth showing without.
  return (await Promise.all(starts.map(some))).flat();
}

/** A reply, and by id what else there is to show of its hits. `paging` has a cursor or a limit. */
export async function fetchPage(request, paging, signal) {
  const reply = await search({ ...request, ...paging }, signal);
  const details = await detailsOf(
    request,
    reply.hits.map((hit) => hit.id),
    signal,
  );
  return { reply, details: new Map(details.map((detail) => [detail.id, detail])) };
}
