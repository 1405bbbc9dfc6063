/** `--schema FILE`. It needs all of zod, so it is loaded only when it is used. */
import { fromJSONSchema } from "zod";
import { messageOf, SpoolboxError } from "../core/errors.ts";
import type { Schema } from "../library/schema.ts";
import { readJsonFile } from "./config.ts";

export function loadSchema(path: string): Schema {
  const json = readJsonFile("--schema", path);
  try {
    return fromJSONSchema(json as Parameters<typeof fromJSONSchema>[0]);
  } catch (error) {
    throw new SpoolboxError("config", `${path}: ${messageOf(error)}. Write the schema without it.`);
  }
}
