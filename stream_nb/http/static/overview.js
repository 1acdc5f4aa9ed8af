/** The figures: the header's facts, the plots, the classes, the alerts and the rejected records. */

import { clock, compact, find, make, percent, show, whole, word } from "./dom.js";
import { search } from "./picker.js";
import { colour, plot, roundUp } from "./plots.js";

const SEARCHED_ABOVE = 8;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const classFilter = find("#classes input");

let status;

export function showOverview(latest) {
  status = latest;
  showFacts();
  showSeries("#rate", "rate", compact, 1);
  showSeries("#lag", "lag", compact, 10);
  showSeries("#doubt", "unsure", percent, 0.01);
  showError();
  showMix();
  showClasses();
  showAlerts();
  showRejections();
}

function age(seconds) {
  if (seconds === null) return "none yet";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function showFacts() {
  const facts = {
    labels: compact(sum(status.by_class.map((row) => row.labels))),
    "waiting labels": compact(status.waiting_labels),
    tokens: compact(status.tokens),
    snapshot: age(status.snapshot_age_seconds),
  };
  show(find("#facts"), Object.entries(facts), (pairs) => pairs.map(([name, value]) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, value))));
}

const times = () => status.history.map((point) => point.time);
const alertTimes = (aboutError) => status.alerts.filter(({ label }) => (label === null) === aboutError).map(({ time }) => time);

function showSeries(card, name, format, leastTop, marks) {
  const values = status.history.map((point) => point[name]), latest = values.at(-1) ?? null;
  find(`${card} strong`).textContent = latest === null ? "–" : format(latest);
  const areas = [{ colour: colour(name), opacity: 0.12, values }];
  plot(find(`${card} canvas`), { times: times(), areas, top: roundUp(Math.max(leastTop, ...values)), format, marks });
}

/** The server gives an error rate only while the labels are more than complaints. */
function showError() {
  const isKnown = (status.history.at(-1)?.error ?? null) !== null;
  find("#error h2").textContent = isKnown ? "Error" : "Complaints";
  find("#error span").textContent = isKnown ? "of the latest labels" : "of verdicts disputed";
  showSeries("#error", isKnown ? "error" : "complaints", percent, 0.01, alertTimes(true));
}

/** The commonest verdicts in colours, stacked under the rest in grey. The scale fits the colours. */
function showMix() {
  const mixes = status.history.map((point) => point.mix), latest = mixes.at(-1) ?? [];
  const stack = (first) => mixes.map((mix) => (mix.length ? sum(mix.slice(first).map(([, share]) => share)) : null));
  const top = Math.min(1, roundUp(Math.max(0.01, ...stack(0))));
  const areas = [
    { colour: colour("rest"), opacity: 1, values: mixes.map((mix) => (mix.length ? top : null)) },
    ...latest.map((_, i) => ({ colour: colour(`class-${i}`), opacity: 1, values: stack(i) })),
  ];
  const keys = latest.map(([name, share], i) => [`class-${i}`, name, percent(share)]);
  const others = status.by_class.filter((row) => row.verdict_share && !latest.some(([name]) => name === row.name));
  if (latest.length && others.length) {
    keys.push(["rest", `${others.length} more`, percent(sum(others.map((row) => row.verdict_share)))]);
  }
  show(find("#mix p"), keys, (keys) => keys.map(([shade, name, share]) => {
    const key = make("span", { className: "key" }, word(name), make("b", {}, share));
    key.style.borderColor = `var(--${shade})`;
    return key;
  }));
  plot(find("#mix canvas"), { times: times(), areas, top, format: percent, marks: alertTimes(false) });
}

function showClasses() {
  const columns = [
    ["Labels", "Real labels that the model holds", (row) => whole(row.labels)],
    ["On trust", "Verdicts learned because nobody disputed them", (row) => whole(row.autolearned)],
    ["Verdicts", "The share of recent verdicts", (row) => percent(row.verdict_share)],
    ["Disputed", "Recent complaints per verdict of this class", (row) => percent(row.complaints_per_verdict)],
  ].filter(([name]) => name !== "On trust" || status.by_class.some((row) => row.autolearned));
  const wanted = new Set(search(classFilter.value, status.class_names));
  const rows = status.by_class.filter(({ name }) => wanted.has(name)).sort((a, b) => b.labels - a.labels);
  classFilter.hidden = status.by_class.length <= SEARCHED_ABOVE && !classFilter.value;
  show(find("#classes thead"), columns.map(([name, title]) => [name, title]), (heads) => [
    make("tr", {}, make("th", {}, "Class"), ...heads.map(([name, title]) => make("th", { title }, name))),
  ]);
  const cells = rows.map((row) => [row.name, ...columns.map(([, , value]) => value(row))]);
  show(find("#classes tbody"), cells, (rows) => rows.map(([name, ...figures]) =>
    make("tr", {}, make("th", {}, word(name)), ...figures.map((figure) => make("td", {}, figure)))));
}

function showAlerts() {
  find("#alerts").hidden = !status.alerts.length;
  show(find("#alerts ul"), status.alerts.toReversed(), (alerts) => alerts.map(({ time, label, before, after }) =>
    make("li", {}, make("time", {}, clock(time)),
      ...(label === null ? ["The error"] : ["The share of ", word(label)]),
      ` rose from ${percent(before)} to ${percent(after)}.`)));
}

function showRejections() {
  const counts = Object.entries(status.errors).filter(([, count]) => count).sort(([, a], [, b]) => b - a);
  show(find("#errors"), counts, (counts) => counts.map(([reason, count]) =>
    make("li", {}, reason.replaceAll("_", " "), make("b", {}, whole(count)))));
}

classFilter.oninput = showClasses;
