/** Schemas that Ajv would misread. Each is said another way, or else is refused. */

export type Draft = "draft-07" | "2019-09" | "2020-12";
type Node = Record<string, unknown>;

/** Their values are data, which may look like a schema. */
const HOLD_DATA = ["const", "enum", "default", "examples", "dependentRequired"];
const HOLD_NAMED = [
  "properties",
  "patternProperties",
  "dependentSchemas",
  "dependencies",
  "$defs",
  "definitions",
];

export function isObject(value: unknown): value is Node {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** From the value of `$schema`. */
export function draftOf(uri: unknown): Draft | null {
  const known = /^https?:\/\/json-schema\.org\/(?:(draft-07)|draft\/(2019-09|2020-12))\/schema#?$/;
  const match = known.exec(String(uri));
  return match && (match[1] ?? match[2]) as Draft;
}

/** Changes the schema in place, keeping its meaning. Gives what Ajv would get wrong, or null. */
export function prepareForAjv(schema: Node, draft: Draft): string | null {
  const nodes = [...subschemas(schema)];
  for (const node of nodes) restate(node, draft, nodes);
  return unsupported(nodes, draft);
}

/** A `$ref` may point below any keyword, as into OpenAPI's `components`, so all are searched. */
function* subschemas(value: unknown): Generator<Node> {
  if (Array.isArray(value)) { for (const item of value) yield* subschemas(item); }
  if (!isObject(value)) return;
  yield value;
  for (const [keyword, inner] of Object.entries(value)) {
    if (HOLD_DATA.includes(keyword)) continue;
    yield* subschemas(
      HOLD_NAMED.includes(keyword) && isObject(inner) ? Object.values(inner) : inner,
    );
  }
}

function restate(node: Node, draft: Draft, all: readonly Node[]): void {
  const alsoRequire = (schema: unknown): void => {
    node.allOf = [node.allOf ?? [], schema].flat();
  };
  // With this, Ajv would answer with a promise, which reads as yes.
  delete node.$async;
  // Ajv cannot compile an empty list.
  if (Array.isArray(node.enum) && node.enum.length === 0) {
    delete node.enum;
    alsoRequire(false);
  }
  // Ajv passes over this one name.
  const proto = Object.getOwnPropertyDescriptor(node.properties ?? {}, "__proto__");
  if (proto) {
    node.patternProperties = { ...node.patternProperties as Node, "^(?:__proto__)$": proto.value };
  }

  if (draft === "draft-07") {
    // Draft 7 ignores all that stands beside a $ref, but Ajv still heeds these.
    if ("$ref" in node && node !== all[0]) delete node.$id;
    if ("$ref" in node) delete node.type;
    return;
  }
  // Ajv finds an anchor anywhere but at the root.
  for (const $anchor of node === all[0] ? [node.$anchor, node.$dynamicAnchor] : []) {
    if (typeof $anchor !== "string") continue;
    node.$defs = { ...node.$defs as Node, [`root as ${$anchor}`]: { $anchor, $ref: "#" } };
  }
  // Ajv loops on a $ref beside an $id.
  if (typeof node.$ref === "string" && "$id" in node) {
    alsoRequire({ $ref: node.$ref });
    delete node.$ref;
  }
  // With one anchor to choose from, a dynamic reference is a plain one, which Ajv gets right.
  if (draft === "2020-12" && typeof node.$dynamicRef === "string") {
    const anchor = node.$dynamicRef.split("#")[1] ?? "";
    if (all.filter((other) => other.$dynamicAnchor === anchor).length > 1) return;
    alsoRequire({ $ref: node.$dynamicRef });
    delete node.$dynamicRef;
  }
}

function unsupported(nodes: readonly Node[], draft: Draft): string | null {
  const uses = (keyword: string): boolean => nodes.some((node) => keyword in node);
  if (nodes.some(({ $schema }) => $schema !== undefined && draftOf($schema) !== draft)) {
    return "A $schema of another draft, inside the schema,";
  }
  if (
    draft === "2019-09" && uses("$recursiveRef") && nodes.slice(1).some((node) => "$id" in node)
  ) {
    return "A $recursiveRef in a schema that has an $id inside it";
  }
  if (draft !== "2020-12") return null;
  if (uses("unevaluatedItems") && uses("contains")) {
    return "unevaluatedItems together with contains";
  }
  if (uses("$dynamicRef")) return "A $dynamicRef that has several anchors to choose from";
  return null;
}
