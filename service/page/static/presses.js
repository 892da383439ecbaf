// One gesture does one thing: a double click, a key held down, or a press that is repeated.

const REPEATABLE = ".stepper, textarea";

let firstTarget = null;

function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// The first click may have moved something else under the pointer, which must not take the focus.
// A second press on the same thing is left alone, since that is how words are selected.
addEventListener(
  "mousedown",
  (event) => {
    if (event.detail < 2) firstTarget = event.target;
    else if (event.target !== firstTarget) ignore(event);
  },
  true,
);

addEventListener(
  "click",
  (event) => {
    const isMeant = event.target === firstTarget && event.target.closest(REPEATABLE);
    if (event.detail > 1 && !isMeant) ignore(event);
  },
  true,
);

addEventListener(
  "keydown",
  (event) => {
    if (event.key === "Enter" && event.repeat && !event.target.closest(REPEATABLE)) ignore(event);
  },
  true,
);

/**
 * Makes a listener of clicks or submits. If `act` returns a promise, further presses are ignored
 * until it settles, and while the part of the page that it made stale is being drawn again.
 */
export function oneAtATime(act) {
  let [isUnderWay, hasActed] = [false, false];
  return async (event) => {
    if (event.type === "submit") event.preventDefault();
    const control = event.submitter ?? event.currentTarget;
    if (isUnderWay || (hasActed && control.closest("[aria-busy=true]"))) return;
    const action = act(event);
    if (!(action instanceof Promise)) return;
    isUnderWay = hasActed = true;
    control.setAttribute("aria-disabled", "true");
    try {
      await action;
    } finally {
      isUnderWay = false;
      control.removeAttribute("aria-disabled");
    }
  };
}
