// Keeping the reader's place in the list while it is searched for again.

import { $ } from "../dom.js";

const cards = () => [...$("hits").children];
const topOf = (card) => card.getBoundingClientRect().top;

/** Where the link that opens a set stands in its list. It can be kept in the history. */
export function placeOfLink(link) {
  const row = link.closest("li, tr");
  return { shown: row.parentNode.children.length, top: topOf(row) };
}

/** For a reader who comes back to a list. `opened` has the set's `id`, and `placeOfLink` if known. */
export function returnTo(list, opened) {
  const link = [...list.querySelectorAll("[data-set]")].find(
    (one) => one.dataset.set === opened.id,
  );
  if (!link) return;
  const row = link.closest("li, tr");
  scrollBy(0, topOf(row) - (opened.top ?? 0));
  (link.closest(".hit") ?? link).focus({ preventScroll: true });
}

/** As `currentPlace`, for a reader who comes back to the hits. */
export const placeOf = (opened) =>
  opened && { shown: opened.shown, restore: () => returnTo($("hits"), opened) };

/** Has the number of hits on show, and `restore`, for when the new ones are. */
export function currentPlace() {
  const before = cards().map((card, place) => ({
    id: card.dataset.id,
    place,
    top: topOf(card),
    isPassed: card.getBoundingClientRect().bottom < 0,
    hasFocus: card.contains(document.activeElement),
  }));
  const ahead = before.filter(({ isPassed }) => !isPassed);
  const focused = before.slice(
    Math.max(
      0,
      before.findIndex(({ hasFocus }) => hasFocus),
    ),
  );
  const wasScrolled = before[0]?.top < 0;

  function restore() {
    const now = cards();
    const places = new Map(now.map((card, place) => [card.dataset.id, place]));
    // A hit that has sunk in the ranking would take the reader along.
    const stays = ({ id, place }) => places.get(id) <= place;
    const cardFor = (old) => now[places.get(old?.id)] ?? now.at(-1);
    const anchor = ahead.find(stays);
    if (wasScrolled && now.length) {
      const top = anchor?.top < innerHeight ? anchor.top : ahead[0]?.top;
      scrollBy(0, topOf(cardFor(anchor)) - (top ?? 0));
    }
    const next = before.some(({ hasFocus }) => hasFocus) ? focused : ahead;
    (cardFor(next.find(stays)) ?? $("summary")).focus({ preventScroll: true });
  }
  return { shown: before.length, restore };
}
