/**
 * The unsure messages. The list is live until someone points at it, touches it or moves into it.
 * Then it is paused: its rows keep their places, and new ones join only at the end.
 */

import { call } from "./api.js";
import { clock, countOf, errorNote, find, isInSight, link, make, reveal, say, word } from "./dom.js";
import { evidenceOf } from "./explanation.js";
import { picker } from "./picker.js";
import { give, labelMessage, page, undoLatest } from "./receipts.js";

const MOST_ROWS = 40;
const GLANCE_MS = 1500; // A tap this soon after the rows moved was aimed at what stood there before.
const ERASED = "it has been erased";
const KIND_NAMES = { close: "close call", unfamiliar: "unfamiliar" };
const list = find("#unsure"), kinds = find("#kinds");
const labelled = new Set(); // A status that was already on its way may still list these rows.

let status;
let isHovered = false, isTouched = false, usesKeys = false;
let movedAt = -Infinity, isStrayTap = false;

const items = () => [...list.children];
const isOpen = (item) => !item.matches(".gone");
const focused = () => document.activeElement.closest("#unsure li");
const isPaused = () => isHovered || isTouched || focused() !== null;

/** The rows that the server should go on listing, or say what became of, however many newer ones have come. */
export const heldRows = () => (isPaused() ? items().map((item) => item.dataset.row) : []);

/** The kind of row that is wanted, or "" for all. */
export const wantedKind = () => kinds.querySelector(":checked").value;

/** `held` is what `heldRows` was when this status was asked for. */
export function showQueue(latest, held) {
  status = latest;
  list.dataset.empty = status.keeps_text ? "None. New ones appear here." : "No text is kept, since --window-days is 0.";
  kinds.hidden = !status.unsure_kinds || !status.keeps_text;
  for (const [kind, count] of Object.entries(status.unsure_kinds ?? {})) say(kinds.querySelector(`[value=${kind}] ~ b`), `${count}`);
  const rows = status.unsure.filter(({ row, kind }) => !labelled.has(row) && ["", kind].includes(wantedKind()));
  const shown = new Map(items().map((item) => [item.dataset.row, item]));
  if (!isPaused()) {
    const wanted = rows.map((row) => shown.get(row.row) ?? makeItem(row));
    const hasMoved = items().some((item, i) => item !== wanted[i]);
    if (hasMoved) {
      movedAt = performance.now();
      list.scrollTop = 0; // The newest rows are there.
    }
    if (hasMoved || wanted.length > shown.size) list.replaceChildren(...wanted);
  } else if (held.length || !items().some(isOpen)) {
    list.append(...rows.filter(({ row }) => !shown.has(row)).slice(0, Math.max(MOST_ROWS - shown.size, 0)).map(makeItem));
  }
  const byName = new Map(rows.map((row) => [row.row, row]));
  for (const item of items()) update(item, byName.get(item.dataset.row), status.gone[item.dataset.row]);
  showPause();
}

function showPause() {
  const paused = isPaused() && list.children.length > 0;
  say(find("#pause"), paused ? "Paused while you work" : `Live · ${status?.unsure_kept ?? 0} to label`);
  find("#pause").className = paused ? "warning" : "faint";
  find("#resume").hidden = !paused || (isHovered && !isTouched && !focused());
}

function makeItem({ row, message, time, id, tenant, fields, text, kind, verdict, likely }) {
  const facts = [
    [clock(time)],
    [word(id)],
    ...(verdict === null ? [] : [["said ", word(verdict)]]),
    ...(tenant === null ? [] : [["for ", word(tenant)]]),
    ...fields.map(([name, value]) => [word(name), ": ", word(value)]),
  ];
  const teach = (label) => give({
    label,
    text,
    send: () => call("unsure/label", { row, label, page }),
    undo: () => labelMessage(message, null),
    onchange: (label) => (label === null ? bringBack(item) : takeOut(item)),
  });
  const why = link(() => toggleWhy(item), "Why?", "why");
  const item = make("li", { tabIndex: 0 },
    make("p", { className: "text", dir: "auto" }, text),
    make("p", { className: "facts" },
      ...(status.unsure_kinds ? [make("span", { className: `kind ${kind}` }, KIND_NAMES[kind])] : []),
      ...facts.map((fact) => make("span", {}, ...fact)), why, make("b", { className: "copies" })),
    make("div", { className: "reasons" }),
    make("div", { className: "choice" }, make("div", { className: "teaching" }, picker(likely, teach)), make("p", { className: "notice" })));
  item.dataset.row = row;
  return item;
}

