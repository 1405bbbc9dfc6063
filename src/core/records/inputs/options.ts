import * as z from "zod/mini";
import type { Stored } from "../../base/sealed.ts";

export const INPUTS = ["jsonl", "text", "docker", "cri"] as const;

/** How a file's bytes become records. */
export interface InputOptions {
  /** What the files hold; JSON Lines by default. */
  input?: "jsonl" | "text" | "docker" | "cri" | undefined;
  /** A regular expression for the lines that continue a record, as those of a stack trace do. */
  multiline?: string | undefined;
}

export const STORED_INPUT_OPTIONS: Stored<InputOptions> = {
  input: z.optional(z.enum(INPUTS)),
  multiline: z.optional(z.string()),
};
