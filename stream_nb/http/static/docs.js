/** The API page, drawn from the OpenAPI document. */

import { call } from "./api.js";
import { find, make } from "./dom.js";

const api = await call("openapi.json");
const needsToken = (operation) => Boolean(operation.security?.length);
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The schema of one message, from a body that may also be an array of them. */
function schemaOf(body) {
  const schema = body.content?.["application/json"].schema;
  return schema?.oneOf?.[0] ?? schema;
}

/** A whole call, to paste into a shell. */
function curl(path, operation) {
  const lines = [`curl ${quoted(new URL(path.slice(1), location.href).href)}`];
  if (needsToken(operation)) lines.push('-H "Authorization: Bearer $STREAM_NB_HTTP_TOKEN"');
  if (operation.requestBody) lines.push(`-d ${quoted(JSON.stringify(schemaOf(operation.requestBody).examples[0]))}`);
  return make("pre", {}, lines.join(" \\\n  "));
}

/** A list of [name, ...what it means]. */
const terms = (entries) =>
  make("dl", { className: "terms" }, ...entries.flatMap(([name, ...meaning]) => [make("dt", {}, name), make("dd", {}, ...meaning)]));

/** The keys of an object, each with the keys or the values that it has in turn. */
function keysOf({ properties }) {
  return terms(Object.entries(properties).map(([name, field]) => [
    name,
    make("small", {}, [field.type].flat().join(" or ")),
    ` ${field.description}`,
    ...((field.items ?? field).properties ? [keysOf(field.items ?? field)] : []),
    ...(field.oneOf ? [terms(field.oneOf.map((value) => [value.const, value.description]))] : []),
  ]));
}

function details({ requestBody, responses }) {
  const reply = schemaOf(responses[200]);
  const parts = {
    Request: requestBody && keysOf(schemaOf(requestBody)),
    Response: reply && keysOf(reply),
    Statuses: terms(Object.entries(responses).map(([status, { description }]) => [status, description])),
  };
  return Object.entries(parts).flatMap(([title, part]) => (part ? [make("h2", {}, title), part] : []));
}

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    if (needsToken(operation)) find("#login").hidden = false;
    find("main").append(make("section", { className: "card" },
      make("h3", {}, `${method.toUpperCase()} ${path}`),
      make("p", {}, operation.description),
      curl(path, operation),
      ...details(operation)));
  }
}
