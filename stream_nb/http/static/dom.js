export const find = (selector) => document.querySelector(selector);

/** Strings among the children become text nodes, so nothing is ever parsed as markup. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
