/** Choosing a label: the likeliest classes as buttons, a search of the rest, and a question before a new one. */

import { button, isInSight, make, percent, reveal, word } from "./dom.js";

/** So many classes get a button. */
export const OFFERED = 3;

const fold = (name) => name.normalize("NFKC").trim().toLowerCase();
const words = (name) => fold(name).split(/[\s_-]+/);

let known = [], isFixed = false, pickers = 0;

/** Tell all pickers which classes exist, and whether others are refused. */
export function setClasses(names, fixed) {
  known = names;
  isFixed = fixed;
}

export const classes = () => known;

/** The classes that have every word of the query: an equal one first, then the shortest. */
export function search(query, names = known) {
  const rank = (name) => (fold(name) === fold(query) ? 0 : name.length);
  const matches = names.filter((name) => words(query).every((part) => fold(name).includes(part)));
  return matches.sort((a, b) => rank(a) - rank(b));
}

/** `likely` is a list of [class, probability], or of [class]. `choose` is called with the chosen class. */
export function picker(likely, choose) {
  const buttons = likely.map(([name, probability], i) => button(() => choose(name),
    make("kbd", { ariaHidden: true }, `${i + 1}`), word(name), probability === undefined ? "" : make("small", {}, percent(probability))));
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
    // What Enter would teach has to be in view, and so has the message, as far as that fits.
    if (popup.firstChild) reveal(input.closest("li") ?? input, popup, options[highlighted] ?? popup);
  }

  /** Give the keys back to the page. */
  function leave() {
    input.blur();
    input.closest("li")?.focus({ preventScroll: true });
  }

  function pick(name) {
    input.value = "";
    fill(null);
    leave();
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
    const matches = search(query);
    const offered = matches.map((name) => option(() => pick(name), word(name)));
    if (!isFixed && !known.some((name) => fold(name) === fold(query))) {
      offered.push(option(() => askBeforeMaking(query), make("small", {}, "New class "), word(query)));
    }
    if (offered.length) fill("listbox", ...offered);
    else fill("status", "No class has that name, and this model takes no new ones.");
  }

  function enter() {
    const option = options[highlighted];
    if (option && isInSight(option)) option.click();
    else highlight(highlighted);
  }

  input.oninput = suggest;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") highlight(highlighted + 1);
    else if (event.key === "ArrowUp") highlight(highlighted - 1);
    else if (event.key === "Enter") enter();
    else if (event.key === "Escape") {
      input.value = "";
      fill(null);
      leave();
    } else return;
    event.preventDefault();
  };
  return input;
}