function update(item, row, whyGone) {
  if (row?.copies) say(item.querySelector(".copies"), `and ${row.sampled ? "at least " : ""}${countOf(row.copies, "near-copy", "near-copies")}`);
  if (!row && !whyGone) return;
  item.classList.toggle("gone", !row);
  if (whyGone === ERASED) blank(item);
  say(item.querySelector(".notice"), row ? "" : `No longer on the list: ${whyGone}.`);
}

/** Remove all that a row shows of its message. It keeps its height, so that no other row moves. */
function blank(item) {
  item.style.minHeight = `${item.offsetHeight}px`;
  for (const part of item.querySelectorAll(".text, .facts, .reasons, .teaching")) part.replaceChildren();
}

async function toggleWhy(item) {
  const reasons = item.querySelector(".reasons");
  if (!item.classList.toggle("open")) return reveal(item);
  reasons.replaceChildren("Asking…");
  try {
    reasons.replaceChildren(...evidenceOf(await call("unsure/explain", { row: item.dataset.row })));
  } catch (error) {
    reasons.replaceChildren(errorNote(error));
  }
  if (item === focused()) reveal(item, reasons);
}

/** Focus a row. Under a pointer or a finger nothing scrolls, or the next click would miss. */
function goTo(item) {
  item?.focus({ preventScroll: true });
  if (item && usesKeys) reveal(item);
}

function takeOut(item) {
  labelled.add(item.dataset.row);
  const open = items().filter((other) => other === item || isOpen(other));
  const next = open[open.indexOf(item) + 1] ?? open.at(-2), hadFocus = focused() === item;
  for (const leaving of [item, ...list.querySelectorAll(".gone")]) leaving.remove();
  if (hadFocus) goTo(next);
  showPause();
}

function bringBack(item) {
  labelled.delete(item.dataset.row);
  list.insertBefore(item, focused() ?? list.firstChild);
  goTo(item);
  reveal(item);
}

function move(step) {
  const all = items(), at = all.indexOf(focused());
  goTo(all[at < 0 ? 0 : at + step] ?? focused());
}

/** A key labels only what can be seen. If that has been scrolled away, the key brings it back. */
function press(item, choice) {
  if (!choice) return;
  if (isInSight(choice)) choice.click();
  else reveal(item, choice);
}

function resume() {
  isTouched = isHovered = false;
  if (focused()) document.activeElement.blur();
  showPause();
}

/** What a key does, or undefined. A held key moves on, but never labels row after row. */
function actionOf({ key, repeat }) {
  const item = focused();
  const moves = { j: 1, k: -1, ...(item && { ArrowDown: 1, ArrowUp: -1 }) };
  if (key in moves) return () => move(moves[key]);
  if (repeat) return undefined;
  if (key === "Escape") return resume;
  if (key === "t") return () => find("#text").focus();
  if (key === "u") return undoLatest;
  if (!item || !isOpen(item)) return undefined;
  if (key === "w") return () => toggleWhy(item);
  if (!status.can_teach) return undefined;
  if (key === "/") return () => item.querySelector("input").focus();
  if (/^[1-9]$/.test(key)) return () => press(item, item.querySelectorAll(".picker .row button")[key - 1]);
  return undefined;
}

document.addEventListener("keydown", (event) => {
  usesKeys = true;
  const isTyping = event.target.matches("input:not([type=radio]), textarea");
  if (isTyping || find("dialog[open]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
document.addEventListener("pointerdown", () => (usesKeys = false));

list.onpointermove = list.onpointerleave = ({ type, pointerType }) => {
  if (pointerType !== "mouse") return;
  isHovered = type === "pointermove";
  // A click hands the focus on to the next row, for the keys' sake. It leaves with the pointer.
  if (!isHovered && !usesKeys && document.activeElement === focused()) focused().blur();
  showPause();
};
list.onpointerdown = ({ pointerType }) => {
  isTouched = pointerType !== "mouse";
  isStrayTap = isTouched && performance.now() - movedAt < GLANCE_MS;
  showPause();
};
list.addEventListener("click", (event) => {
  if (isStrayTap) event.stopPropagation(); // It only pauses the list.
  isStrayTap = false;
}, { capture: true });
kinds.onchange = () => {
  resume();
  showQueue(status, []);
};
// A click on Resume first takes the focus from the list, and must still find the button there.
find("#resume").onmousedown = (event) => event.preventDefault();
find("#resume").onclick = resume;
for (const type of ["focusin", "focusout"]) list.addEventListener(type, () => setTimeout(showPause));
