/** Making elements, and writing numbers and users' words into them. */

export const find = (selector) => document.querySelector(selector);

/** Strings among the children become text nodes, so nothing is ever parsed as markup. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (onclick, ...children) => make("button", { type: "button", onclick }, ...children);

/** A user's word, isolated so that a right-to-left one cannot reorder what stands beside it. */
export const word = (text) => make("bdi", { title: text }, text);

/** Replace an element's children only if `data` has changed, so that selected text stays selected. */
export function show(element, data, render) {
  const shown = JSON.stringify(data);
  if (element.shown !== shown) element.replaceChildren(...render(data));
  element.shown = shown;
}

const format = (options) => new Intl.NumberFormat("en", options).format;
export const whole = format({});
export const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
const tenths = format({ style: "percent", maximumFractionDigits: 1 });
const tiny = format({ style: "percent", maximumSignificantDigits: 1 });
export const percent = (share) => (share === null ? "–" : share < 0.001 && share > 1e-6 ? tiny(share) : tenths(share));
export const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString();
