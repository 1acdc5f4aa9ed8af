/** Taking back all the labels of a reporter or a tenant, after saying how many and asking. */

import { WINDOW_SECONDS, call } from "./api.js";
import { button, countOf, find, make, word } from "./dom.js";

const dialog = find("#retraction");

let latest; // A count that comes after its question was cancelled must not answer a later one.

/** `role` is "reporter" or "tenant". */
export function retractButton(role, name) {
  const properties = { className: "link of-window", ariaLabel: `Retract the labels of ${name}` };
  return Object.assign(button(() => ask(role, name), "Retract…"), properties);
}

async function ask(role, name) {
  const whose = (latest = { [role]: name });
  const labels = (count) => [countOf(count, "label"), role === "tenant" ? " on the messages of " : " by ", word(name)];

  function say(words, closing, ...others) {
    if (whose !== latest) return;
    const close = button(() => dialog.close(), closing);
    dialog.replaceChildren(make("p", { role: "status" }, ...words), make("div", { className: "row" }, close, ...others));
    close.focus();
  }

  async function retract(count) {
    say(["Sending…"], "Close");
    await call("window/retract", whose, WINDOW_SECONDS);
    say(["The stream will now take back ", ...labels(count), "."], "Close");
  }

  const fail = (error) => say([error.message], "Close");
  dialog.showModal();
  say(["Counting the labels in the window…"], "Cancel");
  try {
    const { labels: count } = await call("window/count", whose, WINDOW_SECONDS);
    if (!count) return say(["The window has ", ...labels(0), "."], "Close");
    const confirm = Object.assign(button(() => retract(count).catch(fail), "Retract"), { className: "primary" });
    say(["This takes back ", ...labels(count), ", and cannot be undone. Go on?"], "Cancel", confirm);
  } catch (error) {
    fail(error);
  }
}
