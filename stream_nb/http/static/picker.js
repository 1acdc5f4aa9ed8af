/** Choosing a label: the likeliest classes as buttons, a search of the rest, and a question before a new one. */

import { button, make, percent, word } from "./dom.js";

const MATCHES = 6;
const fold = (name) => name.normalize("NFKC").trim().toLowerCase();
const words = (name) => fold(name).split(/[\s_-]+/);

let known = [], isFixed = false, pickers = 0;

/** Tell all pickers which classes exist, and whether others are refused. */
export function setClasses(names, fixed) {
  known = names;
  isFixed = fixed;
}

/** The classes that have every word of the query: an equal one first, then the shortest. */
export function search(query, names = known) {
  const rank = (name) => (fold(name) === fold(query) ? 0 : name.length);
  const matches = names.filter((name) => words(query).every((part) => fold(name).includes(part)));
  return matches.sort((a, b) => rank(a) - rank(b));
}

/** `likely` is a list of [class, probability]. `choose` is called with the chosen class. */
export function picker(likely, choose) {
  const buttons = likely.map(([name, probability], i) => {
    // The second click of a double click would land on whatever has moved here meanwhile.
    const onclick = (event) => event.detail < 2 && choose(name);
    return button(onclick, make("kbd", { ariaHidden: true }, `${i + 1}`), word(name), make("small", {}, percent(probability)));
  });
  const popup = make("div", { className: "popup", id: `popup-${pickers++}` });
  return make("div", { className: "picker" }, make("div", { className: "row" }, ...buttons, searchBox(popup, choose)), popup);
}

function searchBox(popup, choose) {
  const input = make("input", {
    placeholder: "Other…", ariaLabel: "Another class", role: "combobox", ariaExpanded: false, dir: "auto",
    autocomplete: "off", autocapitalize: "off", spellcheck: false, enterKeyHint: "done",
  });
  input.setAttribute("aria-controls", popup.id);
  let options = [], highlighted = 0;

  function fill(role, ...children) {
    popup.role = role;
    popup.replaceChildren(...children);
    options = role === "listbox" ? children : [];
    input.ariaExpanded = options.length > 0;
    highlight(0);
  }

  function highlight(index) {
    highlighted = (index + options.length) % options.length;
    options.forEach((option, i) => (option.ariaSelected = i === highlighted));
    input.ariaActiveDescendantElement = options[highlighted] ?? null;
  }

  function pick(name) {
    input.value = "";
    fill(null);
    choose(name);
  }

  function askBeforeMaking(name) {
    const cancel = button(() => {
      input.focus();
      suggest();
    }, "Cancel");
    const question = make("span", {}, "No class is called “", word(name), "”. Make a new one?");
    fill("alertdialog", question, button(() => pick(name), "Make the class"), cancel);
    cancel.focus();
  }

  function suggest() {
    const query = input.value.trim();
    if (!query) return fill(null);
    const option = (onclick, ...children) => make("div", { role: "option", onclick }, ...children);
    const matches = search(query).slice(0, MATCHES);
    const offered = matches.map((name) => option(() => pick(name), word(name)));
    if (!isFixed && !known.some((name) => fold(name) === fold(query))) {
      offered.push(option(() => askBeforeMaking(query), make("small", {}, "New class "), word(query)));
    }
    if (offered.length) fill("listbox", ...offered);
    else fill("status", "No class has that name, and this model takes no new ones.");
  }

  input.oninput = suggest;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") highlight(highlighted + 1);
    else if (event.key === "ArrowUp") highlight(highlighted - 1);
    else if (event.key === "Enter") options[highlighted]?.click();
    else if (event.key === "Escape") {
      input.value = "";
      fill(null);
      input.closest("li")?.focus();
    } else return;
    event.preventDefault();
  };
  return input;
}

/** Say in `line` what became of a label, from the server's receipt. `undo` takes it back. */
export function showReceipt(line, label, { status }, undo) {
  const endings = {
    queued: ": queued, for a worker to learn.",
    waiting: ", but the message is no longer kept, so nothing was learned.",
  };
  const words = label === null ? ["The label was taken back."] : ["Labelled ", word(label), endings[status] ?? "."];
  line.classList.toggle("bad", status === "waiting");
  line.replaceChildren(make("span", {}, ...words), ...(label === null ? [] : [button(undo, "Undo")]));
}

/** Say in `line` that a label failed. Without a reply, nobody knows whether it was kept. */
export function showFailure(line, error) {
  line.classList.add("bad");
  line.replaceChildren(error.message, error.status ? "" : " The label may not have been kept: give it again.");
}
