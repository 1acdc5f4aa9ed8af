/**
 * What became of the latest label, wherever on the page it was given. The receipt is always in
 * view, and its Undo stays until it has worked, can never work, or a later label takes its place.
 */

import { call } from "./api.js";
import { button, find, make, randomName, reveal, word } from "./dom.js";

const QUOTED_CHARACTERS = 40;
const FINAL_STATUSES = [400, 409];
const receipt = find("#receipt"), failure = find("#failure");

/** The server tells moderators apart by this. */
export const page = randomName();

let isBusy = false;

/** Label a message that the server has shown or, with null, put it back as it was shown. */
export const labelMessage = (message, label) => call("window/label", { message, label, page });

export const undoLatest = () => receipt.querySelector("button")?.click();

function showFailure(words) {
  failure.replaceChildren(make("span", {}, words), button(() => failure.replaceChildren(), "Dismiss"));
}

/**
 * Give a `label` to a `text` through `send`, and call `onchange` with it. `undo` takes it back,
 * after which `onchange` gets null. Without an `undo`, `whyNoUndo` says why there is none.
 */
export function give({ label, text, send, undo, whyNoUndo, onchange }) {
  const about = (words) => make("span", {}, ...words, " ", make("small", {}, quoted(text)));

  const takeBack = () => alone(async () => {
    try {
      const queued = isQueued(await undo());
      receipt.replaceChildren(about([`The label ${queued ? "is being" : "was"} taken back.`]));
      onchange(null);
    } catch (error) {
      if (FINAL_STATUSES.includes(error.status)) receipt.querySelector("button").remove();
      showFailure(`${error.message} The label ${error.status ? "was not" : "may not have been"} taken back.`);
    }
  });

  return alone(async () => {
    try {
      const ending = isQueued(await send()) ? ": queued, for a worker to learn." : ".";
      const words = ["Labelled ", word(label), ending, ...(undo ? [] : [` ${whyNoUndo}`])];
      receipt.replaceChildren(about(words), ...(undo ? [button(takeBack, "Undo")] : []));
      onchange(label);
    } catch (error) {
      showFailure(error.message + (error.status ? "" : " The label may not have been kept: give it again."));
    }
  });
}

/** Read a receipt. A label that waits has found no message, and so has changed nothing. */
function isQueued({ status }) {
  if (status === "waiting") throw Object.assign(new Error("That message is no longer kept."), { status: 409 });
  return status === "queued";
}

/** One call at a time, so that no key press runs ahead of what it acts on. */
async function alone(work) {
  if (isBusy) return;
  isBusy = true;
  failure.replaceChildren();
  await work().finally(() => (isBusy = false));
}

function quoted(text) {
  const characters = [...text.trim()];
  return make("q", {}, word(characters.slice(0, QUOTED_CHARACTERS).join("") + (characters[QUOTED_CHARACTERS] ? "…" : "")));
}

// The notices must not cover what has the focus, or what is scrolled into view later.
new ResizeObserver(() => {
  document.documentElement.style.scrollPaddingBottom = `${find("#notices").offsetHeight + 4}px`;
  const { top, bottom } = document.activeElement.getBoundingClientRect();
  const isCovered = top < innerHeight && bottom > find("#notices").getBoundingClientRect().top;
  if (isCovered && document.activeElement.matches("main :focus-visible")) reveal(document.activeElement);
}).observe(find("#notices"));
