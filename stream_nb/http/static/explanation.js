/** Why a message got its verdict, as bars that add up to the log odds. */

import { make, note, percent, word } from "./dom.js";

const WORDS = 8;
const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;

/** The verdict of a reply from /explain, in words. */
export function verdictOf({ label, proba, unsure }) {
  if (label === null) return ["No verdict can be given yet."];
  return [make("strong", {}, word(label)), ` ${percent(proba[label])}${unsure ? ", unsure" : ""}`];
}

export function evidenceOf({ explanation: { label, runner_up: runnerUp, base, words, rest, tenant } }) {
  if (runnerUp === null) return [note("The model needs labels of two classes first.")];
  const ranked = Object.entries(words).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const others = ranked.slice(WORDS).reduce((sum, [, weight]) => sum + weight, rest);
  const aside = (name, title) => make("em", { title }, name);
  const terms = [
    [aside("base", "What the message gets before any of its words counts"), base],
    ...ranked.slice(0, WORDS).map(([name, weight]) => [word(name), weight]),
    ...(others ? [[aside("the rest", "All other evidence together"), others]] : []),
  ];
  const longest = Math.max(...terms.map(([, weight]) => Math.abs(weight))) || 1;
  const sides = make("span", { className: "sides" },
    make("span", {}, "for ", word(String(runnerUp))), make("span", {}, "for ", word(String(label))));
  return [
    make("div", { className: "evidence" }, sides, ...terms.flatMap(([name, weight]) => bar(name, weight, longest))),
    ...(tenant ? [note(`In all, ${signed(tenant)} comes from the tenant’s own labels.`)] : []),
    ...(ranked.length ? [] : [note("No word of this message is known to the model.")]),
  ];
}

function bar(name, weight, longest) {
  const fill = make("i", { className: weight > 0 ? "for" : "against" });
  fill.style.width = `${50 * Math.abs(weight / longest)}%`;
  return [name, make("span", { className: "track" }, fill), make("small", {}, signed(weight))];
}
