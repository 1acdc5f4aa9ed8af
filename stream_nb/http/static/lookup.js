/** A message looked up by its id: its verdict, its labels and who gave them, and today's explanation. */

import { WINDOW_SECONDS, call } from "./api.js";
import { errorNote, find, make, note, reveal, word } from "./dom.js";
import { evidenceOf } from "./explanation.js";
import { OFFERED, classes, picker } from "./picker.js";
import { give, labelMessage } from "./receipts.js";
import { retractButton } from "./retraction.js";

const form = find("#lookup form"), found = find("#found");

export function showLookup(status) {
  const obstacle = status.can_teach ? status.no_window : "it takes the token that can teach";
  document.body.classList.toggle("no-window", obstacle !== null);
  find("#no-lookup").textContent = obstacle ? `Not here: ${obstacle}.` : "";
  form.elements.tenant.hidden = status.fields.tenant === null;
}

/** `suggested` is a label to offer first. */
export async function lookUp(id, tenant, suggested) {
  if (found.ariaBusy === "true") return;
  form.elements.sought.value = id;
  form.elements.tenant.value = tenant ?? "";
  found.ariaBusy = true;
  found.replaceChildren(note("Reading the window…"));
  reveal(find("#lookup"));
  try {
    found.replaceChildren(...storyOf(await call("window/show", { id, tenant }, WINDOW_SECONDS), suggested));
  } catch (error) {
    found.replaceChildren(errorNote(error));
  }
  found.ariaBusy = false;
  reveal(find("#lookup"), found.firstChild);
}

function storyOf(kept, suggested) {
  const stood = () => (kept.time ? described(kept) : ["none"]);
  const standing = make("dd", {}, ...stood());
  const fact = (name, value) => [make("dt", {}, name), value];
  const history = kept.labels.map((given) => make("li", {}, ...described(given)));
  const teach = (label) => give({
    label,
    text: kept.text ?? kept.id,
    send: () => labelMessage(kept.message, label),
    undo: () => labelMessage(kept.message, null),
    onchange: (label) => standing.replaceChildren(...(label === null ? undone() : [word(label), ", just now, trusted"])),
  });
  const undone = () => (kept.autolearned ? ["none"] : stood());
  const names = [suggested, kept.verdict, kept.explanation?.label, kept.explanation?.runner_up, ...classes()];
  const offered = [...new Set(names.filter(Boolean))].slice(0, OFFERED).map((name) => [name]);
  return [
    kept.text === null ? note("Its text is no longer kept.") : make("p", { className: "whole-text", dir: "auto" }, kept.text),
    make("dl", { className: "story" },
      ...fact("Verdict", make("dd", {}, kept.verdict === null ? "none" : word(kept.verdict))),
      ...fact("Label", standing),
      ...(history.length > 1 ? fact("History", make("dd", {}, make("ul", {}, ...history))) : [])),
    ...(kept.text === null ? [] : [make("h2", {}, "Give it a trusted label"), picker(offered, teach)]),
    ...(kept.explanation ? [make("h2", {}, "What the model says today"), ...evidenceOf(kept)] : []),
  ];
}

function described({ label, time, reporter, trusted, autolearned }) {
  return [
    label === null ? "taken back" : word(label),
    `, ${new Date(time).toLocaleString()}`,
    trusted ? ", trusted" : "",
    autolearned ? ", learned on trust" : "",
    ...(reporter ? [", by ", word(reporter), " ", retractButton("reporter", reporter)] : []),
  ];
}

form.onsubmit = (event) => {
  event.preventDefault();
  lookUp(form.elements.sought.value, form.elements.tenant.value || null);
};
