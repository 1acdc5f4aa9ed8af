/** Bursts of complaints, to look up and confirm, and who disputes the most, to retract their labels. */

import { clock, countOf, find, link, make, show, whole, word } from "./dom.js";
import { lookUp } from "./lookup.js";
import { retractButton } from "./retraction.js";

export function showDisputes({ bursts, disputes }) {
  const disputers = [["reporter", disputes.reporters], ["tenant", disputes.tenants]].flatMap(([role, counts]) =>
    Object.entries(counts).sort(([, a], [, b]) => b - a).map(([name, count]) => [role, name, count]));
  showList(find("#bursts"), bursts, ({ id, tenant, label, complaints, since }) => [
    make("span", {}, `${countOf(complaints, "complaint")} since ${clock(Date.parse(since) / 1000)} say that texts like `,
      word(id), " are ", make("strong", {}, word(label))),
    link(() => lookUp(id, tenant, label), "Look up", "of-window"),
  ]);
  showList(find("#disputes"), disputers, ([role, name, count]) =>
    [make("span", {}, `${role} `, word(name)), make("b", {}, whole(count)), retractButton(role, name)]);
}

/** Counts change by the second on a bad day, which must spoil no click and lose no focus. */
function showList(card, rows, cellsOf) {
  card.hidden = !rows.length;
  if (card.querySelector("button:active")) return;
  const buttons = () => [...card.querySelectorAll("button")], at = buttons().indexOf(document.activeElement);
  show(card.querySelector("ul"), rows, (rows) => rows.map((row) => make("li", {}, ...cellsOf(row))));
  buttons()[at]?.focus({ preventScroll: true });
}
