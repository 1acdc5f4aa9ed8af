/**
 * The unsure messages. The list is live until someone points at it, touches it or moves into it.
 * Then it is paused: its rows keep their places, and new ones join only at the end.
 */

import { call } from "./api.js";
import { button, clock, find, make, word } from "./dom.js";
import { evidenceOf } from "./explanation.js";
import { picker, showFailure, showReceipt } from "./picker.js";

const MOST_ROWS = 40;
const GLANCE_MS = 1500; // A tap this soon after the rows moved was aimed at what stood there before.
const list = find("#unsure"), outcome = find("#reviewed");
const labelled = new Set(); // A status that was already on its way may still list these rows.

let isHovered = false, isTouched = false, canTeach = false, unlabelled = 0;
let movedAt = -Infinity, isStrayTap = false;

const items = () => [...list.children];
const isOpen = (item) => !item.matches(".gone");
const focused = () => document.activeElement.closest("#unsure li");
const isPaused = () => isHovered || isTouched || focused() !== null;

/** The rows that the server should go on listing, however many newer ones have come. */
export const heldRows = () => (isPaused() ? items().filter(isOpen).map((item) => item.dataset.row) : []);

/** `held` is what `heldRows` was when this status was asked for. */
export function showQueue(status, held) {
  canTeach = status.can_teach;
  unlabelled = status.unsure_kept;
  list.dataset.empty = status.keeps_text ? "None. New ones appear here." : "No text is kept, since --window-days is 0.";
  const rows = status.unsure.filter(({ row }) => !labelled.has(row));
  const shown = new Map(items().map((item) => [item.dataset.row, item]));
  if (!isPaused()) {
    const wanted = rows.map((row) => shown.get(row.row) ?? makeItem(row));
    const hasMoved = items().some((item, i) => item !== wanted[i]);
    if (hasMoved) movedAt = performance.now();
    if (hasMoved || wanted.length > shown.size) list.replaceChildren(...wanted);
  } else if (held.length || !items().some(isOpen)) {
    const open = new Set(rows.map(({ row }) => row));
    for (const row of held.filter((row) => !open.has(row))) shown.get(row)?.classList.add("gone");
    list.append(...rows.filter(({ row }) => !shown.has(row)).slice(0, Math.max(MOST_ROWS - shown.size, 0)).map(makeItem));
  }
  showPause();
}

function showPause() {
  const paused = isPaused() && list.children.length > 0;
  const words = paused ? "Paused while you work" : `Live · ${unlabelled} to label`;
  if (find("#pause").textContent !== words) find("#pause").textContent = words;
  find("#pause").className = paused ? "warning" : "faint";
  find("#resume").hidden = !paused || (isHovered && !isTouched && !focused());
}

function makeItem({ row, time, id, tenant, fields, text, verdict, likely }) {
  const facts = [
    [clock(time)],
    [word(id)],
    ...(verdict === null ? [] : [["said ", word(verdict)]]),
    ...(tenant === null ? [] : [["for ", word(tenant)]]),
    ...fields.map(([name, value]) => [word(name), ": ", word(value)]),
  ];
  const why = Object.assign(button(() => toggleWhy(item), "Why?"), { className: "link why" });
  const item = make("li", { tabIndex: 0 },
    make("p", { className: "text", dir: "auto" }, text),
    make("p", { className: "facts" }, ...facts.map((fact) => make("span", {}, ...fact)), why),
    make("div", { className: "reasons" }),
    make("div", { className: "teaching" }, picker(likely, (label) => teach(item, label))),
    make("p", { className: "notice" }, "This one has been labelled elsewhere, or a newer message has taken its id."));
  item.dataset.row = row;
  return item;
}

async function toggleWhy(item) {
  const reasons = item.querySelector(".reasons");
  if (!item.classList.toggle("open")) return;
  reasons.replaceChildren("Asking…");
  try {
    reasons.replaceChildren(...evidenceOf(await call("unsure/explain", { row: item.dataset.row })));
  } catch (error) {
    reasons.replaceChildren(make("p", { className: "bad" }, error.message));
  }
}

/** Label a row or, with null, take its label back. One at a time, so that no key press runs ahead. */
async function teach(item, label) {
  if (list.ariaBusy === "true") return;
  list.ariaBusy = true;
  try {
    const receipt = await call("unsure/label", { row: item.dataset.row, label });
    showReceipt(outcome, label, receipt, () => teach(item, null));
    if (label === null) bringBack(item);
    else takeOut(item);
  } catch (error) {
    showFailure(outcome, error);
  } finally {
    list.ariaBusy = false;
    showPause();
  }
}

function takeOut(item) {
  labelled.add(item.dataset.row);
  const open = items().filter((other) => other === item || isOpen(other));
  const next = open[open.indexOf(item) + 1] ?? open.at(-2), hadFocus = focused() === item;
  for (const leaving of [item, ...list.querySelectorAll(".gone")]) leaving.remove();
  if (hadFocus && !isHovered) next?.focus();
}

function bringBack(item) {
  labelled.delete(item.dataset.row);
  item.classList.remove("gone");
  list.insertBefore(item, focused() ?? list.firstChild);
  item.focus();
}

function move(step) {
  const all = items(), at = all.indexOf(focused());
  all[at < 0 ? 0 : at + step]?.focus();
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
  if (key === "u") return () => outcome.querySelector("button")?.click();
  if (!item || !isOpen(item)) return undefined;
  if (key === "w") return () => toggleWhy(item);
  if (!canTeach) return undefined;
  if (key === "/") return () => item.querySelector("input").focus();
  if (/^[1-9]$/.test(key)) return () => item.querySelectorAll(".picker .row button")[key - 1]?.click();
  return undefined;
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

list.onpointermove = list.onpointerleave = ({ type, pointerType }) => {
  isHovered = type === "pointermove" && pointerType === "mouse";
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
// A click on Resume first takes the focus from the list, and must still find the button there.
find("#resume").onmousedown = (event) => event.preventDefault();
find("#resume").onclick = resume;
for (const type of ["focusin", "focusout"]) list.addEventListener(type, () => setTimeout(showPause));
