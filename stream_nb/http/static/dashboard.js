import { find, make } from "./dom.js";
import { colour, plot, roundUp } from "./plots.js";

const COLOURS = 6, BUTTONS = 5, WORDS = 8;
const count = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
const clock = (time) => new Date(time * 1000).toLocaleTimeString();

let status, listed;

async function call(path, message) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    ...(message && { method: "POST", body: JSON.stringify(message) }),
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

function age(seconds) {
  if (seconds === null) return "none yet";
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}

function showState(name, good) {
  Object.assign(find("#state"), { textContent: name, className: `badge ${good ? "good" : "bad"}` });
}

function showFacts() {
  const facts = {
    messages: count(status.messages + status.http_predictions),
    labels: count(status.labels),
    tokens: count(status.tokens),
    snapshot: age(status.snapshot_age_seconds),
  };
  find("#facts").replaceChildren(...Object.entries(facts).map(([name, value]) =>
    make("div", {}, make("dt", {}, name), make("dd", {}, value))));
}

function showSeries(name, format, leastTop, marks) {
  const values = status.history.map((point) => point[name]), latest = values.at(-1) ?? null;
  find(`#${name} strong`).textContent = latest === null ? "–" : format(latest);
  plot(find(`#${name} canvas`), {
    times: status.history.map((point) => point.time),
    areas: [{ colour: colour(name), opacity: 0.12, values }],
    top: roundUp(Math.max(leastTop, ...values)),
    format,
    marks,
  });
}

/** The classes, those said most often first. */
function commonestClasses() {
  const said = new Map(status.class_names.map((name) => [name, 0]));
  for (const [name, share] of status.history.flatMap((point) => point.mix)) {
    if (said.has(name)) said.set(name, said.get(name) + share);
  }
  return [...said.keys()].sort((a, b) => said.get(b) - said.get(a));
}

function showMix(classes) {
  const mixes = status.history.map((point) => new Map(point.mix));
  const latest = mixes.findLast((mix) => mix.size) ?? new Map();
  const shown = status.class_names.filter((name) => classes.slice(0, COLOURS).includes(name));
  const areas = shown.map((_, i) => ({
    colour: colour(`class-${i}`),
    opacity: 1,
    values: mixes.map((mix) => shown.slice(i).reduce((sum, name) => sum + (mix.get(name) ?? 0), 0)),
  }));
  find("#mix p").replaceChildren(...shown.map((name, i) => {
    const key = make("span", { className: "key" }, make("bdi", {}, name), ` ${percent(latest.get(name) ?? 0)}`);
    key.style.borderColor = areas[i].colour;
    return key;
  }));
  plot(find("#mix canvas"), { times: status.history.map((point) => point.time), areas, top: 1, format: percent });
}

function showAlerts() {
  find("#alerts").replaceChildren(...status.alerts.toReversed().map(({ time, before, after }) =>
    make("li", {}, make("time", {}, clock(time)), `The error rose from ${percent(before)} to ${percent(after)}.`)));
}

function doubtItem({ id, text, verdict, label }, classes) {
  const note = make("span", { className: "note", role: "status" });
  const buttons = classes.slice(0, BUTTONS).map((name) =>
    make("button", { type: "button", ariaPressed: name === label, onclick: () => teach(name) }, name));
  const other = make("input", { placeholder: "other…", ariaLabel: "Another label", size: 7, required: true });

  async function teach(name) {
    try {
      const receipt = await call("learn", { [status.fields.id]: id, [status.fields.label]: name });
      for (const button of buttons) button.ariaPressed = button.textContent === name;
      note.textContent = receipt.status;
    } catch (error) {
      note.textContent = error.message;
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    teach(other.value);
  }

  const about = make("small", {}, make("bdi", {}, id), verdict === null ? "" : ` · said ${verdict}`);
  return make("li", {}, make("p", { dir: "auto" }, text),
    make("form", { className: "row", onsubmit }, about, note, ...buttons, other));
}

function showUnsure(classes) {
  // The list holds still while it is in use, or a click could land on another message.
  const list = find("#unsure"), now = JSON.stringify([status.unsure, status.class_names]);
  if (now === listed || list.matches(":hover") || list.querySelector(":focus-visible")) return;
  listed = now;
  list.replaceChildren(...status.unsure.map((doubt) => doubtItem(doubt, classes)));
}

function showExplanation({ label, proba, unsure, explanation }) {
  find("#verdict").replaceChildren(...(label === null ? ["No label can be said yet."] : [
    make("strong", {}, label),
    ` ${percent(proba[label])}${unsure ? ", unsure" : ""}, against `,
    make("bdi", {}, String(explanation.runner_up)),
  ]));
  const words = Object.entries(explanation.words)
    .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a)).slice(0, WORDS);
  find("#words").replaceChildren(...words.flatMap(([word, weight]) => {
    const bar = make("i", { className: weight > 0 ? "for" : "against" });
    bar.style.width = `${100 * Math.abs(weight / words[0][1])}%`;
    return [make("bdi", {}, word), bar, make("small", {}, (weight > 0 ? "+" : "") + weight.toFixed(2))];
  }));
}

async function refresh() {
  try {
    status = await call("status");
  } catch (error) {
    find("#unlock").hidden = error.status !== 401;
    showState(error.status === 401 ? "locked" : "unreachable", false);
    return error.status !== 401;
  }
  [find("#unlock").hidden, find("main").hidden] = [true, false];
  const classes = commonestClasses();
  showState(status.ready ? "ready" : "not ready", status.ready);
  showFacts();
  showSeries("rate", count, 10);
  showSeries("lag", count, 10);
  showSeries("error", percent, 0.01, status.alerts.map((alert) => alert.time));
  showMix(classes);
  showAlerts();
  showUnsure(classes);
  return true;
}

/** Refresh each second, until the server asks for a token. */
async function follow() {
  if (document.hidden || (await refresh())) setTimeout(follow, 1000);
}

find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", find("#token").value);
  event.target.reset();
  event.target.hidden = true;
  follow();
};

find("#try").onsubmit = async (event) => {
  event.preventDefault();
  try {
    showExplanation(await call("explain", { [status.fields.text]: find("#text").value }));
  } catch (error) {
    find("#verdict").textContent = error.message;
    find("#words").replaceChildren();
  }
};

follow();
