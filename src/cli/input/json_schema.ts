/** `--schema FILE`. Ajv is large, so this is loaded only when it is used. It fetches nothing. */
import formats from "ajv-formats";
import { Ajv2019 } from "ajv/2019";
import { Ajv2020 } from "ajv/2020";
import { Ajv, type ErrorObject, MissingRefError, type ValidateFunction } from "ajv/draft-07";
import { messageOf, SpoolboxError } from "../../core/base/errors.ts";
import type { Schema, SchemaIssue } from "../../core/base/json/schema.ts";
import { type Draft, draftOf, isObject, prepareForAjv } from "./ajv_faults.ts";
import { mendKeywords, toRegExp } from "./ajv_keywords.ts";
import { readJsonFile } from "./config.ts";

const VALIDATORS = { "draft-07": Ajv, "2019-09": Ajv2019, "2020-12": Ajv2020 };

export function loadSchema(path: string): Schema {
  return compileSchema(path, readJsonFile("--schema", path));
}

/** `path` is for messages. */
export function compileSchema(path: string, json: unknown): Schema {
  const refuse = (why: string): never => {
    throw new SpoolboxError("config", `${path}: ${why}`);
  };
  if (typeof json === "boolean") return compileSchema(path, { allOf: [json] });
  if (!isObject(json)) return refuse("It is not a schema. Write an object.");
  const { $schema: named, ...schema } = structuredClone(json);
  const draft = named === undefined ? "2020-12" : draftOf(named) ??
    refuse("Its $schema is not 2020-12, 2019-09 or draft-07. Write the schema in one of those.");
  // In the later drafts, format is only a comment. Someone who names no draft expects a check.
  const ajv = newAjv(draft, named === undefined || draft === "draft-07");
  if (!ajv.validateSchema(schema)) {
    const fault = ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: "#" });
    refuse(`It is not a ${draft} schema: ${fault}. Mend it, or name its draft in $schema.`);
  }
  const unsupported = prepareForAjv(schema, draft);
  if (unsupported) refuse(`${unsupported} is not supported. Write the schema without it.`);

  try {
    const validate = ajv.compile(schema);
    // A schema such as {"$ref": "#"} compiles, and never ends.
    for (const record of [{}, []]) validate(record);
    return { safeParse: (value) => judge(validate, value), quotesNoValues: true };
  } catch (error) {
    return refuse(
      error instanceof MissingRefError
        ? `It has no ${error.missingRef}, and nothing is fetched for a $ref. Put that in $defs.`
        : error instanceof RangeError
        ? "A $ref leads back to itself. Break the loop."
        : `${messageOf(error)}. Mend the schema.`,
    );
  }
}

function newAjv(draft: Draft, checksFormats: boolean): Ajv {
  const ajv = new VALIDATORS[draft]({
    // The standard allows what strict mode refuses, such as keywords of one's own.
    strict: false,
    logger: false,
    // Otherwise every object has a "constructor" and a "toString".
    ownProperties: true,
    validateSchema: false,
    validateFormats: checksFormats,
    ignoreKeywordsWithRef: draft === "draft-07",
    code: { regExp: Object.assign(toRegExp, { code: "toRegExp" }) },
  });
  formats.default(ajv, { keywords: false });
  mendKeywords(ajv);
  return ajv;
}

function judge(validate: ValidateFunction, value: unknown): ReturnType<Schema["safeParse"]> {
  try {
    if (validate(value)) return { success: true };
    return { success: false, error: { issues: validate.errors?.map(toIssue) ?? [] } };
  } catch {
    // Ajv throws when it compares objects that have a member called valueOf. One such record must
    // not stop the route.
    const issues = [{ path: [], message: "The validator could not judge it" }];
    return { success: false, error: { issues } };
  }
}

/** A member's name goes in the path and never in the message, so that it can be hidden. */
function toIssue({ instancePath, params, propertyName, message }: ErrorObject): SchemaIssue {
  const path = instancePath.split("/").slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const member: string | undefined = params.additionalProperty ?? params.unevaluatedProperty ??
    params.propertyName ?? propertyName;
  return { path: member === undefined ? path : [...path, member], message: message ?? "" };
}
