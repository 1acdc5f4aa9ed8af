/** The API page, drawn from the OpenAPI document. */

import { find, make } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const needsToken = (operation) => Boolean(operation.security?.length);
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const row = (name, ...notes) =>
  make("tr", {}, make("th", {}, name), ...notes.map((note) => make("td", {}, note)));

/** The schema of one message, from a body that may also be an array of them. */
function schemaOf(body) {
  const schema = body.content["application/json"].schema;
  return schema.oneOf?.[0] ?? schema;
}

/** A whole call, to paste into a shell. */
function curl(path, operation) {
  const lines = [`curl ${quoted(new URL(path.slice(1), location.href).href)}`];
  if (needsToken(operation)) lines.push('-H "Authorization: Bearer $STREAM_NB_HTTP_TOKEN"');
  if (operation.requestBody) lines.push(`-d ${quoted(JSON.stringify(schemaOf(operation.requestBody).examples[0]))}`);
  return make("pre", {}, lines.join(" \\\n  "));
}

function fields(title, { properties }) {
  const rows = Object.entries(properties).map(([name, field]) =>
    row(name, [field.type].flat().join(" or "), field.description));
  return [make("h2", {}, title), make("table", {}, ...rows)];
}

function bodies({ requestBody, responses }) {
  const statuses = Object.entries(responses).map(([status, { description }]) => row(status, description));
  return [
    ...fields("Request", schemaOf(requestBody)),
    ...fields("Response", schemaOf(responses[200])),
    make("h2", {}, "Statuses"),
    make("table", {}, ...statuses),
  ];
}

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    if (needsToken(operation)) find("#login").hidden = false;
    find("main").append(make("section", { className: "card" },
      make("h3", {}, `${method.toUpperCase()} ${path}`),
      make("p", {}, operation.description),
      curl(path, operation),
      ...(operation.requestBody ? bodies(operation) : [])));
  }
}
