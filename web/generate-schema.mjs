// Writes the types of the HTTP API, from the .proto files and the routes in docs/http.md. Only the
// type checker reads them, so they are made afresh for each check and cannot fall behind.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import protobuf from "protobufjs";

const PROTOS = "../proto/muster/v1";
const SCALARS = { string: "string", bool: "boolean", bytes: "Bytes" };

const root = new protobuf.Root();
for (const file of readdirSync(PROTOS)) {
  protobuf.parse(readFileSync(`${PROTOS}/${file}`, "utf8"), root, { keepCase: true });
}
root.resolveAll();

const descendants = (scope) => (scope.nestedArray ?? []).flatMap((it) => [it, ...descendants(it)]);
const all = descendants(root);
const nameOf = (type) => type.fullName.replace(".muster.v1.", "").replaceAll(".", "_");
const isUnspecified = (value) => value.endsWith("_UNSPECIFIED");

function declareEnum(type) {
  const prefix = type.name.replace(/\B[A-Z]/g, "_$&").length + 1;
  const words = Object.keys(type.values)
    .filter((value) => !isUnspecified(value))
    .map((value) => `"${value.slice(prefix).toLowerCase()}"`);
  return `export type ${nameOf(type)} = ${words.join(" | ")};`;
}

function declareField({ name, type, resolvedType, map, repeated, partOf }) {
  const element = resolvedType ? nameOf(resolvedType) : (SCALARS[type] ?? "number");
  if (map) return `${name}: Record<string, ${element}>;`;
  if (repeated) return `${name}: ${element}[];`;
  const mayBeUnset =
    partOf ||
    resolvedType instanceof protobuf.Type ||
    Object.keys(resolvedType?.values ?? {}).some(isUnspecified);
  return `${name}${mayBeUnset ? "?" : ""}: ${element};`;
}

function declareMessage(type) {
  if (type.fieldsArray.length === 0) return `export type ${nameOf(type)} = Record<string, never>;`;
  return `export interface ${nameOf(type)} { ${type.fieldsArray.map(declareField).join(" ")} }`;
}

function declareRoute([, route, call]) {
  const method = all.flatMap((it) => it.methodsArray ?? []).find(({ name }) => name === call);
  if (!method) throw new Error(`docs/http.md gives ${route} the unknown call ${call}`);
  const [request, response] = [method.resolvedRequestType, method.resolvedResponseType].map(nameOf);
  return `  "${route}": { request: ${request}; response: ${response} };`;
}

const routes = readFileSync("../docs/http.md", "utf8").matchAll(
  /`([A-Z]+ \/v1\/\S+)` \| (\w+) \|/g,
);
const lines = [
  "export type Bytes = string | { base64: string };",
  ...all.filter((it) => it instanceof protobuf.Enum).map(declareEnum),
  ...all.filter((it) => it instanceof protobuf.Type).map(declareMessage),
  "export interface Routes {",
  ...[...routes].map(declareRoute),
  "}\n",
];
writeFileSync("src/api/schema.d.ts", lines.join("\n"));
