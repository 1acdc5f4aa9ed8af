/** The form in which a moderator tries a message, sees why it got its verdict, and teaches it. */

import { call } from "./api.js";
import { find, make, note, randomName, reveal, show } from "./dom.js";
import { evidenceOf, verdictOf } from "./explanation.js";
import { OFFERED, picker } from "./picker.js";
import { give } from "./receipts.js";

const form = find("#try form"), text = find("#text");

let fields, keepsText;
let id = newId(); // The same until the form changes, so that a second label replaces the first.
let isTaught = false;

function newId() {
  return `dashboard-${randomName()}`;
}

export function showWorkbench(status) {
  fields = status.fields;
  keepsText = status.keeps_text;
  const kind = status.mail ? "Paste a raw e-mail, with its headers." : "Type or paste a text.";
  text.placeholder = `${kind} It is not learned or kept unless you label it.`;
  const names = new Set([...(fields.tenant ? [fields.tenant] : []), ...fields.features]);
  show(find("#fields"), [...names], (names) => names.map((name) =>
    make("label", {}, make("small", {}, name), make("input", { name, dir: "auto", autocomplete: "off" }))));
}

/** What is in the form. The server knows which of the fields the model has learned as numbers. */
async function readForm() {
  const filled = [...find("#fields").querySelectorAll("input")].filter((input) => input.value);
  const typed = Object.fromEntries(filled.map(({ name, value }) => [name, value]));
  const message = { ...typed, [fields.text]: text.value };
  delete typed[fields.tenant];
  return Object.keys(typed).length ? { ...message, ...(await call("form/fields", typed)) } : message;
}

function clear() {
  for (const part of ["#verdict", "#words", "#teach"]) find(part).replaceChildren();
}

async function explain() {
  const asked = id; // A reply that comes after the form has changed is about another message.
  clear();
  find("#verdict").append("Asking…");
  try {
    const message = await readForm(), reply = await call("explain", message);
    if (asked !== id) return;
    find("#verdict").replaceChildren(...verdictOf(reply));
    find("#words").replaceChildren(...evidenceOf(reply));
    find("#teach").replaceChildren(...offer(message, reply));
  } catch (error) {
    if (asked === id) find("#verdict").replaceChildren(make("span", { className: "bad" }, error.message));
  }
}

function offer(message, { proba }) {
  if (!message[fields.text].trim()) return [note("An empty text cannot be taught.")];
  if (isTaught && !keepsText) return [note("It has been taught. A second label would not replace the first.")];
  const likely = Object.entries(proba).sort(([, a], [, b]) => b - a).slice(0, OFFERED);
  return [make("h2", {}, "Teach it as"), picker(likely, (label) => teach(message, label))];
}

function teach(message, label) {
  const taught = id;
  const named = { [fields.id]: id, ...(fields.tenant in message && { [fields.tenant]: message[fields.tenant] }) };
  give({
    label,
    text: message[fields.text],
    send: () => call("learn", { ...message, ...named, [fields.label]: label }),
    undo: keepsText && (() => call("learn", { ...named, [fields.label]: null })),
    whyNoUndo: "It cannot be taken back, since --window-days is 0.",
    onchange: () => {
      if (taught !== id) return;
      isTaught = true;
      explain();
    },
  });
}

form.oninput = () => {
  id = newId();
  isTaught = false;
  clear();
};

form.onsubmit = async (event) => {
  event.preventDefault();
  await explain();
  reveal(find("#try"), find("#verdict"));
};

text.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  if (event.key === "Escape") text.blur();
};
