import { find, make } from "./dom.js";

const row = (name, ...notes) =>
  make("tr", {}, make("th", {}, name), ...notes.map((note) => make("td", {}, note)));

/** The schema of one message, from a body that may also be an array of them. */
function schemaOf(body) {
  const schema = body.content["application/json"].schema;
  return schema.oneOf?.[0] ?? schema;
}

function fields(title, { properties }) {
  const rows = Object.entries(properties).map(([name, field]) =>
    row(name, [field.type].flat().join(" or "), field.description));
  return [make("h2", {}, title), make("table", {}, ...rows)];
}

function bodies({ requestBody, responses }) {
  const request = schemaOf(requestBody);
  const statuses = Object.entries(responses).map(([status, { description }]) => row(status, description));
  return [
    make("pre", {}, JSON.stringify(request.examples[0])),
    ...fields("Request", request),
    ...fields("Response", schemaOf(responses[200])),
    make("h2", {}, "Statuses"),
    make("table", {}, ...statuses),
  ];
}

const { paths } = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    find("main").append(make("section", { className: "card" },
      make("h3", {}, `${method.toUpperCase()} ${path}`),
      make("p", {}, operation.description),
      ...(operation.requestBody ? bodies(operation) : [])));
  }
}
