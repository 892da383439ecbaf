// Text that is left in a field is applied, since it would otherwise only look so.

let isPressed = false;
addEventListener("mousedown", () => (isPressed = true), true);
addEventListener("mouseup", () => (isPressed = false), true);

/** Calls `apply` when the focus leaves the node for another part of the page. */
export function onLeaving(node, apply) {
  const unlessBack = () => setTimeout(() => node.contains(document.activeElement) || apply());
  node.addEventListener("focusout", () => {
    // Applying moves things, and would take a button from under a click that is half done.
    if (isPressed) addEventListener("mouseup", unlessBack, { once: true });
    else unlessBack();
  });
}
