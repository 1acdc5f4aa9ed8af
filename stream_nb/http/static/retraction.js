/** Taking back all the labels of a reporter or a tenant, after saying how many and asking. */

import { WINDOW_SECONDS, call } from "./api.js";
import { button, countOf, find, link, make, word } from "./dom.js";

const dialog = find("#retraction");

let latest; // A count that comes after its question was cancelled must not answer a later one.

/** `role` is "reporter" or "tenant". */
export function retractButton(role, name) {
  return Object.assign(link(() => ask(role, name), "Retract…", "of-window"), { ariaLabel: `Retract the labels of ${name}` });
}

async function ask(role, name) {
  const whose = (latest = { [role]: name });
  const labels = (count) => [countOf(count, "label"), role === "tenant" ? " on the messages of " : " by ", word(name)];

  function tell(words, closing, ...others) {
    if (whose !== latest) return;
    const close = button(() => dialog.close(), closing);
    dialog.replaceChildren(make("p", { role: "status" }, ...words), make("div", { className: "row" }, close, ...others));
    close.focus();
  }

  async function retract(count) {
    tell(["Sending…"], "Close");
    await call("window/retract", whose, WINDOW_SECONDS);
    tell(["The stream will now take back ", ...labels(count), "."], "Close");
  }

  const fail = (error) => tell([error.message], "Close");
  dialog.showModal();
  tell(["Counting the labels in the window…"], "Cancel");
  try {
    const { labels: count } = await call("window/count", whose, WINDOW_SECONDS);
    if (!count) return tell(["The window has ", ...labels(0), "."], "Close");
    const confirm = Object.assign(button(() => retract(count).catch(fail), "Retract"), { className: "primary" });
    tell(["This takes back ", ...labels(count), ", and cannot be undone. Go on?"], "Cancel", confirm);
  } catch (error) {
    fail(error);
  }
}
