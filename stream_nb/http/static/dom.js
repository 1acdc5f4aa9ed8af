/** Making elements, and writing numbers and users' words into them. */

export const find = (selector) => document.querySelector(selector);

/** Strings among the children become text nodes, so nothing is ever parsed as markup. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** It ignores the second click of a double click, which lands on whatever has moved here meanwhile. */
export const button = (act, ...children) =>
  make("button", { type: "button", onclick: (event) => event.detail < 2 && act() }, ...children);

/** A button that looks like a link. */
export const link = (act, text, className) => Object.assign(button(act, text), { className: `link ${className}` });

export const note = (words) => make("p", { className: "faint" }, words);
export const errorNote = (error) => make("p", { className: "bad" }, error.message);

/** A user's word, isolated so that a right-to-left one cannot reorder what stands beside it. */
export function word(text) {
  const parts = text.split(/(?<=_)/); // A long name is never cut, but may wrap after an underscore.
  return make("bdi", {}, ...parts.flatMap((part, i) => (i ? [make("wbr", {}), part] : [part])));
}

/** Set an element's text only if it has changed, so that a screen reader does not say it again. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Scroll as little as it takes to see each element. If not all fit, the last one wins. */
export function reveal(...elements) {
  for (const element of elements) element.scrollIntoView({ block: "nearest" });
}

/** Whether the middle of an element is in the viewport, and nothing covers it. */
export function isInSight(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

export const randomName = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);

/** Replace an element's children only if `data` has changed, so that selected text stays selected. */
export function show(element, data, render) {
  const shown = JSON.stringify(data);
  if (element.shown !== shown) element.replaceChildren(...render(data));
  element.shown = shown;
}

const format = (options) => new Intl.NumberFormat("en", options).format;
export const whole = format({});
export const countOf = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;
export const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
const tenths = format({ style: "percent", maximumFractionDigits: 1 });
const tiny = format({ style: "percent", maximumSignificantDigits: 1 });
export const percent = (share) => (share === null ? "–" : share < 0.001 && share > 1e-6 ? tiny(share) : tenths(share));
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString();
