/** The form in which a moderator tries a message, sees why it got its verdict, and teaches it. */

import { call } from "./api.js";
import { find, make, show } from "./dom.js";
import { evidenceOf, verdictOf } from "./explanation.js";
import { picker, showFailure, showReceipt } from "./picker.js";

const OFFERED = 3;
const form = find("#try form"), text = find("#text"), outcome = find("#taught");

let fields;
let edits = 0; // A reply that comes after the form has changed is about another message.
let id; // The same until the form changes, so that a second label replaces the first.

export function showWorkbench(status) {
  fields = status.fields;
  const kind = status.mail ? "Paste a raw e-mail, with its headers." : "Type or paste a text.";
  text.placeholder = `${kind} It is not learned or kept unless you label it.`;
  const names = new Set([...(fields.tenant ? [fields.tenant] : []), ...fields.features]);
  show(find("#fields"), [...names], (names) => names.map((name) =>
    make("label", {}, make("small", {}, name), make("input", { name, dir: "auto", autocomplete: "off" }))));
}

/** A number, boolean or list is written as in JSON. Anything else is a string. */
function valueOf({ name, value }) {
  try {
    return name === fields.tenant ? value : JSON.parse(value);
  } catch {
    return value;
  }
}

function message() {
  const filled = [...find("#fields").querySelectorAll("input")].filter((input) => input.value);
  return { ...Object.fromEntries(filled.map((input) => [input.name, valueOf(input)])), [fields.text]: text.value };
}

function clear() {
  for (const part of ["#verdict", "#words", "#teach"]) find(part).replaceChildren();
}

async function explain() {
  const asked = edits, shown = message();
  clear();
  find("#verdict").append("Asking…");
  const reply = await call("explain", shown).catch((error) => error);
  if (asked !== edits) return;
  if (reply instanceof Error) return find("#verdict").replaceChildren(make("span", { className: "bad" }, reply.message));
  const likely = Object.entries(reply.proba).sort(([, a], [, b]) => b - a).slice(0, OFFERED);
  find("#verdict").replaceChildren(...verdictOf(reply));
  find("#words").replaceChildren(...evidenceOf(reply));
  find("#teach").replaceChildren(make("h2", {}, "Teach it as"), picker(likely, (label) => teach(shown, label)));
}

async function teach(shown, label) {
  const asked = edits;
  id ??= `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
  const named = { [fields.id]: id, [fields.label]: label };
  const lateLabel = fields.tenant in shown ? { ...named, [fields.tenant]: shown[fields.tenant] } : named;
  try {
    const receipt = await call("learn", label === null ? lateLabel : { ...shown, ...named });
    if (asked !== edits) return;
    showReceipt(outcome, label, receipt, () => teach(shown, null));
    outcome.querySelector("button")?.focus();
    if (receipt.status !== "queued") explain();
  } catch (error) {
    showFailure(outcome, error);
  }
}

form.oninput = () => {
  edits += 1;
  id = undefined;
  clear();
  outcome.replaceChildren();
};

form.onsubmit = (event) => {
  event.preventDefault();
  explain();
};

text.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape") text.blur();
};
