/** `--schema FILE`. It needs all of zod, so it is loaded only when it is used. */
import { fromJSONSchema } from "zod";
import { messageOf, SpoolboxError } from "../core/errors.ts";
import type { Schema } from "../library/schema.ts";
import { readJsonFile } from "./config.ts";

type Node = Record<string, unknown>;

const ANY_TYPE = ["object", "array", "string", "number", "boolean", "null"];
const HOLD_ONE = ["items", "additionalItems", "additionalProperties", "contains", "propertyNames"];
const HOLD_NAMED = ["properties", "patternProperties", "$defs", "definitions"];
const COMBINERS = ["allOf", "anyOf", "oneOf"];
const NEEDS_TYPE =
  /^(min|max|exclusive|multipleOf|pattern|format|required|prop|additional|items|prefixItems|uniqueItems|contains)/;

export function loadSchema(path: string): Schema {
  const json = readJsonFile("--schema", path);
  try {
    return fromJSONSchema(spelledOut(json, false) as Parameters<typeof fromJSONSchema>[0]);
  } catch (error) {
    throw new SpoolboxError("config", `${path}: ${messageOf(error)}. Write the schema without it.`);
  }
}

/**
 * zod passes over a keyword in silence unless certain others stand beside it. This says the same
 * schema in the form that zod enforces, and refuses what has no such form.
 *
 * @param isShared Whether another schema applies to the same value.
 */
function spelledOut(schema: unknown, isShared: boolean): unknown {
  if (Array.isArray(schema)) return schema.map((item) => spelledOut(item, isShared));
  if (typeof schema !== "object" || schema === null) return schema;
  // A default would let a required field be missing.
  const { default: _default, readOnly: _readOnly, ...node } = schema as Node;
  const combiners = COMBINERS.filter((name) => name in node);
  const isConstrained = Object.keys(node).some((name) => NEEDS_TYPE.test(name));

  // Each of these hides its neighbours, so it goes in a schema of its own.
  const alone = ["$ref", "enum", "const"].find((name) => name in node);
  if (alone && isConstrained) {
    const { [alone]: value, allOf = [], ...rest } = node;
    return spelledOut({ ...rest, allOf: [{ [alone]: value }, allOf].flat() }, isShared);
  }
  refuseUnenforceable(node, isShared || combiners.length > 0);

  if (isConstrained || combiners.length > 1) node.type ??= ANY_TYPE;
  const types = [node.type].flat();
  if (types.includes("array") && !node.prefixItems) node.items ??= {};
  if (types.includes("integer") && !types.includes("number") && !node.multipleOf) {
    // zod's integers end at 2^53.
    Object.assign(node, { type: types.map((t) => t === "integer" ? "number" : t), multipleOf: 1 });
  }
  if (Array.isArray(node.required)) {
    const other = !node.patternProperties && node.additionalProperties || true;
    const anyValue = other === true ? { type: ANY_TYPE } : other;
    node.properties = {
      ...Object.fromEntries(node.required.map((n) => [n, anyValue])),
      ...node.properties as Node,
    };
  }

  for (const name of [...HOLD_ONE, "prefixItems"]) node[name] &&= spelledOut(node[name], false);
  for (const name of combiners) {
    node[name] = spelledOut(node[name], name === "allOf" || isConstrained);
  }
  for (const name of HOLD_NAMED) {
    node[name] &&= Object.fromEntries(
      Object.entries(node[name] as Node).map(([key, value]) => [key, spelledOut(value, false)]),
    );
  }
  return node;
}

function refuseUnenforceable(node: Node, isShared: boolean): void {
  const literals = "const" in node ? [node.const] : [node.enum ?? []].flat();
  const faults = {
    "dependencies": "dependencies" in node,
    "$dynamicRef": "$dynamicRef" in node,
    "an object or array in const or enum": literals.some((v) =>
      typeof v === "object" && v !== null
    ),
    "additionalProperties: false beside allOf, anyOf or oneOf": isShared &&
      node.additionalProperties === false,
    "a schema in additionalProperties beside patternProperties": "patternProperties" in node &&
      typeof node.additionalProperties === "object",
  };
  const [fault] = Object.entries(faults).find(([, isThere]) => isThere) ?? [];
  if (fault) throw new Error(`${fault} is not supported`);
}
